"""The top of the page: the session's name, status and totals, and notices about it."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from cachetools.func import ttl_cache
from django.db import DatabaseError
from django.utils import timezone

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.log.state import State
from agents_app.engine.text import counted
from agents_app.models import Session, Team
from agents_app.runtime import disk
from agents_app.runtime.connections import model_names
from agents_app.runtime.evals import diagnoses, results
from agents_app.runtime.worker import heartbeats
from agents_app.web.figures import dollars, duration
from agents_app.web.sessions.event_rows.base import Tone
from agents_app.web.sessions.rendering import PageContext

MAX_FORKS = 20
MAX_PROBLEMS = 50
STALLED_AFTER = timedelta(seconds=5)  # without an event, after which a full disk is suspected


def header_context(page: PageContext) -> dict[str, Any]:
    # A recording keeps the status that it was exported with, but nothing runs or waits in it.
    status, tone = ("Recording", "") if page.is_recording and page.is_live else _status(page.state)
    trace = page.trace
    return {
        "status": status,
        "tone": tone,
        "running_time": duration(trace.running_time),
        "since": trace.entry(trace.seq).time - timedelta(seconds=trace.running_time),
        "problems": page.problems[:MAX_PROBLEMS],
        "more_problems": max(0, len(page.problems) - MAX_PROBLEMS),
        "totals": " · ".join(_totals(page)),
    }


def notices_context(page: PageContext) -> dict[str, Any]:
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


def _totals(page: PageContext) -> list[str]:
    """The most useful comes first, because a narrow header cuts off the end."""
    usage, totals = page.state.usage, []
    if usage.cost is not None:
        limit = page.spec.limits.cost
        allowed = f" of {dollars(page.state.approved_cost + limit)}" if limit else ""
        totals.append(dollars(usage.cost) + allowed)
    totals.append(counted(usage.model_calls, "call") + (" since the fork" if page.state.forks else ""))
    if usage.tokens:
        totals.append(counted(usage.tokens, "token"))
    if usage.cached_tokens and usage.input_tokens:
        percent = min(100, 100 * usage.cached_tokens // usage.input_tokens)
        totals.append(f"{percent or '<1'}% of input cached")
    if usage.has_unknown_price:
        totals.append("price unknown")
    return totals
