"""`{key}` in instructions and in a tool step's arguments."""

import re
from collections.abc import Mapping
from typing import Any

from agents_app.engine.text import as_text

_KEY = r"(?:(?:user|app|temp):)?\w[\w.-]*"
_PLACEHOLDER = re.compile(rf"\{{\{{(?P<double>{_KEY}\??)\}}\}}|\{{(?P<single>{_KEY}\??)\}}")


class MissingKey(Exception):
    pass


def fill(template: str, values: Mapping[str, Any]) -> str:
    """Replace placeholders in one pass, so braces inside a value stay text."""

    def replacement(match: re.Match[str]) -> str:
        key, optional = _parts(match)
        if key in values:
            return as_text(values[key])
        return "" if optional else match[0]

    return _PLACEHOLDER.sub(replacement, template)


def fill_value(template: Any, values: Mapping[str, Any]) -> Any:
    """Fill every string in `template`. One that is a lone placeholder takes the value with its type."""
    if isinstance(template, dict):
        return {name: fill_value(item, values) for name, item in template.items()}
    if isinstance(template, list):
        return [fill_value(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if not (match := _PLACEHOLDER.fullmatch(template)):
        return fill(template, values)
    key, optional = _parts(match)
    if key not in values and not optional:
        raise MissingKey(key)
    return values.get(key, "")


def required_keys(template: str) -> list[str]:
    parts = map(_parts, _PLACEHOLDER.finditer(template))
    return list(dict.fromkeys(key for key, optional in parts if not optional))


def _parts(match: re.Match[str]) -> tuple[str, bool]:
    written = match["double"] or match["single"]
    return written.removesuffix("?"), written.endswith("?")
