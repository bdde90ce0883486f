"""The sessions that are running now, or waiting for a user."""

from dataclasses import dataclass

from django.db.models import Count

from agents_app.models import Session

MAX_READ = {Session.Status.RUNNING: 100, Session.Status.WAITING: 20}


@dataclass(frozen=True)
class Current:
    counts: dict[str, int]  # by status; one that no session has is left out
    sessions: dict[str, list[Session]]  # by status, the most recently active first, up to `MAX_READ`


def of(team: int | None) -> Current:
    """Read the summaries of one team's sessions, or of all teams', in three queries at most."""
    sessions = Session.objects.counted()
    if team:
        sessions = sessions.filter(version__team=team)
    counts = dict(sessions.filter(status__in=MAX_READ).values_list("status").annotate(count=Count("*")))
    latest = sessions.select_related("version__team", "owner").order_by("-updated")
    latest = latest.only(
        *("title", "status", "created", "updated", "cost", "summary", "end_user", "owner__username"),
        *("version__number", "version__team__name"),
    )
    found = {
        status: list(latest.filter(status=status)[:most])
        for status, most in MAX_READ.items()
        if status in counts
    }
    return Current(counts, {str(status): rows for status, rows in found.items()})
