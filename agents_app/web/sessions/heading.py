"""The top of the page: the session's name, status and totals, and what the person should know of it."""

from contextlib import suppress
from datetime import timedelta

from cachetools.func import ttl_cache
from django.db import DatabaseError
from django.utils import timezone
from django.utils.safestring import SafeString

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.log.state import State
from agents_app.models import Session
from agents_app.runtime import disk
from agents_app.runtime.connections import model_names
from agents_app.runtime.worker import heartbeats
from agents_app.web.figures import clock, count, dollars
from agents_app.web.sessions.drawing import draw
from agents_app.web.sessions.lines import Tone
from agents_app.web.sessions.scene import Scene

MOST_FORKS = 20
STALLED = timedelta(seconds=5)  # without an event


def pane(scene: Scene) -> SafeString:
    # A recording keeps the status that it was exported with, but nothing runs or waits in it.
    status, tone = ("Recording", "") if scene.is_recording and scene.is_live else _status(scene.state)
    trace = scene.trace
    return draw(
        "panes/heading",
        scene=scene,
        status=status,
        tone=tone,
        clock=clock(trace.running_time),
        since=trace.entry(trace.seq).time - timedelta(seconds=trace.running_time),
        totals=" · ".join(_totals(scene)),
    )


def notices(scene: Scene) -> SafeString:
    session = scene.session
    team = session.version.team
    latest = None if team.deleted else team.history().defer("document").first()
    is_newer = latest and latest.pk != session.version_id and latest.created > session.version.created
    return draw(
        "panes/notices",
        scene=scene,
        is_scripted=any(map(is_scripted, model_names(scene.spec))),
        lacks_worker=not scene.is_recording and not heartbeats.count(),
        is_disk_full=scene.is_running and timezone.now() - session.updated > STALLED and _is_disk_full(),
        newer=latest if is_newer else None,
        origin=Session.objects.only("title").filter(pk=session.origin_id).first()
        if session.origin_id
        else None,
        forks=session.forks.only("title", "forked_at", "origin").order_by("-created")[:MOST_FORKS],
    )


@ttl_cache(ttl=10)  # The check writes to the database, and every slow model call makes a page ask.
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


def _totals(scene: Scene) -> list[str]:
    usage = scene.state.usage
    totals = [count(usage.model_calls, "call")]
    if usage.tokens:
        totals.append(count(usage.tokens, "token"))
    if usage.cached_tokens and usage.input_tokens:
        percent = min(100, 100 * usage.cached_tokens // usage.input_tokens)
        totals.append(f"{percent or '<1'}% of input cached")
    if usage.cost is not None:
        limit = scene.spec.limits.cost
        allowed = f" of {dollars(scene.state.approved_cost + limit)}" if limit else ""
        totals.append(dollars(usage.cost) + allowed)
    elif usage.has_unknown_price:
        totals.append("price unknown")
    return totals
