"""A workflow step that runs one tool with no model."""

from typing import Any

from agents_app.engine import prompts, tool_calls
from agents_app.engine.agents import endings
from agents_app.engine.log import events
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import guards, output_guards
from agents_app.engine.team import placeholders
from agents_app.engine.team.resolved import Team
from agents_app.engine.text import as_text, to_json


def decide(team: Team, state: State, frame: Frame) -> Event | None:
    if frame.round is None:
        return _prepare(team, state, frame)
    (call,) = frame.calls
    if not call.finished:
        return tool_calls.decide(team, state, frame)
    if call.error is None:
        return tool_calls.take_control(team, state, frame) or _answer(team, state, frame, call.result)
    if call.decision and not call.decision.approved:
        return events.FrameEnded(frame=frame.id, ending="declined", error=call.error)
    return endings.failed(frame, f"The step {frame.agent} failed: {call.error}")


def _answer(team: Team, state: State, frame: Frame, result: Any) -> Event:
    """The result is this step's answer, which the person may be told, so output guards judge it."""
    watching = team.spec.guards_of(frame.agent, "output")
    obstacle = output_guards.obstacle(state, frame, watching, [as_text(result)])
    return obstacle or endings.done(team, frame, guards.redacted(watching, result))


def _prepare(team: Team, state: State, frame: Frame) -> Event:
    step = team.agent(frame.agent)
    assert step.tool
    try:
        arguments = placeholders.fill_value(step.arguments, prompts.with_now(state.values, state.turn.now))
    except placeholders.MissingKey as key:
        return endings.failed(frame, f"The step {step.name} needs the state key “{key}”, which is not set.")
    call = events.LoggedCall(id=tool_calls.new_id(state), name=step.tool, arguments=to_json(arguments))
    return events.CallPrepared(frame=frame.id, call=call)
