"""What happens next. Each decision is one event, so a log that is cut anywhere can go on."""

from collections.abc import Iterator

from agents_app.engine import events
from agents_app.engine.decisions import agents, endings, remote, tool_steps, turns, workflows
from agents_app.engine.events import Event
from agents_app.engine.expectations import conform
from agents_app.engine.spec import REMOTE_MODES
from agents_app.engine.state import Frame, State
from agents_app.engine.supervision import screening
from agents_app.engine.team import Team


def decide(team: Team, state: State) -> Event | None:
    """The next event, or None while the session waits for work in flight or for the person."""
    if not state.in_turn:
        return turns.start(state)
    if state.turn.closing:
        return _unwind(state)
    if state.turn.root is None:
        return turns.first_frame(team, state)
    if state.turn.root.ending:
        return turns.end(state)
    for frame in state.open_frames.values():
        if event := next_in(team, state, frame):
            return turns.overrun(team, state) or event
    return None if state.in_flight else turns.rest(team, state)


def end_turn(state: State, cause: events.StopRequested | events.TurnAborted) -> Iterator[Event]:
    """Ends the turn here and now, or the one that is about to start. With neither, it does nothing."""
    if not state.in_turn and (started := turns.start(state)):
        yield started
    if state.in_turn:
        yield cause
        while event := _unwind(state):
            yield event


def _unwind(state: State) -> Event | None:
    """The next event of a turn that is being closed. It needs no team, so Stop needs no worker."""
    if not state.in_turn:
        return None
    return next(filter(None, map(endings.unwind, state.open_frames.values())), None) or turns.end(state)


def next_in(team: Team, state: State, frame: Frame) -> Event | None:
    if frame.closing:
        return endings.unwind(frame) if frame.closing.ending != "done" else workflows.leave_loop(team, frame)
    if frame.busy:
        return None
    if frame.via == "step" and (event := _admit(team, frame)):
        return event
    is_new_input = frame.round is None and (frame.kind == "llm" or not frame.children) and not frame.successor
    if is_new_input and (event := screening.admit(team.spec, state, frame)):
        return event
    if frame.kind == "llm":
        return agents.decide(team, state, frame)
    if frame.kind == "tool":
        return tool_steps.decide(team, state, frame)
    if frame.kind in REMOTE_MODES:
        return remote.decide(team, state, frame)
    return workflows.decide(team, state, frame)


def _admit(team: Team, frame: Frame) -> Event | None:
    """What stands between a step and its start."""
    step = team.agent(frame.agent)
    if step.input_schema and (miss := conform([step.input_schema], frame.input)[1]):
        return endings.failed(frame, f"The input of {step.name} does not fit its schema: {miss}.")
    if step.require_confirmation and frame.decision is None:
        return events.ApprovalRequested(frame=frame.id)
    if frame.decision and not frame.decision.approved:
        error = endings.rejection(screening.reason(team.spec, frame, frame.decision))
        return events.FrameEnded(frame=frame.id, ending="declined", error=error)
    return None
