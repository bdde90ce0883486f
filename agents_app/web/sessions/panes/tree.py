"""The left column: the tree of agents with their calls, the team's map, or the session's state."""

from collections import Counter
from datetime import datetime
from os.path import commonprefix
from typing import Any, NamedTuple

from django.utils.safestring import SafeString

from agents_app.engine.agents import kinds
from agents_app.engine.effects import Usage
from agents_app.engine.log import events
from agents_app.engine.log.state import Frame, State, UsageTotals
from agents_app.engine.text import shorten
from agents_app.engine.trace.spans import Span, Trace
from agents_app.web import canvas, labels
from agents_app.web.figures import cost_or_tokens, duration, preview
from agents_app.web.sessions.event_rows.base import Tone
from agents_app.web.sessions.rendering import SIDES, PageContext, join_html, render_part

MAX_STATE_ROWS = 200
TURNS_WITH_CALLS = 3  # An earlier turn lists its calls only while something in it is selected.
REQUEST_LENGTH = 120
MAX_SHARED_START = 24  # Where parallel requests begin with more equal characters, those are left out.
# An agent's status, by the kind of span that it has in flight.
BUSY_STATUSES = {"remote": "working", "model": "thinking", "tool": "using a tool", "hook": "in a hook"}
ENDED_STATUSES: dict[str, canvas.Status] = {"done": "done", "failed": "failed"}


class FrameSummary(NamedTuple):
    """One run of an agent in a few words, for its node in the tree and its card in the timeline."""

    id: int
    seq: int
    agent: str
    hue: str
    role: str
    is_item: bool
    caller: str
    request: str
    status: str
    tone: Tone
    waits_on: str
    started: datetime
    time: str
    cost: str  # including that of its delegates
    is_active: bool
    is_selected: bool
    is_remote: bool
    progress: str  # a remote agent's latest report, or how many items a for_each has finished
    items: tuple[int, int] | None  # for a for_each, how many items have ended and how many there are


class CallSummary(NamedTuple):
    """A model, tool, hook or remote call, for its line in the tree."""

    seq: int
    name: str
    is_tool: bool
    outcome: str  # how long it took, or what went wrong
    tone: Tone
    is_selected: bool


def tree_context(page: PageContext) -> dict[str, Any]:
    context: dict[str, Any] = {"sides": SIDES}
    if page.params.side == "map":
        context["map"] = canvas.draw(page.spec, activity=activities(page.state))
    elif page.params.side == "run":
        context["nodes"] = _render_turns(page)
    elif page.params.side == "files":
        histories = sorted(page.state.files.values(), key=lambda versions: versions[-1].seq)
        context["files"] = [(each[-1], len(each), page.chips([each[-1].file])) for each in histories]
    return context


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
        "rows": [(key, preview(value, 80), page.state.written.get(key, 1)) for key, value in shown],
        "more": len(values) - len(shown),
        "delegates_with_memory": list(dict(page.spec.memories)),
    }


def summarise_frame(page: PageContext, frame: Frame) -> FrameSummary:
    if frame.id not in page.frame_summaries:
        page.frame_summaries[frame.id] = _summarise_frame(page, frame)
    return page.frame_summaries[frame.id]


def _summarise_frame(page: PageContext, frame: Frame) -> FrameSummary:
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
        is_item=frame.item is not None,
        caller=frame.parent.agent if frame.parent else "",
        request=request_of(page.trace, frame),
        status=status,
        tone=tone,
        waits_on=f"{verb} {children}" if children and frame.items is None else "",
        started=frame.started,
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


def request_of(trace: Trace, frame: Frame) -> str:
    """What a frame was asked, in one line that tells it from the frames that started with it."""
    if frame.via == "transfer":
        return "took over"
    if frame.item is not None and frame.parent and frame.parent.items:
        items = frame.parent.items
        return _distinctive_part(items[frame.item], items[0], items[-1])
    if frame.input is None or (frame.via == "step" and frame.mode == "chat"):
        return ""
    if frame.call is None:
        return preview(frame.input, REQUEST_LENGTH)
    calls = [call for call in trace.calls[frame.call.id][0].calls if call.name == frame.call.name]
    # A delegate without an input schema is called with one argument, whose value becomes its input.
    first, last = (
        next(iter(call.arguments.values()), "") if isinstance(frame.input, str) else call.arguments
        for call in (calls[0], calls[-1])
    )
    return _distinctive_part(frame.input, first, last)


