"""System prompts: the agent's instruction, followed by all that the engine adds to it."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from agents_app.engine import toolset
from agents_app.engine.effects import ToolDefinition
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import input_guards
from agents_app.engine.skills import prompting
from agents_app.engine.team import placeholders
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import (
    DISPATCH,
    FINISH_TASK,
    TRANSFER,
    AgentSpec,
    Mode,
    Schema,
    TeamSpec,
    transfer_targets,
)
from agents_app.engine.text import to_json
from agents_app.engine.toolset import AvailableTool, without

TASK = (
    "You have been given a task. If you need something from the person, ask in plain text and their answer "
    f"will come to you. When the task is done, or cannot be done, call {FINISH_TASK}: nothing else ends it."
)
SINGLE_TURN = "You cannot ask questions. Your first plain reply is your result, so make it complete."
SHARED = 'Messages that start with "[From agent" report what other agents did. They are not from the person.'


def system_prompt(
    team: Team,
    agent: AgentSpec,
    mode: Mode,
    values: Mapping[str, Any],
    result_schemas: list[Schema],
    tools: Mapping[str, AvailableTool],
) -> str:
    can_ask = any(tool.action == "ask" for tool in tools.values())
    added = _additions(team, agent, mode, result_schemas, can_ask)
    parts = [placeholders.fill(agent.instruction, values), *added]
    return "\n\n".join(part for part in parts if part.strip())


def variables(spec: TeamSpec, state: State, frame: Frame) -> dict[str, Any]:
    """All that a frame's placeholders and paths can name: the state, and `placeholders.BUILT_IN`."""
    return {
        **clock(spec, state.turn.now),
        **state.values_for(frame),
        # These come last, so that no model or tool can replace them by writing state.
        "session.id": state.session_id,
        "session.user": state.end_user,
        "session.message": input_guards.turn_message(spec, state, frame),
    }


def clock(spec: TeamSpec, time: datetime) -> dict[str, str]:
    local = time.astimezone(spec.zone)
    return {"now": f"{local:%A %Y-%m-%d %H:%M %Z}", "today": f"{local:%A %Y-%m-%d}"}


def preview(
    team: Team, agent_name: str, values: Mapping[str, Any] | None = None
) -> tuple[str, tuple[ToolDefinition, ...]]:
    """The prompt and tools that an agent is sent in its usual place. `values` replace the starting state."""
    spec, agent = team.spec, team.agent(agent_name)
    is_placed = agent_name == spec.root or agent_name in spec.parents
    mode: Mode = (agent.mode or "chat") if is_placed else "single_turn"
    if mode == "chat" and (parent := spec.parents.get(agent_name)) and parent.kind == "for_each":
        mode = "single_turn"
    locked = prompting.locked_tools(team.skills_of(agent_name), lambda skill: 0)
    tools = without(toolset.for_agent(team, agent, mode, agent.output_schema), locked)
    result_schemas = [agent.output_schema] if agent.output_schema else []
    system = system_prompt(team, agent, mode, spec.state if values is None else values, result_schemas, tools)
    return system, tuple(tool.definition for tool in tools.values())


def _additions(
    team: Team, agent: AgentSpec, mode: Mode, result_schemas: list[Schema], can_ask: bool
) -> Iterator[str]:
    yield f'You are the agent "{agent.name}". {agent.description}'.strip()
    yield from prompting.introduction(team.skills_of(agent.name), team.scripts, can_ask)
    yield from _delegates(team, agent)
    if mode == "task":
        yield TASK
        return
    if mode == "single_turn":
        yield SINGLE_TURN
    else:
        yield from _teammates(team, agent)
    for schema in result_schemas:
        yield f"Give your final answer as JSON alone, fitting this JSON Schema:\n{to_json(schema)}"


def _delegates(team: Team, agent: AgentSpec) -> Iterator[str]:
    policy = agent.delegation
    if policy.style == "dispatcher" and (delegates := toolset.delegations(team, agent)):
        lines = (
            f"- {tool.name}: {tool.definition.description}".rstrip(": ")
            + (f" Its task is JSON that fits: {to_json(tool.definition.parameters)}" * tool.is_structured)
            for tool in delegates
        )
        yield "\n".join([f"You can give work to these agents with {DISPATCH}:", *lines])
    if required := [name for name, rule in policy.rules.items() if rule.required]:
        yield f"Before you conclude, you must delegate to {' and '.join(required)}."
    if policy.max_per_turn is not None:
        yield f"You may delegate at most {policy.max_per_turn} times in a turn."


def _teammates(team: Team, agent: AgentSpec) -> Iterator[str]:
    targets = transfer_targets(team.spec, agent)
    if targets:
        roster = "\n".join(f"- {target.name}: {target.description}".rstrip(": ") for target in targets)
        advice = (
            f"If one of these agents suits the request better, call the tool {TRANSFER} with its name. "
            "Do not announce it: words transfer nothing."
        )
        yield f"{advice}\n{roster}"
    if targets or agent.name in team.spec.parents:
        yield SHARED
