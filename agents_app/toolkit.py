"""The public API for the authors of Python tools and hooks."""

from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.team.spec import HookPoint

__all__ = ["HookContext", "Refuse", "ToolContext", "ToolError", "hook"]

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class ToolContext:
    """Passed to a tool's parameter of this type. The model never sees that parameter."""

    state: MutableMapping[str, Any] = field(default_factory=dict)
    """A copy of the session's state. Changes are written to the log when the function returns."""

    agent: str = ""
    """The name of the agent that made the call."""

    session_id: str = ""
    """The session's id. It is empty when the tool is tried on the Tools page."""

    user: str = ""
    """The id of the session's end user, or empty if it has none. No model can set it."""


@dataclass(frozen=True)
class HookContext:
    """A hook's one argument. It holds copies, so only what the hook returns changes anything."""

    agent: str
    state: Mapping[str, Any]
    name: str = ""
    """The name of the tool or the delegate."""
    arguments: Any = None
    result: Any = None
    error: str | None = None
    text: str = ""
    """The model's reply."""
    messages: list[str] = field(default_factory=list)
    max_steps: int | None = None
    session_id: str = ""
    user: str = ""
    """The id of the session's end user, or empty if it has none."""


class Refuse(Exception):
    """Raised by a hook to block the step. The message replaces the step's result."""


def hook(point: HookPoint) -> Callable[[F], F]:
    """Mark a function as a hook for `point`, so that it is not listed as a tool."""
    if point not in get_args(HookPoint):
        raise ValueError(f"write @hook(POINT), where POINT is one of: {', '.join(get_args(HookPoint))}")

    def mark(function: F) -> F:
        vars(function)["hook_point"] = point
        return function

    return mark
