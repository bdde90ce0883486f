"""The tools that an agent may call, and which of them a call is to, with which arguments.

Delegates, transfers and the tools of skills are all offered to a model as tools.
"""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from agents_app.engine import binding, coercion, output_schemas
from agents_app.engine.effects import ToolDefinition
from agents_app.engine.files import sharing
from agents_app.engine.log.content import Call
from agents_app.engine.log.events import ApprovalReason
from agents_app.engine.log.state import Frame
from agents_app.engine.skills import tools as skill_tools
from agents_app.engine.skills.package import NO_SANDBOX, ScriptRights
from agents_app.engine.team.builtin_tools import FILE_READERS
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import (
    COMPLETE_PHASE,
    DISPATCH,
    EXIT_LOOP,
    FILES_ARGUMENT,
    FINISH_TASK,
    RUN_SCRIPT,
    SEARCH_SKILL,
    TRANSFER,
    AgentSpec,
    BaseTool,
    BuiltinTool,
    Mode,
    Rule,
    Schema,
    no_parameters,
    transfer_targets,
)

# What a call does. Only `tool` leaves the engine. `single_turn` and `task` start a delegate, `dispatch` names
# one, `load` and `phase` belong to skills, and the last four pass control on.
Action = Literal[
    "tool", "single_turn", "task", "dispatch", "load", "phase", "transfer", "finish", "exit", "ask"
]

_REQUEST_DESCRIPTION = (
    "What it is to do, in full sentences with every detail. It cannot see this conversation."
)


@dataclass(frozen=True)
class AvailableTool:
    """Something that an agent may call. A call to anything else never runs."""

    action: Action
    definition: ToolDefinition
    needs_approval: bool = False
    idempotent: bool = False
    is_structured: bool = False  # a delegate that takes its input_schema, and not a plain request
    takes_files: bool = False  # a delegate whose `files` argument is Retinue's, and not part of its input
    delegates: Mapping[str, "AvailableTool"] = field(default_factory=dict)  # those behind the dispatcher
    reason: ApprovalReason | None = None  # what the user is told if they are asked about a call
    reserved: frozenset[str] = frozenset()  # see `binding.reserved_names`

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def is_delegation(self) -> bool:
        return self.action in ("single_turn", "task")


Toolset = dict[str, AvailableTool]  # by name


def for_frame(team: Team, frame: Frame) -> Toolset:
    schemas = output_schemas.for_result(team, frame) if frame.mode == "task" else []
    agent = team.agent(frame.agent)
    tools = for_agent(team, agent, frame.mode, schemas[0] if schemas else None)
    if frame.kind == "llm" and any(sharing.shares_of(frame, agent)):
        tools = _for_files(team, tools)
    # A step of a delegated workflow has the mode `chat`, but no user to ask.
    return {name: tool for name, tool in tools.items() if tool.action != "ask" or frame.is_in_conversation}


def for_agent(team: Team, agent: AgentSpec, mode: Mode, result_schema: Schema | None = None) -> Toolset:
    return {tool.name: tool for tool in _tools(team, agent, mode, result_schema)}


def delegations(team: Team, agent: AgentSpec) -> list[AvailableTool]:
    """A tool for each agent that `agent` may delegate to."""
    members = [member for member in map(team.agent, agent.members) if member.is_delegate]
    tasks = {member.name for member in members if member.mode == "task"}
    return [
        _delegation(delegate, "task" if delegate.name in tasks else "single_turn", rule)
        for delegate in (*members, *map(team.agent, agent.agent_tools))
        if not (rule := agent.delegation.rule(delegate.name)).deny
    ]


def without(tools: Mapping[str, AvailableTool], names: Container[str]) -> Toolset:
    """`tools` without these tools and delegates, which are also taken from behind the dispatcher."""
    kept = {name: tool for name, tool in tools.items() if name not in names}
    if DISPATCH in kept:
        if delegates := without(kept[DISPATCH].delegates, names):
            kept[DISPATCH] = _dispatcher(list(delegates.values()))
        else:
            del kept[DISPATCH]
    return kept


