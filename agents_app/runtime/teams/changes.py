"""The differences between two team documents, field by field, and merging two sets of them."""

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
NAMED_LISTS = ("agents", "tools", "skills", "sub_agents", "agent_tools")  # These are merged entry by entry.
ABSENT = object()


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


def merge(base: Document | None, mine: Document, theirs: Document) -> Document:
    """Combine two documents that both began as `base`. Where both changed a value, `mine` wins.

    Without a `base` no removal can be told from an addition, so all that either document has is kept.
    """
    mine, theirs = deepcopy(mine), deepcopy(theirs)
    if base := deepcopy(base):
        for one, other in ((mine, theirs), (theirs, mine)):
            for old, new in _follow_renames(base, one).items():
                names = {agent["name"] for agent in other["agents"]}
                if old in names and new not in names:
                    edits.rename(other, old, new)
    merged: Document = _merge(base or ABSENT, mine, theirs)
    return merged


def _merge(base: Any, mine: Any, theirs: Any, field: str = "") -> Any:
    """Merge three values, any of which may be ABSENT."""
    if _is_unchanged(base, theirs):
        return mine
    if _is_unchanged(base, mine):
        return theirs
    if field in NAMED_LISTS and all(
        isinstance(side, list) or side is ABSENT for side in (base, mine, theirs)
    ):
        return list(_merge(_by_name(base), _by_name(mine), _by_name(theirs)).values())
    if not (isinstance(mine, dict) and isinstance(theirs, dict)):
        return mine
    base = base if isinstance(base, dict) else {}
    merged = {
        key: _merge(base.get(key, ABSENT), mine.get(key, ABSENT), theirs.get(key, ABSENT), key)
        for key in _merged_order(list(base), list(mine), list(theirs))
    }
    return {key: value for key, value in merged.items() if value is not ABSENT}


def _is_unchanged(base: Any, value: Any) -> bool:
    return base is value if base is ABSENT or value is ABSENT else same(base, value)


def _by_name(entries: Any) -> dict[str, Any]:
    """A list of names, or of entries that have names, as a mapping."""
    return {
        as_text(each.get("name", each) if isinstance(each, dict) else each): each
        for each in ([] if entries is ABSENT else entries)
    }


def _merged_order(base: list[str], mine: list[str], theirs: list[str]) -> list[str]:
    """The order of whichever side changed it, with each of the other's own keys after the one before it."""
    is_reordered = [key for key in mine if key in base] != [key for key in base if key in mine]
    order, other = (list(mine), theirs) if is_reordered else (list(theirs), mine)
    for index, key in enumerate(other):
        if key not in order:
            order.insert(order.index(other[index - 1]) + 1 if index else 0, key)
    return order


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
