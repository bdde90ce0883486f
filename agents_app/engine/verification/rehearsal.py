"""The engine, fed with what a recording's models, tools and person did, in the order in which they did it."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from agents_app.engine import events, fold, people, work
from agents_app.engine.decisions import decide
from agents_app.engine.effects import ModelFailure, ModelRequest, Outcome
from agents_app.engine.events import Entry, Event
from agents_app.engine.recordings import Recording
from agents_app.engine.skills import recorded as recorded_skills
from agents_app.engine.state import Frame, Pending, State, Work
from agents_app.engine.supervision import permits
from agents_app.engine.team import Team, possible_holders
from agents_app.engine.text import canonical
from agents_app.engine.verification.facts import path

T = TypeVar("T")
AskModel = Callable[[ModelRequest], Outcome]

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


@dataclass(frozen=True)
class PromptChange:
    agent: str
    part: str
    recorded: str
    now: str


class NoPlace(Exception):
    """The new run has gone another way, so the recording's next input answers nothing in it."""


class Rehearsal:
    def __init__(self, recording: Recording, team: Team, ask_model: AskModel | None) -> None:
        self.recording, self.ask_model = recording, ask_model
        # The cost is the recording's, and nothing is spent.
        limits = team.spec.limits.model_copy(update={"cost": None})
        self.team = replace(
            team,
            spec=team.spec.model_copy(update={"limits": limits}),
            scripts=recorded_skills.script_rights(recording.entries),
            permits=permits.recorded(recording.entries),
        )
        self.log: list[Entry] = []
        self.state, self.recorded = State(), State()
        self.changed_prompts: dict[PromptChange, None] = {}
        self._time = recording.entries[0].time
        self._results = _tool_results(recording.entries)
        self._prompts = _first_prompts(recording.entries)

    def run(self) -> None:
        try:
            for entry in self.recording.entries:
                self._time = entry.time
                self._follow(entry.event)
                fold.apply(self.recorded, entry)
        except NoPlace:
            pass
        if self.recorded.status != "running" or self.recorded.seq < len(self.recording.entries):
            self._settle()

    def _follow(self, event: Event) -> None:
        if isinstance(event, events.SessionStarted):
            defaults = self.recording.spec.state
            shared = {k: v for k, v in event.state.items() if k not in defaults or defaults[k] != v}
            shared = {key: value for key, value in shared.items() if key.startswith(("app:", "user:"))}
            self._record(people.start(self.team.spec, shared, {}))
        elif isinstance(event, INPUTS):
            if self.ask_model:
                self._settle()
            self._give_input(event)
        elif not self.ask_model:
            self._follow_work(event)

    def _follow_work(self, event: Event) -> None:
        item = work.reported_by(self.recorded, event)
        if item and isinstance(event, work.Answer):
            self._report(item.frame, item, work.outcome_of(event))
        elif isinstance(event, events.RemoteProgressed):
            wanted = _frame_key(self.recorded.frames[event.frame])
            item = self._find(lambda: self.state.in_flight.values(), lambda w: _frame_key(w.frame) == wanted)
            self._record([replace(event, frame=item.frame.id)] if item.frame.id in self.state.errands else [])
        elif isinstance(event, events.FrameEnded) and self._gave_up_on_model(event):
            # Failures that a retry or a fallback overcame say nothing of the team. This one shaped the turn.
            self._report(
                self.recorded.frames[event.frame], None, ModelFailure("permanent", event.error or "")
            )
            self._decide()
        elif not item and self._is_due(event):
            self._decide()

    def _gave_up_on_model(self, event: events.FrameEnded) -> bool:
        return event.ending == "failed" and bool(self.recorded.frames[event.frame].failures)

    def _is_due(self, event: Event) -> bool:
        """One decision for each recorded one, so that the person's actions come at the same moments."""
        if isinstance(event, events.ModelCalled):
            return not self.recorded.frames[event.frame].failures
        if isinstance(event, events.TurnStarted) and self.state.in_turn:
            self._settle()
        return not isinstance(event, events.HistoryTrimmed | events.BudgetReached)

    def _report(self, frame: Frame, recorded: Work | None, outcome: Outcome) -> None:
        wanted = _work_key(frame, recorded.event if recorded else None)
        item = self._find(
            lambda: self.state.in_flight.values(), lambda w: _work_key(w.frame, w.event) == wanted
        )
        if recorded and isinstance(recorded.event, events.ModelCalled):
            self._compare_prompts(item, _texts(self.recorded, recorded.event))
        if recorded and isinstance(recorded.event, events.RemoteCalled):
            self._compare_remote_calls(item, recorded.event)
        self._record([work.report(self.team, self.state, item, outcome)])

    def _give_input(self, event: Event) -> None:
        match event:
            case events.MessageReceived(answers=question) if question:
                event = replace(event, answers=self._pending(question).id)
            case events.MessageReceived(rejects=rejects) if rejects:
                if self.recorded.awaits_budget:
                    self._record([events.StopRequested(), replace(event, rejects=())])
                    return
                event = replace(
                    event,
                    rejects=tuple(self._pending(each, rejects[:n]).id for n, each in enumerate(rejects)),
                )
            case events.ApprovalDecided() if self.recorded.pending[event.pending].kind == "budget":
                self._record([] if event.approved else [events.StopRequested()])
                return
            case events.ApprovalDecided():
                pending = self._pending(event.pending)
                event = replace(event, frame=pending.frame.id, pending=pending.id)
            case events.TaskCancelled():
                wanted = _frame_key(self.recorded.frames[event.frame])
                frame = self._find(lambda: self.state.open_frames.values(), lambda f: _frame_key(f) == wanted)
                event = replace(event, frame=frame.id)
            case events.StopRequested() | events.TurnAborted() if not self.state.in_turn:
                return
            case events.RetryRequested():
                self._find(lambda: [self.state], lambda state: state.status == "failed")
            case events.HolderChosen() if event.holder not in possible_holders(self.team.spec):
                raise NoPlace
        self._record([event])

    def _pending(self, recorded_id: str, taken: Iterable[str] = ()) -> Pending:
        wanted = self._pending_key(self.recorded.pending[recorded_id])
        alike = sum(self._pending_key(self.recorded.pending[each]) == wanted for each in taken)

        def matches() -> list[Pending]:
            return [p for p in self.state.pending.values() if self._pending_key(p) == wanted][alike:]

        return self._find(matches, bool)

    def _pending_key(self, pending: Pending) -> Hashable:
        place = path(pending.frame) if self.ask_model else _frame_key(pending.frame)
        is_tool = pending.call and pending.call.name in self.team.tools
        arguments = canonical(pending.arguments) if is_tool or not self.ask_model else None
        return place, pending.kind == "question", pending.call and pending.call.name, arguments

    def _find(self, among: Callable[[], Iterable[T]], matches: Callable[[T], bool]) -> T:
        """Decides on, as little as it must, until there is a match."""
        while (found := next(filter(matches, among()), None)) is None:
            if not self._decide():
                raise NoPlace
        return found

    def _decide(self) -> bool:
        event = decide(self.team, self.state)
        self._record([event] if event else [])
        return event is not None

    def _settle(self) -> None:
        while self._decide() or (self.ask_model and self._perform(self.ask_model)):
            pass

    def _perform(self, ask_model: AskModel) -> bool:
        """Complete one piece of work. A tool call that the recording does not have stays in flight."""
        for item in self.state.in_flight.values():
            effect = work.effect(self.team.spec, self.state, item)
            if isinstance(effect, ModelRequest):
                if texts := self._prompts.pop(path(item.frame), None):
                    self._compare_prompts(item, texts)
                outcome = ask_model(effect)
            elif results := self._results.get(_tool_key(item)):
                outcome = results.popleft() if len(results) > 1 else results[0]
            else:
                continue
            self._record([work.report(self.team, self.state, item, outcome)])
            return True
        return False

    def _compare_prompts(self, item: Work, recorded: dict[str, str]) -> None:
        assert isinstance(item.event, events.ModelCalled)
        for part, now in _texts(self.state, item.event).items():
            if now != recorded[part]:
                self.changed_prompts[PromptChange(item.frame.agent, part, recorded[part], now)] = None

    def _compare_remote_calls(self, item: Work, recorded: events.RemoteCalled) -> None:
        assert isinstance(item.event, events.RemoteCalled)
        for part, before, now in (
            ("request", recorded.text, item.event.text),
            ("instruction", recorded.instruction, item.event.instruction),
        ):
            if now != before:
                self.changed_prompts[PromptChange(item.frame.agent, part, before, now)] = None

    def _record(self, new_events: Iterable[Event]) -> None:
        self.log += [fold.record(self.state, event, self._time) for event in new_events]


