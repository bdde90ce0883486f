"""The built-in `set_state`."""

import re
from typing import Any

from agents_app.engine.effects import ToolResult

# The keys that a placeholder can name, less those of `app:`.
_KEY = re.compile(r"(?:(?:user|temp):)?\w[\w.-]{0,199}")


def set_state(key: str, value: Any) -> ToolResult:
    key = key.strip()
    if key.startswith("app:"):
        return ToolResult(
            error="A key that starts with app: is read in everyone's sessions and cannot be set."
        )
    if not _KEY.fullmatch(key):
        return ToolResult(error="A key is up to 200 letters, digits, _, - or dots, and may start with user:.")
    return ToolResult({"stored": key}, changes={key: value})
