"""What happens next. Each decision is one event, so a log that is cut anywhere can go on."""

import json
from collections.abc import Iterator
from copy import deepcopy

from agents_app.engine import history
from agents_app.engine.agents import endings, llm, remote, tool_step, workflows
from agents_app.engine.effects import (
    Effect,
    HookResult,
    ModelReply,
    ModelRequest,
    Outcome,
    RawCall,
    RemoteReply,
    RemoteRequest,
    ToolDefinition,
    ToolRequest,
    ToolResult,
)
from agents_app.engine.log import events
from agents_app.engine.log.events import Event, HookCalled, RemoteCalled, ToolStarted
from agents_app.engine.log.state import Frame, InFlight, State
from agents_app.engine.output_schemas import validate
from agents_app.engine.policy import hooks, input_guards
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import REMOTE_MODES, TeamSpec
from agents_app.engine.text import clean, clean_text

# Loops of tool steps call no model, so no limit of the team's would ever stop them.
MAX_EVENTS = 20_000
EVENTS_PER_MODEL_CALL = 20


def start_turn(state: State) -> Event | None:
    return events.TurnStarted(message=state.queue[0].seq) if state.queue else None


def first_frame(team: Team, state: State) -> Event:
    holder = team.agent(state.holder)
    return events.FrameStarted(frame=state.next_frame_id, agent=holder.name, kind=holder.kind, via="message")


def overrun(team: Team, state: State) -> Event | None:
    limit = max(MAX_EVENTS, EVENTS_PER_MODEL_CALL * team.spec.limits.model_calls)
    if state.seq - state.turn.counted_from < limit:
        return None
    return events.LimitReached(
        reason=f"The turn reached its limit of {limit:,} events. Does a loop never end?"
    )


def rest(team: Team, state: State) -> Event | None:
    """Nothing is in flight and no frame can move: the person is needed, or the model calls are used up."""
    waiting = {pending.frame for pending in state.pending.values()}
    stuck = (frame not in waiting and not frame.open_children for frame in state.open_frames.values())
    if any(stuck) and not state.awaits_budget:
        limit = team.spec.limits.model_calls
        assert state.turn.model_calls >= limit, "a frame can neither move nor wait"
        return events.LimitReached(reason=f"The turn reached its limit of {limit} model calls.")
    # Only a question takes a queued message. An approval would be rejected before the person had seen it.
    if state.queue and state.questions:
        queued, question = state.queue[0], state.questions[0]
        return events.MessageDelivered(
            message=queued.seq, text=queued.text, by=queued.by, answers=question.id
        )
    return events.TurnPaused() if state.turn.status == "running" else None


def _finish_turn(state: State) -> Event:
    closing, root = state.turn.closing, state.turn.root
    if closing:
        failed = closing.ending == "failed"
        return (
            events.TurnEnded(status="failed", error=closing.reason)
            if failed
            else events.TurnEnded(status="stopped")
        )
    assert root
    if root.ending == "failed":
        return events.TurnEnded(status="failed", error=root.error)
    for frame in _silent_sources(root):
        if not frame.shown:
            return events.ResultShown(frame=frame.id)
    return events.TurnEnded(status="idle")


def _silent_sources(frame: Frame) -> Iterator[Frame]:
    """The frames that made this one's output without saying it to the person."""
    if frame.ending != "done" or frame.output is None:
        return
    if frame.mode != "chat":
        yield frame
    elif frame.kind == "parallel":
        for branch in frame.children:
            yield from _silent_sources(branch)
    elif source := (frame.successor if frame.kind == "llm" else endings.last_productive_step(frame)):
        yield from _silent_sources(source)


def decide(team: Team, state: State) -> Event | None:
    """The next event, or None while the session waits for work in flight or for the person."""
    if not state.in_turn:
        return start_turn(state)
    if state.turn.closing:
        return _unwind(state)
    if state.turn.root is None:
        return first_frame(team, state)
    if state.turn.root.ending:
        return _finish_turn(state)
    for frame in state.open_frames.values():
        if event := decide_frame(team, state, frame):
            return overrun(team, state) or event
    return None if state.in_flight else rest(team, state)


def end_turn(state: State, cause: events.StopRequested | events.TurnAborted) -> Iterator[Event]:
    """Ends the turn here and now, or the one that is about to start. With neither, it does nothing."""
    if not state.in_turn and (started := start_turn(state)):
        yield started
    if state.in_turn:
        yield cause
        while event := _unwind(state):
            yield event


def _unwind(state: State) -> Event | None:
    """The next event of a turn that is being closed. It needs no team, so Stop needs no worker."""
    if not state.in_turn:
        return None
    return next(filter(None, map(endings.unwind, state.open_frames.values())), None) or _finish_turn(state)


