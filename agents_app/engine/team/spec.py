"""The fields of a team file, as Pydantic models. The rules that span fields are in `checks`.

The docstrings of fields are published in the team file's JSON Schema.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    StringConstraints,
    model_serializer,
    model_validator,
)

from agents_app.engine.agents import kinds
from agents_app.engine.agents.kinds import Kind

TRANSFER = "transfer_to_agent"
FINISH_TASK = "finish_task"
READ_FILE = "read_file"
FILES_ARGUMENT = "files"  # of a delegation
EXIT_LOOP = "exit_loop"
DISPATCH = "call_subagent"
LOAD_SKILL = "load_skill"
LOAD_RESOURCE = "load_skill_resource"
SEARCH_SKILL = "search_skill"
RUN_SCRIPT = "run_skill_script"
COMPLETE_PHASE = "complete_phase"
ASK_USER = "ask_user"

# Names become the names of tools, and every provider accepts a tool name that fits this pattern.
NAME_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"

Name = Annotated[str, StringConstraints(strip_whitespace=True, pattern=NAME_PATTERN)]
SkillName = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w-]{1,64}$")]
Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Schema = dict[str, Any]
Mode = Literal["chat", "task", "single_turn"]


def no_parameters() -> Schema:
    return {"type": "object", "properties": {}}


def _strip(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _strip_kind(tool: Any) -> Any:
    return {**tool, "kind": _strip(tool["kind"])} if isinstance(tool, dict) and "kind" in tool else tool


STRIPPED = BeforeValidator(_strip)  # for a choice among fixed words, which StringConstraints cannot strip


class Spec(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


class BaseTool(Spec):
    name: Name
    description: str = ""
    """Tells a model when to call the tool."""
    parameters: Schema = Field(default_factory=no_parameters)
    """The JSON Schema of its arguments."""
    bind: dict[str, Any] = {}
    """By parameter, a value such as "{session.user}" that fills it. No model sees or sets these."""
    require_confirmation: bool = False
    """Each call waits for the user's approval."""
    idempotent: bool | None = None
    """Whether a call may be repeated after a crash without asking."""
    read_only: bool = False
    """A call changes nothing outside the session, so an eval may run it."""
    timeout: Annotated[float, Field(gt=0, le=3600)] = 60
    """Seconds until a call is given up."""

    @property
    def is_idempotent(self) -> bool:
        return self.only_reads if self.idempotent is None else self.idempotent

    @property
    def only_reads(self) -> bool:
        return self.read_only

    @property
    def runs_in_evals(self) -> bool:
        """Whether an eval runs it for real where the case has no result for it."""
        return self.only_reads and not self.require_confirmation


class FixedTool(BaseTool):
    """A stand-in that always returns `result`."""

    kind: Literal["fixed"]
    result: Any = None

    @property
    def only_reads(self) -> bool:
        return True

    @property
    def runs_in_evals(self) -> bool:
        return True


Location = Literal["path", "query", "header", "field", "body"]
Style = Literal["repeat", "comma", "space", "pipe", "brackets", "json"]


class Placement(Spec):
    """Where in the request one parameter of an HTTP tool is sent."""

    to: Annotated[Location, STRIPPED]
    """`field` is one field of the body, and `body` is the whole of it."""
    name: Line = ""
    """Its name in the request, if that is not the parameter's own."""
    style: Annotated[Style, STRIPPED] = "repeat"
    """How a list or an object is written outside a JSON body."""


class HttpTool(BaseTool):
    """Arguments fill {names} in the path; the rest are the body, or the query of a GET."""

    kind: Literal["http"]
    method: Annotated[Literal["GET", "POST", "PUT", "PATCH", "DELETE"], STRIPPED] = "GET"
    url: Annotated[str, StringConstraints(strip_whitespace=True)]
    headers: dict[str, str] = {}
    """Headers that anyone may read: they are shown and exported. Content-Type sets the body's format."""
    secret_headers: list[str] = []
    """The names of headers whose values are entered on the Tools page and kept on the server."""
    send: dict[str, Placement] = {}
    """By parameter, where it is sent, for those that do not go to the usual place."""

    @property
    def only_reads(self) -> bool:
        """A GET does, unless it is marked as unsafe to repeat."""
        return self.read_only or (self.method == "GET" and self.idempotent is not False)


class PythonTool(BaseTool):
    """A function that the operator put on the server. Its signature and docstring are the interface."""

    kind: Literal["python"]


class McpTool(BaseTool):
    """One tool of an MCP server, with the description and parameters that it had when it was chosen."""

    kind: Literal["mcp"]
    server: Annotated[Line, StringConstraints(min_length=1)]
    """The server's name, on the Tools page or in the operator's mcp.json."""
    tool: str = ""
    """The server's own name for the tool, if that is not `name`."""

    @property
    def remote_name(self) -> str:
        return self.tool or self.name


