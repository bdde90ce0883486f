"""Filling `{key}` placeholders in instructions and in a tool step's arguments."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from agents_app.engine.text import as_text

_NAME = re.compile(r"(?:(?:user|app|temp):)?\w[\w.-]*")
_PLACEHOLDER = re.compile(r"\{\{(?P<double>[^{}]+)\}\}|\{(?P<single>[^{}]+)\}")


class MissingKey(Exception):
    pass


def is_name(key: str) -> bool:
    """Whether text in braces looks like a state key, whether or not the state holds it."""
    # Drop combining marks, because `\w` does not match the vowel signs of Hindi or Thai.
    letters = "".join(each for each in key if not unicodedata.category(each).startswith("M"))
    return bool(_NAME.fullmatch(letters))


def fill(template: str, values: Mapping[str, Any]) -> str:
    """Replace placeholders in one pass, so that braces inside a value stay text."""
    return "".join(text for text, _ in pieces(template, values))


def pieces(template: str, values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the filled text in segments, each with the key that it came from, if any."""
    position = 0
    for match in _PLACEHOLDER.finditer(template):
        key, optional = _parts(match)
        if key in values or (optional and is_name(key)):
            value = values.get(key)  # A key that a tool has deleted is null.
            yield template[position : match.start()], ""
            yield "" if optional and value is None else as_text(value), key
            position = match.end()
    yield template[position:], ""


def fill_value(template: Any, values: Mapping[str, Any]) -> Any:
    """Fill every string in `template`. A string that is just one placeholder keeps the value's type."""
    if isinstance(template, dict):
        return {name: fill_value(item, values) for name, item in template.items()}
    if isinstance(template, list):
        return [fill_value(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if not (match := _PLACEHOLDER.fullmatch(template)):
        return fill(template, values)
    key, optional = _parts(match)
    if key in values:
        return values[key]
    if is_name(key) and not optional:
        raise MissingKey(key)
    return fill(template, values)


def required_keys(template: str) -> list[str]:
    parts = map(_parts, _PLACEHOLDER.finditer(template))
    return list(dict.fromkeys(key for key, optional in parts if is_name(key) and not optional))


def _parts(match: re.Match[str]) -> tuple[str, bool]:
    """Return the placeholder's key, and whether a `?` marks it optional."""
    written = match["double"] or match["single"]
    return written.removesuffix("?"), written.endswith("?")
