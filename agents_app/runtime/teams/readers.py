"""The agents that read a state key, and making them follow when the key is renamed."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from agents_app.engine.agents import kinds
from agents_app.engine.team import placeholders
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import to_json
from agents_app.runtime.teams.documents import Document


class Rename(NamedTuple):
    """Nothing sets the key `old` and nothing reads `new`, so the first may have become the second."""

    old: str
    new: str
    readers: list[str]  # of `old`


def likely_renames(spec: TeamSpec, keys: Iterable[str]) -> list[Rename]:
    """The renames that could have led to one of `keys`.

    They are read off the draft and not its history, so they hold however and whenever the key was changed.
    """
    if not (keys := list(filter(placeholders.is_name, keys))):
        return []
    written = {*spec.state, *(agent.output_key for agent in spec.agents)}
    known, read = {*written, *placeholders.BUILT_IN, placeholders.ITEM, "session"}, set()
    unset: dict[str, dict[str, None]] = defaultdict(dict)
    for agent in spec.agents:
        paths = [*placeholders.paths(agent.instruction), *placeholders.paths(to_json(agent.arguments))]
        for path in [*paths, *(path for _, path in kinds.get(agent.kind).reads(agent))]:
            if key := placeholders.key_of(path, known):
                read.add(key)
            else:
                unset[path.partition(".")[0]][agent.name] = None
    return [Rename(old, new, list(names)) for new in keys if new not in read for old, names in unset.items()]


def follow(document: Document, old: str, new: str) -> None:
    """Make every agent that reads the key `old` read `new`."""
    for agent in document["agents"]:
        for field in agent.keys() & {"instruction", "arguments"}:
            agent[field] = _renamed(agent[field], old, new)
        for field in agent.keys() & {"state_key", "items", "result"}:
            agent[field] = placeholders.with_key(agent[field], old, new)
        if until := agent.get("until"):
            until["key"] = placeholders.with_key(until["key"], old, new)


def _renamed(template: Any, old: str, new: str) -> Any:
    if isinstance(template, dict):
        return {name: _renamed(value, old, new) for name, value in template.items()}
    if isinstance(template, list):
        return [_renamed(value, old, new) for value in template]
    return placeholders.rename(template, old, new) if isinstance(template, str) else template
