"""Taking over the work of parallel siblings, though it finished after the fork's point.

The engine runs the siblings again, alone. Wherever it makes exactly a request that the origin made, it gets
the origin's answer. At the first request that differs, that sibling is left to the worker.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple, Self

from agents_app.engine import history, loop, tool_calls
from agents_app.engine.effects import AssistantMessage
from agents_app.engine.log import events, fold
from agents_app.engine.log.content import as_context
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import Frame, InFlight, Pending, State
from agents_app.engine.loop import decide_frame
from agents_app.engine.policy import hooks
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import PythonTool
from agents_app.engine.text import canonical
from agents_app.engine.toolset import for_frame

_PAID_FOR = (events.ModelCalled, events.ToolStarted, events.RemoteCalled)


@dataclass(frozen=True)
class Siblings:
    """What runs beside an event and is blind to it. Both logs share these ids, which predate the fork."""

    calls: dict[str, int] = field(default_factory=dict)  # the frame that made each
    branches: set[tuple[int, str]] = field(default_factory=set)  # a parallel frame, and an agent

    @classmethod
    def beside(cls, team: Team, state: State, event: Event | None) -> Self:
        siblings = cls()
        frame, own = _place(state, event)
        while frame and not frame.closing:
            if frame.kind == "parallel":
                others = set(team.agent(frame.agent).members) - {own}
                siblings.branches.update((frame.id, name) for name in others)
            elif frame.calls and frame.round and not frame.round.is_held:
                offered = for_frame(team, frame)
                for call in frame.calls:
                    if call.id != own and tool_calls.batch_of(call, offered) == tool_calls.PARALLEL:
                        siblings.calls[call.id] = frame.id
            own = frame.call.id if frame.call else frame.agent
            frame = frame.parent
        return siblings

    def hold(self, frame: Frame, call: str | None = None) -> bool:
        return call in self.calls or any(
            (each.call and each.call.id in self.calls)
            or (each.parent and (each.parent.id, each.agent) in self.branches)
            for each in frame.lineage()
        )


class Answer(NamedTuple):
    start: int  # the seq of what it answered
    entry: Entry


@dataclass
class Recorded:
    """The origin's work, on either side of the fork's point."""

    finished: list[Entry] = field(default_factory=list)
    unfinished: list[Entry] = field(default_factory=list)
    answers: dict[Hashable, deque[Answer]] = field(default_factory=lambda: defaultdict(deque))

    @classmethod
    def read(cls, log: Sequence[Entry], taken: int, team: Team, siblings: Siblings) -> Self:
        recorded, state = cls(), fold.fold(log[:taken])
        starts = [e for e in log if isinstance(e.event, _PAID_FOR)]
        for start in starts:
            is_over = start.seq <= taken and start.seq not in state.in_flight
            (recorded.finished if is_over else recorded.unfinished).append(start)
        asked = {seq: _request(team, state, item) for seq, item in state.in_flight.items()}
        for entry in log[taken:]:
            if isinstance(entry.event, events.TurnEnded | events.Forked):
                break
            recorded._note(state, entry, siblings, asked)
            fold.apply(state, entry)
            if (item := state.in_flight.get(entry.seq)) and _is_held(siblings, item):
                asked[entry.seq] = _request(team, state, item)
        return recorded

    def _note(self, state: State, entry: Entry, siblings: Siblings, asked: dict[int, Hashable]) -> None:
        event = entry.event
        if (item := loop.finished_by(state, event)) and not isinstance(event, events.ModelFailed):
            if _is_held(siblings, item):
                seq = next(seq for seq, each in state.in_flight.items() if each is item)
                self.answers[asked[seq]].append(Answer(seq, entry))
        elif isinstance(event, events.MessageDelivered):
            pass  # The fork has a queue of its own, which may not hold that message.
        elif pending := _answered(state, event):
            is_held = siblings.hold(pending.frame, pending.call.id if pending.call else None)
            if is_held and pending.kind in ("question", "approval"):
                self.answers[_question(pending)].append(Answer(0, entry))


class Graft:
    def __init__(
        self, team: Team, state: State, siblings: Siblings, recorded: Recorded, time: datetime
    ) -> None:
        self.team, self.state, self.siblings, self.time = team, state, siblings, time
        self.answers = recorded.answers
        self.reused: set[int] = set()
        self._due: dict[InFlight | Pending, Answer] = {}

    def grow(self) -> Iterator[Entry]:
        for item in self.state.in_flight.values():
            if _is_held(self.siblings, item):
                self._expect(item, _request(self.team, self.state, item))
        while event := self._next_decision() or self._next_answer():
            yield fold.record(self.state, event, self.time)
            if started := self.state.in_flight.get(self.state.seq):
                self._expect(started, _request(self.team, self.state, started))

    def _expect(self, item: InFlight | Pending, key: Hashable) -> None:
        if self.answers.get(key):
            self._due[item] = self.answers[key].popleft()

    def _next_decision(self) -> Event | None:
        return next((event for event in self._candidates() if event and self._is_free(event)), None)

    def _candidates(self) -> Iterator[Event | None]:
        parallels = {frame_id for frame_id, _ in self.siblings.branches}
        for frame in self.state.open_frames.values():
            is_sibling = self.siblings.hold(frame)
            if is_sibling:
                yield decide_frame(self.team, self.state, frame)
            elif frame.id in parallels and len(frame.children) < len(self.team.agent(frame.agent).members):
                yield decide_frame(self.team, self.state, frame)  # It starts its remaining branches.
            # Call by call, since one that must be run again would hide those after it.
            for call in () if frame.closing or (frame.round and frame.round.is_held) else frame.calls:
                if (is_sibling or call.id in self.siblings.calls) and not (call.busy or call.finished):
                    offered = for_frame(self.team, frame)
                    if tool_calls.batch_of(call, offered) == tool_calls.PARALLEL:
                        yield tool_calls.decide_call(self.team, self.state, frame, call, offered)

    def _is_free(self, event: Event) -> bool:
        """Whether it costs nothing and stays within its sibling."""
        if isinstance(event, (*_PAID_FOR, events.HookCalled)):
            frame = self.state.frames[event.frame]
            item = InFlight(frame, event, len(frame.thread.items))
            return bool(self.answers.get(_request(self.team, self.state, item)))
        return isinstance(event, events.FrameEvent) and not isinstance(
            event, events.LoopExited | events.BudgetReached
        )

    def _next_answer(self) -> Event | None:
        for pending in self.state.pending.values():
            if pending not in self._due and self.siblings.hold(
                pending.frame, pending.call.id if pending.call else None
            ):
                self._expect(pending, _question(pending))
        if not self._due:
            return None
        item = min(self._due, key=lambda each: self._due[each].entry.seq)
        start, entry = self._due.pop(item)
        self.time, event = max(self.time, entry.time), entry.event
        if isinstance(item, InFlight):
            assert isinstance(event, loop.Reply)
            self.reused.add(start)
            return loop.outcome_event(self.team, self.state, item, loop.outcome_of(event))
        if isinstance(event, events.MessageReceived):
            return replace(event, answers=item.id)
        assert isinstance(event, events.ApprovalDecided)
        return replace(event, frame=item.frame.id, pending=item.id)


def _place(state: State, event: Event | None) -> tuple[Frame | None, str | None]:
    """The frame that an event is about, and which of its calls or branches."""
    if event and (pending := _answered(state, event)):
        return pending.frame, pending.call.id if pending.call else None
    if isinstance(event, events.FrameStarted):
        return state.frames.get(event.parent or 0), event.call or event.agent
    if isinstance(
        event,
        events.ToolStarted
        | events.CallFinished
        | events.ApprovalRequested
        | events.HookCalled
        | events.HookReturned,
    ):
        return state.frames[event.frame], event.call
    if isinstance(event, events.FrameEvent):
        return state.open_frames.get(event.frame), None
    return None, None


def _answered(state: State, event: Event) -> Pending | None:
    if isinstance(event, events.ApprovalDecided):
        return state.pending[event.pending]
    if isinstance(event, events.MessageReceived) and event.answers:
        return state.pending[event.answers]
    return None


def _is_held(siblings: Siblings, item: InFlight) -> bool:
    return siblings.hold(item.frame, item.call.id if item.call else None)


def _question(pending: Pending) -> Hashable:
    tool = pending.call and pending.call.name
    return pending.kind, pending.frame.agent, tool, canonical(pending.arguments), pending.text


def _request(team: Team, state: State, item: InFlight) -> Hashable:
    """All that the outcome may depend on. Ids are left out, since they count across the whole log."""
    started, frame = item.event, item.frame
    if isinstance(started, events.ToolStarted):
        tool = team.tools.get(started.tool)
        visible_state = state.values if isinstance(tool, PythonTool) else None
        code = tool.model_dump_json() if tool else tuple(skill.hash for skill in team.skills.values())
        return frame.agent, code, canonical([started.arguments, visible_state])
    agent = team.spec.agents_by_name.get(frame.agent)
    if isinstance(started, events.HookCalled):
        given = agent and hooks.request(agent, state, frame, started).given
        return started.hook, started.point, canonical(given)
    if isinstance(started, events.RemoteCalled):
        dialogue = tuple(map(as_context, frame.thread.items))
        return agent and agent.model_dump_json(), started.text, started.instruction, dialogue
    said = tuple(
        (message.text, *((c.name, c.arguments, c.result) for c in message.calls))
        if isinstance(message, AssistantMessage)
        else message.text
        for message in (history.messages(agent, frame, item.history_length) if agent else ())
    )
    watching = agent and tuple(team.spec.guards_of(agent.name, "input"))
    return frame.agent, started.model, started.system, started.tools, said, watching
