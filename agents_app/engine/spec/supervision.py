from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from agents_app.engine.spec.base import Line, Name, Spec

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
    """The terms on which one delegate is called."""

    append: str = ""
    """Added to each request."""
    max_steps: Annotated[int, Field(ge=1, le=1000)] | None = None
    """The most model calls in one delegation. The last is asked to conclude."""
    context: Annotated[int, Field(ge=0, le=200)] = 0
    """How many of the caller's last messages it also sees. A call and each result count one each."""
    memory: Memory = "none"
    """It remembers its own earlier requests and answers: in the session, or in all of that person's."""
    required: bool = False
    """The caller cannot give its answer until this agent has run in the turn."""
    require_confirmation: bool = False
    """Each delegation waits for the person's approval."""
    deny: bool = False
    """The caller may not delegate to it."""


class Delegation(Spec):
    style: Literal["named", "dispatcher"] = "named"
    """A tool for each delegate, or the one tool call_subagent(name, task)."""
    max_per_turn: Annotated[int, Field(ge=0, le=1000)] | None = None
    """Further delegations are refused, and the agent must conclude."""
    refusal: str = ""
    """What it is told then."""
    rules: dict[Name, Rule] = {}
    """By the delegate's name."""

    def rule(self, delegate: str) -> Rule:
        return self.rules.get(delegate) or Rule()


class Guard(Spec):
    at: Literal["input", "output", "tool"]
    """What the agent is sent, what it says, or the arguments of its calls."""
    matches: Annotated[str, StringConstraints(min_length=1, max_length=2000)]
    """A regular expression in RE2 syntax, searched for anywhere in the text."""
    action: Literal["block", "redact", "confirm"] = "block"
    message: str = ""
    """Given in place of what is blocked, or shown when the person is asked."""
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
