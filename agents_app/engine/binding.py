"""Bound arguments: those that a tool's `bind` fills, and that no model, hook or approver can set."""

from collections.abc import Mapping
from typing import Any

from agents_app.engine.team import placeholders, schemas
from agents_app.engine.team.spec import BaseTool, HttpTool, Schema
from agents_app.engine.text import as_text, json_or_text, shorten, to_json

# The placeholders whose values differ between a session and its fork, or an eval made from it.
_VARYING = {"session.id", "now", "today"}


class CannotBind(Exception):
    """The message is for the model, so it never holds the value."""


def open_parameters(tool: BaseTool) -> Schema:
    """The schema of the arguments that are left for a model to fill."""
    if not tool.bind:
        return tool.parameters
    declared = tool.parameters.get("properties", {})
    hidden = {f"#/properties/{name}": declared[name] for name in tool.bind if name in declared}
    schema: Schema = _without(_with_references_replaced(tool.parameters, hidden), tool)
    return schema


def reserved_names(tool: BaseTool) -> frozenset[str]:
    """The names, case-folded, under which an argument could reach the tool in place of a bound one."""
    placements = tool.send if isinstance(tool, HttpTool) else {}
    sent_as = (placements[name].name for name in tool.bind if name in placements)
    return frozenset(name.casefold() for name in (*tool.bind, *sent_as) if name)


def fill(tool: BaseTool, variables: Mapping[str, Any], settled: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the bound arguments, except that those in `settled` are kept. Raises CannotBind."""
    return {name: settled[name] if name in settled else _value(tool, name, variables) for name in tool.bind}


def comparable(tool: BaseTool | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments by which a call is recognised as the same call in another session."""
    bind = tool.bind if tool else {}
    varying = [name for name in bind if _VARYING.intersection(placeholders.paths(to_json(bind[name])))]
    return {name: value for name, value in arguments.items() if name not in varying}


def _value(tool: BaseTool, name: str, variables: Mapping[str, Any]) -> Any:
    template = tool.bind[name]
    subject = f"its argument “{name}” is bound to {shorten(as_text(template), 200)}"
    # Each placeholder is tested, or `customer-{session.user}` would be one customer for everybody.
    for path in placeholders.required_keys(to_json(template)):
        if _is_empty(placeholders.fill_value(f"{{{path}?}}", variables)):
            whose = "this session has no end user" if path == "session.user" else f"{{{path}}} is empty"
            raise CannotBind(f"{subject}, and {whose}")
    if _is_empty(value := placeholders.fill_value(template, variables)):
        raise CannotBind(f"{subject}, which is empty")
    # Only an exact spelling changes its type, so that the ids “7” and “007” do not become the same number.
    schema = {
        key: part for key, part in tool.parameters.items() if key in ("properties", "$defs", "definitions")
    }
    for spelling in (value, json_or_text(value) if isinstance(value, str) else as_text(value)):
        if as_text(spelling) == as_text(value) and not schemas.validation_error(schema, {name: spelling}):
            return spelling
    raise CannotBind(f"{subject}, whose value does not fit that parameter")


def _is_empty(value: Any) -> bool:
    return not value.strip() if isinstance(value, str) else value in (None, [], {})


def _without(schema: Any, tool: BaseTool) -> Any:
    if not isinstance(schema, dict):
        return schema
    rest = dict(schema)
    if "properties" in rest:
        rest["properties"] = {
            name: part for name, part in rest["properties"].items() if name not in tool.bind
        }
    if isinstance(rest.get("required"), list):
        rest["required"] = [name for name in rest["required"] if name not in tool.bind]
    for keyword in rest.keys() & {"allOf", "anyOf", "oneOf"}:
        rest[keyword] = [_without(option, tool) for option in rest[keyword]]
    return {keyword: part for keyword, part in rest.items() if (keyword, part) != ("required", [])}


def _with_references_replaced(schema: Any, targets: Mapping[str, Any]) -> Any:
    """Zod describes a parameter by referring to an earlier one of its type, which may be a bound one."""
    if isinstance(schema, list):
        return [_with_references_replaced(item, targets) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(reference := schema.get("$ref"), str) and isinstance(targets.get(reference), dict):
        return targets[reference] | {key: part for key, part in schema.items() if key != "$ref"}
    return {key: _with_references_replaced(part, targets) for key, part in schema.items()}
