"""JSON Schema: checking that a schema is usable, and validating values against one."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any

import regex
from jsonschema import (
    Draft4Validator,
    Draft7Validator,
    Draft202012Validator,
    FormatChecker,
    SchemaError,
    ValidationError,
)
from jsonschema.validators import extend, validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from agents_app.engine.caching import cached_up_to
from agents_app.engine.team.spec import Schema
from agents_app.engine.text import shorten, to_json

MAX_ERRORS = 5

Draft = Any  # one of jsonschema's validator classes

# An empty registry has no way to fetch, so a `$ref` can only point into its own schema.
_NO_REMOTE: Registry[Any] = Registry()
_PATTERNS = FormatChecker(formats=())
_PATTERNS.checks("regex")(lambda pattern: not isinstance(pattern, str) or _compiled(pattern) is not None)


def check_schema(schema: Schema, *, checked_elsewhere: bool = False) -> str | None:
    """Return why this schema is unusable, or None.

    `checked_elsewhere` is for the schema of a server that validates calls itself. A pattern that cannot be
    read here, or a `$ref` to another document, is then left to that server.
    """
    if not isinstance(schema.get("$schema", ""), str):
        return "$schema must be text"
    draft, formats = _draft(schema), None if checked_elsewhere else _PATTERNS
    if error := _check_against_draft(draft, schema, formats):
        return error
    resource = _resource(schema, draft)
    for reference, target in _references(resource, _NO_REMOTE.resolver_with_root(resource)):
        if target is None and (reference.startswith("#") or not checked_elsewhere):
            return f"$ref “{reference}” points to nothing in this schema"
        if not isinstance(target, bool | None) and (error := _check_against_draft(draft, target, formats)):
            return f"$ref “{reference}”: {error}"
    return None


def typed(schema: Schema) -> Schema:
    """Add `type: object` to a schema with fields. Without it, any plain text would be valid."""
    has_fields = "properties" in schema or "required" in schema
    return {"type": "object", **schema} if has_fields else schema


def validation_error(schema: Schema, value: Any) -> str | None:
    """Describe how `value` fails the schema, or return None."""
    return "; ".join(_located(path, message) for path, message in validation_errors(schema, value)) or None


def validation_errors(schema: Schema, value: Any) -> list[tuple[tuple[str | int, ...], str]]:
    """Return the first few errors in `value`, each with its path into the value."""
    # With `$schema` left in, a `$ref` to the root would switch back to jsonschema's own keywords.
    root = {keyword: part for keyword, part in schema.items() if keyword != "$schema"}
    validator = _validator(_draft(schema))(root, registry=_NO_REMOTE)
    try:
        errors = list(islice(validator.iter_errors(value), MAX_ERRORS))
    except RecursionError:
        return [((), "the schema has a $ref that leads nowhere")]
    except re.error:
        return []  # `unevaluatedProperties` reads patterns with `re`, whatever keywords it is given.
    return [(tuple(error.absolute_path), error.message) for error in errors]


def alternatives(schema: Any, root: Schema) -> list[Schema]:
    """Return a subschema of `root`, followed by every subschema that it refers to or combines."""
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


def _draft(schema: Schema) -> Draft:
    return _draft_of_text(to_json(schema))


@cached_up_to(5_000_000)
def _draft_of_text(text: str) -> Draft:
    """Return the draft that the schema names, or else the newest that accepts it. Many name none."""
    schema = json.loads(text)
    named = validator_for(schema, Draft202012Validator)
    drafts = (named, Draft202012Validator, Draft7Validator, Draft4Validator)
    return next((draft for draft in drafts if not _check_against_draft(draft, schema)), named)


def _check_against_draft(draft: Draft, schema: Any, formats: FormatChecker | None = None) -> str | None:
    try:
        draft.check_schema(schema, format_checker=formats)
    except SchemaError as error:
        return _located(error.absolute_path, error.message)
    return None


@cache
def _validator(draft: Draft) -> Draft:
    """Build a validator that uses `regex`, because `re` refuses other languages' syntax, such as \\p{L}."""

    def pattern(validator: Any, wanted: str, value: Any, schema: Schema) -> Iterator[ValidationError]:
        if isinstance(value, str) and _matches(wanted, value) is False:
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def pattern_properties(
        validator: Any, parts: Schema, value: Any, schema: Schema
    ) -> Iterator[ValidationError]:
        for name in value if isinstance(value, dict) else ():
            for wanted, part in parts.items():
                if _matches(wanted, name):
                    yield from validator.descend(value[name], part, path=name, schema_path=wanted)

    def additional_properties(
        validator: Any, part: Any, value: Any, schema: Schema
    ) -> Iterator[ValidationError]:
        if isinstance(value, dict):
            patterns = schema.get("patternProperties", {})
            matched = [name for name in value if any(_matches(each, name) is not False for each in patterns)]
            known = {"properties": {*schema.get("properties", {}), *matched}}
            yield from draft.VALIDATORS["additionalProperties"](validator, part, value, known)

    def reference(validator: Any, target: str, value: Any, schema: Schema) -> Iterator[ValidationError]:
        with suppress(Unresolvable):  # `check_schema` allows this only if a server checks the value.
            yield from draft.VALIDATORS["$ref"](validator, target, value, schema)

    keywords = {
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
        "multipleOf": _multiple_of,
        "$ref": reference,
    }
    return extend(draft, keywords)  # type: ignore[no-untyped-call]


def _multiple_of(validator: Any, step: float, value: Any, schema: Schema) -> Iterator[ValidationError]:
    # Compare the decimals as written, because in binary 19.99 is not a multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _matches(pattern: str, text: str) -> bool | None:
    """Whether the pattern matches, or None if it cannot be compiled."""
    compiled = _compiled(pattern)
    return None if compiled is None else compiled.search(text) is not None


def _compiled(pattern: str) -> Any:
    try:
        return regex.compile(pattern.replace("[^]", r"[\s\S]"))  # JavaScript's way to say “any character”
    except regex.error:
        return None


def _resource(schema: Schema, draft: Draft) -> Resource[Any]:
    return specification_with(draft.ID_OF(draft.META_SCHEMA)).create_resource(schema)


def _resolve(root: Schema, reference: str) -> Any:
    return _lookup(_NO_REMOTE.resolver_with_root(_resource(root, _draft(root))), reference)


def _lookup(resolver: Any, reference: str) -> Any:
    try:
        return resolver.lookup(reference).contents
    except (Unresolvable, ValueError, TypeError):
        return None


def _references(
    resource: Resource[Any], resolver: Any, seen: set[int] | None = None
) -> Iterator[tuple[str, Any]]:
    """Yield each `$ref` with its target, once per target. Skip those in examples and defaults."""
    seen = set() if seen is None else seen
    if isinstance(reference := resource.contents.get("$ref"), str):
        target = _lookup(resolver, reference)
        if target is None or id(target) not in seen:
            seen.add(id(target))
            yield reference, target
    for part in resource.subresources():
        if isinstance(part.contents, dict):
            yield from _references(part, resolver.in_subresource(part), seen)


def _located(path: Any, message: str) -> str:
    where = ".".join(map(str, path))
    return shorten(f"{where}: {message}" if where else message, 400)
