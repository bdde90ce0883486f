"""The inspector: the selected event in full. With no selection it follows the latest model call."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from django.utils.safestring import SafeString

from agents_app.adapters.llm.private import CACHE_WRITE_TOKENS
from agents_app.engine.effects import Usage
from agents_app.engine.log import codec, events
from agents_app.engine.log.state import UsageTotals
from agents_app.engine.trace.requests import Inspection, Part
from agents_app.engine.trace.spans import Span, Trace
from agents_app.web.figures import dollars, duration, token_usage
from agents_app.web.sessions.panes.tree import subtree_totals
from agents_app.web.sessions.rendering import PageContext, join_html, render_part

MODEL_TABS = ("sent", "reply", "tools", "cost", "raw")
EVENT_TABS = ("details", "raw")

# Whatever exceeds these limits is loaded on demand.
MAX_PART_LENGTH = 1_500
MAX_PARTS = 24
LEADING_PARTS = 3  # The system prompt and the request stay when the middle of a long history is left out.

MAX_INDENTED_LENGTH = 200_000  # `json.dumps` indents in pure Python, which is slow.
# Ids and bookkeeping fields of events, which only the Raw tab shows.
INTERNAL_FIELDS = {
    *("frame", "parent", "call", "pending", "loop", "message", "answers", "rejects", "start", "origin"),
    *("agent", "kind", "via", "mode", "tool", "parameters", "earlier_team", "becomes_holder", "spoken"),
    *("system", "tools", "texts", "provider", "private", "usage", "gate", "prompt", "streams", "reviewed"),
    *("is_open", "asks", "history_version", "cuts", "uses_state", "reasons", "error_code"),
    "missing_delegates",
}
FIELD_TITLES = {"input": "Request", "changes": "State set", "validation_error": "Why it was sent back"}
TEXT_TITLES: dict[type, str] = {events.RemoteCalled: "Sent", events.RemoteReplied: "Reply"}
EVENT_NAMES: dict[type, str] = {events.FrameStarted: "agent started", events.FrameEnded: "agent ended"}


@dataclass(frozen=True)
class Tab:
    """The content of the open tab, for one event."""

    seq: int
    caption: str
    names: tuple[str, ...]  # of all the event's tabs
    name: str
    parts: list[Part]
    withheld: list[str] = field(default_factory=list)  # sentences about what a model call was not sent
    call: Span | None = None  # if the event is a model call
    tokens: str = ""


def inspector_context(page: PageContext) -> dict[str, Any]:
    if (tab := current_tab(page)) is None:
        return {}
    trace, entry = page.trace, page.trace.entry(tab.seq)
    indexes, left_out = range(len(tab.parts)), max(0, len(tab.parts) - MAX_PARTS)
    fork_point = replace(page, params=replace(page.params, select=tab.seq)).fork_point
    answered = trace.ended_by.get(fork_point)
    calls = trace.model_calls[tab.call.frame.id] if tab.call else []
    return {
        "tab": tab,
        "agent": entry.agent,
        "hue": page.hue(entry.agent),
        "leading": _render_parts(page, tab, indexes[:LEADING_PARTS]),
        "left_out": left_out,
        "trailing": _render_parts(page, tab, indexes[LEADING_PARTS + left_out :]),
        "cost_rows": list(_cost_rows(page, tab.call)) if tab.call and tab.name == "cost" else [],
        "previous": next((call.start for call in reversed(calls) if call.start < tab.seq), None),
        "next": next((call.start for call in calls if call.start > tab.seq), None),
        "fork_point": fork_point,
        "is_editable": isinstance(entry.event, events.MessageReceived)
        or bool(answered and answered.kind != "hook"),
    }


def current_tab(page: PageContext) -> Tab | None:
    if page.inspected:
        seq, inspection = page.inspected
        return _model_call_tab(page, page.trace.spans[seq], inspection)
    return _event_tab(page, page.selected) if page.selected else None


def event_name(event: events.Event) -> str:
    return EVENT_NAMES.get(type(event)) or event.type.replace("_", " ")


def event_parts(event: events.Event) -> Iterator[Part]:
    """An event's fields as text to read or search. A new type of event works here without any change."""
    for name, value in vars(event).items():
        if name == "calls":
            yield from (Part("Call", call.arguments, f"to {call.name}", is_code=True) for call in value)
        elif name == "options":
            yield from [Part("Added to the request", value.append)] if value and value.append else []
        elif name == "handle":
            yield from [Part("Remote job", value.job, is_code=True)] if value and value.job else []
        elif name == "text" and value and type(event) in TEXT_TITLES:
            yield Part(TEXT_TITLES[type(event)], value)
        elif name == "exchanges":
            for each in value:
                yield from (Part("Request", each.request), Part("Answer", each.answer))
        elif name not in INTERNAL_FIELDS and value is not False and value not in (None, "", (), {}):
            title = FIELD_TITLES.get(name) or name.replace("_", " ").capitalize()
            is_text = isinstance(value, str)
            yield Part(title, value if is_text else pretty_json(value), is_code=not is_text)


def pretty_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=_jsonable)
    if len(text) > MAX_INDENTED_LENGTH:
        return text
    return json.dumps(value, ensure_ascii=False, default=_jsonable, indent=2)


def _jsonable(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)


