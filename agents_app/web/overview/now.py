"""The live panel of the Overview: the sessions that are running or waiting, and who is at work in each."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.utils import timezone

from agents_app.models import Session
from agents_app.runtime.overview import current
from agents_app.web import figures
from agents_app.web.overview.scope import Scope

MAX_SHOWN = {"running": 8, "waiting": 5}
WAITS = {"question": "waits for an answer", "budget": "waits for more budget"}


class Work(NamedTuple):
    path: list[tuple[str, str]]  # each agent, with its hue, down to the one that is at work
    progress: str
    wait: str


@dataclass(frozen=True)
class SessionRow:
    session: Session
    hues: dict[str, str]

    @property
    def work(self) -> list[Work]:
        summary = self.session.summary
        waits = {each["agent"]: WAITS.get(each["kind"], "waits for approval") for each in summary["pending"]}
        # An earlier release's summary names only the agents themselves.
        at_work = summary.get("at_work") or [{"path": [agent]} for agent in summary["active_agents"]]
        return [
            Work(
                [(agent, self.hues.get(agent, "")) for agent in each["path"]],
                "{:,} of {:,}".format(*each["items"]) if "items" in each else "",
                waits.get(each["path"][-1], ""),
            )
            for each in at_work
        ]

    @property
    def more_agents(self) -> int:
        return len(self.session.summary["active_agents"]) - len(self.work)

    @property
    def elapsed(self) -> str:
        """Since the user last spoke, or for a waiting session since it began to wait."""
        session = self.session
        since = session.summary.get("since") if session.status == Session.Status.RUNNING else None
        start = datetime.fromisoformat(since) if since else session.updated
        seconds = max(0, int((timezone.now() - start).total_seconds()))
        if seconds >= 3600:
            return figures.duration_in_units(seconds)
        return f"{seconds // 60} min" if seconds >= 60 else f"{seconds} s"

    @property
    def cost(self) -> str:
        usage = self.session.summary["usage"]
        is_unpriced = usage["cost"] is None and bool(usage["input_tokens"] or usage["output_tokens"])
        return (
            figures.partial_cost(self.session.cost, is_unpriced) if self.session.cost or is_unpriced else "–"
        )


class Now:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope

    @cached_property
    def _current(self) -> current.Current:
        return current.of(self.scope.team_id)

    @property
    def is_running(self) -> bool:
        return "running" in self._current.counts

    @property
    def counts(self) -> list[tuple[str, str]]:
        """Such as “3 running”, each with the list of those sessions."""
        counts = sorted(self._current.counts.items())
        return [(f"{n:,} {status}", self.scope.url_at_any_time(status=status)) for status, n in counts]

    @cached_property
    def rows(self) -> list[SessionRow]:
        """Within a status the newest session is first, so that rows do not change places at each event."""
        return [
            SessionRow(session, self.scope.hues)
            for status, sessions in self._current.sessions.items()
            for session in sorted(sessions, key=lambda each: each.created, reverse=True)[: MAX_SHOWN[status]]
        ]

    @property
    def has_end_users(self) -> bool:
        return any(row.session.end_user for row in self.rows)

    @property
    def more(self) -> int:
        return max(0, sum(self._current.counts.values()) - len(self.rows))

    @property
    def statuses(self) -> dict[str, str]:
        """The agents to light in the team's drawing."""
        summaries = [each.summary for sessions in self._current.sessions.values() for each in sessions]
        statuses = {pending["agent"]: "waiting" for summary in summaries for pending in summary["pending"]}
        for summary in summaries:
            waiting = {pending["agent"] for pending in summary["pending"]}
            statuses |= {agent: "busy" for agent in summary["active_agents"] if agent not in waiting}
        return statuses
