"""What each kind of agent and tool must have, and may not."""

from collections.abc import Iterator

from agents_app.engine.agents import kinds
from agents_app.engine.issues import Issue, field_issue
from agents_app.engine.team.checks import tools
from agents_app.engine.team.spec import AgentSpec, Schema, TeamSpec


def problems(spec: TeamSpec) -> Iterator[Issue]:
    for agent in spec.agents:
        yield from _agent(spec, agent)
    for tool in spec.tools:
        for field, complaint in tools.check_tool(tool):
            yield field_issue(spec, tool, field, complaint)


def _agent(spec: TeamSpec, agent: AgentSpec) -> Iterator[Issue]:
    kind = kinds.get(agent.kind)
    for field in agent.model_dump(exclude_defaults=True):
        if field not in kind.fields:
            yield field_issue(spec, agent, field, f"an agent of kind {agent.kind} has no use for this.")
    for field, complaint in kind.check(spec, agent):
        yield field_issue(spec, agent, field, complaint)
    yield from _schema(spec, agent, "input_schema", agent.input_schema, of_arguments=True)
    yield from _schema(spec, agent, "output_schema", agent.output_schema, of_arguments=agent.mode == "task")


def _schema(
    spec: TeamSpec, owner: AgentSpec, field: str, schema: Schema | None, *, of_arguments: bool
) -> Iterator[Issue]:
    if schema is not None and (complaint := tools.check_json_schema(schema, of_arguments=of_arguments)):
        yield field_issue(spec, owner, field, complaint)