def _model_call_tab(page: PageContext, call: Span, inspection: Inspection) -> Tab:
    trace, request = page.trace, inspection.request
    name = page.params.tab if page.params.tab in MODEL_TABS else MODEL_TABS[0]
    parts: list[Part] = []
    if name == "sent":
        parts = [*inspection.system, *inspection.history]
    elif name == "reply":
        parts = _outcome_parts(trace, call)
    elif name == "tools":
        parts = [
            Part(tool.name, f"{tool.description}\n\n{pretty_json(tool.parameters)}".strip(), is_code=True)
            for tool in request.tools
        ]
    elif name == "raw":
        parts = _raw_parts(trace, call.start, call.end)
    took = duration(trace.seconds(call)) if call.end else "under way"
    tokens = token_usage(usage) if (usage := _usage(trace, call)) else ""
    caption = " · ".join(filter(None, [f"call {call.number}", request.model, took]))
    withheld = inspection.withheld if name == "sent" else []
    return Tab(call.start, caption, MODEL_TABS, name, parts, withheld, call, tokens)


def _event_tab(page: PageContext, seq: int) -> Tab:
    trace, event = page.trace, page.trace.entry(seq).event
    span = trace.agent_spans[event.frame] if isinstance(event, events.FrameStarted) else page.selected_span
    start, end = (span.start, span.end) if span else (seq, None)
    name = page.params.tab if page.params.tab in EVENT_TABS else EVENT_TABS[0]
    if name == "raw":
        parts = _raw_parts(trace, start, end)
    else:
        parts = [*_cached_parts(trace.entry(start).event), *(_outcome_parts(trace, span) if span else [])]
        if isinstance(event, events.CallFinished) and not span:
            parts.insert(0, Part("Arguments", trace.calls[event.call][1].logged.arguments, is_code=True))
    subject = span.call.name if span and span.call else event_name(event)
    took = [duration(trace.seconds(span))] if span and end else []
    return Tab(start, " · ".join([subject, f"event {seq}", *took]), EVENT_TABS, name, parts)


def _outcome_parts(trace: Trace, span: Span) -> list[Part]:
    outcome = trace.outcome(span)
    if outcome and span.kind not in ("agent", "wait") and span.end not in trace.ended_by:
        text = "It was interrupted before it answered."
        return [Part("No answer", text, f"by event {span.end}", span.end or 0)]
    return list(_cached_parts(outcome)) if outcome else []


def _raw_parts(trace: Trace, *seqs: int | None) -> list[Part]:
    entries = [trace.entry(seq) for seq in seqs if seq]
    return [
        Part(entry.event.type, pretty_json(codec.flatten(entry)), f"event {entry.seq}", is_code=True)
        for entry in entries
    ]


def _cached_parts(event: events.Event) -> list[Part]:
    """The parts of an event on screen, which is rendered for every change and may hold megabytes."""
    return _event_with_parts(event)[1]


@cached(LRUCache(4), key=id, lock=Lock())
def _event_with_parts(event: events.Event) -> tuple[events.Event, list[Part]]:
    return event, list(event_parts(event))  # Caching the event too keeps its id from being reused.


def _render_parts(page: PageContext, tab: Tab, indexes: range) -> SafeString:
    query = f"select={tab.seq}&tab={tab.name}&at={page.params.at or ''}"
    return join_html(
        render_part(
            "excerpt",
            part=_truncated(tab.parts[index]),
            full_length=len(tab.parts[index].text),
            session_id=page.session.pk,
            query=f"{query}&part={index}",
        )
        for index in indexes
    )


def _truncated(part: Part) -> Part:
    if len(part.text) <= MAX_PART_LENGTH:
        return part
    pieces, room = [], MAX_PART_LENGTH
    for text, key in part.pieces:
        if room > 0:
            pieces.append((text[:room], key))
        room -= len(text)
    return replace(part, text=part.text[:MAX_PART_LENGTH], pieces=tuple(pieces))


def _usage(trace: Trace, call: Span) -> Usage | None:
    outcome = trace.outcome(call)
    return outcome.usage if isinstance(outcome, events.ModelReplied | events.ModelFailed) else None


def _cost_rows(page: PageContext, call: Span) -> Iterator[tuple[str, ...]]:
    """The Cost tab's table. Its columns are this call, its frame with all descendants, and the session."""
    trace = page.trace
    own, outcome = UsageTotals(model_calls=1), trace.outcome(call)
    if usage := _usage(trace, call):
        own.add(usage)
    columns = (own, subtree_totals(call.frame), page.state.usage)
    yield "Calls", *(f"{totals.model_calls:,}" for totals in columns)
    yield "Tokens in", *(f"{totals.input_tokens:,}" for totals in columns)
    yield "of them cached", *(f"{totals.cached_tokens:,}" for totals in columns)
    if isinstance(outcome, events.ModelReplied) and (written := outcome.private.get(CACHE_WRITE_TOKENS)):
        yield "written to cache", f"{written:,}", "–", "–"  # No total is kept.
    yield "Tokens out", *(f"{totals.output_tokens:,}" for totals in columns)
    yield "Cost", *("unknown" if totals.cost is None else dollars(totals.cost) for totals in columns)
    times = (trace.seconds(call), trace.seconds(trace.agent_spans[call.frame.id]), trace.running_time)
    yield "Time", *map(duration, times)
