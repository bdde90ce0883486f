"""Changes to a team, laid out for reading."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal

from agents_app.adapters.files.teams import write_team
from agents_app.engine.text import as_text
from agents_app.runtime.teams.changes import Change

# Matching is quadratic at worst, so longer texts are compared by line.
MAX_WORDS = 4000

Piece = tuple[Literal["same", "del", "ins"], str]


@dataclass(frozen=True)
class Row:
    subject: str
    what: str
    pieces: list[Piece]


def rows(changes: Iterable[Change]) -> list[Row]:
    return [Row(_subject(c), c.field or _fate(c), pieces(_text(c.before), _text(c.after))) for c in changes]


def _subject(change: Change) -> str:
    return f"{change.noun.capitalize()} {change.name}".strip()


def _fate(change: Change) -> str:
    return "added" if change.before is None else "removed"


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return write_team(value).strip()
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return "\n\n".join(map(_text, value))
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    return "" if value is None else as_text(value)


def pieces(before: str, after: str) -> list[Piece]:
    old, new = (re.findall(r"[A-Za-z0-9_]+|\s+|.", text) for text in (before, after))
    if len(old) + len(new) > MAX_WORDS:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    found: list[Piece] = []
    for tag, i1, i2, j1, j2 in SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes():
        gone, come = "".join(old[i1:i2]), "".join(new[j1:j2])
        found += [("same", gone)] if tag == "equal" else [("del", gone), ("ins", come)]
    return [piece for piece in found if piece[1]]
