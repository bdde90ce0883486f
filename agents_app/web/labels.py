"""The labels and colours that every page uses for agents and tools."""

from typing import NamedTuple

from agents_app.engine.agents import kinds
from agents_app.engine.team.spec import AgentSpec, TeamSpec

HUES = 6


class Term(NamedTuple):
    """A choice as a user sees it."""

    label: str  # two or three words
    summary: str  # a sentence or two


MODES = {
    "single_turn": Term("answers once", "Never talks to the user. Several can run at once."),
    "task": Term("may ask you", "Asks what it needs, finishes, and returns its result."),
    "chat": Term("takes over", "Keeps the conversation until it hands it on."),
}

STEP_MODES = {  # The same modes, for a step of a workflow.
    "single_turn": Term(MODES["single_turn"].label, "Gets only its input. Never talks to the user."),
    "task": Term(MODES["task"].label, "Gets only its input, and asks what it needs."),
    "chat": Term("shares the conversation", "Sees what was said, and speaks to the user."),
}

TOOL_KINDS = {"http": "HTTP", "mcp": "MCP", "python": "Python", "fixed": "Stand-in", "builtin": "Built in"}

MEMORIES = {"none": "Nothing", "session": "This session", "user": "All your sessions"}

HOOK_POINTS = {
    "before_model": "Before a model call",
    "after_model": "After a model call",
    "before_tool": "Before a tool call",
    "after_tool": "After a tool call",
    "delegation_start": "When a delegation starts",
    "delegation_complete": "When a delegation is complete",
    "message_filter": "On the messages shown to a delegate",
}


def role(spec: TeamSpec, agent: AgentSpec) -> str:
    """What an agent does in its team, in two or three words."""
    if agent.kind != "llm":
        return kinds.get(agent.kind).label
    if agent.name == spec.root:
        return "leads"
    if agent.is_delegate:
        return MODES[str(agent.mode)].label
    if parent := spec.parents.get(agent.name):
        return "step" if parent.is_workflow else MODES["chat"].label
    return MODES["single_turn"].label if agent.name in spec.callers else "unused"


def hue(spec: TeamSpec, agent_name: str) -> str:
    """The CSS class that colours an agent, from its place in the team."""
    position = next((index for index, agent in enumerate(spec.agents) if agent.name == agent_name), 0)
    return f"h{position % HUES + 1}"


def hues(spec: TeamSpec) -> dict[str, str]:
    """Every agent's `hue`, by name."""
    return {agent.name: f"h{position % HUES + 1}" for position, agent in enumerate(spec.agents)}