class BuiltinTool(BaseTool):
    """A tool that an agent names and no team declares."""

    kind: Literal["builtin"] = "builtin"


ToolSpec = Annotated[
    FixedTool | HttpTool | PythonTool | McpTool, Field(discriminator="kind"), BeforeValidator(_strip_kind)
]


Memory = Literal["none", "session", "user"]
HookPoint = Literal[
    "before_model",
    "after_model",
    "before_tool",
    "after_tool",
    "delegation_start",
    "delegation_complete",
    "message_filter",
]


class Rule(Spec):
    """How one delegate is called."""

    append: str = ""
    """Added to each request."""
    max_steps: Annotated[int, Field(ge=1, le=1000)] | None = None
    """The most model calls in one delegation. The last is asked to conclude."""
    context: Annotated[int, Field(ge=0, le=200)] = 0
    """How many of the caller's last messages it also sees. A call and each result count one each."""
    memory: Annotated[Memory, STRIPPED] = "none"
    """It remembers its own earlier requests and answers: in the session, or in all of that user's."""
    required: bool = False
    """The caller cannot give its answer until this agent has run in the turn."""
    require_confirmation: bool = False
    """Each delegation waits for the user's approval."""
    deny: bool = False
    """The caller may not delegate to it."""


class Delegation(Spec):
    style: Annotated[Literal["named", "dispatcher"], STRIPPED] = "named"
    """A tool for each delegate, or the one tool call_subagent(name, task)."""
    max_per_turn: Annotated[int, Field(ge=0, le=1000)] | None = None
    """Further delegations are refused, and the agent must conclude."""
    refusal: str = ""
    """What the agent is told when a delegation is refused."""
    rules: dict[Name, Rule] = {}
    """By the delegate's name."""

    def rule(self, delegate: str) -> Rule:
        return self.rules.get(delegate) or Rule()


NO_DELEGATION = Delegation()  # Agents share it. As a plain default, it would be deep-copied for each.


class Guard(Spec):
    at: Annotated[Literal["input", "output", "tool"], STRIPPED]
    """What the agent is sent, what it says, or the arguments of its calls."""
    matches: Annotated[str, StringConstraints(min_length=1, max_length=2000)]
    """A regular expression in RE2 syntax, searched for anywhere in the text."""
    action: Annotated[Literal["block", "redact", "confirm"], STRIPPED] = "block"
    message: str = ""
    """Given in place of what is blocked, or shown when the user is asked."""
    tool: Name | None = None
    """For a tool guard: the tool or delegate that it watches. By default, all."""
    argument: Line = ""
    """For a tool guard: the argument that it watches. By default, all."""


Guards = Annotated[list[Guard], Field(max_length=100)]


class Hooks(Spec):
    """The names of Python functions that the operator put on the server."""

    before_model: Name | None = None
    after_model: Name | None = None
    before_tool: Name | None = None
    after_tool: Name | None = None
    delegation_start: Name | None = None
    delegation_complete: Name | None = None
    message_filter: Name | None = None


class SkillPin(Spec):
    """Which version of a skill the team's agents get. Without a pin, saving takes the latest."""

    name: SkillName
    hash: Line = ""
    """The hash of the version's content."""
    files: dict[str, str | dict[str, str]] = {}
    """The skill itself, as exports carry it: by path, text or {base64: …}. They override `hash`."""


class Until(Spec):
    """The condition that ends a loop."""

    key: Annotated[Line, StringConstraints(min_length=1)]
    """A state key, or a path into one."""
    equals: Any
    """The value that ends the loop. Text is matched as a switch's cases are."""


