"""Sessions as table rows. These pages read a session's stored summary, and never its log."""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet

from agents_app.engine.text import counted, shorten
from agents_app.models import Session, Team
from agents_app.web import figures
from agents_app.web.sessions.event_rows.base import Tone

STATUSES: dict[str, tuple[str, Tone]] = {
    "running": ("Running", "busy"),
    "waiting": ("Waiting for you", "wait"),
    "idle": ("Idle", ""),
    "failed": ("Failed", "bad"),
    "stopped": ("Stopped", ""),
}


def for_listing(sessions: QuerySet[Session]) -> QuerySet[Session]:
    """Load the names of the sessions' teams and owners, and skip the columns that can be large."""
    return sessions.select_related("version__team", "owner").only(
        *("title", "source", "origin", "status", "updated", "summary", "owner__username"),
        *("version__number", "version__team__name", "version__team__deleted"),
    )


def parse_id(text: str) -> UUID | None:
    try:
        return UUID(text.strip())
    except ValueError:
        return None


def team_choices() -> list[tuple[int, str]]:
    """Deleted teams are included, because their sessions can still be read."""
    teams = Team._base_manager.order_by("name", "pk").values_list("pk", "name", "deleted")
    return [(pk, f"{name} (deleted)" if deleted else name) for pk, name, deleted in teams]


@dataclass(frozen=True)
class Row:
    session: Session

    @property
    def is_recording(self) -> bool:
        return self.session.source == Session.Source.IMPORTED

    @property
    def status(self) -> tuple[str, Tone]:
        return ("Recording", "") if self.is_recording else STATUSES[self.session.status]

    @property
    def detail(self) -> str:
        """The error, or else the agents that are running."""
        if self.is_recording:
            return ""
        summary = self.session.summary
        return shorten(summary["error"] or ", ".join(summary["active_agents"]), 200)

    @property
    def usage(self) -> str:
        usage = self.session.summary["usage"]
        tokens = usage["input_tokens"] + usage["output_tokens"]
        parts = [
            usage["model_calls"] and counted(usage["model_calls"], "call"),
            figures.dollars(usage["cost"]) if usage["cost"] else tokens and counted(tokens, "token"),
        ]
        return " · ".join(filter(None, parts))
