"""Two sessions side by side: turn against turn, and each delegation against its counterpart.

What ran at once is compared without regard to order, since that order is chance.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from agents_app.engine.comparison import interventions
from agents_app.engine.comparison.outlines import Fact, Node, Outline

Match = tuple[Node | None, Node | None]


@dataclass(frozen=True)
class Difference:
    """One topic of one pair, without the facts at its start and end on which they agree."""

    topic: str
    a: list[Fact]
    b: list[Fact]
    step: int

    @property
    def order(self) -> tuple[int, bool]:
        """Within one step, what a guard or a hook did is the cause of the rest."""
        return self.step, self.topic not in interventions.TOPICS


@dataclass(frozen=True)
class Pair:
    turn: int
    depth: int  # 0 for the turn itself
    a: Node | None
    b: Node | None
    differences: list[Difference]

    @property
    def node(self) -> Node:
        node = self.a or self.b
        assert node
        return node

    @property
    def differs(self) -> bool:
        return bool(self.differences) or not (self.a and self.b)


def align(a: Outline, b: Outline) -> list[Pair]:
    """Every turn and activation of both, in reading order."""
    turns = enumerate(_match_turns(a.turns, b.turns), 1)
    return [pair for number, (one, other) in turns for pair in _pairs(number, 0, one, other)]


def first_divergence(pairs: list[Pair]) -> Pair | None:
    """The earliest in time, so a cause and not its effect."""

    def when(pair: Pair) -> tuple[int, tuple[int, bool]]:
        start = pair.node.step(pair.node.seq), True
        return pair.turn, pair.differences[0].order if pair.differences else start

    return min((pair for pair in pairs if pair.differs), key=when, default=None)


def _pairs(turn: int, depth: int, a: Node | None, b: Node | None) -> Iterator[Pair]:
    yield Pair(turn, depth, a, b, _differences(a, b) if a and b else [])
    for one, other in _match_children(a.children if a else [], b.children if b else []):
        yield from _pairs(turn, depth + 1, one, other)


def _differences(a: Node, b: Node) -> list[Difference]:
    found = []
    for topic in {**a.facts, **b.facts}:
        ours, theirs = a.facts.get(topic, []), b.facts.get(topic, [])
        texts = zip_longest((fact.text for fact in ours), (fact.text for fact in theirs))
        if (start := next((n for n, (one, other) in enumerate(texts) if one != other), None)) is not None:
            ours, theirs = ours[start:], theirs[start:]
            while ours and theirs and ours[-1].text == theirs[-1].text:
                del ours[-1], theirs[-1]
            step = min(node.step(facts[0].seq) for node, facts in ((a, ours), (b, theirs)) if facts)
            found.append(Difference(topic, ours, theirs, step))
    return sorted(found, key=lambda difference: difference.order)


def _match_turns(a: list[Node], b: list[Node]) -> Iterator[Match]:
    """By their messages, so that one more turn on one side does not shift all the rest."""
    # The matcher looks for the longest run, which among repeated messages need not be the shared start.
    shared = next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x.request != y.request), None)
    shared = min(len(a), len(b)) if shared is None else shared
    yield from zip(a[:shared], b[:shared], strict=True)
    a, b = a[shared:], b[shared:]
    matcher = SequenceMatcher(None, [turn.request for turn in a], [turn.request for turn in b])
    for _, a_start, a_end, b_start, b_end in matcher.get_opcodes():
        yield from zip_longest(a[a_start:a_end], b[b_start:b_end])


def _match_children(a: list[Node], b: list[Node]) -> list[Match]:
    """First the same agent with the same request, then the same agent; both in order of appearance."""
    partners: dict[int, Node] = {}  # by the seq in a
    spare = {node.seq: node for node in b}
    keys: list[Callable[[Node], Hashable]] = [
        lambda node: (node.agent, node.request),
        lambda node: node.agent,
    ]
    for key in keys:
        waiting: defaultdict[Hashable, deque[Node]] = defaultdict(deque)
        for node in spare.values():
            waiting[key(node)].append(node)
        for node in a:
            if node.seq not in partners and waiting[key(node)]:
                partners[node.seq] = spare.pop(waiting[key(node)].popleft().seq)
    places = {node.seq: place for place, node in enumerate(b)}
    matches: list[tuple[int, Match]] = [
        (place, (node, partners.get(node.seq))) for place, node in enumerate(a)
    ]
    matches += [(places[node.seq], (None, node)) for node in spare.values()]
    return [match for _, match in sorted(matches, key=lambda item: item[0])]
