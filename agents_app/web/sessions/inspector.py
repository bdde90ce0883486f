"""The right pane: the selected event in full. With no selection it follows the latest model call."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from django.utils.safestring import SafeString

from agents_app.adapters.llm.private import CACHE_WRITE_TOKENS
from agents_app.engine.effects import Usage
from agents_app.engine.log import codec, events
from agents_app.engine.log.state import UsageTotals
from agents_app.engine.trace.requests import Inspection, Part
from agents_app.engine.trace.spans import Span, Trace
from agents_app.web.figures import dollars, duration, token_usage
from agents_app.web.sessions import contents
from agents_app.web.sessions.activations import subtree_totals
from agents_app.web.sessions.drawing import draw, draw_part, joined
from agents_app.web.sessions.scene import Scene

MODEL_TABS = ("sent", "reply", "tools", "cost", "raw")
EVENT_TABS = ("details", "raw")

# The rest is loaded on demand.
LONGEST_PART = 1_500
MOST_PARTS = 24
LEADING_PARTS = 3  # The system prompt and the request stay when the middle of a long history is left out.


@dataclass(frozen=True)
class Sheet:
    """One tab of one event."""

    seq: int
    caption: str
    tabs: tuple[str, ...]
    tab: str
    parts: list[Part]
    withheld: list[str] = field(default_factory=list)
    call: Span | None = None
    tokens: str = ""


def model_call(latest: Trace, at: int, select: int | None) -> int | None:
    """The seq of the model call to show, if that is what is selected. A frame stands for its latest call."""
    if select is None or select > at:
        backwards = (latest.entry(seq) for seq in range(at, 0, -1))
        return next((entry.seq for entry in backwards if isinstance(entry.event, events.ModelCalled)), None)
    if isinstance(event := latest.entry(select).event, events.FrameStarted):
        calls = latest.model_calls.get(event.frame, [])
        return next((call.start for call in reversed(calls) if call.start <= at), None)
    span = latest.spans.get(select) or latest.ended_by.get(select)
    return span.start if span and span.kind == "model" else None


def sheet(scene: Scene) -> Sheet | None:
    if scene.inspected:
        return _of_model_call(scene, scene.trace.spans[scene.inspected[0]], scene.inspected[1])
    return _of_event(scene, scene.selected) if scene.selected else None


def pane(scene: Scene) -> SafeString:
    if (shown := sheet(scene)) is None:
        return draw("panes/inspector")
    trace, entry = scene.trace, scene.trace.entry(shown.seq)
    query = f"select={shown.seq}&tab={shown.tab}&at={scene.viewpoint.at or ''}"
    numbered = list(enumerate(shown.parts))
    left_out = max(0, len(numbered) - MOST_PARTS)
    leading, trailing = (
        joined(
            draw_part("part", (_clipped(part), len(part.text), number, scene.session.pk, query))
            for number, part in some
        )
        for some in (numbered[:LEADING_PARTS], numbered[LEADING_PARTS + left_out :])
    )
    fork_point = replace(scene, viewpoint=replace(scene.viewpoint, select=shown.seq)).fork_point
    answered = trace.ended_by.get(fork_point)
    calls = trace.model_calls[shown.call.frame.id] if shown.call else []
    return draw(
        "panes/inspector",
        scene=scene,
        sheet=shown,
        agent=entry.agent,
        hue=scene.hue(entry.agent),
        leading=leading,
        left_out=left_out,
        trailing=trailing,
        figures=list(_figures(scene, shown.call)) if shown.call and shown.tab == "cost" else [],
        previous=next((call.start for call in reversed(calls) if call.start < shown.seq), None),
        next=next((call.start for call in calls if call.start > shown.seq), None),
        fork_point=fork_point,
        is_editable=isinstance(entry.event, events.MessageReceived)
        or bool(answered and answered.kind != "hook"),
    )


def _of_model_call(scene: Scene, call: Span, inspection: Inspection) -> Sheet:
    trace, request = scene.trace, inspection.request
    tab = scene.viewpoint.tab if scene.viewpoint.tab in MODEL_TABS else MODEL_TABS[0]
    parts: list[Part] = []
    if tab == "sent":
        parts = [*inspection.system, *inspection.history]
    elif tab == "reply":
        parts = _outcome(trace, call)
    elif tab == "tools":
        parts = [
            Part(
                tool.name, f"{tool.description}\n\n{contents.readable(tool.parameters)}".strip(), is_code=True
            )
            for tool in request.tools
        ]
    elif tab == "raw":
        parts = _raw(trace, call.start, call.end)
    took = duration(trace.seconds(call)) if call.end else "under way"
    tokens = token_usage(usage) if (usage := _usage(trace, call)) else ""
    caption = " · ".join(filter(None, [f"call {call.number}", request.model, took]))
    withheld = inspection.withheld if tab == "sent" else []
    return Sheet(call.start, caption, MODEL_TABS, tab, parts, withheld, call, tokens)


def _of_event(scene: Scene, seq: int) -> Sheet:
    trace, event = scene.trace, scene.trace.entry(seq).event
    span = trace.agent_spans[event.frame] if isinstance(event, events.FrameStarted) else scene.selected_span
    start, end = (span.start, span.end) if span else (seq, None)
    tab = scene.viewpoint.tab if scene.viewpoint.tab in EVENT_TABS else EVENT_TABS[0]
    if tab == "raw":
        parts = _raw(trace, start, end)
    else:
        parts = [*contents.shown_parts(trace.entry(start).event), *(_outcome(trace, span) if span else [])]
        if isinstance(event, events.CallFinished) and not span:
            parts.insert(0, Part("Arguments", trace.calls[event.call][1].logged.arguments, is_code=True))
    what = span.call.name if span and span.call else contents.name_of(event)
    took = [duration(trace.seconds(span))] if span and end else []
    return Sheet(start, " · ".join([what, f"event {seq}", *took]), EVENT_TABS, tab, parts)


def _outcome(trace: Trace, span: Span) -> list[Part]:
    outcome = trace.outcome(span)
    if outcome and span.kind not in ("agent", "wait") and span.end not in trace.ended_by:
        return [
            Part("No answer", "It was interrupted before it answered.", f"by event {span.end}", span.end or 0)
        ]
    return list(contents.shown_parts(outcome)) if outcome else []


def _raw(trace: Trace, *seqs: int | None) -> list[Part]:
    entries = [trace.entry(seq) for seq in seqs if seq]
    return [
        Part(entry.event.type, contents.readable(codec.flatten(entry)), f"event {entry.seq}", is_code=True)
        for entry in entries
    ]


def _usage(trace: Trace, call: Span) -> Usage | None:
    outcome = trace.outcome(call)
    return outcome.usage if isinstance(outcome, events.ModelReplied | events.ModelFailed) else None


def _figures(scene: Scene, call: Span) -> Iterator[tuple[str, ...]]:
    """Rows of a table whose columns are this call, its activation with all below it, and the session."""
    own, outcome = UsageTotals(model_calls=1), scene.trace.outcome(call)
    if usage := _usage(scene.trace, call):
        own.add(usage)
    columns = (own, subtree_totals(call.frame), scene.state.usage)
    yield "Calls", *(f"{totals.model_calls:,}" for totals in columns)
    yield "Tokens in", *(f"{totals.input_tokens:,}" for totals in columns)
    yield "of them cached", *(f"{totals.cached_tokens:,}" for totals in columns)
    if isinstance(outcome, events.ModelReplied) and (written := outcome.private.get(CACHE_WRITE_TOKENS)):
        yield "written to cache", f"{written:,}", "–", "–"  # No total is kept.
    yield "Tokens out", *(f"{totals.output_tokens:,}" for totals in columns)
    yield "Cost", *("unknown" if totals.cost is None else dollars(totals.cost) for totals in columns)
    trace = scene.trace
    times = (trace.seconds(call), trace.seconds(trace.agent_spans[call.frame.id]), trace.running_time)
    yield "Time", *map(duration, times)


def _clipped(part: Part) -> Part:
    if len(part.text) <= LONGEST_PART:
        return part
    pieces, room = [], LONGEST_PART
    for text, key in part.pieces:
        if room > 0:
            pieces.append((text[:room], key))
        room -= len(text)
    return replace(part, text=part.text[:LONGEST_PART], pieces=tuple(pieces))
