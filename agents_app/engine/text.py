"""Helpers that make text and JSON safe to store and to show."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

MAX_DEPTH = 64

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_encoder = json.JSONEncoder(ensure_ascii=False)  # Making one takes longer than writing a small value.


def clean_text(text: str) -> str:
    """Drop NUL and replace lone surrogates, which neither PostgreSQL nor UTF-8 can hold."""
    if not _UNSTORABLE.search(text):
        return text
    # A stream may cut an emoji between its two surrogates; the round trip joins them again.
    return text.replace("\x00", "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def clean(value: Any, depth: int = 0) -> Any:
    """A copy of `value` that is plain JSON and reads back from the log unchanged."""
    match value:
        case str():
            return clean_text(str(value))
        case float() if not math.isfinite(value):
            return str(value)
        case None | bool() | int() | float():
            return value
        case dict() | list() | tuple() if depth >= MAX_DEPTH:
            return f"[nested more than {MAX_DEPTH} levels deep]"
        case dict():
            return {as_text(clean(key)): clean(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [clean(item, depth + 1) for item in value]
    return clean_text(str(value))


def to_json(value: Any) -> str:
    return _encoder.encode(value)


def canonical(value: Any) -> str:
    """JSON that is equal for equal values."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else to_json(value)


def from_json(text: str, wrapping: int = 0, strict: bool = True) -> Any:
    """Parse JSON into a clean value, or raise ValueError. Unless `strict`, a string may hold line breaks."""
    try:
        return clean(json.loads(text, parse_constant=refuse_constant, strict=strict), -wrapping)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def json_or_text(text: str) -> Any:
    """The value that `text` holds as JSON, or else the text itself."""
    try:
        return from_json(text)
    except ValueError:
        return text


def without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` for JSON that people write, where a repeated key is a mistake."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"“{key}” is given twice")
        found[key] = value
    return found


def shorten(text: str, length: int) -> str:
    """One line of at most `length` characters."""
    line = " ".join(text[: length * 8].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def counted(amount: int, noun: str) -> str:
    """As in "1 call" or "1,200 calls"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def join_names(names: Sequence[str], limit: int = 100) -> str:
    """As in "a, b, c and 4 more"."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def with_full_stop(text: str) -> str:
    """End a quoted text with a full stop, so that a sentence of ours can follow it."""
    return text if not text or text.endswith((".", "!", "?", "…", "。", "！", "？")) else f"{text}."


def refuse_constant(name: str) -> NoReturn:
    """A `parse_constant`, since Python alone takes NaN and Infinity for JSON."""
    raise ValueError(f"{name} is not a JSON value")
