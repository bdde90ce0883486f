"""Each event in plain words. A new kind of event needs one function here, and a test says so."""

from agents_app.web.sessions.wording import calls, frames, models, people, remote, supervision, turns  # noqa: F401
from agents_app.web.sessions.wording.base import describe

__all__ = ["describe"]
