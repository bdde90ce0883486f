"""Comparing two runs: each span tree is reduced to an outline of facts, and the outlines are aligned.

The Compare page and `retinue verify` both work this way. `facts.py` says which facts each of them selects.
Work that ran in parallel is compared without regard to its order, because that order is chance.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import zip_longest
from typing import Literal, NamedTuple

from agents_app.engine.log import events
from agents_app.engine.log.events import Entry
from agents_app.engine.log.state import Frame, UsageTotals
from agents_app.engine.replay.matching import agent_path
from agents_app.engine.text import canonical
from agents_app.engine.trace.spans import Span, Trace, TurnSpan


class Topic(NamedTuple):
    """A kind of fact. Facts are compared only with others of their topic."""

    name: str
    predicate: str  # says of an agent or a turn that it differs in this topic
    # `all` keeps every fact in the log's order, and `changes` drops one that repeats the last.
    # `sorted` sorts those that follow the same reply, because the calls of one reply run in parallel.
    keep: Literal["all", "changes", "sorted"] = "all"
    is_cause: bool = False  # within one step, a difference here explains those in other topics
    is_prose: bool = False  # an agent wrote it for reading, so it may hold Markdown


class Value(NamedTuple):
    """A part of a fact as a page shows it: a label, such as a tool's name, and any JSON value."""

    label: str
    value: object = None


class Fact(NamedTuple):
    topic: Topic
    text: str  # what is compared
    seq: int
    values: tuple[Value, ...] = ()  # what is shown, if that is not the text


FactsOf = Callable[[Entry], Iterable[Fact]]


@dataclass
class Node:
    """A turn or a run of an agent, with what it was given and what it did."""

    seq: int
    incidental: list[int]  # the seqs of the whole log's incidental events
    agent: str = ""  # empty for a turn
    path: str = ""  # the agents from the turn's first down to this one
    request: str = ""  # a turn's message, or what a caller asked
    facts: dict[Topic, list[Fact]] = field(default_factory=dict)
    children: list["Node"] = field(default_factory=list)
    usage: UsageTotals = field(default_factory=UsageTotals)  # without its children's
    seconds: float = 0  # in its own models and tools

    def step(self, seq: int) -> int:
        """An event's position on a count that two logs share for as long as their runs are alike."""
        return seq - bisect_left(self.incidental, seq)

    def add(self, fact: Fact, latest_reply: int) -> None:
        facts = self.facts.setdefault(fact.topic, [])
        if fact.topic.keep == "changes" and facts and facts[-1].text == fact.text:
            return
        facts.append(fact)
        if fact.topic.keep == "sorted":
            start = bisect_right(facts, False, key=lambda each: each.seq > latest_reply)
            facts[start:] = sorted(facts[start:], key=lambda each: each.text)


@dataclass(frozen=True)
class Outline:
    """All that a comparison needs of one run. A fork's includes the work that it took from its origin."""

    preamble: Node  # what happened before the first turn
    turns: list[Node]
    usage: UsageTotals
    seconds: float


@dataclass(frozen=True)
class Difference:
    """The facts of one topic on each side, without those at the start and the end on which they agree."""

    topic: Topic
    a: list[Fact]
    b: list[Fact]
    step: int

    @property
    def order(self) -> tuple[int, bool]:
        return self.step, not self.topic.is_cause


@dataclass(frozen=True)
class Pair:
    """A node and its counterpart in the other run. One of them may be missing."""

    turn: int  # 0 for the preamble
    depth: int  # 0 for the turn itself
    a: Node | None
    b: Node | None

    @property
    def node(self) -> Node:
        node = self.a or self.b
        assert node
        return node

    @property
    def differs(self) -> bool:
        return bool(self.differences) or not (self.a and self.b)

    @cached_property
    def differences(self) -> list[Difference]:
        """Where the two nodes' sequences of facts differ, earliest first."""
        if not (self.a and self.b):
            return []
        found = (_difference(topic, self.a, self.b) for topic in self.a.facts | self.b.facts)
        return sorted(filter(None, found), key=lambda difference: difference.order)

    def unmatched(self) -> tuple[list[Fact], list[Fact]]:
        """The facts that only `a` has and those that only `b` has, whatever their order."""
        a, b = (_in_log_order(node) for node in (self.a, self.b))
        return list(_without(a, b)), list(_without(b, a))


