"""What each kind of agent and tool must have, and may not."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from agents_app.engine import schemas
from agents_app.engine.checks.blame import blame
from agents_app.engine.problems import Problem
from agents_app.engine.spec import AgentSpec, BaseTool, HttpTool, Kind, Schema, TeamSpec

_COMMON = ("name", "title", "kind", "description", "output_key", "require_confirmation")
_WORKFLOW = (*_COMMON, "mode", "sub_agents", "input_schema", "output_schema")

FIELDS_BY_KIND: dict[Kind, tuple[str, ...]] = {
    "llm": (
        *_WORKFLOW,
        "model",
        "instruction",
        "tools",
        "agent_tools",
        "include_contents",
        "disallow_transfer_to_parent",
        "disallow_transfer_to_peers",
    ),
    "sequential": _WORKFLOW,
    "parallel": _WORKFLOW,
    "loop": (*_WORKFLOW, "max_iterations"),
    "switch": (*_WORKFLOW, "state_key", "cases", "default"),
    "tool": (*_COMMON, "tool", "arguments"),
}

_REQUIRED: dict[Kind, dict[str, str]] = {
    "loop": {"max_iterations": "a loop needs a limit on its rounds."},
    "switch": {
        "state_key": "a switch needs the state key that it looks at.",
        "cases": "a switch needs at least one case.",
    },
    "tool": {"tool": "a tool step needs the tool that it runs."},
}


def problems(spec: TeamSpec) -> Iterator[Problem]:
    for agent in spec.agents:
        yield from _agent(spec, agent)
    for tool in spec.tools:
        yield from _schema(spec, tool, "parameters", tool.parameters, of_arguments=True)
        if isinstance(tool, HttpTool) and (complaint := _url_fault(tool)):
            yield blame(spec, tool, "url", complaint)


def _agent(spec: TeamSpec, agent: AgentSpec) -> Iterator[Problem]:
    for field in agent.model_dump(exclude_defaults=True):
        if field not in FIELDS_BY_KIND[agent.kind]:
            yield blame(spec, agent, field, f"an agent of kind {agent.kind} has no use for this.")
    for field, complaint in _REQUIRED.get(agent.kind, {}).items():
        if not getattr(agent, field):
            yield blame(spec, agent, field, complaint)
    if agent.is_workflow and not agent.members:
        yield blame(spec, agent, "sub_agents", "a workflow needs at least one step.")
    yield from _schema(spec, agent, "input_schema", agent.input_schema, of_arguments=True)
    yield from _schema(spec, agent, "output_schema", agent.output_schema, of_arguments=agent.mode == "task")


def _schema(
    spec: TeamSpec, owner: AgentSpec | BaseTool, field: str, schema: Schema | None, *, of_arguments: bool
) -> Iterator[Problem]:
    if schema is None:
        return
    if fault := schemas.fault(schema):
        yield blame(spec, owner, field, f"this is not a valid JSON Schema: {fault}.")
    elif of_arguments and schema.get("type", "object") != "object":
        yield blame(spec, owner, field, "it describes a call's arguments, so its type must be “object”.")


def _url_fault(tool: HttpTool) -> str | None:
    try:
        url = urlsplit(tool.url)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        return "it must be a full address that starts with http:// or https://."
    if "{" in url.netloc:
        return "a {name} may not be part of the host, or a model could choose where requests go."
    if "@" in url.netloc:
        return "it may not hold a user name or password, since it is shown and exported."
    properties = tool.parameters.get("properties")
    for name in re.findall(r"\{([^{}]*)\}", tool.url):
        if not (isinstance(properties, dict) and name in properties):
            return f"{{{name}}} is not one of its parameters."
    return None
