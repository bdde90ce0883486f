from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, model_validator

from agents_app.engine.spec.base import (
    REMOTE_MODES,
    WORKFLOW_KINDS,
    Kind,
    Line,
    Mode,
    Name,
    Schema,
    SkillName,
    Spec,
)
from agents_app.engine.spec.supervision import Delegation, Guard, Guards, Hooks, Memory
from agents_app.engine.spec.tools import ToolSpec


class SkillPin(Spec):
    """Which version of a skill the team's agents get. Without a pin, saving takes the latest."""

    name: SkillName
    hash: Line = ""
    """Of the version's content."""
    files: dict[str, str | dict[str, str]] = {}
    """The skill itself, as exports carry it: by path, text or {base64: …}. These count before `hash`."""


class AgentSpec(Spec):
    name: Name
    title: Line = ""
    """A display name, in any script."""
    kind: Kind = "llm"
    mode: Mode | None = None
    """How it is reached and how control comes back. Without one it shares the conversation."""
    description: str = ""
    """Tells other agents when to delegate to it."""
    model: Line = ""
    """A connection's name or a LiteLLM model string, in place of the team's."""
    instruction: str = ""
    tools: list[Name] = []
    skills: list[SkillName] = []
    sub_agents: list[Name] = []
    agent_tools: list[Name] = []
    """Agents that it calls like single_turn ones, wherever they sit in the team."""
    input_schema: Schema | None = None
    output_schema: Schema | None = None
    output_key: Line = ""
    """The state key that stores its latest answer."""
    include_contents: Literal["default", "none"] = "default"
    """With `none` it sees only its input, not the conversation."""
    disallow_transfer_to_parent: bool = False
    disallow_transfer_to_peers: bool = False
    require_confirmation: bool = False
    """It waits for the person's approval before it starts."""
    max_iterations: Annotated[int, Field(ge=1, le=1000)] | None = None
    """For a loop: the most rounds in a turn."""
    state_key: Line = ""
    """For a switch: the state key whose value picks the step."""
    cases: dict[str, Name] = {}
    """For a switch: the step for each value."""
    default: Name | None = None
    """For a switch: the step for any other value."""
    tool: Name | None = None
    """For a tool step: the tool to run."""
    arguments: dict[str, Any] = {}
    """For a tool step: its arguments, with {key} filled from state."""
    agent_id: Line = ""
    """For a managed agent: the provider's id for it."""
    environment: Line = ""
    """For a managed agent: `remote` for a new sandbox, or the id of one that exists."""
    connection: Line = ""
    """For a managed agent: the Gemini connection whose key it uses."""
    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = ""
    """For an a2a agent: its address, or that of its card."""
    timeout: Annotated[float, Field(gt=0, le=86_400)] = 1800
    """For a remote agent: seconds until a request is given up."""
    delegation: Delegation = Delegation()
    """How it may delegate, and on what terms."""
    guards: Guards = []
    hooks: Hooks = Hooks()

    @model_validator(mode="before")
    @classmethod
    def _default_mode(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("mode") is None:
            for kind, mode in REMOTE_MODES.items():
                if fields.get("kind") == kind:
                    return {**fields, "mode": mode}
        return fields

    @property
    def is_remote(self) -> bool:
        return self.kind in REMOTE_MODES

    @property
    def is_workflow(self) -> bool:
        return self.kind in WORKFLOW_KINDS

    @property
    def is_delegate(self) -> bool:
        """Whether it works on a request of its own, apart from the conversation."""
        return self.mode in ("task", "single_turn")

    @property
    def members(self) -> list[str]:
        """Its sub-agents. A switch need not list again those that its cases name."""
        named = [*self.cases.values(), *([self.default] if self.default else [])]
        return list(dict.fromkeys([*self.sub_agents, *named]))


class Limits(Spec):
    model_calls: Annotated[int, Field(ge=1, le=10_000)] = 100
    """The most model calls in a turn, across the whole tree."""
    transfers: Annotated[int, Field(ge=1, le=100)] = 10
    """The most transfers in a turn."""
    identical_calls: Annotated[int, Field(ge=2, le=1000)] = 5
    """A turn fails at this many identical calls in a row with identical results."""
    cost: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """US dollars. Each time a session has spent this much, it asks whether to go on."""


class TeamSpec(Spec):
    format: Literal[1] = 1
    name: Annotated[Line, StringConstraints(min_length=1)]
    description: str = ""
    root: Name
    """The agent that gets the first message."""
    model: Line = ""
    """A connection's name or a LiteLLM model string."""
    state: dict[str, Any] = {}
    """The state that each session starts with."""
    limits: Limits = Limits()
    guards: Guards = []
    """These apply to every agent."""
    agents: Annotated[list[AgentSpec], Field(min_length=1, max_length=200)]
    tools: Annotated[list[ToolSpec], Field(max_length=500)] = []
    skills: Annotated[list[SkillPin], Field(max_length=200)] = []

    @cached_property
    def agents_by_name(self) -> dict[str, AgentSpec]:
        return {agent.name: agent for agent in self.agents}

    @cached_property
    def parents(self) -> dict[str, AgentSpec]:
        return {member: agent for agent in self.agents for member in agent.members}

    @cached_property
    def used_skills(self) -> list[str]:
        return list(dict.fromkeys(name for agent in self.agents for name in agent.skills))

    @cached_property
    def has_hooks(self) -> bool:
        return any(agent.hooks != Hooks() for agent in self.agents)

    @cached_property
    def memories(self) -> list[tuple[str, Memory]]:
        """Each delegate that remembers, and how far."""
        rules = (rule for agent in self.agents for rule in agent.delegation.rules.items())
        return list(dict.fromkeys((name, rule.memory) for name, rule in rules if rule.memory != "none"))

    def model_of(self, agent: AgentSpec) -> str:
        return agent.model or self.model

    def guards_of(self, agent: str, at: str) -> list[Guard]:
        return [guard for guard in (*self.guards, *self.agents_by_name[agent].guards) if guard.at == at]

    def document(self) -> dict[str, Any]:
        """The team as a file holds it. Defaults are left out, so equal teams give equal documents."""
        return {"format": self.format, **self.model_dump(mode="json", exclude_defaults=True)}
