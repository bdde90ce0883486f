"""What differs between two teams, field by field."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agents_app.runtime.teams.drafts import Document, same


@dataclass(frozen=True)
class Change:
    """A value that was added (`before` is None), removed (`after` is None) or replaced."""

    noun: str  # team, agent or tool
    name: str
    field: str  # empty where the whole agent or tool came or went
    before: Any
    after: Any


def between(before: Document, after: Document) -> list[Change]:
    changes = list(_fields("team", "", before, after, but=("format", "agents", "tools")))
    for noun in ("agent", "tool"):
        changes += _entries(noun, before.get(f"{noun}s", []), after.get(f"{noun}s", []))
    return changes


def _entries(noun: str, before: list[Document], after: list[Document]) -> Iterator[Change]:
    old, new = ({entry["name"]: entry for entry in entries} for entries in (before, after))
    for name in new | old:
        if name in old and name in new:
            yield from _fields(noun, name, old[name], new[name])
        else:
            yield Change(noun, name, "", old.get(name), new.get(name))
    if [name for name in old if name in new] != [name for name in new if name in old]:
        yield Change("team", "", f"order of {noun}s", list(old), list(new))


def _fields(
    noun: str, name: str, before: Document, after: Document, but: tuple[str, ...] = ()
) -> Iterator[Change]:
    for field in after | before:
        if field not in but and not same(before.get(field), after.get(field)):
            yield Change(noun, name, field, before.get(field), after.get(field))
