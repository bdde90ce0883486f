"""The engine, fed with what came from outside in a recording, in the order in which it came."""

import sys
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from agents_app.engine import commands, loop
from agents_app.engine.effects import ModelFailure, ModelRequest, Outcome
from agents_app.engine.log import events, fold, scopes
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import Frame, InFlight, Pending, State
from agents_app.engine.policy import permissions
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.skills import recorded as recorded_skills
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import possible_holders
from agents_app.engine.text import canonical
from agents_app.engine.verification import prompts
from agents_app.engine.verification.facts import path, place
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


class Diverged(Exception):
    """The new run has gone another way, so the recording's next input answers nothing in it."""


class Replayer(ABC):
    """`state` is the new run's, and `recorded` is the recording's as far as it has been followed."""

    def __init__(self, recording: Recording, team: Team) -> None:
        self.recording = recording
        # The cost is the recording's, and nothing is spent.
        limits = team.spec.limits.model_copy(update={"cost": None})
        self.team = replace(
            team,
            spec=team.spec.model_copy(update={"limits": limits}),
            scripts=recorded_skills.script_rights(recording.entries),
            permits=permissions.from_log(recording.entries),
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
        except Diverged:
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
                raise Diverged
        self.record([event])

    def find(self, among: Callable[[], Iterable[T]], matches: Callable[[T], bool]) -> T:
        """Decides on, as little as it must, until there is a match."""
        while (found := next(filter(matches, among()), None)) is None:
            if not (self.decide() or self.start_waiting_tool()):
                raise Diverged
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


# Decisions that one run may make and the other not, because they depend on the model or on the release.
_UNPAIRED = (events.HistoryTrimmed, events.BudgetReached, events.SkillJobEnded)


class OfflineReplayer(Replayer):
    def follow_work(self, event: Event) -> None:
        recorded = loop.finished_by(self.recorded, event)
        if recorded and isinstance(event, loop.Reply):
            item = self._counterpart(recorded.frame, recorded.event)
            self.compare_prompts(item, prompts.parts(self.recorded, recorded.event))
            self.report(item, loop.outcome_of(event))
        elif isinstance(event, events.RemoteProgressed):
            self._pass_on(event)
        elif isinstance(event, events.FrameEnded) and self._gave_up_on_model(event):
            # Failures that a retry or a fallback overcame say nothing of the team. This one shaped the turn.
            item = self._counterpart(self.recorded.frames[event.frame], None)
            self.report(item, ModelFailure("permanent", event.error or ""))
            self._take_step()
        elif isinstance(event, events.ToolStarted):
            if not self.decide():
                self.start_waiting_tool()
        elif not recorded and self._is_due(event):
            self._take_step()

    def key_of(self, pending: Pending) -> Hashable:
        return place(pending.frame), canonical(pending.arguments)

    def _counterpart(self, frame: Frame, started: Event | None) -> InFlight:
        wanted = _work_key(frame, started)
        return self.find(
            lambda: self.state.in_flight.values(), lambda w: _work_key(w.frame, w.event) == wanted
        )

    def _pass_on(self, event: events.RemoteProgressed) -> None:
        if event.uncancelled:  # It came after the work had ended, and changed nothing.
            return
        wanted = place(self.recorded.frames[event.frame])
        item = self.find(lambda: self.state.in_flight.values(), lambda w: place(w.frame) == wanted)
        self.record([replace(event, frame=item.frame.id)] if item.frame.id in self.state.remote_jobs else [])

    def _gave_up_on_model(self, event: events.FrameEnded) -> bool:
        return event.ending == "failed" and bool(self.recorded.frames[event.frame].failures)

    def _is_due(self, event: Event) -> bool:
        """One decision for each recorded one, so that the person's actions come at the same moments."""
        if isinstance(event, events.ModelCalled):
            return not self.recorded.frames[event.frame].failures
        if isinstance(event, events.TurnStarted) and self.state.in_turn:
            self.settle()
        return not isinstance(event, _UNPAIRED)

    def _take_step(self) -> None:
        while self.decide() and isinstance(self.log[-1].event, _UNPAIRED):
            pass


def _work_key(frame: Frame, started: Event | None) -> Hashable:
    if isinstance(started, events.ToolStarted):
        position = frame.calls.index(frame.find_call(started.call))
        return place(frame), position, started.tool, canonical(started.arguments)
    if isinstance(started, events.HookCalled):
        position = frame.calls.index(frame.find_call(started.call)) if started.call else -1
        return place(frame), position, started.hook, started.point
    if isinstance(started, events.RemoteCalled):
        return place(frame), frame.kind
    return place(frame)


AskModel = Callable[[ModelRequest], Outcome]


class LiveReplayer(Replayer):
    def __init__(self, recording: Recording, team: Team, ask_model: AskModel) -> None:
        super().__init__(recording, team)
        self._ask_model = ask_model
        self._results: dict[Hashable, deque[Outcome]] = defaultdict(deque)
        self._first_prompts: dict[str, dict[str, str]] = {}  # by path
        state = State()
        for entry in recording.entries:
            event, item = entry.event, loop.finished_by(state, entry.event)
            if item and isinstance(event, events.CallFinished | events.HookReturned | events.RemoteReplied):
                self._results[_request_key(item)].append(loop.outcome_of(event))
            fold.apply(state, entry)
            if isinstance(event, events.ModelCalled):
                self._first_prompts.setdefault(path(state.frames[event.frame]), prompts.parts(state, event))

    def follow_work(self, event: Event) -> None:
        """A real model takes its own steps, so the run is settled before each input instead."""

    def give_input(self, event: Event) -> None:
        self.settle()
        super().give_input(event)

    def key_of(self, pending: Pending) -> Hashable:
        """A real model words a request or a phase's result anew, but a tool's arguments must be the same."""
        is_tool = pending.call and pending.call.name in self.team.tools
        return path(pending.frame), canonical(pending.arguments) if is_tool else None

    def settle(self) -> None:
        while self.decide() or self._perform():
            pass

    def _perform(self) -> bool:
        """Complete one piece of work. A tool call that the recording does not have stays in flight."""
        for item in self.state.in_flight.values():
            effect = loop.build_effect(self.team.spec, self.state, item)
            if isinstance(effect, ModelRequest):
                self.compare_prompts(item, self._first_prompts.pop(path(item.frame), {}))
                outcome = self._ask_model(effect)
            elif results := self._results.get(_request_key(item)):
                outcome = results.popleft() if len(results) > 1 else results[0]
            else:
                continue
            self.report(item, outcome)
            return True
        return False


def _request_key(item: InFlight) -> Hashable:
    if isinstance(item.event, events.HookCalled):
        return item.event.hook, item.event.point, item.frame.agent, item.event.name
    if isinstance(item.event, events.RemoteCalled):
        return item.frame.agent
    assert isinstance(item.event, events.ToolStarted)
    return item.event.tool, canonical(item.event.arguments)
