from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from agents_app.engine.text import from_json
from agents_app.web.figures import gist
from agents_app.web.sessions.viewpoint import Level

Tone = Literal["", "ok", "wait", "bad", "busy"]


@dataclass(frozen=True)
class Line:
    """One thing on the timeline. A note reads on from its agent's name: "planner" "handed over to …"."""

    text: str
    level: Level = Level.DELEGATIONS
    kind: Literal["note", "said", "speech", "call", "reasoning", "stream"] = "note"
    tone: Tone = ""
    detail: str = ""  # a cause, a result or a label
    is_sentence: bool = False  # it stands without the agent's name

    by: str | None = None  # for what a person did or said, their name; empty if the log has none

    # These default to those of the event.
    seq: int = 0
    frame: int | None = None

    # The timeline fills these in.
    id: str = ""
    agent: str = ""
    hue: str = ""
    is_selected: bool = False
    provenance: str = ""  # in a fork: whether it was reused or edited
    mark: str = ""  # what a guard kept from models
    full_length: int = 0  # where `text` was cut
    since: datetime | None = None  # when a stream that is under way began

    @property
    def fields(self) -> list[tuple[str, str]]:
        """Of a reply that is a JSON object. The inspector has it as it was written."""
        try:
            value = from_json(self.text) if self.text.startswith("{") else {}
        except ValueError:
            return []
        whole = len(self.text) * 2
        return [(key, item if isinstance(item, str) else gist(item, whole)) for key, item in value.items()]
