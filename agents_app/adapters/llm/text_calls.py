"""Tool calls that a server left in a reply's text, because the model strayed from its template's form."""

import json
import re
from collections.abc import Mapping
from typing import Any

from agents_app.engine.effects import RawCall
from agents_app.engine.text import as_text, clean_text

# The marks that the templates of Qwen, Mistral and Llama put around calls, and what may stand between two.
_MARK = r"</?tool_calls?>|\[TOOL_CALLS\]|<\|python_tag\|>"
_BEFORE_A_CALL = re.compile(rf"(?:[\s,;]|{_MARK})*")
_AFTER_A_CALL = re.compile(rf"[ \t]*(?:[\r\n]|\Z|[,;]?\s*\{{|{_MARK})")
_ARGUMENT_KEYS = ("arguments", "parameters")

_decoder = json.JSONDecoder(strict=False)


def read(text: str, tool_names: Mapping[str, str]) -> tuple[RawCall, ...]:
    """The calls that a reply starts with. One after other words or in a code fence may be a mere example.

    `tool_names` holds the offered tools, by the name that the provider was given.
    """
    calls: list[RawCall] = []
    position = 0
    while gap := _BEFORE_A_CALL.match(text, position):
        try:
            value, position = _decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            break
        found = [_call(each, tool_names) for each in (value if isinstance(value, list) else [value])]
        if not (found and all(found) and _AFTER_A_CALL.match(text, position)):
            break
        calls += filter(None, found)
    return tuple(calls)


def _call(value: Any, tool_names: Mapping[str, str]) -> RawCall | None:
    if not (isinstance(value, dict) and isinstance(name := value.get("name"), str) and name in tool_names):
        return None
    match [key for key in value if key not in ("name", "type", "id")]:
        case [key] if key in _ARGUMENT_KEYS:
            return RawCall("", tool_names[name], clean_text(as_text(value[key])))
    return None
