"""The span tree of a session: when each turn, agent, call and wait began and ended.

    turn > agent > agent, model, tool, hook, remote, wait

The session page, Compare, `retinue verify` and the OTLP export all read this one tree.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from agents_app.engine.log import events, fold
from agents_app.engine.log.content import Call, Round
from agents_app.engine.log.events import Entry
from agents_app.engine.log.partial import Omitted, PartialList
from agents_app.engine.log.problems import Problem
from agents_app.engine.log.state import Frame, State

SpanKind = Literal["agent", "model", "tool", "hook", "remote", "wait"]


@dataclass(eq=False, slots=True, kw_only=True)
class BaseSpan:
    """A stretch of the log, given by the seqs of its first and last events."""

    start: int
    end: int | None = None  # None while it is open. Retry reopens a turn and its failed agents.
    children: list["Span"] = field(default_factory=list, repr=False)
    # An agent's own events, or a turn's events that belong to no agent. Other spans have none.
    entries: list[Entry] = field(default_factory=list, repr=False)

    def overlaps(self, first: int, last: int) -> bool:
        return self.start <= last and (self.end is None or self.end >= first)

    def descendants(self) -> Iterator["Span"]:
        """Every span below this one, parents before their children."""
        stack = self.children[::-1]
        while stack:
            yield (span := stack.pop())
            stack += reversed(span.children)


@dataclass(eq=False, slots=True, kw_only=True)
class TurnSpan(BaseSpan):
    """A root of the tree. Its `entries` run on past its end, until the next turn starts."""

    number: int  # counted from 1


@dataclass(eq=False, slots=True, kw_only=True)
class Span(BaseSpan):
    """One run of an agent, a piece of that agent's work, or its wait for the user."""

    kind: SpanKind
    frame: Frame
    parent: "Span | TurnSpan" = field(repr=False)
    call: Call | None = None
    number: int = 0  # of a model call within its frame, counted from 1


