"""Reusing, in a fork, the results of parallel siblings that finished after the fork's point.

The engine runs the siblings again, on their own. Wherever a sibling makes exactly a request that it made in
the origin, it gets the origin's result. From its first request that differs, it is left to the worker.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import takewhile
from typing import Self

from agents_app.engine import loop, tool_calls
from agents_app.engine.agents import kinds
from agents_app.engine.log import events, fold
from agents_app.engine.log.content import Call
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import Frame, InFlight, State
from agents_app.engine.replay.matching import ExactMatcher, RecordedResults, Request, Result, answered_by
from agents_app.engine.team.resolved import Team
from agents_app.engine.toolset import for_frame


@dataclass(frozen=True)
class Siblings:
    """The calls, branches and items that run in parallel with an event, and so cannot see it.

    Their ids predate the fork, so the fork and its origin share them.
    """

    calls: set[str] = field(default_factory=set)
    branches: set[tuple[int, str | int]] = field(default_factory=set)  # a workflow's frame, and a step's key

    @classmethod
    def of(cls, team: Team, state: State, event: Event | None) -> Self:
        siblings = cls()
        frame, own = _locate(state, event)
        while frame and not frame.closing:
            steps = kinds.get(frame.kind).concurrent_steps(team.agent(frame.agent), frame)
            siblings.branches.update((frame.id, key) for key in steps if key != own)
            siblings.calls.update(call.id for call in _concurrent_calls(team, frame) if call.id != own)
            own = frame.call.id if frame.call else frame.step_key
            frame = frame.parent
        return siblings

    def include_frame(self, frame: Frame) -> bool:
        return any(
            (each.call and each.call.id in self.calls)
            or (each.parent and (each.parent.id, each.step_key) in self.branches)
            for each in frame.lineage()
        )

    def include(self, request: Request) -> bool:
        call = request.call
        return (call is not None and call.id in self.calls) or self.include_frame(request.frame)


def sibling_results(ran_on: Team, log: Sequence[Entry], state: State, siblings: Siblings) -> RecordedResults:
    """What the siblings got in the rest of the origin's turn. `state` is the origin's at the fork's point."""
    rest = takewhile(lambda e: not isinstance(e.event, events.TurnEnded | events.Forked), log[state.seq :])
    return RecordedResults(ExactMatcher(ran_on), state, rest, siblings.include)


def reuse_results(
    team: Team, state: State, siblings: Siblings, results: RecordedResults, time: datetime
) -> tuple[list[Entry], set[int]]:
    """Run the siblings in the fork's `state` for as long as `results` has what they ask for.

    Returns the new entries, and the seqs in the origin of the work whose results were reused.
    """
    run = _SiblingRun(team, state, siblings, results, time)
    return list(run.entries()), run.reused


class _SiblingRun:
    def __init__(
        self, team: Team, state: State, siblings: Siblings, results: RecordedResults, time: datetime
    ) -> None:
        self.team, self.state, self.siblings, self.results, self.time = team, state, siblings, results, time
        self.matcher = ExactMatcher(team)
        self.reused: set[int] = set()
        self._matched: dict[Request, Result] = {}  # requests whose result is found but not yet logged

    def entries(self) -> Iterator[Entry]:
        for work in filter(self.siblings.include, self.state.in_flight.values()):
            self._match(work)
        while event := self._next_decision() or self._next_result():
            yield fold.record(self.state, event, self.time)
            if started := self.state.in_flight.get(self.state.seq):
                self._match(started)

    def _match(self, request: Request) -> None:
        if result := self.results.take(self.matcher.key(self.state, request)):
            self._matched[request] = result

    def _next_decision(self) -> Event | None:
        return next((event for event in self._decisions() if event and self._is_free(event)), None)

    def _decisions(self) -> Iterator[Event | None]:
        """What the engine would do next in each sibling."""
        team, state = self.team, self.state
        workflows = {frame_id for frame_id, _ in self.siblings.branches}
        for frame in state.open_frames.values():
            is_sibling = self.siblings.include_frame(frame)
            if is_sibling:
                yield loop.decide_frame(team, state, frame)
            elif frame.id in workflows:
                yield self._next_sibling(frame)
            # Each call is tried by itself, because one that has to run again would hide those after it.
            for call in _concurrent_calls(team, frame):
                if (is_sibling or call.id in self.siblings.calls) and not (call.busy or call.finished):
                    yield tool_calls.decide_call(team, state, frame, call, for_frame(team, frame))

    def _next_sibling(self, workflow: Frame) -> Event | None:
        """The start of a sibling that the origin had not yet started at the fork's point."""
        if isinstance(event := loop.decide_frame(self.team, self.state, workflow), events.FrameStarted):
            return event
        # The forked item is not running yet, so it must not keep the items after it from being reused.
        if self.results and not any(map(self.siblings.include_frame, workflow.open_children)):
            return kinds.get(workflow.kind).next_step(self.team, self.state, workflow)
        return None

    def _is_free(self, event: Event) -> bool:
        """Whether a decision costs nothing and affects only its own sibling."""
        if isinstance(event, events.WorkStarted):
            frame = self.state.frames[event.frame]
            work = InFlight(frame, event, len(frame.thread.items))
            return self.matcher.key(self.state, work) in self.results
        affects_others = isinstance(event, events.LoopExited | events.BudgetReached)
        return isinstance(event, events.FrameEvent) and not affects_others

    def _next_result(self) -> Event | None:
        """Of the matched results, the one that came first in the origin, with the fork's own ids."""
        for pending in self.state.pending.values():
            if pending not in self._matched and self.siblings.include(pending):
                self._match(pending)
        if not self._matched:
            return None
        request = min(self._matched, key=lambda each: self._matched[each].entry.seq)
        result = self._matched.pop(request)
        self.time, event = max(self.time, result.entry.time), result.entry.event
        if isinstance(request, InFlight):
            self.reused.add(result.start)
            return loop.outcome_event(self.team, self.state, request, result.outcome)
        if isinstance(event, events.MessageReceived):
            return replace(event, answers=request.id)
        assert isinstance(event, events.ApprovalDecided)
        return replace(event, frame=request.frame.id, pending=request.id)


def _concurrent_calls(team: Team, frame: Frame) -> list[Call]:
    """The calls of a frame's latest reply that run at the same time."""
    if frame.closing or not (frame.round and frame.calls) or frame.round.is_held:
        return []
    toolset = for_frame(team, frame)
    return [call for call in frame.calls if tool_calls.batch_of(call, toolset) == tool_calls.PARALLEL]


def _locate(state: State, event: Event | None) -> tuple[Frame | None, str | int | None]:
    """The frame that an event is about, and the id of its call or the key of its step."""
    if event and (pending := answered_by(state, event)):
        return pending.frame, pending.call.id if pending.call else None
    match event:
        case events.FrameStarted():
            step_key = event.agent if event.item is None else event.item
            return state.frames.get(event.parent or 0), event.call or step_key
        case events.FrameEvent():
            return state.open_frames.get(event.frame), event.call_id
    return None, None
