"""Reading a YAML or JSON file into plain JSON values, with the line of each."""

import math
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from agents_app.adapters.files.text import MAX_BYTES, UnreadableFile, decode
from agents_app.adapters.files.tokens import Token, tokenize
from agents_app.engine.issues import Path
from agents_app.engine.text import MAX_DEPTH, clean_text, shorten

MAX_VALUES = 100_000

_WORDS = {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None), ("~", None), ("", None))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,4299})")  # Python converts no more digits, in JSON either.
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")

# Given a path, the type that the format wants there, if it is one of the format's own fields.
FieldTypes = Callable[[Path], type | None]


@dataclass(frozen=True)
class Source:
    document: Any
    lines: dict[Path, int]

    def line_of(self, path: Path) -> int:
        """The line of the value at `path` or, if there is none, of the nearest thing around it."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path, 1)


def read(data: bytes | str, field_types: FieldTypes = lambda path: None) -> Source:
    """Raises UnreadableFile."""
    return _Reader(tokenize(decode(data)), field_types).read()


def bare_value(text: str) -> Any:
    """What an unquoted word means. Dates, times, `no` and numbers such as 007 or +4930 stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return text


class _Reader:
    def __init__(self, tokens: Iterator[Token], field_types: FieldTypes) -> None:
        self.tokens = tokens
        self.field_types = field_types
        self.lines: dict[Path, int] = {}
        self.anchors: dict[str, Any] = {}
        self.values = 0
        self.characters = 0

    def read(self) -> Source:
        documents = (token for token in self.tokens if not _is_blank(token))
        first = next(documents, None)
        if first is None:
            raise UnreadableFile("The file is empty.")
        document = self._value(first, ())
        if second := next(documents, None):
            raise UnreadableFile("A second document starts here. Give each a file of its own.", second.line)
        return Source(document, self.lines)

    def _value(self, token: Token, path: Path) -> Any:
        self.lines.setdefault(path, token.line)
        self._count(token.text, len(path), token.line)
        value: Any
        match token.kind:
            case "mapping":
                value = self._mapping(path)
            case "list":
                value = [self._value(item, (*path, index)) for index, item in enumerate(self._children())]
            case "alias":
                value = self._alias(token, path)
            case "bare" if self.field_types(path) is not str or bare_value(token.text) is None:
                value = bare_value(token.text)
            case _:
                value = clean_text(token.text)
        if token.anchor:
            self.anchors[token.anchor] = value
        return value

    def _children(self) -> Iterator[Token]:
        while (token := next(self.tokens)).kind != "end":
            yield token

    def _mapping(self, path: Path) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._children():
            place = (*path, name := self._key(key, path))
            token = next(self.tokens)
            if key.kind == "bare" and name == "<<":
                merged = self._merge(token, place)
            elif not (_is_blank(token) and self.field_types(place)):
                own[name] = self._value(token, place)
        return merged | own

    def _key(self, token: Token, path: Path) -> str:
        if token.kind not in ("text", "bare"):
            raise UnreadableFile("A key must be text. Put text that starts with {{ in quotes.", token.line)
        name = clean_text(token.text)
        if first := self.lines.get((*path, name)):
            message = f"“{shorten(name, 60)}” is given twice, here and on line {first}. Keep one."
            raise UnreadableFile(message, token.line)
        self.lines[*path, name] = token.line
        self._count(name, len(path), token.line)
        return name

    def _merge(self, token: Token, path: Path) -> dict[str, Any]:
        value = self._value(token, path)
        sources = value if isinstance(value, list) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise UnreadableFile("“<<” takes a mapping, or a list of mappings.", token.line)
        return {name: item for source in reversed(sources) for name, item in source.items()}

    def _alias(self, token: Token, path: Path) -> Any:
        if token.text not in self.anchors:
            name = shorten(token.text, 60)
            message = f"*{name} refers to no finished &{name} above it. If it is text, put it in quotes."
            raise UnreadableFile(message, token.line)
        self._count_copy(self.anchors[token.text], len(path), token.line)
        return deepcopy(self.anchors[token.text])

    def _count_copy(self, value: Any, depth: int, line: int) -> None:
        """An alias counts as all that it stands for, or a few lines could fill the memory."""
        self._count(value if isinstance(value, str) else "", depth, line)
        if isinstance(value, dict | list):
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                self._count_copy(item, depth + 1, line)

    def _count(self, text: str, depth: int, line: int) -> None:
        self.values += 1
        self.characters += len(text)
        if depth >= MAX_DEPTH:
            raise UnreadableFile(f"The file is nested more than {MAX_DEPTH} levels deep.", line)
        if self.values > MAX_VALUES:
            raise UnreadableFile(f"The file holds more than {MAX_VALUES:,} keys and values.", line)
        if self.characters > MAX_BYTES:
            raise UnreadableFile(f"Its aliases make the file larger than {MAX_BYTES / 1e6:g} MB.", line)


def _is_blank(token: Token) -> bool:
    return token.kind == "bare" and not token.text
