"""JSON Schema: whether one is usable, and whether a value fits it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from agents_app.engine.spec import Schema
from agents_app.engine.text import shorten

MOST_MISSES_TOLD = 5

# An empty registry has no way to fetch, so a `$ref` can only point into its own schema.
_NO_REMOTE: Registry[Any] = Registry()


def fault(schema: Schema) -> str | None:
    """Why this is not a usable schema, or None."""
    if not isinstance(schema.get("$schema", ""), str):
        return "$schema must be text"
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return _located(error.absolute_path, error.message)
    for reference in _references(schema):
        if _resolve(schema, reference) is None:
            return f"$ref “{reference}” points to nothing in this schema"
    return None


def typed(schema: Schema) -> Schema:
    """Without a type, JSON Schema would let any plain text pass for the fields."""
    has_fields = "properties" in schema or "required" in schema
    return {"type": "object", **schema} if has_fields else schema


def miss(schema: Schema, value: Any) -> str | None:
    """How `value` fails to fit, or None."""
    return "; ".join(_located(path, message) for path, message in misses(schema, value)) or None


def misses(schema: Schema, value: Any) -> list[tuple[tuple[str | int, ...], str]]:
    """The first few ways in which `value` fails to fit, each with its path into the value."""
    validator = validator_for(schema, Draft202012Validator)(schema, registry=_NO_REMOTE)
    try:
        errors = list(islice(validator.iter_errors(value), MOST_MISSES_TOLD))
    except (Unresolvable, RecursionError):
        return [((), "the schema has a $ref that leads nowhere")]
    return [(tuple(error.absolute_path), error.message) for error in errors]


def alternatives(schema: Any, root: Schema) -> list[Schema]:
    """A part of the schema `root`, with all that it refers to or combines."""
    return list(_alternatives(schema, root))


def _alternatives(schema: Any, root: Schema, depth: int = 0) -> Iterator[Schema]:
    if not isinstance(schema, dict) or depth > 4:
        return
    yield schema
    if isinstance(schema.get("$ref"), str):
        yield from _alternatives(_resolve(root, schema["$ref"]), root, depth + 1)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for option in schema.get(keyword, []):
            yield from _alternatives(option, root, depth + 1)


def _resolve(root: Schema, reference: str) -> Any:
    try:
        return _NO_REMOTE.resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except (Unresolvable, ValueError, TypeError):
        return None


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("$ref"), str):
            yield node["$ref"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _references(child)


def _located(path: Any, message: str) -> str:
    where = ".".join(map(str, path))
    return shorten(f"{where}: {message}" if where else message, 400)
