"""A workflow step that runs one tool, with no model."""

from collections.abc import Iterator
from typing import Any

from agents_app.engine import prompts, tool_calls
from agents_app.engine.agents import endings
from agents_app.engine.agents.kinds import AgentKind
from agents_app.engine.log import events
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import guards, output_guards
from agents_app.engine.team import placeholders
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import AgentSpec, Mode, TeamSpec
from agents_app.engine.text import as_text, to_json


class ToolStep(AgentKind):
    label = "runs a tool"
    summary = "A workflow step that runs one tool, with no model."
    fields = (*AgentKind.fields, "tool", "arguments", "guards")

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if not agent.tool:
            yield "tool", "a tool step needs the tool that it runs."
        bind = next((tool.bind for tool in spec.tools if tool.name == agent.tool), {})
        for name in sorted(bind.keys() & agent.arguments.keys()):
            yield "arguments", f"“{agent.tool}” binds “{name}” itself, so the step cannot give it."

    def decide(self, team: Team, state: State, frame: Frame) -> Event | None:
        if frame.round is None:
            return _prepare_call(team, state, frame)
        (call,) = frame.calls
        if not call.finished:
            return tool_calls.decide(team, state, frame)
        if call.error is None:
            return tool_calls.take_control(team, state, frame) or _finish(team, state, frame, call.result)
        if call.decision and not call.decision.approved:
            return endings.declined(frame, call.error)
        return endings.failed(frame, f"The step {frame.agent} failed: {call.error}")

    def mode_as_step(self, agent: AgentSpec) -> Mode:
        return "single_turn"


def _prepare_call(team: Team, state: State, frame: Frame) -> Event:
    step = team.agent(frame.agent)
    assert step.tool
    try:
        arguments = placeholders.fill_value(step.arguments, prompts.variables(team.spec, state, frame))
    except placeholders.MissingKey as key:
        return endings.failed(frame, f"The step {step.name} needs the state key “{key}”, which is not set.")
    call = events.LoggedCall(id=tool_calls.new_call_id(state), name=step.tool, arguments=to_json(arguments))
    return events.CallPrepared(frame=frame.id, call=call)


def _finish(team: Team, state: State, frame: Frame, result: Any) -> Event:
    """The tool's result is the step's answer. The user may be shown it, so output guards apply."""
    active = team.spec.guards_of(frame.agent, "output")
    blocked = output_guards.check_output(state, frame, active, [as_text(result)])
    return blocked or endings.done(team, frame, guards.redacted(active, result))
