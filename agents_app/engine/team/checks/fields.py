"""What each kind of agent and tool must have, and may not."""

from collections.abc import Iterator

from agents_app.engine.issues import Issue, field_issue
from agents_app.engine.team.checks import tools
from agents_app.engine.team.spec import AgentSpec, Kind, Schema, TeamSpec

_COMMON = ("name", "title", "kind", "description", "output_key", "require_confirmation")
_WORKFLOW = (*_COMMON, "mode", "sub_agents", "input_schema", "output_schema")
_REMOTE = (*_COMMON, "mode", "input_schema", "output_schema", "guards", "timeout")

FIELDS_BY_KIND: dict[Kind, tuple[str, ...]] = {
    "llm": (
        *_WORKFLOW,
        "model",
        "instruction",
        "tools",
        "skills",
        "agent_tools",
        "include_contents",
        "disallow_transfer_to_parent",
        "disallow_transfer_to_peers",
        "delegation",
        "guards",
        "hooks",
    ),
    "sequential": _WORKFLOW,
    "parallel": _WORKFLOW,
    "loop": (*_WORKFLOW, "max_iterations"),
    "switch": (*_WORKFLOW, "state_key", "cases", "default"),
    "tool": (*_COMMON, "tool", "arguments", "guards"),
    "managed": (*_REMOTE, "agent_id", "environment", "connection", "instruction", "tools"),
    "a2a": (*_REMOTE, "url"),
}

_REQUIRED: dict[Kind, dict[str, str]] = {
    "loop": {"max_iterations": "a loop needs a limit on its rounds."},
    "switch": {
        "state_key": "a switch needs the state key that it looks at.",
        "cases": "a switch needs at least one case.",
    },
    "tool": {"tool": "a tool step needs the tool that it runs."},
}


def problems(spec: TeamSpec) -> Iterator[Issue]:
    for agent in spec.agents:
        yield from _agent(spec, agent)
    for tool in spec.tools:
        for field, complaint in tools.check_tool(tool):
            yield field_issue(spec, tool, field, complaint)


def _agent(spec: TeamSpec, agent: AgentSpec) -> Iterator[Issue]:
    for field in agent.model_dump(exclude_defaults=True):
        if field not in FIELDS_BY_KIND[agent.kind]:
            yield field_issue(spec, agent, field, f"an agent of kind {agent.kind} has no use for this.")
    for field, complaint in _REQUIRED.get(agent.kind, {}).items():
        if not getattr(agent, field):
            yield field_issue(spec, agent, field, complaint)
    if agent.is_workflow and not agent.members:
        yield field_issue(spec, agent, "sub_agents", "a workflow needs at least one step.")
    yield from _schema(spec, agent, "input_schema", agent.input_schema, of_arguments=True)
    yield from _schema(spec, agent, "output_schema", agent.output_schema, of_arguments=agent.mode == "task")


def _schema(
    spec: TeamSpec, owner: AgentSpec, field: str, schema: Schema | None, *, of_arguments: bool
) -> Iterator[Issue]:
    if schema is not None and (complaint := tools.check_json_schema(schema, of_arguments=of_arguments)):
        yield field_issue(spec, owner, field, complaint)
