"""Turning OpenAPI's schemas into JSON Schema that stands alone and describes a request."""

import math
import re
from typing import Any

from agents_app.adapters.tools.openapi.document import Document, Node, mapping, sequence, text_of
from agents_app.engine.caching import cached_up_to
from agents_app.engine.team.schemas import check_schema
from agents_app.engine.team.spec import Schema
from agents_app.engine.text import as_text

# A model is sent a tool's schema with every request, so it must stay small however its references multiply.
MAX_SCHEMAS = 1000
MAX_CHOICES = 500
MAX_DESCRIPTION = 600

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_BOUNDS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}


class TooManySchemas(Exception):
    pass


class Converter:
    """Converts the schemas of one operation. References are written out, and only recursive ones are kept.

    Below `max_depth` levels, a value is described by its type alone. A keyword that is not understood is left
    out, since the API checks each request itself.
    """

    def __init__(self, document: Document, max_depth: int) -> None:
        self.document = document
        self.max_depth = max_depth
        self.definitions: dict[str, Schema] = {}
        self.is_cut = False
        self._names: dict[str, str] = {}
        self._count = 0

    def convert(self, node: Any, depth: int = 0, within: tuple[str, ...] = ()) -> Schema:
        """Raises Unsupported and TooManySchemas. `within` holds the references that are being written out."""
        return _without_read_only(self._convert(mapping(node), depth, within))

    def _convert(self, node: Node, depth: int, within: tuple[str, ...], steps: int = 0) -> Schema:
        size = (
            1 + (len(node) + sum(len(sequence(node.get(key))) for key in ("enum", "required", "type"))) // 50
        )
        self.document.count_schemas(size)
        self._count += size
        if self._count > MAX_SCHEMAS or steps > 30:
            raise TooManySchemas
        parts = []
        if isinstance(reference := node.get("$ref"), str):
            target = mapping(self.document.lookup(reference))
            self.document.resolve(node)  # References that only lead to each other are refused.
            if reference not in within:
                parts.append(self._convert(target, depth, (*within, reference), steps + 1))
            elif not node.get("readOnly"):
                parts.append(self._recursion(reference, target, depth))
        parts += [
            self._convert(mapping(part), depth, within, steps + 1) for part in sequence(node.get("allOf"))
        ]
        own = _constraints(node)
        if not own.get("readOnly"):
            own |= self._children(node, depth, within)
        schema: Schema = {}
        for part in [*parts, own]:
            schema = _merged(schema, part)
        return _or_null(schema) if node.get("nullable") is True else schema

    def _children(self, node: Node, depth: int, within: tuple[str, ...]) -> Schema:
        options = sequence(node.get("anyOf")) or sequence(node.get("oneOf"))
        properties, items, others = (
            mapping(node.get(k)) for k in ("properties", "items", "additionalProperties")
        )
        if depth >= self.max_depth:
            self.is_cut |= bool(options or properties or items or others)
            return {}
        schema: Schema = {}
        if properties:
            schema["properties"] = {
                name: self.convert(each, depth + 1, within) for name, each in properties.items()
            }
        if items:
            schema["items"] = self.convert(items, depth + 1, within)
        if others:
            schema["additionalProperties"] = self.convert(others, depth + 1, within)
        elif node.get("additionalProperties") in (True, {}):
            schema["additionalProperties"] = True
        if options:
            # The options of a oneOf often overlap, and are told apart only by a discriminator.
            schema["anyOf"] = [self.convert(option, depth + 1, within) for option in options]
        return schema

    def _recursion(self, reference: str, target: Node, depth: int) -> Schema:
        if reference not in self._names:
            name = re.sub(r"\W", "_", reference.rpartition("/")[2], flags=re.ASCII)
            name = self._names[reference] = (
                f"{name}_{len(self._names)}" if name in self._names.values() else name
            )
            self.definitions[name] = self.convert(target, depth, (reference,))
        return {"$ref": f"#/$defs/{self._names[reference]}"}


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return declared if isinstance(declared, list) else [declared]


def is_file(schema: Schema) -> bool:
    """Whether a converted schema is that of a file, or of a list of files."""
    return any(each.get("format") == "binary" for each in (schema, schema.get("items", {})))


def _constraints(node: Node) -> Schema:
    """The keywords that hold no other schema."""
    schema: Schema = {}
    if types := [name for name in _TYPES if name in types_of(node)]:
        schema["type"] = types[0] if len(types) == 1 else types
    if description := text_of(node.get("description"), MAX_DESCRIPTION):
        schema["description"] = description
    if isinstance(node.get("format"), str):
        schema["format"] = node["format"]
    if node.get("type") == "file" or ("contentMediaType" in node and "contentEncoding" not in node):
        schema["format"] = "binary"
    choices = [node["const"]] if "const" in node else sequence(node.get("enum"))
    if 0 < len(choices) <= MAX_CHOICES:
        # In YAML, the choices of a string are often left unquoted.
        is_text = set(types) - {"null"} == {"string"}
        schema["enum"] = [as_text(each) if is_text and each is not None else each for each in choices]
    if isinstance(node.get("default"), str | int | float) and len(str(node["default"])) <= MAX_DESCRIPTION:
        schema["default"] = node["default"]
    if isinstance(node.get("pattern"), str) and _is_pattern(node["pattern"]):
        schema["pattern"] = node["pattern"]
    schema |= {key: node[key] for key in _COUNTS if type(node.get(key)) is int and node[key] >= 0}
    schema |= {key: True for key in ("uniqueItems", "readOnly") if node.get(key) is True}
    if required := [text_of(name) for name in sequence(node.get("required"))]:
        schema["required"] = list(dict.fromkeys(required))
    return schema | _bounds(node)


def _bounds(node: Node) -> Schema:
    schema: Schema = {}
    for inclusive, exclusive in _BOUNDS.items():
        if _is_number(node.get(inclusive)):  # In 3.0, the exclusive keyword is a switch for the other.
            schema[exclusive if node.get(exclusive) is True else inclusive] = node[inclusive]
        if _is_number(node.get(exclusive)):
            schema[exclusive] = node[exclusive]
    return schema


def _merged(one: Schema, other: Schema) -> Schema:
    """A schema for values that fit both. Where they disagree, the later holds."""
    merged = one | other
    if "properties" in one and "properties" in other:
        first, second = one["properties"], other["properties"]
        merged["properties"] = {n: _merged(first.get(n, {}), second.get(n, {})) for n in first | second}
    if "required" in one and "required" in other:
        merged["required"] = list(dict.fromkeys(one["required"] + other["required"]))
    return merged


def _or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "anyOf"}:
        outer: Schema = {key: schema[key] for key in ("description", "readOnly") if key in schema}
        return {**outer, "anyOf": [{k: v for k, v in schema.items() if k not in outer}, {"type": "null"}]}
    if "type" in schema and "null" not in types_of(schema):
        schema = schema | {"type": [*types_of(schema), "null"]}
    if None not in schema.get("enum", [None]):
        schema = schema | {"enum": [*schema["enum"], None]}
    return schema


def _without_read_only(schema: Schema) -> Schema:
    """Drop the properties that only a response has, even if they are required there."""
    properties = schema.get("properties", {})
    if not (dropped := {name for name, each in properties.items() if each.get("readOnly")}):
        return schema
    schema = schema | {"properties": {name: each for name, each in properties.items() if name not in dropped}}
    required = [name for name in schema.pop("required", []) if name not in dropped]
    return schema | {"required": required} if required else schema


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


@cached_up_to(1_000_000)
def _is_pattern(pattern: str) -> bool:
    return check_schema({"pattern": pattern}) is None