class Compaction(Spec):
    """Near a model's limit, the older part of a history is summarised, and not just left out."""

    keep_turns: Annotated[int, Field(ge=0, le=100)] = 2
    """How many turns before the current one stay word for word, if they fit."""
    model: Line = ""
    """The model that writes the summaries. By default, the one that they are for."""
    enabled: bool = True
    """With `false`, an agent does without its team's compaction."""

    @model_serializer(mode="wrap")
    def _with_keep_turns(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Without its defaults the setting would be written as {}, which looks as if it were off."""
        return {**({"keep_turns": self.keep_turns} if self.enabled else {}), **serialise(self)}


class AgentSpec(Spec):
    name: Name
    title: Line = ""
    """A display name, in any script."""
    kind: Annotated[Kind, STRIPPED] = "llm"
    mode: Annotated[Mode, STRIPPED] | None = None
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
    include_contents: Annotated[Literal["default", "none"], STRIPPED] = "default"
    """With `none` it sees only its input, not the conversation."""
    compaction: Compaction | None = None
    """In place of the team's."""
    disallow_transfer_to_parent: bool = False
    disallow_transfer_to_peers: bool = False
    require_confirmation: bool = False
    """It waits for the user's approval before it starts."""
    max_iterations: Annotated[int, Field(ge=1, le=1000)] | None = None
    """For a loop: the most rounds in a turn."""
    until: Until | None = None
    """For a loop: a condition that is tested after each round."""
    result: Line = ""
    """For a loop: the state key, or a path into one, that it answers with."""

    items: Line = ""
    """For a for_each: the path to a list in state."""
    concurrency: Annotated[int, Field(ge=1, le=100)] = 4
    """For a for_each: how many items are worked on at once."""
    max_items: Annotated[int, Field(ge=1, le=1000)] = 100
    """For a for_each: a longer list fails before any item starts."""

    state_key: Line = ""
    """For a switch: the state key, or a path into one, whose value picks the step."""
    cases: dict[str, Name] = {}
    """For a switch: the step for each value."""
    default: Name | None = None
    """For a switch: the step for any other value."""
    skip_unmatched: bool = False
    """For a switch with no default: any other value runs no step, and does not fail the turn."""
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
    delegation: Delegation = Field(default_factory=lambda: NO_DELEGATION)
    """Its rules for delegating."""
    guards: Guards = []
    hooks: Hooks = Hooks()

    @model_validator(mode="before")
    @classmethod
    def _default_mode(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("mode") is None:
            given = _strip(fields.get("kind"))
            for name, kind in kinds.by_name().items():
                if given == name and kind.default_mode:
                    return {**fields, "mode": kind.default_mode}
        return fields

    @property
    def is_remote(self) -> bool:
        return kinds.get(self.kind).is_remote

    @property
    def is_workflow(self) -> bool:
        return kinds.get(self.kind).is_workflow

    @property
    def is_delegate(self) -> bool:
        """Whether the agent works on a request in a thread of its own, apart from the conversation."""
        return self.mode in ("task", "single_turn")

    @property
    def members(self) -> list[str]:
        return members_of(self.sub_agents, self.cases, self.default)


def members_of(sub_agents: Iterable[str], cases: Mapping[str, str], default: str | None) -> list[str]:
    """An agent's sub-agents. A switch need not list those that its cases name, and its default is last."""
    named = list(dict.fromkeys([*sub_agents, *cases.values()]))
    return [*(name for name in named if name != default), default] if default else named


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
    timezone: Line = ""
    """The time zone of {today} and {now}, such as Europe/Oslo. By default, UTC."""
    limits: Limits = Limits()
    compaction: Compaction | None = None
    """Summarise what would otherwise be trimmed from an agent's history."""
    guards: Guards = []
    """These apply to every agent."""
    agents: Annotated[list[AgentSpec], Field(min_length=1, max_length=200)]
    tools: Annotated[list[ToolSpec], Field(max_length=500)] = []
    skills: Annotated[list[SkillPin], Field(max_length=200)] = []

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")

    @cached_property
    def agents_by_name(self) -> dict[str, AgentSpec]:
        return {agent.name: agent for agent in self.agents}

    @cached_property
    def parents(self) -> dict[str, AgentSpec]:
        return {member: agent for agent in self.agents for member in agent.members}

    @cached_property
    def callers(self) -> dict[str, AgentSpec]:
        """Each agent's parent, or for one without a parent, an agent that calls it through agent_tools."""
        return {name: agent for agent in self.agents for name in agent.agent_tools} | self.parents

    @cached_property
    def used_skills(self) -> list[str]:
        return list(dict.fromkeys(name for agent in self.agents for name in agent.skills))

    @cached_property
    def has_hooks(self) -> bool:
        return any(agent.hooks != Hooks() for agent in self.agents)

    @cached_property
    def memories(self) -> list[tuple[str, Memory]]:
        """Each delegate that has a memory, with the memory's scope."""
        rules = (rule for agent in self.agents for rule in agent.delegation.rules.items())
        return list(dict.fromkeys((name, rule.memory) for name, rule in rules if rule.memory != "none"))

    def model_of(self, agent: AgentSpec) -> str:
        return agent.model or self.model

    def compaction_of(self, agent: AgentSpec) -> Compaction | None:
        settings = agent.compaction or self.compaction
        return settings if settings and settings.enabled and agent.kind == "llm" else None

    @property
    def all_guards(self) -> list[Guard]:
        return [*self.guards, *(guard for agent in self.agents for guard in agent.guards)]

    def guards_of(self, agent: str, at: str) -> list[Guard]:
        return [guard for guard in (*self.guards, *self.agents_by_name[agent].guards) if guard.at == at]

    def document(self) -> dict[str, Any]:
        """The team as a file holds it. Defaults are left out, so equal teams give equal documents."""
        return {"format": self.format, **self.model_dump(mode="json", exclude_defaults=True)}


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
    """The agents that the user may hand the conversation to."""
    holders = [spec.agents_by_name[spec.root]]
    for holder in holders:
        if holder.kind == "llm":
            members = (spec.agents_by_name[name] for name in holder.members)
            holders += [member for member in members if member.kind == "llm" and not member.is_delegate]
    return [holder.name for holder in holders]
