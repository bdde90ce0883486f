"""A rehearsal with real models. Tools, hooks and remote members still answer from the recording."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable

from agents_app.engine import loop
from agents_app.engine.effects import ModelRequest, Outcome
from agents_app.engine.log import events, fold
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import InFlight, Pending, State
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.team.resolved import Team
from agents_app.engine.text import canonical
from agents_app.engine.verification import prompts
from agents_app.engine.verification.facts import path
from agents_app.engine.verification.rehearsal import Rehearsal

AskModel = Callable[[ModelRequest], Outcome]


class LiveRehearsal(Rehearsal):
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