def decide_frame(team: Team, state: State, frame: Frame) -> Event | None:
    if frame.closing:
        return endings.unwind(frame) if frame.closing.ending != "done" else workflows.leave_loop(team, frame)
    if frame.busy:
        return None
    if frame.via == "step" and (event := _admit(team, frame)):
        return event
    is_new_input = frame.round is None and (frame.kind == "llm" or not frame.children) and not frame.successor
    if is_new_input and (event := input_guards.admit(team.spec, state, frame)):
        return event
    if frame.kind == "llm":
        return llm.decide_llm(team, state, frame)
    if frame.kind == "tool":
        return tool_step.decide(team, state, frame)
    if frame.kind in REMOTE_MODES:
        return remote.decide_remote(team, state, frame)
    return workflows.decide(team, state, frame)


def _admit(team: Team, frame: Frame) -> Event | None:
    """What stands between a step and its start."""
    step = team.agent(frame.agent)
    if step.input_schema and (miss := validate([step.input_schema], frame.input)[1]):
        return endings.failed(frame, f"The input of {step.name} does not fit its schema: {miss}.")
    if step.require_confirmation and frame.decision is None:
        return events.ApprovalRequested(frame=frame.id)
    if frame.decision and not frame.decision.approved:
        error = endings.rejection(input_guards.reason(team.spec, frame, frame.decision))
        return events.FrameEnded(frame=frame.id, ending="declined", error=error)
    return None


Answer = events.ModelReplied | events.CallFinished | events.HookReturned | events.RemoteReplied

_REPORTS: dict[type[Event], tuple[type[events.FrameEvent], ...]] = {
    events.ModelCalled: (events.ModelReplied, events.ModelFailed),
    ToolStarted: (events.CallFinished,),
    HookCalled: (events.HookReturned,),
    RemoteCalled: (events.RemoteReplied,),
}


def build_effect(spec: TeamSpec, state: State, work: InFlight) -> Effect:
    """Built from the log alone, so folding up to a model call shows exactly what it was sent."""
    started, frame = work.event, work.frame
    if isinstance(started, ToolStarted):
        # Copies, because a tool may change what it is given and only the log may change the state.
        return ToolRequest(frame.agent, started.tool, deepcopy(started.arguments), deepcopy(state.values))
    if isinstance(started, RemoteCalled):
        return RemoteRequest(
            frame.agent, started.text, started.instruction, started.handle, started.resumes, started.streams
        )
    agent = spec.agents_by_name[frame.agent]
    if isinstance(started, HookCalled):
        return hooks.request(agent, state, frame, started)
    request = ModelRequest(
        agent=frame.agent,
        model=started.model,
        system=state.texts[started.system],
        messages=history.messages(agent, frame, work.history_length, started, work.blocked_since),
        tools=tuple(ToolDefinition(**tool) for tool in json.loads(state.texts[started.tools])),
        delay=started.delay,
        streams=started.streams,
    )
    return input_guards.screen(spec, state, frame, request)


def outcome_event(team: Team, state: State, work: InFlight, outcome: Outcome) -> Event:
    frame = work.frame
    if isinstance(outcome, ToolResult):
        assert isinstance(work.event, ToolStarted)
        return events.CallFinished(
            frame=frame.id,
            call=work.event.call,
            result=clean(outcome.value),
            error=clean(outcome.error),
            changes=clean(outcome.changes),
        )
    if isinstance(outcome, HookResult):
        called = work.event
        assert isinstance(called, HookCalled)
        return events.HookReturned(
            frame=frame.id,
            hook=called.hook,
            point=called.point,
            call=called.call,
            value=clean(outcome.value),
            error=clean(outcome.error),
            refused=outcome.refused,
        )
    if isinstance(outcome, RemoteReply):
        return remote.reply_event(team, frame, outcome)
    if isinstance(outcome, ModelReply):
        return llm.reply_event(team, state, frame, outcome)
    return events.ModelFailed(
        frame=frame.id,
        kind=outcome.kind,
        reason=clean_text(outcome.reason),
        retry_after=outcome.retry_after,
        usage=outcome.usage,
        gave_up=outcome.gave_up,
    )


def finished_by(state: State, event: Event) -> InFlight | None:
    """The work in flight that `event` is the outcome of. Ask before applying it."""
    for work in state.in_flight.values():
        if isinstance(event, _REPORTS[type(work.event)]) and event.frame == work.frame.id:
            call = work.call
            if getattr(event, "call", None) == (call.id if call else None):
                return work
    return None


def outcome_of(event: Answer) -> Outcome:
    """The reverse of `report`, for giving a recorded outcome to another run."""
    if isinstance(event, events.CallFinished):
        return ToolResult(event.result, event.error, event.changes)
    if isinstance(event, events.HookReturned):
        return HookResult(event.value, event.error, event.refused)
    if isinstance(event, events.RemoteReplied):
        return remote.outcome_of(event)
    calls = tuple(RawCall(c.provider_id, c.name, c.arguments, c.private, c.is_doubtful) for c in event.calls)
    return ModelReply(
        event.text,
        calls,
        event.reasoning,
        event.provider,
        event.private,
        event.truncated,
        event.usage,
        event.guarded,
        was_accepted=True,
    )
