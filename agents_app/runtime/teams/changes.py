"""The differences between two team documents, field by field."""

import math
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from agents_app.engine.text import as_text
from agents_app.runtime.teams import edits
from agents_app.runtime.teams.documents import Document, same

MIN_SIMILARITY = 0.5  # A renamed agent keeps more than this share of its words.
IGNORED_FIELDS = ("name", "mode", "model")  # Unrelated agents often share a mode or a model.


@dataclass(frozen=True)
class Change:
    """A value that was added (`before` is None), removed (`after` is None) or replaced."""

    noun: str  # team, agent or tool
    name: str
    field: str  # empty where the whole agent or tool was added or removed
    before: Any
    after: Any


def between(before: Document, after: Document) -> list[Change]:
    changes = list(_fields("team", "", before, after, skip=("format", "agents", "tools")))
    for noun in ("agent", "tool"):
        changes += _entries(noun, before.get(f"{noun}s", []), after.get(f"{noun}s", []))
    return changes


def with_renames(before: Document, after: Document) -> list[Change]:
    """Like `between`, but a renamed agent is one change, however many references followed it.

    Versions identify an agent only by its name, so a renamed one is recognised by its similarity.
    """
    renamed = _follow_renames(before := deepcopy(before), after)
    found = [
        *(Change("agent", new, "name", old, new) for old, new in renamed.items()),
        *between(before, after),
    ]
    subjects = list(dict.fromkeys((change.noun, change.name) for change in found))
    return sorted(found, key=lambda change: subjects.index((change.noun, change.name)))


def renames(before: Document, after: Document) -> dict[str, str]:
    """The new name of each agent that seems to have been renamed, by its old name."""
    return _follow_renames(deepcopy(before), after)


def _follow_renames(before: Document, after: Document) -> dict[str, str]:
    """Give the agents in `before` the names that they have in `after`, and return those by old name."""
    renamed: dict[str, str] = {}
    # A workflow is little more than its steps' names, so it is recognised only after they are.
    while pairs := _renamed_agents(before, after):
        for old, new in pairs.items():
            edits.rename(before, old, new)
        renamed |= pairs
    return renamed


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
    noun: str, name: str, before: Document, after: Document, skip: tuple[str, ...] = ()
) -> Iterator[Change]:
    for field in after | before:
        if field not in skip and not same(before.get(field), after.get(field)):
            yield Change(noun, name, field, before.get(field), after.get(field))


def _renamed_agents(before: Document, after: Document) -> dict[str, str]:
    """Map old names to new ones, the most similar pair first."""
    removed, added = _only_in(before, after), _only_in(after, before)
    similarity = {(old, new): _similarity(removed[old], added[new]) for old in removed for new in added}
    if (leads := (before.get("root", ""), after["root"])) in similarity:
        similarity[leads] = math.inf
    pairs: dict[str, str] = {}
    for (old, new), share in sorted(similarity.items(), key=lambda item: -item[1]):
        if share > MIN_SIMILARITY and old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs


def _only_in(document: Document, other: Document) -> dict[str, set[str]]:
    """By name, the words of each agent that is in `document` and not in `other`."""
    shared = {agent["name"] for agent in other.get("agents", [])}
    return {
        agent["name"]: _words(agent) for agent in document.get("agents", []) if agent["name"] not in shared
    }


def _words(agent: Document) -> set[str]:
    values = (value for field, value in agent.items() if field not in IGNORED_FIELDS)
    return {word for value in values for word in re.findall(r"\w+", as_text(value))}


def _similarity(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1
