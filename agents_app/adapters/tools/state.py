"""The built-in `set_state`."""

from typing import Any

from agents_app.engine.effects import ToolResult
from agents_app.engine.team import placeholders

LONGEST_KEY = 200


def set_state(key: str, value: Any) -> ToolResult:
    key = key.strip()
    if key.startswith("app:"):
        return ToolResult(
            error="A key that starts with app: is read in everyone's sessions and cannot be set."
        )
    if len(key.rpartition(":")[2]) > LONGEST_KEY or not placeholders.is_name(key):
        return ToolResult(
            error=f"A key is up to {LONGEST_KEY} letters, digits, _, - or dots, and may start with user:."
        )
    return ToolResult({"stored": key}, changes={key: value})
