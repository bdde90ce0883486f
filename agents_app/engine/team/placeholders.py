"""Paths into state, such as `ticket.kind`, and filling `{path}` placeholders with their values."""

import re
import unicodedata
from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from typing import Any

from agents_app.engine.coercion import parse_json
from agents_app.engine.text import as_text

# The placeholders that Retinue fills itself, each with what it holds.
BUILT_IN = {
    "session.message": "The message that began the turn.",
    "session.id": "The session's id.",
    "session.user": "The end user's id, or nothing.",
    "today": "The date, in the team's time zone.",
    "now": "The date and time, in the team's time zone.",
}
ITEM = "item"  # inside a for_each, the item that is being worked on

_NAME = re.compile(r"(?:(?:user|app|temp):)?\w[\w.-]*")
_PLACEHOLDER = re.compile(r"\{\{(?P<double>[^{}]+)\}\}|\{(?P<single>[^{}]+)\}")


class MissingKey(Exception):
    """A path leads to no value. The argument is the path."""


def key_of(path: str, keys: Container[str]) -> str | None:
    """The key that a path starts with. The longest wins, since a key may itself hold dots."""
    while path and path not in keys:
        path = path.rpartition(".")[0]
    return path or None


def look_up(path: str, values: Mapping[str, Any]) -> Any:
    """The value at a path: a key, then names of fields and positions in lists. Raises MissingKey."""
    if (key := key_of(path, values)) is None:
        raise MissingKey(path)
    value = values[key]
    for part in path[len(key) :].split(".")[1:]:
        value = structured(value)
        if isinstance(value, dict) and part in value:
            value = value[part]
        elif isinstance(value, list) and re.fullmatch("[0-9]{1,9}", part) and int(part) < len(value):
            value = value[int(part)]
        else:
            raise MissingKey(path)
    return value


def structured(value: Any) -> Any:
    """Parse text that is JSON, which is how the answer of an agent without an output schema is stored."""
    if isinstance(value, str):
        with suppress(ValueError):
            return parse_json(value)
    return value


def is_name(key: str) -> bool:
    """Whether text in braces looks like a state key, whether or not the state holds it."""
    # Drop combining marks, because `\w` does not match the vowel signs of Hindi or Thai.
    letters = "".join(each for each in key if not unicodedata.category(each).startswith("M"))
    return bool(_NAME.fullmatch(letters))


def fill(template: str, values: Mapping[str, Any]) -> str:
    """Replace placeholders in one pass, so that braces inside a value stay text."""
    return "".join(text for text, _ in pieces(template, values))


def pieces(template: str, values: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the filled text in segments, each with the path that it came from, if any."""
    position = 0
    for match in _PLACEHOLDER.finditer(template):
        key, optional = _parts(match)
        try:
            value = look_up(key, values)  # A key that a tool has deleted is null.
        except MissingKey:
            if not (optional and is_name(key)):
                continue
            value = None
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
    try:
        return look_up(key, values)
    except MissingKey:
        if is_name(key) and not optional:
            raise
    return fill(template, values)


def paths(template: str) -> list[str]:
    """The paths that a template names, whether or not they are optional."""
    parts = map(_parts, _PLACEHOLDER.finditer(template))
    return list(dict.fromkeys(key for key, _ in parts if is_name(key)))


def required_keys(template: str) -> list[str]:
    parts = map(_parts, _PLACEHOLDER.finditer(template))
    return list(dict.fromkeys(key for key, optional in parts if is_name(key) and not optional))


def with_key(path: str, old: str, new: str) -> str:
    """The path, starting with the key `new` if it started with `old`."""
    return new + path.removeprefix(old) if key_of(path, [old]) else path


def rename(template: str, old: str, new: str) -> str:
    """Make the placeholders that read the key `old` read `new`."""

    def renamed(match: re.Match[str]) -> str:
        path, _ = _parts(match)
        return match[0].replace(path, with_key(path, old, new), 1)

    return _PLACEHOLDER.sub(renamed, template)


def _parts(match: re.Match[str]) -> tuple[str, bool]:
    """Return the placeholder's key, and whether a `?` marks it optional."""
    written = match["double"] or match["single"]
    return written.removesuffix("?"), written.endswith("?")
