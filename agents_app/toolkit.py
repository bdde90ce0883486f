"""What the author of a Python tool imports."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from typing import Any

from agents_app.adapters.tools.errors import ToolError

__all__ = ["ToolContext", "ToolError"]


@dataclass(frozen=True)
class ToolContext:
    """Given to a parameter of this type, which the model never sees."""

    state: MutableMapping[str, Any] = field(default_factory=dict)
    """A copy of the session's state. What differs when the function returns is written to the log."""

    agent: str = ""
    """The name of the agent that made the call."""
