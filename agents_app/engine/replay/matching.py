"""Matching a request, or a question to the user, with one that a log has recorded.

A matcher reduces each to a key, and equal keys match. The matchers differ in how strict their keys are:

- `ExactMatcher`, for forks: everything that the result may depend on.
- `PositionMatcher`, for offline replay: the position in the turn, and a call's name and arguments.
- `LooseMatcher`, for replay with real models: a call's name and arguments, wherever it is made.

No key holds a frame id, a call id or a seq, because those depend on the order of parallel work.
"""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from agents_app.engine import history, loop, summaries
from agents_app.engine.effects import AssistantMessage, Outcome
from agents_app.engine.files import sharing
from agents_app.engine.log import events, fold
from agents_app.engine.log.content import as_context
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.log.state import Frame, InFlight, Pending, State
from agents_app.engine.policy import hooks
from agents_app.engine.team.builtin_tools import without_wording
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import PythonTool
from agents_app.engine.text import canonical

Request = InFlight | Pending  # anything that waits for a result from outside the engine


@dataclass(frozen=True)
class Matcher(ABC):
    team: Team

    def key(self, state: State, request: Request) -> Hashable:
        """`state` is the one in which the request is waiting."""
        return self.work_key(state, request) if isinstance(request, InFlight) else self.pending_key(request)

    @abstractmethod
    def work_key(self, state: State, work: InFlight) -> Hashable:
        """The key of a call to a model, a tool, a hook or a remote member."""

    @abstractmethod
    def pending_key(self, pending: Pending) -> Hashable:
        """The key of a question or an approval."""


class ExactMatcher(Matcher):
    """Requests match only if running one again could give nothing that the other could not."""

    def work_key(self, state: State, work: InFlight) -> Hashable:
        team, frame = self.team, work.frame
        agent = team.spec.agents_by_name.get(frame.agent)
        match started := work.event:
            case events.ToolStarted():
                tool = team.tools.get(started.tool)
                visible_state = state.values_for(frame) if isinstance(tool, PythonTool) else None
                code = tool.model_dump_json() if tool else tuple(skill.hash for skill in team.skills.values())
                return frame.agent, code, canonical([started.arguments, visible_state]), _files(frame)
            case events.HookCalled():
                given = agent and hooks.request(agent, state, frame, started).given
                return started.hook, started.point, canonical(given)
            case events.RemoteCalled():
                dialogue = tuple(map(as_context, frame.thread.items))
                return (
                    agent and agent.model_dump_json(),
                    started.text,
                    started.instruction,
                    dialogue,
                    _files(frame),
                )
            case events.ModelCalled(purpose="summary") if agent:
                texts = tuple(message.text for message in summaries.request(team.spec, state, work).messages)
                return frame.agent, started.model, started.system, texts
            case events.ModelCalled():
                messages = tuple(
                    (message.text, *((call.name, call.arguments, call.result) for call in message.calls))
                    if isinstance(message, AssistantMessage)
                    else message.text
                    for message in (history.messages(agent, frame, work.history_length) if agent else ())
                )
                input_guards = agent and tuple(team.spec.guards_of(agent.name, "input"))
                return (
                    frame.agent,
                    started.model,
                    started.system,
                    started.tools,
                    messages,
                    input_guards,
                    _files(frame),
                )
            case _:
                return object()  # Any other kind of work matches nothing, so it is run again.

    def pending_key(self, pending: Pending) -> Hashable:
        tool = pending.call and pending.call.name
        return pending.kind, pending.frame.agent, tool, canonical(pending.arguments), pending.text


class PositionMatcher(Matcher):
    """Requests match if they are made at the same point of a turn. Prompts may differ."""

    def work_key(self, state: State, work: InFlight) -> Hashable:
        call_index = work.frame.calls.index(call) if (call := work.call) else None
        position = frame_position(work.frame), call_index
        match started := work.event:
            case events.ToolStarted():
                return position, started.tool, canonical(started.arguments)
            case events.HookCalled():
                return position, started.hook, started.point
            case _:
                return position, started.work_kind, work.frame.kind

    def pending_key(self, pending: Pending) -> Hashable:
        return _subject(pending), frame_position(pending.frame), canonical(pending.arguments)


