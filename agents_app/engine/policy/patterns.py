"""Searching text and JSON for a guard's pattern.

RE2 takes time linear in the text, so no pattern can hang a worker, and a match needs no clock to be replayed.
"""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import re2

from agents_app.engine.caching import cached_up_to
from agents_app.engine.text import to_json

MARK = "[redacted]"
# One search takes linear time, but a search for each match does not. Once this many characters have been
# scanned, the rest of the text is redacted unread.
MAX_SCANNED = 200_000_000
MAX_NESTING = 4
# RE2 does not report its memory. It has two programs for a pattern, and adds to a table as it matches.
BYTES_PER_INSTRUCTION, BYTES_PER_TABLE = 25, 50_000

_LITERAL = re.compile(r'"(?:[^"\\\n]|\\.)*+"?')


def check_pattern(pattern: str) -> str | None:
    try:
        compiled = _compile(pattern)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error.args[0]
        return f"{cause}. Patterns use RE2 syntax, which has no look-around and no back-references."
    return (
        "it matches empty text, and so everything."
        if compiled.search("") and compiled.search("\ue000")
        else None
    )


def found(pattern: str, value: Any) -> bool:
    return bool(redact([pattern], value) != value) or (value == "" and bool(_compile(pattern).search("")))


def is_in_text(pattern: str, text: str) -> bool:
    return _compile(pattern).search(text) is not None


def is_in_pages(pattern: str, pages: Sequence[str], separator: str) -> bool:
    """Like `found`, for a long text. Only a page with a backslash can have an escape that hides a match."""
    escaped = (page for page in pages if "\\" in page)
    return is_in_text(pattern, separator.join(pages)) or any(_redact_text(pattern, p) != p for p in escaped)


def redact_across(patterns: Iterable[str], before: str, text: str, after: str) -> str:
    """`text` without its part of any match that begins in the text before it or ends in the text after it."""
    whole, start, end = before + text + after, len(before), len(before) + len(text)
    spans = [match.span() for pattern in patterns for match in _compile(pattern).finditer(whole)]
    first = max((stop for begin, stop in spans if begin < start < stop), default=start)
    last = min((begin for begin, stop in spans if begin < end < stop), default=end)
    return MARK * (first > start) + whole[first:last] + MARK * (last < end)


def redact(patterns: Iterable[str], value: Any) -> Any:
    """`value` with each match replaced, in any string, key or number in it."""
    for pattern in patterns:
        value = _redact_value(pattern, value)
    return value


def _redact_value(pattern: str, value: Any) -> Any:
    match value:
        case str():
            return _redact_cached(pattern, value) or value
        case dict():
            return {_redact_value(pattern, key): _redact_value(pattern, item) for key, item in value.items()}
        case list():
            return [_redact_value(pattern, item) for item in value]
        case int() | float() if not isinstance(value, bool):
            return _redact_cached(pattern, to_json(value)) or value
    return value


@cached_up_to(25_000_000)  # A history is filtered again for every model call.
def _redact_cached(pattern: str, text: str) -> str | None:
    """The redacted text, or None if nothing matched."""
    changed = _redact_text(pattern, text)
    return None if changed == text else changed


def _redact_text(pattern: str, text: str, depth: int = 0) -> str:
    """JSON strings inside the text are also decoded and searched, so that an escape cannot hide a match."""

    def in_literal(literal: re.Match[str]) -> str:
        try:
            decoded = json.loads(literal[0])
            decoded.encode()
        except ValueError:
            return literal[0]
        changed = _redact_text(pattern, decoded, depth + 1)
        return literal[0] if changed == decoded else to_json(changed)

    return _replace(pattern, _LITERAL.sub(in_literal, text) if depth < MAX_NESTING else text)


def _replace(pattern: str, text: str) -> str:
    pieces: list[str] = []
    end = 0
    for count, match in enumerate(_compile(pattern).finditer(text)):
        if count * len(text) > MAX_SCANNED:
            return "".join([*pieces, MARK])
        if match.end() > match.start():
            pieces += [text[end : match.start()], MARK]
            end = match.end()
    return "".join([*pieces, text[end:]])


@cached_up_to(25_000_000, size=lambda found: BYTES_PER_TABLE + BYTES_PER_INSTRUCTION * found.programsize)
def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    compiled = re2.compile(pattern, options)
    re2.purge()  # The library's own cache counts patterns, whatever their size.
    return compiled
