"""The left column: the tree of who delegated to whom, or the team's map, and below it the session's state."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.utils.safestring import SafeString

from agents_app.engine.agents import kinds
from agents_app.engine.effects import Usage
from agents_app.engine.log.state import Frame, State, UsageTotals
from agents_app.web import canvas, labels
from agents_app.web.figures import cost_or_tokens, duration, preview
from agents_app.web.sessions.event_rows.base import Tone
from agents_app.web.sessions.rendering import PageContext, join_html, render_part

MAX_STATE_ROWS = 200
# An agent's status, by the kind of span that it has in flight.
BUSY_STATUSES = {"remote": "working", "model": "thinking", "tool": "using a tool", "hook": "in a hook"}
ENDED_STATUSES: dict[str, canvas.Status] = {"done": "done", "failed": "failed"}


@dataclass(frozen=True)
class FrameSummary:
    """One run of an agent in a few words, for its node in the tree and its card in the timeline."""

    id: int
    seq: int
    agent: str
    hue: str
    role: str
    caller: str
    request: str
    status: str
    tone: Tone
    waits_on: str
    time: str
    cost: str  # including that of its delegates
    is_active: bool
    is_selected: bool
    is_remote: bool
    progress: str  # a remote agent's latest report, or how many items a for_each has finished
    items: tuple[int, int] | None  # for a for_each, how many items have ended and how many there are


def tree_context(page: PageContext) -> dict[str, Any]:
    if page.params.shows_map:
        return {"map": canvas.draw(page.spec, activity=activities(page.state))}
    return {"nodes": _render_nodes(page, [turn.root for turn in page.state.turns if turn.root])}


def activity_context(page: PageContext) -> dict[str, Any]:
    return {"activities": activities(page.state)}


def activities(state: State) -> dict[str, canvas.Activity]:
    """What each agent has done in the latest turn. One that runs many times shows its most urgent run."""
    frames = [state.turn.root] if state.turns and state.turn.root else []
    statuses: dict[str, canvas.Status] = {}
    progress = {}
    for frame in frames:
        frames += frame.children
        if statuses.get(frame.agent) != "open":
            statuses[frame.agent] = ENDED_STATUSES.get(frame.ending, "stopped") if frame.ending else "open"
            if frame.ending == "done" and frame.is_exhausted:
                statuses[frame.agent] = "exhausted"
        if frame.items and frame.children:
            step = frame.children[0]
            progress[frame.agent if kinds.get(step.kind).is_workflow else step.agent] = item_progress(frame)
        elif frame.kind == "loop" and frame.children:
            rounds = sum(step.agent == frame.children[0].agent for step in frame.children)
            progress[frame.agent] = f"round {rounds}" if rounds > 1 else ""
    statuses |= {work.frame.agent: "busy" for work in state.in_flight.values()}
    statuses |= {pending.frame.agent: "waiting" for pending in state.pending.values()}
    return {name: canvas.Activity(status, progress.get(name, "")) for name, status in statuses.items()}


def state_context(page: PageContext) -> dict[str, Any]:
    values = sorted(page.state.values.items())
    shown = values[:MAX_STATE_ROWS]
    return {
        "rows": [(key, preview(value, 80), page.trace.written.get(key, 1)) for key, value in shown],
        "more": len(values) - len(shown),
        "delegates_with_memory": list(dict(page.spec.memories)),
    }


def summarise_frame(page: PageContext, frame: Frame) -> FrameSummary:
    span, job = page.trace.agent_spans[frame.id], page.state.remote_jobs.get(frame.id)
    status, tone = _status(page, frame)
    children = ", ".join(dict.fromkeys(child.agent for child in frame.open_children))
    verb = "handed over to" if frame.successor else "waiting on"
    return FrameSummary(
        id=frame.id,
        seq=span.start,
        agent=frame.agent,
        hue=page.hue(frame.agent),
        role=_role(page, frame),
        caller=frame.parent.agent if frame.parent else "",
        request=_request(frame),
        status=status,
        tone=tone,
        waits_on=f"{verb} {children}" if children and frame.items is None else "",
        time=duration(page.trace.seconds(span)) if span.end else "",
        cost=cost_or_tokens(subtree_totals(frame)),
        is_active=frame.ending is None and frame in page.state.active_frames,
        is_selected=frame is page.selected_frame,
        is_remote=kinds.get(frame.kind).is_remote,
        progress=job.progress if job else item_progress(frame),
        items=(sum(bool(item.ending) for item in frame.children), len(frame.items)) if frame.items else None,
    )


def item_progress(frame: Frame) -> str:
    """How far a for_each is, such as “5 of 12, 1 failed”. It is empty for any other frame."""
    if frame.items is None:
        return ""
    endings = Counter(item.ending for item in frame.children if item.ending)
    failed = endings.total() - endings["done"]
    return f"{endings.total():,} of {len(frame.items):,}" + (f", {failed:,} failed" if failed else "")


def subtree_totals(root: Frame) -> UsageTotals:
    """The usage of a frame and of all its descendants."""
    totals, frames = UsageTotals(), [root]
    for frame in frames:
        frames += frame.children
        own = frame.usage
        totals.model_calls += own.model_calls
        if own.has_known_price or own.has_unknown_price:
            totals.add(Usage(own.input_tokens, own.output_tokens, own.cached_tokens, own.cost))
    return totals


def _render_nodes(page: PageContext, frames: list[Frame]) -> SafeString:
    spans, first, last = page.trace.agent_spans, page.window.start, page.window[-1]
    return join_html(
        render_part(
            "node",
            frame=summarise_frame(page, frame),
            children=_render_nodes(page, _shown_children(page, frame)),
        )
        for frame in frames
        if spans[frame.id].overlaps(first, last)
    )


def _shown_children(page: PageContext, frame: Frame) -> list[Frame]:
    """A for_each is one row, and lists its items only while the user has selected it or something inside."""
    selected = page.selected_frame if page.params.select else None
    is_open = frame.items is None or (selected is not None and frame in selected.lineage())
    return frame.children if is_open else []


def _status(page: PageContext, frame: Frame) -> tuple[str, Tone]:
    if frame.ending == "done" and frame.is_exhausted:
        return "ran out", "wait"
    if frame.ending:
        return frame.ending, "ok" if frame.ending == "done" else "bad" if frame.ending == "failed" else ""
    waiting = (pending.frame for pending in page.state.pending.values())
    if any(each is frame or (frame.items and frame in each.lineage()) for each in waiting):
        return "needs you", "wait"
    for seq, work in page.state.in_flight.items():
        if work.frame is frame:
            kind = page.trace.spans[seq].kind
            return ("retrying", "wait") if frame.failures else (BUSY_STATUSES[kind], "busy")
    return "", ""


def _role(page: PageContext, frame: Frame) -> str:
    if frame.item is not None:
        return f"item {frame.item + 1}"
    if kinds.get(frame.kind).is_remote:
        return "remote"
    if frame.kind != "llm":
        return kinds.get(frame.kind).label
    if frame.via != "step" or frame.mode != "chat":
        return labels.MODES[frame.mode].label
    if (loop := frame.parent) and loop.kind == "loop" and (spec := page.spec.agents_by_name.get(loop.agent)):
        return f"round {loop.children.index(frame) // (len(spec.sub_agents) or 1) + 1}"
    return "step"


def _request(frame: Frame) -> str:
    if frame.via == "transfer":
        return "took over"
    is_chat_step = frame.via == "step" and frame.mode == "chat"
    return "" if frame.input is None or is_chat_step else preview(frame.input)
