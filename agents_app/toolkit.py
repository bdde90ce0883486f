"""What the author of a Python tool or hook imports."""

from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

from agents_app.adapters.tools.errors import ToolError
from agents_app.engine.team.spec import HookPoint

__all__ = ["HookContext", "Refuse", "ToolContext", "ToolError", "hook"]

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class ToolContext:
    """Given to a parameter of this type, which the model never sees."""

    state: MutableMapping[str, Any] = field(default_factory=dict)
    """A copy of the session's state. What differs when the function returns is written to the log."""

    agent: str = ""
    """The name of the agent that made the call."""


@dataclass(frozen=True)
class HookContext:
    """A hook's one argument. It holds copies, so only what the hook returns changes anything."""

    agent: str
    state: Mapping[str, Any]
    name: str = ""
    """Of the tool or the delegate."""
    arguments: Any = None
    result: Any = None
    error: str | None = None
    text: str = ""
    """The model's reply."""
    messages: list[str] = field(default_factory=list)
    max_steps: int | None = None


class Refuse(Exception):
    """Raised by a hook to block the step. The message is given in its place."""


def hook(point: HookPoint) -> Callable[[F], F]:
    """Offer a function as a hook at that point, and not as a tool."""
    if point not in get_args(HookPoint):
        raise ValueError(f"write @hook(POINT), where POINT is one of: {', '.join(get_args(HookPoint))}")

    def mark(function: F) -> F:
        vars(function)["hook_point"] = point
        return function

    return mark