class LooseMatcher(Matcher):
    """Requests match whatever their order, and whatever a model wrote freely in them."""

    def work_key(self, state: State, work: InFlight) -> Hashable:
        match started := work.event:
            case events.ToolStarted():
                return started.tool, canonical(without_wording(started.tool, started.arguments))
            case events.HookCalled():
                return started.hook, started.point, work.frame.agent, started.name
            case _:
                return started.work_kind, work.frame.agent

    def pending_key(self, pending: Pending) -> Hashable:
        # A real model rewords a delegation's request or a phase's result, but not a tool's arguments.
        is_tool = pending.call and pending.call.name in self.team.tools
        return _subject(pending), agent_path(pending.frame), canonical(pending.arguments) if is_tool else None


class Result(NamedTuple):
    """A recorded result of some work, or the user's recorded answer."""

    start: int  # the seq at which the work started; 0 for an answer
    entry: Entry

    @property
    def outcome(self) -> Outcome:
        assert isinstance(self.entry.event, loop.Reply)
        return loop.outcome_of(self.entry.event)


class RecordedResults:
    """The results in a stretch of a log, by the key of their request. Equal keys keep the log's order."""

    def __init__(
        self, matcher: Matcher, state: State, entries: Iterable[Entry], include: Callable[[Request], bool]
    ) -> None:
        """`state` is the state before `entries`, which are folded into it."""
        self._results: defaultdict[Hashable, deque[Result]] = defaultdict(deque)
        # Keys are taken when work starts, because the state that they read moves on.
        started = {w: (seq, matcher.key(state, w)) for seq, w in state.in_flight.items() if include(w)}
        for entry in entries:
            event = entry.event
            if work := loop.finished_by(state, event):
                if work in started and not isinstance(event, events.ModelFailed):
                    start, key = started.pop(work)
                    self._results[key].append(Result(start, entry))
            elif (pending := answered_by(state, event)) and include(pending) and _is_reusable(pending, event):
                self._results[matcher.key(state, pending)].append(Result(0, entry))
            fold.apply(state, entry)
            if (work := state.in_flight.get(entry.seq)) and include(work):
                started[work] = entry.seq, matcher.key(state, work)

    def __bool__(self) -> bool:
        return any(self._results.values())

    def __contains__(self, key: Hashable) -> bool:
        return bool(self._results.get(key))

    def take(self, key: Hashable, repeat_last: bool = False) -> Result | None:
        """The next result with this key. Each is given once, except the last if `repeat_last` is set."""
        if not (results := self._results.get(key)):
            return None
        return results[0] if repeat_last and len(results) == 1 else results.popleft()


def answered_by(state: State, event: Event) -> Pending | None:
    """The question or approval that `event` answers. Call this before applying the event."""
    if isinstance(event, events.ApprovalDecided):
        return state.pending[event.pending]
    if isinstance(event, events.MessageReceived) and event.answers:
        return state.pending[event.answers]
    return None


def agent_path(frame: Frame) -> str:
    """The agents from the turn's first down to this frame's, such as "lead > researcher"."""
    return " > ".join(reversed([each.agent for each in frame.lineage()]))


def frame_position(frame: Frame) -> Hashable:
    """Like `agent_path`, but it also tells apart items, and one reply's delegations to the same agent."""
    if frame.parent is None:
        return frame.agent
    if frame.call:
        return frame_position(frame.parent), frame.agent, frame.parent.calls.index(frame.call)
    return frame_position(frame.parent), frame.agent, frame.item


def _files(frame: Frame) -> Hashable:
    return tuple(file.key for file in sharing.files_of(frame).values())


def _subject(pending: Pending) -> Hashable:
    return pending.kind == "question", pending.call and pending.call.name


def _is_reusable(pending: Pending, answer: Event) -> bool:
    """Decisions on a budget or a repeat, and messages from the queue, hold only in their own session."""
    return pending.kind in ("question", "approval") and not isinstance(answer, events.MessageDelivered)
