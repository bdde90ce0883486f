"""The changes to a team or a skill, as rows for widgets/diff.html."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher, unified_diff
from typing import Any, Literal

from django.template.defaultfilters import filesizeformat

from agents_app.adapters.files.teams import write_team
from agents_app.adapters.skills import reading
from agents_app.engine.skills.package import Skill
from agents_app.engine.team.spec import SkillPin
from agents_app.engine.text import as_text
from agents_app.models import SkillVersion
from agents_app.runtime.skills import pins
from agents_app.runtime.teams.changes import Change

# Matching is quadratic at worst, so longer texts are compared by line.
MAX_WORDS = 4000
Piece = tuple[Literal["same", "del", "ins"], str]
MAX_COMPARED_LENGTH = 100_000  # characters, since matching is quadratic at worst
MAX_COMPARED_FILES = 50  # of a skill. The others are only named.


@dataclass(frozen=True)
class Row:
    subject: str
    label: str  # the field, or "added", "changed" or "removed"
    pieces: list[Piece]


def rows(changes: Iterable[Change]) -> list[Row]:
    found: list[Row] = []
    for c in changes:
        if (c.noun, c.field) == ("team", "skills"):
            found += _pin_rows(c.before or [], c.after or [])
        else:
            found.append(
                Row(_subject(c), c.field or _added_or_removed(c), pieces(_text(c.before), _text(c.after)))
            )
    return found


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
    old, new = before.files.listing if before else {}, after.files.listing
    rows: list[Row] = []
    for path in sorted(old | new):
        if old.get(path) == new.get(path):
            continue
        label = "added" if path not in old else "changed" if path in new else "removed"
        size = filesizeformat((new.get(path) or old[path]).size)
        pieces = _file_pieces(before, after, path) if len(rows) < MAX_COMPARED_FILES else []
        rows.append(Row(path, label, pieces or [("same", f"{size}, not shown")]))
    return rows


def _file_pieces(before: Skill | None, after: Skill, path: str) -> list[Piece]:
    """Nothing unless both sides are missing or are text that is short enough."""
    old, new = (
        reading.text_of(skill, path, 4 * MAX_COMPARED_LENGTH) if skill and path in skill.files else ""
        for skill in (before, after)
    )
    if old is None or new is None or len(old) + len(new) > MAX_COMPARED_LENGTH:
        return []
    return list(_line_pieces(old, new))


def _pin_rows(before: list[dict[str, Any]], after: list[dict[str, Any]]) -> Iterator[Row]:
    """For each skill whose pin changed, the two versions and then the files that differ between them."""
    old, new = ({pin["name"]: SkillPin(**pin) for pin in side} for side in (before, after))
    for name in old | new:
        if old.get(name) == new.get(name):
            continue
        was, now = (pins.find(side[name]) if name in side else None for side in (old, new))
        if was and now and was.hash == now.hash:
            continue
        subject = f"Skill {name}"
        labels: list[Piece] = [("del", _version_label(old[name], was))] if name in old else []
        labels += [("same", " → ")] if name in old and name in new else []
        labels += [("ins", _version_label(new[name], now))] if name in new else []
        yield Row(subject, "version", labels)
        if was and now:
            yield from (
                Row(subject, f"{row.subject}, {row.label}", row.pieces) for row in skill_rows(was, now)
            )


def _version_label(pin: SkillPin, skill: Skill | None) -> str:
    if skill is None:
        return "a version that this server lacks" if pin.hash or pin.files else "the latest"
    numbered = SkillVersion.objects.filter(hash=skill.hash, skill__deleted=None).exclude(number=None)
    version = numbered.order_by("number").last()
    return version.label if version else "the team’s own copy"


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
