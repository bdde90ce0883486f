"""Any JSON value as fields and tables. In a template, write {{ value|as_fields }}.

An object becomes fields, a list of similar objects becomes a table, and any other list stays a list. The work
and the HTML are bounded however large or deep the value is, and whatever is left out is counted on the page.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, TypeVar

from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from agents_app.engine.caching import cached_up_to
from agents_app.engine.coercion import parse_json
from agents_app.engine.text import counted, shorten, to_json

T = TypeVar("T")
R = TypeVar("R")

MAX_CELLS = 400  # the texts and numbers that are shown of one value
MAX_CHARACTERS = 20_000  # of all its texts together, and of its JSON
MAX_ITEMS = 50  # of one object, list or table
MAX_TEXT_LENGTH = 4_000
MAX_NAME_LENGTH = 80
MAX_COLUMNS = 8
MAX_DEPTH = 5
SHORT_LENGTH = 40  # Fields up to this length stand side by side.


@dataclass(frozen=True)
class Text:
    kind: ClassVar = "text"
    text: str
    more: int = 0  # the characters that were left out
    is_placeholder: bool = False  # it describes the value, as "empty list" does

    @property
    def is_short(self) -> bool:
        return len(self.text) <= SHORT_LENGTH and "\n" not in self.text and not self.more


@dataclass(frozen=True)
class Fields:
    kind: ClassVar = "fields"
    fields: tuple[tuple[str, "Node"], ...]
    more: int


@dataclass(frozen=True)
class Items:
    kind: ClassVar = "items"
    items: tuple["Node", ...]
    more: int

    @property
    def is_short(self) -> bool:
        """Whether the items fit on a line or two. Punctuation in an item would blur where it ends."""
        return all(
            isinstance(item, Text) and item.is_short and "," not in item.text and not item.text.endswith(".")
            for item in self.items
        )


@dataclass(frozen=True)
class Table:
    kind: ClassVar = "table"
    columns: tuple[str, ...]
    rows: tuple[tuple["Node | None", ...], ...]  # None where a row does not have the column's key
    more: int


Node = Text | Fields | Items | Table


def value_of_reply(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or list that a reply consists of, or None if it is anything else."""
    with suppress(ValueError):
        if text.lstrip().startswith(("{", "[", "```")):
            value = parse_json(text)
            return value if isinstance(value, dict | list) else None
    return None


def as_fields(value: Any, with_json: bool = True) -> SafeString:
    """The HTML of a value. An object or a list is followed by its JSON, folded, if `with_json` is set."""
    source = (
        json_excerpt(value) if with_json and value and isinstance(value, Mapping | list | tuple) else None
    )
    return _render(Layout().node(value), source)


@cached_up_to(5_000_000)  # A live page shows the same values again for every event, and templates are slow.
def _render(node: Node, source: tuple[str, bool] | None) -> SafeString:
    return render_to_string("widgets/value.html", {"node": node, "json": source})


def json_excerpt(value: Any) -> tuple[str, bool]:
    """The start of a value's JSON, and whether there is more. Little more than that is ever encoded."""
    pieces, length = [], 0
    for piece in json.JSONEncoder(ensure_ascii=False, indent=2, default=str).iterencode(value):
        pieces.append(piece)
        if (length := length + len(piece)) > MAX_CHARACTERS:
            break
    return "".join(pieces)[:MAX_CHARACTERS], length > MAX_CHARACTERS


class Layout:
    """Chooses how to show each part of one value, until the room for that value is used up."""

    def __init__(self) -> None:
        self._cells = MAX_CELLS
        self._characters = MAX_CHARACTERS

    def node(self, value: Any, depth: int = 0) -> Node:
        if isinstance(value, Mapping):
            if not value or depth >= MAX_DEPTH:
                return self._placeholder(counted(len(value), "field") if value else "no fields")
            fields = self._first(value.items(), lambda pair: (_name(pair[0]), self.node(pair[1], depth + 1)))
            return Fields(fields, len(value) - len(fields))
        if isinstance(value, list | tuple):
            if not value or depth >= MAX_DEPTH:
                return self._placeholder(counted(len(value), "item") if value else "empty list")
            if keys := _shared_keys(value[:MAX_ITEMS]):
                rows = self._first(value, lambda row: self._row(row, keys, depth + 1))
                return Table(tuple(map(_name, keys)), rows, len(value) - len(rows))
            items = self._first(value, lambda item: self.node(item, depth + 1))
            return Items(items, len(value) - len(items))
        if value is None or value == "":
            return self._placeholder("null" if value is None else "empty")
        text = to_json(value) if isinstance(value, bool) else str(value)
        shown = text[: max(SHORT_LENGTH, min(MAX_TEXT_LENGTH, self._characters))]
        self._cells -= 1
        self._characters -= len(shown)
        return Text(shown, len(text) - len(shown))

    def _row(self, row: Mapping[str, Any], keys: list[str], depth: int) -> tuple[Node | None, ...]:
        return tuple(self.node(row[key], depth) if key in row else None for key in keys)

    def _first(self, items: Iterable[T], convert: Callable[[T], R]) -> tuple[R, ...]:
        """As many of the items as there is room for, converted."""
        return tuple(convert(item) for item in islice(items, MAX_ITEMS) if self._cells > 0)

    def _placeholder(self, text: str) -> Text:
        self._cells -= 1
        return Text(text, is_placeholder=True)


def _shared_keys(rows: Sequence[Any]) -> list[str]:
    """The columns of a table for these rows, or none if it would be too wide or mostly empty."""
    if not all(isinstance(row, Mapping) and len(row) <= MAX_COLUMNS for row in rows):
        return []
    keys = list(dict.fromkeys(key for row in rows for key in row))
    is_dense = 2 * sum(map(len, rows)) >= len(keys) * len(rows)
    return keys if len(keys) <= MAX_COLUMNS and is_dense else []


def _name(key: Any) -> str:
    return shorten(str(key), MAX_NAME_LENGTH) or '""'