def outline(trace: Trace, facts_of: FactsOf, by_path: bool = False) -> Outline:
    """Reduce a span tree to the facts that `facts_of` finds in its events.

    With `by_path`, requests are ignored: turns align by number, and all the runs of an agent that share a
    turn and a path are one node. The outline shares nothing with the trace, which may move on.
    """
    return _Outliner(trace, facts_of, by_path).outline()


def align(a: Outline, b: Outline) -> list[Pair]:
    """Every turn and agent run of both outlines, each with its counterpart, in reading order."""
    pairs = [Pair(0, 0, a.preamble, b.preamble)] if a.preamble.facts or b.preamble.facts else []
    for number, (one, other) in enumerate(_match_turns(a.turns, b.turns), 1):
        pairs += _pairs(number, 0, one, other)
    return pairs


def first_divergence(pairs: list[Pair]) -> Pair | None:
    """The pair that differs earliest in time, so that a cause is found and not its effect."""

    def when(pair: Pair) -> tuple[int, tuple[int, bool]]:
        start = pair.node.step(pair.node.seq), True
        return pair.turn, pair.differences[0].order if pair.differences else start

    return min((pair for pair in pairs if pair.differs), key=when, default=None)


def input_text(frame: Frame) -> str:
    """An agent's input, in a form that does not depend on the order of its fields."""
    given = frame.input
    if isinstance(given, dict) and given.keys() == {"request"}:
        given = given["request"]
    if isinstance(given, dict):
        return fields_text(given)
    return given if isinstance(given, str) else canonical(given)


def fields_text(values: dict[str, object], separator: str = ", ") -> str:
    return separator.join(f"{name}: {canonical(values[name])}" for name in sorted(values))


class _Outliner:
    def __init__(self, trace: Trace, facts_of: FactsOf, by_path: bool) -> None:
        self.trace, self.facts_of, self.by_path = trace, facts_of, by_path
        self.incidental = [entry.seq for entry in trace.entries[: trace.seq] if entry.event.is_incidental]

    def outline(self) -> Outline:
        trace, preamble, turns = self.trace, Node(1, self.incidental), []
        self._add_facts(preamble, trace.preamble)
        for span, turn in zip(trace.turns, trace.state.turns, strict=True):
            turns.append(Node(span.start, self.incidental, request="" if self.by_path else turn.prompt.text))
            self._add_span(turns[-1], span)
        return Outline(preamble, turns, _total_usage(trace), trace.running_time)

    def _add_span(self, node: Node, span: TurnSpan | Span) -> None:
        self._add_facts(node, span.entries)
        for child in span.children:
            if child.kind == "agent":
                self._add_span(self._agent_node(node, child), child)
            elif self.trace.has_result(child):
                node.seconds += self.trace.seconds(child)

    def _add_facts(self, node: Node, entries: list[Entry]) -> None:
        latest_reply = 0
        for entry in entries:
            if (
                isinstance(entry.event, events.ModelReplied | events.CallPrepared)
                and not entry.event.is_summary
            ):
                latest_reply = entry.seq
            for fact in self.facts_of(entry):
                node.add(fact, latest_reply)

    def _agent_node(self, parent: Node, span: Span) -> Node:
        frame = span.frame
        if self.by_path and (same := next((n for n in parent.children if n.agent == frame.agent), None)):
            return same
        node = Node(span.start, self.incidental, frame.agent, agent_path(frame), usage=replace(frame.usage))
        if (frame.via == "call" or frame.item is not None) and not self.by_path:
            node.request = input_text(frame)
        parent.children.append(node)
        return node