def _distinctive_part(request: Any, first: Any, last: Any) -> str:
    """A request without a long start that it shares with the first and the last of its group."""
    if first is last:
        return preview(request, REQUEST_LENGTH)
    texts = [preview(each, 4 * REQUEST_LENGTH) for each in (request, first, last)]
    shared = commonprefix(texts)  # noqa: RUF071  (these are not paths)
    if len(shared) <= MAX_SHARED_START or shared == texts[0]:
        return shorten(texts[0], REQUEST_LENGTH)
    start = max(shared.rfind(" ") + 1, len(shared) - MAX_SHARED_START // 2)
    return shorten(f"…{texts[0][start:]}", REQUEST_LENGTH)


def _problem_counts(page: PageContext) -> Counter[int]:
    """How many problems each frame has, by its id. A failed turn counts for its first agent."""
    counts = Counter[int]()
    turns = page.trace.turns_in(page.window)
    for problem in page.problems:
        if turns and problem.seq >= turns[0].start:
            event = page.trace.entry(problem.seq).event
            if isinstance(event, events.FrameEvent):
                counts[event.frame] += 1
            else:
                counts.update(span.frame.id for span in page.trace.turn_at(problem.seq).children[:1])
    return counts


def _render_turns(page: PageContext) -> SafeString:
    turns, problems = page.trace.turns_in(page.window), _problem_counts(page)
    with_calls = turns[-TURNS_WITH_CALLS:]
    if turns and page.selected and page.selected >= turns[0].start:
        with_calls.append(page.trace.turn_at(page.selected))
    return join_html(_render_nodes(page, turn.children, problems, turn in with_calls) for turn in turns)


def _render_nodes(
    page: PageContext, spans: list[Span], problems: Counter[int], with_calls: bool
) -> SafeString:
    nodes = []
    for span in spans:
        if span.kind == "wait" or not span.overlaps(page.window.start, page.window[-1]):
            continue
        if span.kind == "agent":
            is_open = _lists_children(page, span.frame)
            hidden = [] if is_open else [each for each in span.descendants() if each.kind == "agent"]
            count = sum(problems[each.frame.id] for each in (span, *hidden))
            children = _render_nodes(page, span.children if is_open else [], problems, with_calls)
            summary = summarise_frame(page, span.frame)
            nodes.append(render_part("node", frame=summary, problems=count, children=children))
        elif with_calls:
            nodes.append(render_part("call_node", call=_summarise_call(page, span)))
    return join_html(nodes)


def _lists_children(page: PageContext, frame: Frame) -> bool:
    """A for_each is one row, and lists its items only while the user has selected it or something inside."""
    selected = page.selected_frame
    return frame.items is None or (selected is not None and frame in selected.lineage())


def _summarise_call(page: PageContext, span: Span) -> CallSummary:
    trace, started = page.trace, page.trace.entry(span.start).event
    name = "summary" if started.is_summary else f"{span.kind} call"
    if isinstance(started, events.ToolStarted):
        name = started.tool
    elif isinstance(started, events.HookCalled):
        name = f"hook {started.hook}"
    outcome: str
    tone: Tone
    result = trace.outcome(span)
    if result is None:
        outcome, tone = "running", "busy"
    elif not trace.has_result(span):
        outcome, tone = "interrupted", "wait"
    elif result.is_error:
        outcome, tone = shorten(_cause(result), 60), "bad"
    else:
        outcome, tone = duration(trace.seconds(span)), ""
    return CallSummary(span.start, name, span.kind == "tool", outcome, tone, page.is_selected(span.start))


def _cause(result: events.Event) -> str:
    match result:
        case events.ModelFailed():
            return result.reason
        case events.ModelReplied():
            return "cut short" if result.truncated else "not accepted"
        case events.CallFinished() | events.RemoteReplied() | events.HookReturned():
            return result.error or "failed"
    return "failed"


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
        return f"item {frame.item + 1:,}"
    if kinds.get(frame.kind).is_remote:
        return "remote"
    if frame.kind != "llm":
        return kinds.get(frame.kind).label
    if frame.via != "step" or frame.mode != "chat":
        return labels.MODES[frame.mode].label
    if (loop := frame.parent) and loop.kind == "loop" and (spec := page.spec.agents_by_name.get(loop.agent)):
        return f"round {loop.children.index(frame) // (len(spec.sub_agents) or 1) + 1}"
    return "step"