def find_target(call: Call, tools: Toolset) -> AvailableTool | None:
    """The tool that a call is to. For a call to the dispatcher, that is the delegate which it names."""
    tool = tools.get(call.name)
    if tool and tool.action == "dispatch":
        return tool.delegates.get(coercion.match_tool(call.target, tool.delegates))
    return tool


def effective_arguments(call: Call, tool: AvailableTool) -> dict[str, Any]:
    """The user's edit of a call's arguments, or else a hook's, or else the model's, without bound ones."""
    arguments = _chosen_arguments(call, tool)
    if not tool.reserved:
        return arguments
    declared = tool.definition.parameters["properties"]
    return {k: v for k, v in arguments.items() if k in declared or k.casefold() not in tool.reserved}


def _chosen_arguments(call: Call, tool: AvailableTool) -> dict[str, Any]:
    # The user edits what the hook has already changed, so the hook's changes are not made a second time.
    if call.edited_arguments is not None:
        return call.edited_arguments
    changed: dict[str, Any] | None = call.hook_results.value("before_tool")
    if changed is not None:
        return changed
    if (request := (call.hook_results.value("delegation_start") or {}).get("request")) is not None:
        return _as_arguments(request, tool) | _files_argument(call, tool)
    if call.name == DISPATCH:
        return _as_arguments(call.arguments.get("task"), tool) | _files_argument(call, tool)
    return coercion.read_arguments(tool.definition.parameters, call.arguments)


def _files_argument(call: Call, delegate: AvailableTool) -> dict[str, Any]:
    if not delegate.takes_files or call.arguments.get(FILES_ARGUMENT) is None:
        return {}
    given = {FILES_ARGUMENT: call.arguments[FILES_ARGUMENT]}
    return coercion.read_arguments(_with_files_argument(no_parameters()), given)


def _for_files(team: Team, tools: Toolset) -> Toolset:
    """The tools of an agent that has files: it can read them, and hand them to its delegates."""

    def taking_files(tool: AvailableTool) -> AvailableTool:
        if tool.action == "dispatch":
            return _dispatcher(list(map(taking_files, tool.delegates.values())))
        parameters = tool.definition.parameters
        if not tool.is_delegation or FILES_ARGUMENT in parameters["properties"]:
            return tool
        definition = replace(tool.definition, parameters=_with_files_argument(parameters))
        return replace(tool, definition=definition, takes_files=True)

    # A team's own tool or delegate of the same name replaces a built-in one.
    readers = (team.tools.get(name) for name in FILE_READERS if name not in tools)
    added = {tool.name: _tool(tool) for tool in readers if isinstance(tool, BuiltinTool)}
    return {name: taking_files(tool) for name, tool in tools.items()} | added


def _with_files_argument(parameters: Schema) -> Schema:
    description = "The names of your files that it needs. It sees no others."
    files = {"type": "array", "items": {"type": "string"}, "description": description}
    return {**parameters, "properties": {**parameters["properties"], FILES_ARGUMENT: files}}


def _as_arguments(request: Any, delegate: AvailableTool) -> dict[str, Any]:
    if not delegate.is_structured:
        return {"request": request}
    parameters = delegate.definition.parameters
    request = coercion.read_answer([parameters], request)[0] if isinstance(request, str) else request
    return coercion.read_arguments(parameters, request) if isinstance(request, dict) else {}


