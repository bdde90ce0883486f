"""The paths into state that an agent can use, as far as the team file shows them.

The builder offers these in its pickers, and the checks warn about any other.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from agents_app.engine.team import placeholders
from agents_app.engine.team.spec import AgentSpec, TeamSpec

MAX_DEPTH = 3  # of the fields that are listed below a key


class KnownPath(NamedTuple):
    source: str  # where the value comes from, in a sentence
    type: str = ""  # its JSON Schema type, if that is known
    choices: tuple[str, ...] = ()  # the only values that it can have, if a schema lists them
    has_fixed_fields: bool = False  # all its fields are listed too, so any other is a mistake


def known_paths(spec: TeamSpec, agent: AgentSpec) -> dict[str, KnownPath]:
    return paths_inside(spec, enclosing_for_each(spec, agent))


def paths_inside(spec: TeamSpec, loops: Sequence[str]) -> dict[str, KnownPath]:
    """The paths known inside these for_each workflows. An output key in an item is known only there."""
    known: dict[str, KnownPath] = {}
    for key, value in spec.state.items():
        known.update(_value_paths(key, value))
    for writer in spec.agents:
        if writer.output_key and enclosing_for_each(spec, writer)[:1] in ([], *([each] for each in loops)):
            schema = writer.output_schema or ({"type": "array"} if writer.kind == "for_each" else {})
            known.update(_schema_paths(writer.output_key, schema, f"The answer of {writer.name}."))
    if loops:
        loop = spec.agents_by_name[loops[0]]
        known.update(_schema_paths(placeholders.ITEM, _item_schema(spec, loop), f"The item of {loop.name}."))
    return known | {path: KnownPath(meaning) for path, meaning in placeholders.BUILT_IN.items()}


def is_known(path: str, known: dict[str, KnownPath]) -> bool:
    key = placeholders.key_of(path, known)
    return key is not None and (key == path or not known[key].has_fixed_fields)


def enclosing_for_each(spec: TeamSpec, agent: AgentSpec) -> list[str]:
    """The names of the for_each workflows that the agent runs inside, the nearest first."""
    names: list[str] = []
    while (caller := spec.callers.get(agent.name)) and caller.name not in names:  # A draft may have a cycle.
        names.append((agent := caller).name)
    return [name for name in names if spec.agents_by_name[name].kind == "for_each"]


def _value_paths(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, KnownPath]]:
    yield path, KnownPath("The starting state.", "array" if isinstance(value, list) else "")
    if isinstance(value, dict) and depth < MAX_DEPTH:
        for name, field in value.items():
            yield from _value_paths(f"{path}.{name}", field, depth + 1)


def _schema_paths(path: str, schema: Any, source: str, depth: int = 0) -> Iterator[tuple[str, KnownPath]]:
    fields = _part(schema, "properties", dict) if depth < MAX_DEPTH else {}
    choices = tuple(each for each in _part(schema, "enum", list) if isinstance(each, str))
    is_open = (
        not fields
        or schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}
        or schema.get("additionalProperties")
    )
    yield path, KnownPath(source, _part(schema, "type", str), choices, has_fixed_fields=not is_open)
    for name, field in fields.items():
        yield from _schema_paths(f"{path}.{name}", field, source, depth + 1)


def _item_schema(spec: TeamSpec, loop: AgentSpec) -> Any:
    schemas = {agent.output_key: agent.output_schema for agent in spec.agents if agent.output_key}
    if (key := placeholders.key_of(loop.items, schemas)) is None:
        return {}
    schema = schemas[key]
    for name in loop.items[len(key) :].split(".")[1:]:
        schema = _part(schema, "properties", dict).get(name)
    return _part(schema, "items", dict)


def _part(schema: Any, keyword: str, expected: type) -> Any:
    """A keyword's value, or an empty one, since the schema of a draft may be anything."""
    value = schema.get(keyword) if isinstance(schema, dict) else None
    return value if isinstance(value, expected) else expected()