def _total_usage(trace: Trace) -> UsageTotals:
    """`State.usage` will not do, because it starts again at a fork."""
    totals = UsageTotals()
    for seq, span in trace.ended_by.items():
        result = trace.entry(seq).event
        was_rate_limited = isinstance(result, events.ModelFailed) and result.kind == "rate_limited"
        totals.model_calls += span.kind == "model" and not was_rate_limited
        if usage := getattr(result, "usage", None):
            totals.add(usage)
    return totals


_Match = tuple[Node | None, Node | None]


def _pairs(turn: int, depth: int, a: Node | None, b: Node | None) -> Iterator[Pair]:
    yield Pair(turn, depth, a, b)
    for one, other in _match_children(a.children if a else [], b.children if b else []):
        yield from _pairs(turn, depth + 1, one, other)


def _match_turns(a: list[Node], b: list[Node]) -> Iterator[_Match]:
    """Match turns by their messages, so that an extra turn on one side does not shift all the rest."""
    # SequenceMatcher looks for the longest run, which among repeated messages need not be the shared start.
    shared = _shared_prefix([turn.request for turn in a], [turn.request for turn in b])
    yield from zip(a[:shared], b[:shared], strict=True)
    a, b = a[shared:], b[shared:]
    matcher = SequenceMatcher(None, [turn.request for turn in a], [turn.request for turn in b])
    for _, a_start, a_end, b_start, b_end in matcher.get_opcodes():
        yield from zip_longest(a[a_start:a_end], b[b_start:b_end])


def _match_children(a: list[Node], b: list[Node]) -> list[_Match]:
    """Match runs of the same agent, in order of appearance. Those with the same request go first."""
    partners: dict[int, Node] = {}  # by the seq of the node in `a`
    unmatched = {node.seq: node for node in b}
    keys: list[Callable[[Node], Hashable]] = [
        lambda node: (node.agent, node.request),
        lambda node: node.agent,
    ]
    for key in keys:
        candidates: defaultdict[Hashable, deque[Node]] = defaultdict(deque)
        for node in unmatched.values():
            candidates[key(node)].append(node)
        for node in a:
            if node.seq not in partners and candidates[key(node)]:
                partners[node.seq] = unmatched.pop(candidates[key(node)].popleft().seq)
    matches: list[tuple[int, _Match]] = [(n, (node, partners.get(node.seq))) for n, node in enumerate(a)]
    matches += [(n, (None, node)) for n, node in enumerate(b) if node.seq in unmatched]
    return [match for _, match in sorted(matches, key=lambda indexed: indexed[0])]


def _difference(topic: Topic, a: Node, b: Node) -> Difference | None:
    ours, theirs = a.facts.get(topic, []), b.facts.get(topic, [])
    start = _shared_prefix([fact.text for fact in ours], [fact.text for fact in theirs])
    ours, theirs = ours[start:], theirs[start:]
    if not (ours or theirs):
        return None
    while ours and theirs and ours[-1].text == theirs[-1].text:
        del ours[-1], theirs[-1]
    step = min(node.step(facts[0].seq) for node, facts in ((a, ours), (b, theirs)) if facts)
    return Difference(topic, ours, theirs, step)


def _shared_prefix(a: list[str], b: list[str]) -> int:
    differing = (n for n, (one, other) in enumerate(zip(a, b, strict=False)) if one != other)
    return next(differing, min(len(a), len(b)))


def _in_log_order(node: Node | None) -> list[Fact]:
    facts = (fact for topic in node.facts.values() for fact in topic) if node else ()
    return sorted(facts, key=lambda fact: fact.seq)


def _without(facts: list[Fact], others: list[Fact]) -> Iterator[Fact]:
    available = Counter((fact.topic, fact.text) for fact in others)
    for fact in facts:
        available[fact.topic, fact.text] -= 1
        if available[fact.topic, fact.text] < 0:
            yield fact