def _tools(team: Team, agent: AgentSpec, mode: Mode, result_schema: Schema | None) -> Iterator[AvailableTool]:
    for name in [agent.tool] if agent.tool else agent.tools:
        if name == EXIT_LOOP:
            yield _EXIT_LOOP
        elif team.lacks_sandbox(name) and team.scripts.code:
            yield _unsandboxed("This code", _tool(team.tools[name]).definition, team.scripts)
        elif team.scripts.code or agent.tool or not team.runs_code(name):
            yield _tool(team.tools[name])  # A step keeps a tool that is off, and fails with the reason.
    skills = team.skills_of(agent.name)
    for definition in skill_tools.definitions(skills, team.scripts):
        yield _skill_tool(definition, team.scripts)
    if (delegates := delegations(team, agent)) and agent.delegation.style == "dispatcher":
        yield _dispatcher(delegates)
    else:
        yield from delegates
    if mode == "chat" and (targets := transfer_targets(team.spec, agent)):
        yield _transfer(targets)
    if mode == "chat" and any(skill.rules.strict for skill in skills):
        yield AvailableTool("ask", skill_tools.ASK)
    if mode == "task":
        parameters = _as_object(result_schema or _one_text("result", "The outcome, complete in itself."))
        description = "End your task and hand over its result."
        yield AvailableTool("finish", ToolDefinition(FINISH_TASK, description, parameters))


_EXIT_LOOP = AvailableTool(
    "exit", ToolDefinition(EXIT_LOOP, "End the loop, once its work is done.", no_parameters())
)


def _tool(tool: BaseTool) -> AvailableTool:
    definition = ToolDefinition(tool.name, tool.description, _as_object(binding.open_parameters(tool)))
    reserved = binding.reserved_names(tool)
    return AvailableTool("tool", definition, tool.require_confirmation, tool.is_idempotent, reserved=reserved)


def _skill_tool(definition: ToolDefinition, rights: ScriptRights) -> AvailableTool:
    if definition.name == SEARCH_SKILL:
        return AvailableTool("tool", definition, idempotent=True)
    if definition.name != RUN_SCRIPT:
        return AvailableTool("phase" if definition.name == COMPLETE_PHASE else "load", definition)
    if rights.unsandboxed:
        return _unsandboxed("This script", definition, rights)
    return AvailableTool("tool", definition, idempotent=True)  # A sandboxed script leaves nothing behind.


def _unsandboxed(subject: str, definition: ToolDefinition, rights: ScriptRights) -> AvailableTool:
    reason = ApprovalReason(code="no_sandbox", message=f"{subject} {NO_SANDBOX} {rights.unsandboxed}.")
    return AvailableTool("tool", definition, needs_approval=True, reason=reason)


def _delegation(agent: AgentSpec, action: Action, rule: Rule) -> AvailableTool:
    parameters = agent.input_schema or _one_text("request", _REQUEST_DESCRIPTION)
    definition = ToolDefinition(agent.name, agent.description, _as_object(parameters))
    needs_approval = agent.require_confirmation or rule.require_confirmation
    return AvailableTool(action, definition, needs_approval, is_structured=agent.input_schema is not None)


def _dispatcher(delegates: list[AvailableTool]) -> AvailableTool:
    by_name = {delegate.name: delegate for delegate in delegates}
    properties = {
        "name": {"type": "string", "enum": list(by_name)},
        "task": {"type": "string", "description": _REQUEST_DESCRIPTION},
    }
    parameters: Schema = {"type": "object", "properties": properties, "required": list(properties)}
    if any(delegate.takes_files for delegate in delegates):
        parameters = _with_files_argument(parameters)
    definition = ToolDefinition(DISPATCH, "Give one of your agents a task, and get its result.", parameters)
    return AvailableTool("dispatch", definition, delegates=by_name)


def _transfer(targets: list[AgentSpec]) -> AvailableTool:
    name = {"type": "string", "enum": [target.name for target in targets]}
    parameters = {"type": "object", "properties": {"agent_name": name}, "required": ["agent_name"]}
    definition = ToolDefinition(TRANSFER, "Hand the conversation to another agent.", parameters)
    return AvailableTool("transfer", definition)


def _one_text(name: str, description: str) -> Schema:
    return {
        "type": "object",
        "properties": {name: {"type": "string", "description": description}},
        "required": [name],
    }


def _as_object(schema: Schema) -> Schema:
    return {**no_parameters(), **schema}
