"""A team that is ready to run, and what each of its agents may call."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from agents_app.engine.effects import ModelTraits, ToolDefinition
from agents_app.engine.skills import tools as skill_tools
from agents_app.engine.skills.package import NO_SANDBOX, ScriptRights, Skill
from agents_app.engine.team.spec import (
    COMPLETE_PHASE,
    DISPATCH,
    EXIT_LOOP,
    FINISH_TASK,
    RUN_SCRIPT,
    TRANSFER,
    AgentSpec,
    BaseTool,
    Mode,
    Rule,
    Schema,
    TeamSpec,
    no_parameters,
)

Action = Literal[
    "tool", "single_turn", "task", "dispatch", "load", "phase", "transfer", "finish", "exit", "ask"
]

MAX_TOOLS_AT_ONCE = 16  # in one session

REQUEST = "What it is to do, in full sentences with every detail. It cannot see this conversation."


@dataclass(frozen=True)
class AvailableTool:
    """Something that an agent may call. A call to anything else never runs."""

    action: Action
    definition: ToolDefinition
    needs_approval: bool = False
    idempotent: bool = False
    is_structured: bool = False  # a delegate that takes its input_schema, not a plain request
    delegates: Mapping[str, "AvailableTool"] = field(default_factory=dict)  # behind the dispatcher
    reason: str | None = None  # why it needs approval

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def is_delegation(self) -> bool:
        return self.action in ("single_turn", "task")


@dataclass(frozen=True)
class Team:
    spec: TeamSpec
    tools: Mapping[str, BaseTool]  # with what only the server knows filled in, such as a function's signature
    models: Mapping[str, ModelTraits] = field(default_factory=dict)
    skills: Mapping[str, Skill] = field(default_factory=dict)
    scripts: ScriptRights = field(default_factory=ScriptRights)
    permits: Mapping[str, frozenset[str]] = field(default_factory=dict)  # who may use each limited tool
    state_tools: frozenset[str] = frozenset()  # those that can write state
    max_tools_at_once: int = MAX_TOOLS_AT_ONCE

    def agent(self, name: str) -> AgentSpec:
        return self.spec.agents_by_name[name]

    def skills_of(self, agent: str) -> list[Skill]:
        return [self.skills[name] for name in self.agent(agent).skills]

    def traits(self, model: str) -> ModelTraits:
        return self.models.get(model, ModelTraits())

    def models_for(self, agent: AgentSpec) -> list[str]:
        """Its model, and then each fallback."""
        chain = [self.spec.model_of(agent)]
        while (fallback := self.traits(chain[-1]).fallback) and fallback not in chain:
            chain.append(fallback)
        return chain

    def offers(
        self, agent: AgentSpec, mode: Mode, result_schema: Schema | None = None
    ) -> dict[str, AvailableTool]:
        return {offer.definition.name: offer for offer in self._offers(agent, mode, result_schema)}

    def delegations(self, agent: AgentSpec) -> list[AvailableTool]:
        members = [member for member in map(self.agent, agent.members) if member.is_delegate]
        tasks = {member.name for member in members if member.mode == "task"}
        return [
            _delegation(delegate, "task" if delegate.name in tasks else "single_turn", rule)
            for delegate in (*members, *map(self.agent, agent.agent_tools))
            if not (rule := agent.delegation.rule(delegate.name)).deny
        ]

    def _offers(self, agent: AgentSpec, mode: Mode, result_schema: Schema | None) -> Iterator[AvailableTool]:
        for name in [agent.tool] if agent.tool else agent.tools:
            yield _EXIT_LOOP if name == EXIT_LOOP else _tool(self.tools[name])
        for definition in skill_tools.definitions(self.skills_of(agent.name), self.scripts):
            yield _skill_tool(definition, self.scripts)
        if (delegations := self.delegations(agent)) and agent.delegation.style == "dispatcher":
            yield _dispatcher(delegations)
        else:
            yield from delegations
        if mode == "chat" and (targets := transfer_targets(self.spec, agent)):
            yield _transfer(targets)
        if mode == "chat" and any(skill.rules.strict for skill in self.skills_of(agent.name)):
            yield _ASK_USER
        if mode == "task":
            parameters = _as_object(result_schema or _one_text("result", "The outcome, complete in itself."))
            yield AvailableTool(
                "finish", ToolDefinition(FINISH_TASK, "End your task and hand over its result.", parameters)
            )


def without(offered: Mapping[str, AvailableTool], names: Container[str]) -> dict[str, AvailableTool]:
    """The offers that are left when those tools and delegates go, also from behind the dispatcher."""
    kept = {name: offer for name, offer in offered.items() if name not in names}
    if DISPATCH in kept:
        if delegates := without(kept[DISPATCH].delegates, names):
            kept[DISPATCH] = _dispatcher(list(delegates.values()))
        else:
            del kept[DISPATCH]
    return kept


def transfer_targets(spec: TeamSpec, agent: AgentSpec) -> list[AgentSpec]:
    names = agent.members
    parent = spec.parents.get(agent.name)
    if parent and parent.kind == "llm":
        if not agent.disallow_transfer_to_parent:
            names.append(parent.name)
        if not agent.disallow_transfer_to_peers:
            names += [peer for peer in parent.members if peer != agent.name]
    return [target for name in names if not (target := spec.agents_by_name[name]).is_delegate]


def possible_holders(spec: TeamSpec) -> list[str]:
    """The agents that the person may hand the conversation to."""
    holders = [spec.agents_by_name[spec.root]]
    for holder in holders:
        if holder.kind == "llm":
            members = (spec.agents_by_name[name] for name in holder.members)
            holders += [member for member in members if member.kind == "llm" and not member.is_delegate]
    return [holder.name for holder in holders]


_EXIT_LOOP = AvailableTool(
    "exit", ToolDefinition(EXIT_LOOP, "End the loop, once its work is done.", no_parameters())
)
_ASK_USER = AvailableTool("ask", skill_tools.ASK)


def _tool(tool: BaseTool) -> AvailableTool:
    definition = ToolDefinition(tool.name, tool.description, _as_object(tool.parameters))
    return AvailableTool("tool", definition, tool.require_confirmation, tool.is_idempotent)


def _skill_tool(definition: ToolDefinition, rights: ScriptRights) -> AvailableTool:
    if definition.name != RUN_SCRIPT:
        return AvailableTool("phase" if definition.name == COMPLETE_PHASE else "load", definition)
    if rights.unsandboxed:
        return AvailableTool(
            "tool", definition, needs_approval=True, reason=f"{NO_SANDBOX} {rights.unsandboxed}."
        )
    return AvailableTool("tool", definition, idempotent=True)  # Nothing that it does outlasts it.


def _delegation(agent: AgentSpec, action: Action, rule: Rule) -> AvailableTool:
    parameters = agent.input_schema or _one_text("request", REQUEST)
    definition = ToolDefinition(agent.name, agent.description, _as_object(parameters))
    asks = agent.require_confirmation or rule.require_confirmation
    return AvailableTool(action, definition, asks, is_structured=agent.input_schema is not None)


def _dispatcher(delegations: list[AvailableTool]) -> AvailableTool:
    delegates = {offer.name: offer for offer in delegations}
    properties = {
        "name": {"type": "string", "enum": list(delegates)},
        "task": {"type": "string", "description": REQUEST},
    }
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    definition = ToolDefinition(DISPATCH, "Give one of your agents a task, and get its result.", parameters)
    return AvailableTool("dispatch", definition, delegates=delegates)


def _transfer(targets: list[AgentSpec]) -> AvailableTool:
    name = {"type": "string", "enum": [target.name for target in targets]}
    parameters = {"type": "object", "properties": {"agent_name": name}, "required": ["agent_name"]}
    return AvailableTool(
        "transfer", ToolDefinition(TRANSFER, "Hand the conversation to another agent.", parameters)
    )


def _one_text(name: str, description: str) -> Schema:
    return {
        "type": "object",
        "properties": {name: {"type": "string", "description": description}},
        "required": [name],
    }


def _as_object(schema: Schema) -> Schema:
    return {**no_parameters(), **schema}
