"""The top of the page: the session's name, status and totals, and notices about it."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Self

from cachetools.func import ttl_cache
from django.db import DatabaseError
from django.template.loader import render_to_string
from django.utils import timezone

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.log.problems import Problem
from agents_app.engine.log.state import State
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import counted
from agents_app.models import Session, Team
from agents_app.runtime import disk
from agents_app.runtime.connections import model_names
from agents_app.runtime.evals import diagnoses, results
from agents_app.runtime.worker import heartbeats
from agents_app.web.figures import dollars, duration
from agents_app.web.sessions.event_rows.base import Tone

if TYPE_CHECKING:
    from agents_app.web.sessions.rendering import PageContext, ViewParams

PANES = ("header", "notices")
MAX_FORKS = 20
MAX_PROBLEMS = 50
STALLED_AFTER = timedelta(seconds=5)  # without an event, after which a full disk is suspected


@dataclass(frozen=True)
class Heading:
    """All that the header and the notices are rendered from.

    It refers to no trace. So a tab that is left open keeps it, and follows the session's title, tags and
    notices without reading the log.
    """

    session: Session
    params: "ViewParams"
    spec: TeamSpec
    status: str
    tone: Tone
    is_running: bool
    is_recording: bool
    can_stop: bool
    running_time: str
    since: datetime  # when the session would have begun, had it never waited
    problems: list[Problem]  # the first few
    problem_count: int
    totals: str
    fork_point: int

    @classmethod
    def of(cls, page: "PageContext") -> Self:
        # A recording keeps the status that it was exported with, but nothing runs or waits in it.
        tone: Tone
        status, tone = ("Recording", "") if page.is_recording and page.is_live else _status(page.state)
        trace, (problems, problem_count) = page.trace, page.first_problems(MAX_PROBLEMS)
        return cls(
            session=page.session,
            params=page.params,
            spec=page.spec,
            status=status,
            tone=tone,
            is_running=page.is_running,
            is_recording=page.is_recording,
            can_stop=page.takes_commands and page.is_ongoing,
            running_time=duration(trace.running_time),
            since=trace.entry(trace.seq).time - timedelta(seconds=trace.running_time),
            problems=problems,
            problem_count=problem_count,
            totals=" · ".join(_totals(page)),
            fork_point=page.fork_point,
        )

    @property
    def more_problems(self) -> int:
        return self.problem_count - len(self.problems)

    @property
    def is_queued(self) -> bool:
        return self.is_running and self.session.is_kept_waiting

    def render(self, name: str) -> str:
        """One of `PANES`."""
        context = _notices(self) if name == "notices" else {}
        return render_to_string(f"sessions/panes/{name}.html", {"page": self, **context})


def _notices(page: Heading) -> dict[str, Any]:
    session = page.session
    team = session.version.team
    latest = None if team.deleted or session.policy.is_isolated else team.history().defer("document").first()
    is_newer = latest and latest.pk != session.version_id and latest.created > session.version.created
    origin = session.origin_id and Session.objects.only("title").filter(pk=session.origin_id).first()
    return {
        "is_scripted": any(map(is_scripted, model_names(page.spec))),
        "lacks_worker": not page.is_recording and not heartbeats.count(),
        "is_disk_full": page.is_running
        and timezone.now() - session.updated > STALLED_AFTER
        and _is_disk_full(),
        "newer": latest if is_newer else None,
        "is_published": is_newer and Team.objects.filter(published=session.version_id).exists(),
        "origin": origin,
        "attempt": results.attempt_of(session) if session.policy.is_isolated else None,
        "diagnosis_id": diagnoses.id_of_fork(session) if session.policy.is_isolated else None,
        "forks": session.forks.listed().only("title", "forked_at", "origin").order_by("-created")[:MAX_FORKS],
    }


@ttl_cache(ttl=10)  # The check writes to the database, and every slow model call looks like a stall.
def _is_disk_full() -> bool:
    with suppress(DatabaseError):
        return disk.is_full()
    return False


def _status(state: State) -> tuple[str, Tone]:
    if state.pending:
        agents = dict.fromkeys(pending.frame.agent for pending in state.pending.values())
        return f"Waiting for you: {', '.join(agents)}", "wait"
    if state.status == "running":
        agents = dict.fromkeys(frame.agent for frame in state.active_frames)
        return f"Running: {', '.join(agents)}" if agents else "Running", "busy"
    return state.status.capitalize(), "bad" if state.status == "failed" else ""


def _totals(page: "PageContext") -> list[str]:
    """The most useful comes first, because a narrow header cuts off the end."""
    usage, totals = page.state.usage, []
    if usage.cost is not None or usage.known_cost:
        limit = page.spec.limits.cost
        allowed = f" of {dollars(page.state.approved_cost + limit)}" if limit else ""
        is_partial = usage.has_unknown_price or usage.cut_calls > 0
        totals.append(("at least " if is_partial else "") + dollars(usage.known_cost) + allowed)
    totals.append(counted(usage.model_calls, "call") + (" since the fork" if page.state.forks else ""))
    if usage.cut_calls:
        totals.append(f"{counted(usage.cut_calls, 'call')} cut off")
    if usage.tokens:
        totals.append(counted(usage.tokens, "token"))
    if usage.cached_tokens and usage.input_tokens:
        percent = min(100, 100 * usage.cached_tokens // usage.input_tokens)
        totals.append(f"{percent or '<1'}% of input cached")
    if usage.has_unknown_price:
        totals.append("price unknown")
    return totals
