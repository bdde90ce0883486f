"""The inspector: the selected event in full. With no selection it follows the latest model call."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from typing import Any

from django.utils.safestring import SafeString

from agents_app.adapters.llm.private import CACHE_WRITE_TOKENS
from agents_app.engine.caching import cached_up_to
from agents_app.engine.effects import Usage
from agents_app.engine.log import codec, events
from agents_app.engine.log.state import UsageTotals
from agents_app.engine.skills.package import estimate_tokens
from agents_app.engine.text import counted, from_json
from agents_app.engine.trace.requests import Inspection, Part
from agents_app.engine.trace.spans import Span, Trace
from agents_app.web.figures import dollars, duration, token_usage
from agents_app.web.sessions.panes.tree import subtree_totals
from agents_app.web.sessions.rendering import PageContext, join_html, render_part
from agents_app.web.widgets.values import as_fields

MODEL_TABS = ("call", "tools", "cost", "raw")
EVENT_TABS = ("details", "raw")

# Whatever exceeds these limits is loaded on demand.
MAX_PART_LENGTH = 1_500
MAX_PARTS = 20  # in one section
LEADING_PARTS = 2  # The first request stays when the middle of a long history is left out.
MAX_PARSED_LENGTH = 200_000  # A longer text stays text, even if it is JSON.

MAX_INDENTED_LENGTH = 200_000  # `json.dumps` indents in pure Python, which is slow.
# Ids and bookkeeping fields of events, which only the Raw tab shows.
INTERNAL_FIELDS = {
    *("frame", "parent", "call", "pending", "loop", "message", "answers", "rejects", "start", "origin"),
    *("agent", "kind", "via", "mode", "tool", "parameters", "earlier_team", "becomes_holder", "spoken"),
    *("system", "tools", "texts", "provider", "private", "usage", "gate", "prompt", "streams", "reviewed"),
    *("is_open", "asks", "history_version", "cuts", "uses_state", "reasons", "error_code"),
    *("missing_delegates", "waited", "purpose", "piece", "pinned", "summary", "hashes", "sender", "is_cut"),
}
MAX_CACHED_BYTES = 20_000_000  # for the parts of at most four events
BYTES_PER_CHARACTER = 8  # of a part's text, together with the value that it spells out
FIELD_TITLES = {
    "bound": "Bound by the tool",
    "input": "Request",
    "changes": "State set",
    "validation_error": "Why it was sent back",
}
TEXT_TITLES: dict[type, str] = {
    events.MessageReceived: "Message",
    events.ModelReplied: "Reply",
    events.RemoteCalled: "Sent",
    events.RemoteReplied: "Reply",
}
EVENT_NAMES: dict[type, str] = {events.FrameStarted: "agent started", events.FrameEnded: "agent ended"}


@dataclass(frozen=True)
class Section:
    """Some of a tab's parts, which are shown together."""

    indexes: range  # into the tab's parts
    title: str = ""  # A section with a title is folded.
    tokens: int = 0  # about how many a folded section holds
    prefix: str = ""  # goes before each part's title
    edit_seq: int = 0  # the event that "Edit and fork" on the first part edits


@dataclass(frozen=True)
class Tab:
    """The content of the open tab, for one event."""

    seq: int
    caption: str
    names: tuple[str, ...]  # of all the event's tabs
    name: str
    parts: list[Part]
    sections: list[Section]
    sent: list[Section] = field(default_factory=list)  # a model call's request
    withheld: list[str] = field(default_factory=list)  # sentences about what a model call was not sent
    call: Span | None = None  # if the event is a model call


