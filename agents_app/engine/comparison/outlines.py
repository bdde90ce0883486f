"""A session reduced to what is compared: its turns and activations, and the facts of each."""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from agents_app.engine.comparison.interventions import interventions
from agents_app.engine.log import events
from agents_app.engine.log.content import Call
from agents_app.engine.log.delegation import output_text
from agents_app.engine.log.state import Frame, UsageTotals
from agents_app.engine.text import canonical
from agents_app.engine.trace.spans import Trace

# Events that one log may have and the other lack, though both runs go alike.
ASIDES = (events.HookCalled, events.HookReturned, events.ReplyReleased, events.Forked)


class Fact(NamedTuple):
    seq: int
    text: str


@dataclass
class Node:
    """A turn or one activation of an agent, with what it was given and what it did."""

    agent: str  # empty for a turn
    seq: int
    request: str  # a turn's message, or what a caller asked
    asides: list[int]  # their seqs, in the whole log
    facts: defaultdict[str, list[Fact]] = field(default_factory=lambda: defaultdict(list))  # by topic
    children: list["Node"] = field(default_factory=list)
    usage: UsageTotals = field(default_factory=UsageTotals)  # its own, as is `seconds`
    seconds: float = 0  # in its models and tools
    replied: int = 0  # the seq of its latest reply

    def step(self, seq: int) -> int:
        """An event's place on a count that two logs share for as long as their runs go alike."""
        return seq - bisect_left(self.asides, seq)

    def note(self, topic: str, seq: int, text: str) -> None:
        self.facts[topic].append(Fact(seq, text))

    def note_change(self, topic: str, seq: int, text: str) -> None:
        if not self.facts[topic] or self.facts[topic][-1].text != text:
            self.note(topic, seq, text)

    def note_unordered(self, topic: str, seq: int, text: str) -> None:
        """The calls of one reply run at once, so what comes of them is sorted, and not kept as it arrived."""
        self.note(topic, seq, text)
        facts = self.facts[topic]
        start = bisect_right(facts, False, key=lambda fact: fact.seq > self.replied)
        facts[start:] = sorted(facts[start:], key=lambda fact: fact.text)


@dataclass(frozen=True)
class Outline:
    """All that a comparison needs of one session. A fork includes the work that it took over."""

    turns: list[Node]
    usage: UsageTotals
    seconds: float


def outline(trace: Trace) -> Outline:
    """It shares nothing with the trace, which may move on."""
    turns: list[Node] = []
    nodes: dict[int, Node] = {}
    usage = UsageTotals()
    values: dict[str, object] = {}
    entries = trace.entries[: trace.seq]
    asides = [entry.seq for entry in entries if isinstance(entry.event, ASIDES)]
    for seq, _, _, event in entries:
        if isinstance(event, events.SessionStarted | events.StateSet):
            values |= event.state if isinstance(event, events.SessionStarted) else event.changes
        elif isinstance(event, events.TurnStarted):
            turns.append(turn := Node("", seq, trace.state.turns[len(turns)].prompt.text, asides))
            turn.note("Message", event.message, turn.request)
            turn.note("State given", seq, "\n".join(f"{k}: {canonical(values[k])}" for k in sorted(values)))
            values = {}
        elif isinstance(event, events.TurnEnded):
            turns[-1].note("Outcome", seq, _with_reason(event.status, event.error))
        elif isinstance(event, events.FrameStarted):
            node = nodes[event.frame] = _activation(trace.state.frames[event.frame], seq, asides, trace)
            (nodes[event.parent] if event.parent else turns[-1]).children.append(node)
        was_taken = isinstance(event, events.ModelFailed) and event.kind != "rate_limited"
        usage.model_calls += was_taken or isinstance(event, events.ModelReplied)
        if used := getattr(event, "usage", None):
            usage.add(used)
        if isinstance(event, events.FrameEvent):
            _note(nodes[event.frame], seq, event, trace)
        elif isinstance(event, events.MessageReceived):
            for settled in filter(None, [event.answers, *event.rejects]):
                nodes[trace.waits[settled].frame.id].note("You said", seq, event.text)
    return Outline(turns, usage, trace.running_between(1, trace.seq))


