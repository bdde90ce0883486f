"""A session as it stood at one event: the fold's state, and when each thing in it began and ended."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agents_app.engine.log import events, fold
from agents_app.engine.log.content import Call, Round
from agents_app.engine.log.events import Entry
from agents_app.engine.log.state import Frame, State

OUTCOMES = (
    events.ModelReplied,
    events.ModelFailed,
    events.CallFinished,
    events.HookReturned,
    events.RemoteReplied,
)
_WORK_KINDS: dict[type, Literal["tool", "hook", "remote"]] = {
    events.HookCalled: "hook",
    events.RemoteCalled: "remote",
}
NEVER_FAULTS = {events.ModelCalled, events.ToolStarted, events.FrameStarted}  # the bulk of a log


@dataclass(eq=False, slots=True)
class Span:
    """A stretch of the log: a frame's life, a piece of its work or a wait for the person."""

    kind: Literal["agent", "model", "tool", "hook", "remote", "wait"]
    frame: Frame
    start: int
    end: int | None = None
    call: Call | None = None
    number: int = 0  # of a model call, within its frame

    def overlaps(self, first: int, last: int) -> bool:
        return self.start <= last and (self.end is None or self.end >= first)


def is_error(event: events.Event | None) -> bool:
    match event:
        case events.ModelReplied():
            return bool(event.validation_error or event.truncated)
        case events.CallFinished() | events.HookReturned() | events.RemoteReplied() | events.TurnEnded():
            return event.error is not None
    return isinstance(event, events.ModelFailed | events.StepBlocked | events.WorkerLost)


class Trace:
    """It only moves forward. `entries` is the log from its first event, and may grow."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self.state = State()
        self.spans: dict[int, Span] = {}  # by the seq that began each; frames are in `agent_spans`
        self.ended_by: dict[int, Span] = {}  # work, by the seq of its outcome
        self.agent_spans: dict[int, Span] = {}  # by frame
        self.waits: dict[str, Span] = {}  # by the id of what was pending
        self.model_calls: defaultdict[int, list[Span]] = defaultdict(list)  # by frame
        self.calls: dict[str, tuple[Round, Call]] = {}
        self.written: dict[str, int] = {}  # the event that last set each state key
        self.delegations: list[int] = []  # seqs, as are faults
        self.errors: list[int] = []
        self._clock = [0.0]  # the seconds from the first event to each
        self._running_clock = [0.0]  # the same, without waits for the person
        self._working: set[int] = set()
        self._waiting: set[str] = set()

    @property
    def seq(self) -> int:
        return self.state.seq

    @property
    def running_time(self) -> float:
        """The seconds since the latest fork, without waits for the person."""
        return self.running_between(max(self.state.forks, default=1), self.seq)

    def entry(self, seq: int) -> Entry:
        return self.entries[seq - 1]

    def outcome(self, span: Span) -> events.Event | None:
        return self.entry(span.end).event if span.end else None

    def seconds(self, span: Span) -> float:
        """How long it took, or has taken so far. An agent is not charged with waits for the person."""
        measure = self.running_between if span.kind == "agent" else self.between
        return measure(span.start, span.end or self.seq)

    def between(self, first: int, last: int) -> float:
        """The seconds from one event to another, without the time that passed until a fork was made."""
        return self._clock[last - 1] - self._clock[first - 1]

    def running_between(self, first: int, last: int) -> float:
        return self._running_clock[last - 1] - self._running_clock[first - 1]

    def advance(self, seq: int) -> "Trace":
        state = self.state
        for entry in self.entries[state.seq : seq]:
            self._tick(entry)
            fold.apply(state, entry)
            # Spans follow the state and not the events, so they need no word of a new way to end work.
            if self._working != state.in_flight.keys():
                self._note_work()
            if self._waiting != state.pending.keys():
                self._note_waits()
            self._note(entry.event)
        return self

    def _tick(self, entry: Entry) -> None:
        if entry.seq == 1:
            return
        # Machines' clocks differ, so an event may seem to come before the one that it follows.
        elapsed = max((entry.time - self.entries[entry.seq - 2].time).total_seconds(), 0)
        if isinstance(entry.event, events.Forked):
            elapsed = 0
        self._clock.append(self._clock[-1] + elapsed)
        self._running_clock.append(self._running_clock[-1] + elapsed * (self.state.status == "running"))

    def _note_work(self) -> None:
        in_flight = self.state.in_flight
        for start in self._working - in_flight.keys():
            self.spans[start].end = self.seq
            if isinstance(self.entry(self.seq).event, OUTCOMES):
                self.ended_by[self.seq] = self.spans[start]
        if work := in_flight.get(self.seq):
            if isinstance(work.event, events.ModelCalled):
                earlier = self.model_calls[work.frame.id]
                earlier.append(span := Span("model", work.frame, self.seq, number=len(earlier) + 1))
            else:
                span = Span(_WORK_KINDS.get(type(work.event), "tool"), work.frame, self.seq, call=work.call)
            self.spans[self.seq] = span
        self._working = set(in_flight)

    def _note_waits(self) -> None:
        pending = self.state.pending
        for settled in self._waiting - pending.keys():
            self.waits[settled].end = self.seq
        for new in pending.keys() - self._waiting:
            span = Span("wait", pending[new].frame, self.seq, call=pending[new].call)
            self.waits[new] = self.spans[self.seq] = span
        self._waiting = set(pending)

    def _note(self, event: events.Event) -> None:
        seq = self.state.seq
        for key in event.writes:
            self.written[key] = seq
        if type(event) not in NEVER_FAULTS and is_error(event):
            self.errors.append(seq)
        if isinstance(event, events.FrameEvent):
            frame = self.state.frames[event.frame]
            if frame.id not in self.agent_spans:
                self.agent_spans[frame.id] = Span("agent", frame, seq)
                if frame.parent:
                    self.delegations.append(seq)
            elif isinstance(event, events.FrameEnded):
                self.agent_spans[frame.id].end = seq
            elif frame.round and frame.round.seq == seq:
                self.calls.update((call.id, (frame.round, call)) for call in frame.calls)
        elif isinstance(event, events.RetryRequested):
            for reopened in self.state.open_frames:
                self.agent_spans[reopened].end = None