def _texts(state: State, called: events.ModelCalled) -> dict[str, str]:
    return {"system prompt": state.texts[called.system], "tools": state.texts[called.tools]}


def _frame_key(frame: Frame) -> Hashable:
    """A frame's place in its turn, which unlike its id does not depend on the order of parallel work."""
    if frame.parent is None:
        return frame.agent
    if frame.call:
        return _frame_key(frame.parent), frame.agent, frame.parent.calls.index(frame.call)
    return _frame_key(frame.parent), frame.agent


def _work_key(frame: Frame, started: Event | None) -> Hashable:
    if isinstance(started, events.ToolStarted):
        place = frame.calls.index(frame.find_call(started.call))
        return _frame_key(frame), place, started.tool, canonical(started.arguments)
    if isinstance(started, events.HookCalled):
        place = frame.calls.index(frame.find_call(started.call)) if started.call else -1
        return _frame_key(frame), place, started.hook, started.point
    if isinstance(started, events.RemoteCalled):
        return _frame_key(frame), frame.kind
    return _frame_key(frame)


def _tool_key(item: Work) -> Hashable:
    if isinstance(item.event, events.HookCalled):
        return item.event.hook, item.event.point, item.frame.agent, item.event.name
    if isinstance(item.event, events.RemoteCalled):
        return item.frame.agent
    assert isinstance(item.event, events.ToolStarted)
    return item.event.tool, canonical(item.event.arguments)


def _tool_results(log: Iterable[Entry]) -> dict[Hashable, deque[Outcome]]:
    results: dict[Hashable, deque[Outcome]] = defaultdict(deque)
    state = State()
    for entry in log:
        if isinstance(entry.event, events.CallFinished | events.HookReturned | events.RemoteReplied) and (
            item := work.reported_by(state, entry.event)
        ):
            results[_tool_key(item)].append(work.outcome_of(entry.event))
        fold.apply(state, entry)
    return results


def _first_prompts(log: Iterable[Entry]) -> dict[str, dict[str, str]]:
    prompts: dict[str, dict[str, str]] = {}
    state = State()
    for entry in log:
        fold.apply(state, entry)
        if isinstance(called := entry.event, events.ModelCalled):
            prompts.setdefault(path(state.frames[called.frame]), _texts(state, called))
    return prompts
