"""Links to sessions, for other pages."""

from typing import Any
from uuid import UUID

from django.urls import reverse

from agents_app.runtime.sessions.filters import SessionFilter


def list_url(**conditions: Any) -> str:
    """The list of the sessions that match. The conditions are the fields of `SessionFilter`."""
    return reverse("history:list", query=SessionFilter(**conditions).parameters())


def event_url(session_id: UUID | str, seq: int | None = None, tab: str = "") -> str:
    """The session's page with one event shown, scrolled to, marked and open in the inspector.

    Without `seq` it is the page as a whole. `tab` names one of the inspector's tabs.
    """
    query = {name: value for name, value in {"select": seq, "tab": tab}.items() if value}
    return reverse("sessions:detail", args=[session_id], query=query)