def _activation(frame: Frame, seq: int, asides: list[int], trace: Trace) -> Node:
    given = frame.input
    given = given["request"] if isinstance(given, dict) and given.keys() == {"request"} else given
    text = (
        given if isinstance(given, str) else _fields(given) if isinstance(given, dict) else canonical(given)
    )
    node = Node(frame.agent, seq, text if frame.via == "call" else "", asides, usage=replace(frame.usage))
    if frame.mode != "chat" or frame.via == "call":
        node.note("Request", seq, text)
    if frame.kind in ("sequential", "loop", "switch"):
        for child in frame.children:
            node.note("Steps", trace.agent_spans[child.id].start, child.agent)
    return node


def _note(node: Node, seq: int, event: events.FrameEvent, trace: Trace) -> None:
    if (work := trace.ended_by.get(seq)) and work.frame.id == event.frame:
        node.seconds += trace.seconds(work)
    if isinstance(event, events.ModelReplied | events.CallPrepared):
        node.replied = seq
    for topic, text in interventions(event, trace):
        node.note_unordered(topic, seq, text)
    if isinstance(event, events.FrameEnded) and event.ending == "done":
        frame = trace.state.frames[event.frame]
        # An answer that is what it said, or what another agent did, is already compared there.
        if frame.mode == "task" or not (node.facts["Said"] or node.children):
            node.note("Result", seq, output_text(frame))
    if isinstance(event, events.ModelCalled):
        node.note_change("Model", seq, event.model)
        node.note_change("Prompt", seq, trace.state.texts[event.system])
        node.note_change("Tools offered", seq, _offered(trace.state.texts[event.tools]))
    elif isinstance(event, events.CallFinished):
        node.note_unordered("Tool results", seq, _result(event, trace))
    else:
        for topic, text in _facts(event, trace):
            node.note(topic, seq, text)


def _facts(event: events.FrameEvent, trace: Trace) -> Iterator[tuple[str, str]]:
    match event:
        case events.ModelReplied():
            if event.text:
                yield "Said", event.text
            if event.calls:
                yield "Calls", "\n".join(sorted(_spelled(trace.calls[call.id][1]) for call in event.calls))
        case events.RemoteReplied() | events.QuestionAsked() if event.text:
            yield "Said", event.text
        case events.CallPrepared():
            yield "Calls", _spelled(trace.calls[event.call.id][1])
        case events.ApprovalDecided():
            decision = "approved" if event.approved else "rejected"
            edited = "" if event.arguments is None else f" with {canonical(event.arguments)}"
            yield "You decided", _with_reason(decision + edited, event.reason)
        case events.FrameEnded() if event.ending != "done":
            yield "Outcome", _with_reason(event.ending, event.error)


def _with_reason(fact: str, reason: str | None) -> str:
    return f"{fact}: {reason}" if reason else fact


def _result(event: events.CallFinished, trace: Trace) -> str:
    result = canonical(event.result) if event.error is None else f"error: {event.error}"
    changes = f", and set {canonical(event.changes)}" if event.changes else ""
    return f"{_spelled(trace.calls[event.call][1])} → {result}{changes}"


def _spelled(call: Call) -> str:
    return f"{call.name}({_fields(call.arguments)})"


def _fields(values: dict[str, object]) -> str:
    return ", ".join(f"{name}: {canonical(values[name])}" for name in sorted(values))


@lru_cache(256)
def _offered(definitions: str) -> str:
    tools = json.loads(definitions)
    return "\n".join(f"{t['name']}: {t['description']} {canonical(t['parameters'])}" for t in tools)
