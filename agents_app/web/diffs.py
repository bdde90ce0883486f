"""The changes to a team or a skill, as rows for widgets/diff.html."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from typing import Any, Literal

from django.template.defaultfilters import filesizeformat

from agents_app.adapters.files.teams import write_team
from agents_app.engine.skills.package import Skill
from agents_app.engine.text import as_text
from agents_app.runtime.teams.changes import Change

# Matching is quadratic at worst, so longer texts are compared by line.
MAX_WORDS = 4000
Piece = tuple[Literal["same", "del", "ins"], str]
MAX_COMPARED_LENGTH = 100_000  # characters, since matching is quadratic at worst


@dataclass(frozen=True)
class Row:
    subject: str
    label: str  # the field, or "added", "changed" or "removed"
    pieces: list[Piece]


def rows(changes: Iterable[Change]) -> list[Row]:
    return [
        Row(_subject(c), c.field or _added_or_removed(c), pieces(_text(c.before), _text(c.after)))
        for c in changes
    ]


def pieces(before: str, after: str) -> list[Piece]:
    """Compare two texts word by word."""
    old, new = (re.findall(r"[A-Za-z0-9_]+|\s+|.", text) for text in (before, after))
    if len(old) + len(new) > MAX_WORDS:
        old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    found: list[Piece] = []
    for tag, i1, i2, j1, j2 in SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes():
        deleted, inserted = "".join(old[i1:i2]), "".join(new[j1:j2])
        found += [("same", deleted)] if tag == "equal" else [("del", deleted), ("ins", inserted)]
    return [piece for piece in found if piece[1]]


def skill_rows(before: Skill | None, after: Skill) -> list[Row]:
    """A row for each file that differs between two versions of a skill."""
    files, texts = (before.files, before.texts) if before else ({}, {})
    rows = []
    for path in sorted({*files, *after.files}):
        if files.get(path) == after.files.get(path):
            continue
        label = "added" if path not in files else "changed" if path in after.files else "removed"
        old, new = texts.get(path, ""), after.texts.get(path, "")
        pieces = list(_line_pieces(old, new)) if len(old) + len(new) <= MAX_COMPARED_LENGTH else []
        size = filesizeformat(len(after.files.get(path) or files.get(path, b"")))
        rows.append(Row(path, label, pieces or [("same", f"{size}, not shown")]))
    return rows


def _subject(change: Change) -> str:
    return f"{change.noun.capitalize()} {change.name}".strip()


def _added_or_removed(change: Change) -> str:
    return "added" if change.before is None else "removed"


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return write_team(value).strip()
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return "\n\n".join(map(_text, value))
    if isinstance(value, list):
        return ", ".join(map(as_text, value))
    return "" if value is None else as_text(value)


def _line_pieces(old: str, new: str) -> Iterator[Piece]:
    for line in list(unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[3:]:
        if line.startswith("@@"):
            yield "same", "⋯\n"
        else:
            yield "del" if line[0] == "-" else "ins" if line[0] == "+" else "same", f"{line[1:]}\n"
