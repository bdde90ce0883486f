"""The engine, fed with what came from outside in a recording, in the order in which it came."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from agents_app.engine import commands, loop
from agents_app.engine.effects import Outcome
from agents_app.engine.log import events, fold, scopes
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import InFlight, Pending, State
from agents_app.engine.policy import permissions
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.skills import recorded as recorded_skills
from agents_app.engine.team.resolved import Team, possible_holders
from agents_app.engine.verification import prompts
from agents_app.engine.verification.facts import place
from agents_app.engine.verification.prompts import PromptChange

T = TypeVar("T")

# What came from outside, besides the outcomes of work. Every other event is the engine's decision.
INPUTS = (
    events.MessageReceived,
    events.ApprovalDecided,
    events.StopRequested,
    events.RetryRequested,
    events.TaskCancelled,
    events.HolderChosen,
    events.StateSet,
    events.WorkerLost,
    events.TurnAborted,
    events.Forked,
    events.MemoryRecalled,
    events.MemoryCleared,
)


class NoPlace(Exception):
    """The new run has gone another way, so the recording's next input answers nothing in it."""


class Rehearsal(ABC):
    """`state` is the new run's, and `recorded` is the recording's as far as it has been followed."""

    def __init__(self, recording: Recording, team: Team) -> None:
        self.recording = recording
        # The cost is the recording's, and nothing is spent.
        limits = team.spec.limits.model_copy(update={"cost": None})
        self.team = replace(
            team,
            spec=team.spec.model_copy(update={"limits": limits}),
            scripts=recorded_skills.script_rights(recording.entries),
            permits=permissions.recorded(recording.entries),
            state_tools=_state_tools(recording.entries),
        )
        # A fork, or an earlier release, may have started tools in an order that these limits would not give.
        self._unlimited = replace(self.team, state_tools=frozenset(), max_tools_at_once=sys.maxsize)
        self.log: list[Entry] = []
        self.state, self.recorded = State(), State()
        self.changed_prompts: dict[PromptChange, None] = {}
        self._time = recording.entries[0].time

    def run(self) -> None:
        try:
            for entry in self.recording.entries:
                self._time = entry.time
                self._follow(entry.event)
                fold.apply(self.recorded, entry)
        except NoPlace:
            pass
        if self.recorded.status != "running" or self.recorded.seq < len(self.recording.entries):
            self.settle()

    @abstractmethod
    def follow_work(self, event: Event) -> None:
        """Take in a recorded decision, or the outcome of recorded work."""

    @abstractmethod
    def key_of(self, pending: Pending) -> Hashable:
        """What a question or an approval must share with a recorded one, to be given its answer."""

    def give_input(self, event: Event) -> None:
        match event:
            case events.MessageReceived(answers=question) if question:
                event = replace(event, answers=self._pending(question).id)
            case events.MessageReceived(rejects=rejects) if rejects:
                if self.recorded.awaits_budget:
                    self.record([events.StopRequested(), replace(event, rejects=())])
                    return
                event = replace(
                    event,
                    rejects=tuple(self._pending(each, rejects[:n]).id for n, each in enumerate(rejects)),
                )
            case events.ApprovalDecided() if self.recorded.pending[event.pending].kind == "budget":
                self.record([] if event.approved else [events.StopRequested()])
                return
            case events.ApprovalDecided():
                pending = self._pending(event.pending)
                event = replace(event, frame=pending.frame.id, pending=pending.id)
            case events.TaskCancelled():
                wanted = place(self.recorded.frames[event.frame])
                frame = self.find(lambda: self.state.open_frames.values(), lambda f: place(f) == wanted)
                event = replace(event, frame=frame.id)
            case events.StopRequested() | events.TurnAborted() if not self.state.in_turn:
                return
            case events.RetryRequested():
                self.find(lambda: [self.state], lambda state: state.status == "failed")
            case events.HolderChosen() if event.holder not in possible_holders(self.team.spec):
                raise NoPlace
        self.record([event])

    def find(self, among: Callable[[], Iterable[T]], matches: Callable[[T], bool]) -> T:
        """Decides on, as little as it must, until there is a match."""
        while (found := next(filter(matches, among()), None)) is None:
            if not (self.decide() or self.start_waiting_tool()):
                raise NoPlace
        return found

    def decide(self, team: Team | None = None) -> bool:
        event = loop.decide(team or self.team, self.state)
        self.record([event] if event else [])
        return event is not None

    def start_waiting_tool(self) -> bool:
        return self.decide(self._unlimited)

    def settle(self) -> None:
        while self.decide():
            pass

    def report(self, item: InFlight, outcome: Outcome) -> None:
        self.record([loop.outcome_event(self.team, self.state, item, outcome)])

    def record(self, new_events: Iterable[Event]) -> None:
        self.log += [fold.record(self.state, event, self._time) for event in new_events]

    def compare_prompts(self, item: InFlight, recorded: Mapping[str, str]) -> None:
        now = prompts.parts(self.state, item.event)
        self.changed_prompts |= dict.fromkeys(prompts.changes(item.frame.agent, recorded, now))

    def _follow(self, event: Event) -> None:
        if isinstance(event, events.SessionStarted):
            defaults = self.recording.spec.state
            shared = {k: v for k, v in event.state.items() if k not in defaults or defaults[k] != v}
            shared = {key: value for key, value in shared.items() if scopes.is_shared(key)}
            self.record(commands.start(self.team.spec, shared, {}))
        elif isinstance(event, INPUTS) and not isinstance(event, events.MessageDelivered):
            self.give_input(event)
        else:
            self.follow_work(event)

    def _pending(self, recorded_id: str, taken: Iterable[str] = ()) -> Pending:
        def key(pending: Pending) -> Hashable:
            return pending.kind == "question", pending.call and pending.call.name, self.key_of(pending)

        wanted = key(self.recorded.pending[recorded_id])
        alike = sum(key(self.recorded.pending[each]) == wanted for each in taken)
        return self.find(lambda: [p for p in self.state.pending.values() if key(p) == wanted][alike:], bool)


def _state_tools(log: Iterable[Entry]) -> frozenset[str]:
    started = (entry.event for entry in log if isinstance(entry.event, events.ToolStarted))
    return frozenset(event.tool for event in started if event.uses_state)
