"""Versions know an agent by its name alone, so one that was renamed is recognised by its likeness."""

import math
import re
from copy import deepcopy

from agents_app.engine.text import as_text
from agents_app.runtime.teams import changes, edits
from agents_app.runtime.teams.changes import Change
from agents_app.runtime.teams.drafts import Document

ALIKE = 0.5  # The same agent has more than this share of its words in both versions.
UNTELLING = ("name", "mode", "model")  # Unrelated agents often have the last two in common.


def between(before: Document, after: Document) -> list[Change]:
    """Like `changes.between`, but a rename is one change, however many references followed it."""
    before, renames = deepcopy(before), list[Change]()
    # A workflow is little more than its steps' names, so it is recognised only after they are.
    while pairs := _pairs(before, after):
        for old, new in pairs.items():
            edits.rename(before, old, new)
            renames.append(Change("agent", new, "name", old, new))
    found = [*renames, *changes.between(before, after)]
    subjects = list(dict.fromkeys((change.noun, change.name) for change in found))
    return sorted(found, key=lambda change: subjects.index((change.noun, change.name)))


def _pairs(before: Document, after: Document) -> dict[str, str]:
    """New names by old ones, the likeliest first."""
    gone, come = _only_in(before, after), _only_in(after, before)
    likeness = {(old, new): _likeness(gone[old], come[new]) for old in gone for new in come}
    if (leads := (before.get("root", ""), after["root"])) in likeness:
        likeness[leads] = math.inf
    pairs: dict[str, str] = {}
    for (old, new), share in sorted(likeness.items(), key=lambda item: -item[1]):
        if share > ALIKE and old not in pairs and new not in pairs.values():
            pairs[old] = new
    return pairs


def _only_in(document: Document, other: Document) -> dict[str, set[str]]:
    """The words of each agent whose name the other lacks."""
    shared = {agent["name"] for agent in other.get("agents", [])}
    return {
        agent["name"]: _words(agent) for agent in document.get("agents", []) if agent["name"] not in shared
    }


def _words(agent: Document) -> set[str]:
    telling = (value for field, value in agent.items() if field not in UNTELLING)
    return {word for value in telling for word in re.findall(r"\w+", as_text(value))}


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one or other else 1