def inspector_context(page: PageContext) -> dict[str, Any]:
    if (tab := current_tab(page)) is None:
        return {}
    trace, entry = page.trace, page.trace.entry(tab.seq)
    focused = replace(page, params=replace(page.params, select=tab.seq))
    calls = trace.model_calls[tab.call.frame.id] if tab.call else []
    return {
        "tab": tab,
        "agent": entry.agent,
        "hue": page.hue(entry.agent),
        "time": entry.time,
        "problems": [
            each for each in page.problems if focused.is_selected(each.seq) or each.seq == page.selected
        ],
        "sections": _render_sections(page, tab, tab.sections),
        "sent": _render_sections(page, tab, tab.sent),
        "cost_rows": list(_cost_rows(page, tab.call)) if tab.call and tab.name == "cost" else [],
        "previous": next((call.start for call in reversed(calls) if call.start < tab.seq), None),
        "next": next((call.start for call in calls if call.start > tab.seq), None),
        "fork_point": focused.fork_point,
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
    for name, value in _shown_fields(event).items():
        if name == "calls":
            yield from (Part("Call", call.arguments, f"to {call.name}", is_code=True) for call in value)
        elif name == "files" and value:
            yield Part("Files", "", files=value)
        elif name == "options":
            yield from [Part("Added to the request", value.append)] if value and value.append else []
        elif name == "handle":
            yield from [Part("Remote job", value.job, is_code=True)] if value and value.job else []
        elif name == "text" and value and type(event) in TEXT_TITLES:
            yield Part("Summary" if event.is_summary else TEXT_TITLES[type(event)], value)
        elif name == "exchanges":
            for each in value:
                yield from (Part("Request", each.request), Part("Answer", each.answer))
        else:
            yield from _plain_part(name, value)


def _plain_part(name: str, value: Any) -> Iterator[Part]:
    title = FIELD_TITLES.get(name) or name.replace("_", " ").capitalize()
    if name in INTERNAL_FIELDS or value in (None, "", (), {}) or (value is False and name != "result"):
        return
    yield (
        Part(title, value)
        if isinstance(value, str)
        else Part(title, pretty_json(value), is_code=True, value=value)
    )


def _shown_fields(event: events.Event) -> dict[str, Any]:
    """The event's fields, with a call's bound arguments apart from those that its model chose."""
    if not (isinstance(event, events.ToolStarted | events.ApprovalRequested) and event.bound):
        return vars(event)
    chosen = dict(event.arguments or {})
    return {**vars(event), "bound": {name: chosen.pop(name) for name in event.bound}, "arguments": chosen}


def structured(text: str) -> Any:
    """The object or list that a text holds as JSON, or None."""
    if len(text) <= MAX_PARSED_LENGTH and text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return from_json(text)
    return None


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
    took = duration(trace.seconds(call)) if call.end else "under way"
    tokens = token_usage(usage) if (usage := _usage(trace, call)) else ""
    purpose = "summary" if request.purpose == "summary" else ""
    caption = " · ".join(filter(None, [f"call {call.number}", purpose, request.model, took, tokens]))
    parts: list[Part] = []
    if name == "call":
        parts = [*inspection.system, *inspection.history]
        first_old, first_reply = len(inspection.system), len(parts)
        first_new = first_old + inspection.first_new
        parts += _outcome_parts(trace, call)
        prefix = "Reply: " if isinstance(trace.outcome(call), events.ModelReplied) and not purpose else ""
        reply = Section(range(first_reply, len(parts)), prefix=prefix, edit_seq=call.end or 0)
        sent = [
            Section(range(first_new, first_reply), prefix="" if purpose else "New: "),
            Section(
                range(first_old, first_new),
                counted(first_new - first_old, "earlier message"),
                inspection.earlier_tokens,
            ),
            Section(range(first_old), "Instruction", estimate_tokens(request.system)),
        ]
        return Tab(call.start, caption, MODEL_TABS, name, parts, [reply], sent, inspection.withheld, call)
    if name == "tools":
        parts = [
            Part(tool.name, f"{tool.description}\n\n{pretty_json(tool.parameters)}".strip(), is_code=True)
            for tool in request.tools
        ]
    elif name == "raw":
        parts = _raw_parts(trace, call.start, call.end)
    return Tab(call.start, caption, MODEL_TABS, name, parts, [Section(range(len(parts)))], call=call)


def _event_tab(page: PageContext, seq: int) -> Tab:
    trace, event = page.trace, page.trace.entry(seq).event
    span = trace.agent_spans[event.frame] if isinstance(event, events.FrameStarted) else page.selected_span
    start, end = (span.start, span.end) if span else (seq, None)
    name = page.params.tab if page.params.tab in EVENT_TABS else EVENT_TABS[0]
    if name == "raw":
        parts = _raw_parts(trace, start, end)
        sections = [Section(range(len(parts)))]
    else:
        parts = list(_cached_parts(trace.entry(start).event))
        if isinstance(event, events.CallFinished) and not span:
            parts.insert(0, Part("Arguments", trace.calls[event.call][1].logged.arguments, is_code=True))
        sections = [Section(range(len(parts)), edit_seq=start)]
        if span:
            parts += _outcome_parts(trace, span)
            sections.append(Section(range(sections[0].indexes.stop, len(parts)), edit_seq=end or 0))
    subject = span.call.name if span and span.call else event_name(event)
    took = [duration(trace.seconds(span))] if span and end else []
    return Tab(start, " · ".join([subject, f"event {seq}", *took]), EVENT_TABS, name, parts, sections)


def _outcome_parts(trace: Trace, span: Span) -> list[Part]:
    outcome = trace.outcome(span)
    if outcome and span.kind not in ("agent", "wait") and span.end not in trace.ended_by:
        text = "It was interrupted before it answered."
        return [Part("No answer", text, f"by event {span.end}", span.end or 0)]
    parts = list(_cached_parts(outcome)) if outcome else []
    if outcome and not parts and trace.has_result(span):
        return [Part("Reply" if span.kind == "model" else "Result", "")]
    return parts


def _raw_parts(trace: Trace, *seqs: int | None) -> list[Part]:
    entries = [trace.entry(seq) for seq in seqs if seq]
    return [
        Part(entry.event.type, pretty_json(codec.flatten(entry)), f"event {entry.seq}", is_code=True)
        for entry in entries
    ]


def _cached_parts(event: events.Event) -> list[Part]:
    """The parts of an event on screen, which is rendered for every change and may hold megabytes."""
    return _event_with_parts(event)[1]


def _counted_size(entry: tuple[events.Event, list[Part]]) -> int:
    """An estimate, since measuring a large value takes longer than reading and formatting it.

    A huge result is kept too, with room for its call.
    """
    share = MAX_CACHED_BYTES // 4 - 1_000  # The cache adds a little for each entry.
    return min(max(BYTES_PER_CHARACTER * sum(len(part.text) for part in entry[1]), share), 3 * share)


@cached_up_to(MAX_CACHED_BYTES, key=id, size=_counted_size)
def _event_with_parts(event: events.Event) -> tuple[events.Event, list[Part]]:
    return event, list(event_parts(event))  # Caching the event too keeps its id from being reused.


def _render_sections(page: PageContext, tab: Tab, sections: list[Section]) -> SafeString:
    return join_html(_render_section(page, tab, section) for section in sections if section.indexes)


def _render_section(page: PageContext, tab: Tab, section: Section) -> SafeString:
    indexes = section.indexes
    left_out = max(0, len(indexes) - MAX_PARTS)
    leading, trailing = (
        join_html(_render_excerpt(page, tab, section, index) for index in each)
        for each in (indexes[:LEADING_PARTS], indexes[LEADING_PARTS + left_out :])
    )
    return render_part(
        "section",
        title=section.title,
        tokens=section.tokens,
        is_open=page.params.tab == "sent",
        leading=leading,
        left_out=left_out,
        trailing=trailing,
        session_id=page.session.pk,
        query=_text_query(page, tab),
    )


def _render_excerpt(page: PageContext, tab: Tab, section: Section, index: int) -> SafeString:
    part, value = tab.parts[index], None
    if tab.name in ("call", "details") and not part.pieces:
        value = structured(part.text) if part.value is None else part.value
    # A part edits the event that it came from. The model's own earlier replies are edited at their own calls.
    edit_seq, is_editable = part.seq, part.is_editable
    if index == section.indexes.start and section.edit_seq:
        edit_seq, is_editable = section.edit_seq, _is_editable(page.trace, section.edit_seq)
    can_edit = page.params.may_act and is_editable
    return render_part(
        "excerpt",
        title=part.title if section.prefix.startswith(part.title) else section.prefix + part.title,
        part=_truncated(part),
        fields=as_fields(value, with_json=False) if isinstance(value, dict | list) else "",
        full_length=len(part.text),
        files=page.chips(part.files),
        edit_seq=edit_seq if can_edit else 0,
        session_id=page.session.pk,
        # Only a part that is cut links to its call, so the others are rendered once for all calls.
        query=f"{_text_query(page, tab)}&part={index}" if len(part.text) > MAX_PART_LENGTH else "",
    )


def _text_query(page: PageContext, tab: Tab) -> str:
    return f"select={tab.seq}&tab={tab.name}&at={page.params.at or ''}"


def _is_editable(trace: Trace, seq: int) -> bool:
    if answered := trace.ended_by.get(seq):
        return answered.kind != "hook"
    return bool(seq) and isinstance(trace.entry(seq).event, events.MessageReceived)


def _truncated(part: Part) -> Part:
    if len(part.text) <= MAX_PART_LENGTH:
        return replace(part, value=None)  # The cache of rendered parts must not keep a value alive.
    pieces, room = [], MAX_PART_LENGTH
    for text, key in part.pieces:
        if room > 0:
            pieces.append((text[:room], key))
        room -= len(text)
    return replace(part, text=part.text[:MAX_PART_LENGTH], pieces=tuple(pieces), value=None)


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