class Trace:
    """A session's state and span tree as of one event.

    `entries` is the log from its first event, and may grow. A trace only moves forward through it.

    A trace that starts from a checkpoint's `state` has the spans of later turns only. Its reader must
    `require` the first event that it looks up.
    """

    def __init__(self, entries: Sequence[Entry], state: State | None = None) -> None:
        self.entries = entries
        self.state = state = state or State()
        self.start = start = state.seq
        self.preamble: list[Entry] = []  # the events before the first turn
        self.turns: list[TurnSpan] = []

        # Indexes into the tree.
        self.agent_spans: dict[int, Span] = {}  # by frame id
        self.spans: dict[int, Span] = {}  # work and waits, by the seq that began each
        self.ended_by: dict[int, Span] = {}  # work, by the seq of its result
        self.waits: dict[str, Span] = {}  # by the id of what was pending
        self.model_calls: defaultdict[int, list[Span]] = defaultdict(list)  # by frame id

        # Indexes into the log.
        self.calls: dict[str, tuple[Round, Call]] = {}  # by call id
        # The seqs at which one agent started another. Of those before `start`, only the first is known.
        self.delegations = [state.first_delegation] if state.first_delegation else []
        self.while_closing: set[int] = set()  # the seqs that an agent logged while it was being stopped

        # The seconds from `start` to each event, and those from the first event without waits for the user.
        self._clock: MutableSequence[float] = PartialList(start, {start - 1: 0.0}) if start else []
        self._running_clock: MutableSequence[float] = PartialList(start, {0: 0.0}) if start else []
        self._in_flight: set[int] = set()
        self._pending: set[str] = set()

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Self:
        """The trace of a whole log."""
        return cls(entries).advance(len(entries))

    @property
    def seq(self) -> int:
        return self.state.seq

    @property
    def problems(self) -> Sequence[Problem]:
        """What has gone wrong so far, in the log's order. Ratings are not in the log, and so not here."""
        return self.state.problems

    @property
    def running_time(self) -> float:
        """The seconds that the session has run, without waits for the user. A fork counts what it kept."""
        return self.state.running_seconds

    def require(self, seq: int) -> None:
        """Raise Omitted unless the trace has the spans of this event's turn, and so of all later ones."""
        if self.start and not (self.turns and self.turns[0].start <= seq):
            raise Omitted

    def entry(self, seq: int) -> Entry:
        return self.entries[seq - 1]

    def turn_at(self, seq: int) -> TurnSpan:
        """The latest turn that had started by event `seq`. There must be one."""
        return self.turns[bisect_right(self.turns, seq, key=lambda turn: turn.start) - 1]

    def turns_in(self, window: range) -> list[TurnSpan]:
        """The turns that may have events in a window of seqs."""
        first, last = (
            bisect_right(self.turns, seq, key=lambda turn: turn.start) for seq in (window[0], window[-1])
        )
        return self.turns[max(first - 1, 0) : last]

    def spans_in(self, window: range) -> Iterator[Span]:
        """The spans that overlap a window of seqs, parents before their children."""
        spans = [span for turn in self.turns_in(window) for span in turn.children]
        for span in spans:
            if span.overlaps(window[0], window[-1]):
                yield span
                spans += span.children

    def outcome(self, span: Span) -> events.Event | None:
        """The event that ended a span: its result, or whatever interrupted it."""
        return self.entry(span.end).event if span.end else None

    def has_result(self, span: Span) -> bool:
        """Whether a piece of work reported back, as opposed to being interrupted or still running."""
        return span.end is not None and self.ended_by.get(span.end) is span

    def seconds(self, span: Span) -> float:
        """How long a span took, or has taken so far. An agent's time leaves out waits for the user."""
        measure = self.running_between if span.kind == "agent" else self.between
        return measure(span.start, span.end or self.seq)

    def between(self, first: int, last: int) -> float:
        """The seconds from one event to another, without the time that passed until a fork was made."""
        return self._clock[last - 1] - self._clock[first - 1]

    def running_between(self, first: int, last: int) -> float:
        """Like `between`, but also without waits for the user."""
        return self._running_clock[last - 1] - self._running_clock[first - 1]

    def advance(self, until: int) -> Self:
        """Move forward to the event whose seq is `until`."""
        # Opening a long session spends most of its time here, so the loop keeps its lookups in locals.
        state, clock, running_clock = self.state, self._clock, self._running_clock
        for entry in self.entries[state.seq : until]:
            seq, _, _, event = entry
            clock.append(clock[-1] + fold.seconds_before(entry, state) if clock else 0)
            fold.apply(state, entry)
            running_clock.append(state.running_seconds)
            # Work and waits follow the state, not the events, so a new way to end them needs no code here.
            if self._in_flight != state.in_flight.keys():
                self._update_work(seq, event)
            if self._pending != state.pending.keys():
                self._update_waits(seq)
            if isinstance(event, events.FrameEvent):
                self._add_to_agent(entry, state.frames[event.frame])
            else:
                self._add_to_turn(entry)
        return self

    def _update_work(self, seq: int, event: events.Event) -> None:
        in_flight = self.state.in_flight
        for start in self._in_flight - in_flight.keys():
            self.spans[start].end = seq
            if isinstance(event, events.WorkFinished):
                self.ended_by[seq] = self.spans[start]
        if work := in_flight.get(seq):
            span = self._open(work.event.work_kind, work.frame, work.call, seq)
            if span.kind == "model":
                (model_calls := self.model_calls[work.frame.id]).append(span)
                span.number = len(model_calls)
        self._in_flight = set(in_flight)

    def _update_waits(self, seq: int) -> None:
        pending = self.state.pending
        for settled in self._pending - pending.keys():
            self.waits[settled].end = seq
        for new in pending.keys() - self._pending:
            self.waits[new] = self._open("wait", pending[new].frame, pending[new].call, seq)
        self._pending = set(pending)

    def _open(self, kind: SpanKind, frame: Frame, call: Call | None, seq: int) -> Span:
        agent = self.agent_spans[frame.id]
        self.spans[seq] = span = Span(kind=kind, frame=frame, parent=agent, call=call, start=seq)
        agent.children.append(span)
        return span

    def _add_to_agent(self, entry: Entry, frame: Frame) -> None:
        seq = entry.seq
        if (span := self.agent_spans.get(frame.id)) is None:
            parent = self.agent_spans[frame.parent.id] if frame.parent else self.turns[-1]
            self.agent_spans[frame.id] = span = Span(kind="agent", frame=frame, parent=parent, start=seq)
            parent.children.append(span)
            if frame.parent:
                self.delegations.append(seq)
        elif frame.round and frame.round.seq == seq:
            for call in frame.round.calls:
                self.calls[call.id] = frame.round, call
        elif isinstance(entry.event, events.FrameEnded):
            span.end = seq
        elif frame.closing:
            self.while_closing.add(seq)
        span.entries.append(entry)

    def _add_to_turn(self, entry: Entry) -> None:
        match entry.event:
            case events.TurnStarted():
                self.turns.append(TurnSpan(number=len(self.state.turns), start=entry.seq))
            case events.TurnEnded():
                self.turns[-1].end = entry.seq
            case events.RetryRequested():
                self.turns[-1].end = None
                for reopened in self.state.open_frames:
                    self.agent_spans[reopened].end = None
        (self.turns[-1].entries if self.turns else self.preamble).append(entry)
