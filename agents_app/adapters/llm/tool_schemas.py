"""Tool definitions in a form that every provider accepts.

The engine validates arguments against the original schema, so a rule that is left out here still holds.
"""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from referencing import Registry
from referencing.jsonschema import DRAFT202012

from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.engine.effects import ToolDefinition
from agents_app.engine.team.spec import Schema

COMBINATORS = ("allOf", "anyOf", "oneOf")
NOT_AT_THE_TOP = {*COMBINATORS, "$ref", "$schema", "enum", "const", "not"}
# Routes that may lead to OpenAI's Responses API, if only behind a gateway.
MAY_REACH_OPENAI = ("openai", "azure", "openrouter", "litellm_proxy")


def arguments(
    definitions: tuple[ToolDefinition, ...], endpoint: Endpoint, responses_api: bool
) -> dict[str, Any]:
    """The arguments of LiteLLM's `acompletion` that offer these tools."""
    if not definitions:
        return {}
    schema_field = "parametersJsonSchema" if endpoint.route == "gemini" else "parameters"
    functions = [
        {
            "name": sent_name(tool.name, endpoint),
            "description": tool.description,
            schema_field: portable(tool.parameters),
        }
        for tool in definitions
    ]
    if endpoint.route == "gemini":
        # LiteLLM would convert to Gemini's older OpenAPI subset, which has no maps, recursion or open values.
        return {"extra_body": {"tools": [{"functionDeclarations": functions}]}}
    # The Responses API is strict unless told otherwise, and then every optional argument is required.
    lenient = {"strict": False} if responses_api or endpoint.route in MAY_REACH_OPENAI else {}
    return {"tools": [{"type": "function", "function": function | lenient} for function in functions]}


def sent_name(name: str, endpoint: Endpoint) -> str:
    """A tool's name as the provider accepts it.

    A history may hold any name that a model made up, and Gemini wants a letter or an underscore first.
    """
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name) or "_"
    if endpoint.route == "gemini" and name[0] in "-0123456789":
        name = f"_{name}"
    return name[:64]


def portable(schema: Schema) -> Schema:
    """A copy of the schema that is a plain object at the top, and in which every array has `items`."""
    plain = {key: value for key, value in schema.items() if key not in NOT_AT_THE_TOP}
    options: dict[str, list[Any]] = {}
    required: list[str] = []
    for branch, binding in _branches(schema, schema, binding=True):
        required += branch.get("required", []) if binding else []
        for name, field in branch.get("properties", {}).items():
            if field not in options.setdefault(name, []):
                options[name].append(field)
    fields = {name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in options.items()}
    plain |= {"type": "object", "properties": fields}
    if required:
        plain["required"] = list(dict.fromkeys(required))
    plain = deepcopy(plain)
    _give_lists_items(plain)
    return plain


def _branches(node: Any, root: Schema, binding: bool, depth: int = 0) -> Iterator[tuple[Schema, bool]]:
    """The schemas that describe the top object, and whether each must hold or is one of several options."""
    if not isinstance(node, dict) or depth > 4:
        return
    yield node, binding
    if "$ref" in node:
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(root))
        yield from _branches(resolver.lookup(node["$ref"]).contents, root, binding, depth + 1)
    for keyword in COMBINATORS:
        for option in node.get(keyword, []):
            yield from _branches(option, root, binding and keyword == "allOf", depth + 1)


def _give_lists_items(node: Any) -> None:
    if not isinstance(node, dict):
        return
    if "array" in node.get("type", ""):  # one type, or a list of them
        node.setdefault("items", {})
    named = [each for key in ("properties", "$defs", "definitions") for each in node.get(key, {}).values()]
    listed = [each for key in (*COMBINATORS, "prefixItems") for each in node.get(key, [])]
    for child in (*named, *listed, node.get("items"), node.get("additionalProperties")):
        _give_lists_items(child)
