"""Turns Pydantic's validation errors into issues that name the agent or tool and the field."""

from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from agents_app.engine.issues import Issue, Path, suggestion
from agents_app.engine.team.spec import AgentSpec, Limits, SkillPin, TeamSpec, ToolSpec
from agents_app.engine.text import as_text, shorten

TOOL_KINDS: dict[str, type[BaseModel]] = {
    get_args(tool.model_fields["kind"].annotation)[0]: tool for tool in get_args(get_args(ToolSpec)[0])
}

_EXPECTED = {
    "string_type": "must be text",
    "list_type": "must be a list",
    "dict_type": "must be a mapping of names to values",
    "model_type": "must be a mapping of fields",
    "model_attributes_type": "must be a mapping of fields",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "int_from_float": "must be a whole number",
    "string_pattern_mismatch": "must be 1 to 64 letters (a–z), digits, _ or -",
}


def shape_issues(error: ValidationError, document: Any) -> list[Issue]:
    """The code of each issue is Pydantic's error type, such as "missing"."""
    return [_issue(details, document) for details in error.errors()]


def _issue(details: ErrorDetails, document: Any) -> Issue:
    path, model = _locate(details["loc"])
    if details["type"].startswith("union_tag"):
        path = (*path, "kind")
    owner, field = _owner_and_field(path, document)
    subject = f"{owner}: “{field}”" if field else owner
    detail = describe(details, model)
    if detail is None:  # Pydantic's own sentence is clear enough.
        subject, detail = f"{subject} is not valid:", f"{details['msg'][0].lower()}{details['msg'][1:]}."
    if not field:  # A form has no field to show the detail beside.
        subject, detail = "", f"{subject} {detail}"
    return Issue(details["type"], path, detail, subject=subject)


def _locate(location: Path) -> tuple[Path, type[BaseModel]]:
    """The path in the document, and the model whose fields are valid there."""
    match location:
        case ("tools", int(index), str(kind), *rest) if kind in TOOL_KINDS:
            return ("tools", index, *rest), TOOL_KINDS[kind]
        case ("agents", int(), *_):
            return location, AgentSpec
        case ("skills", int(), *_):
            return location, SkillPin
        case ("limits", _, *_):
            return location, Limits
    return location, TeamSpec


def _owner_and_field(path: Path, document: Any) -> tuple[str, str]:
    match path:
        case ("agents" | "tools" | "skills" as group, int(index), *rest):
            item = document[group][index]
            name = item.get("name") if isinstance(item, dict) else None
            label = f"“{shorten(as_text(name), 70)}”" if name else f"number {index + 1}"
            return f"{str(group)[:-1].capitalize()} {label}", str(rest[0]) if rest else ""
    return "The team", ".".join(map(str, path))


def describe(details: ErrorDetails, model: type[BaseModel]) -> str | None:
    """What is wrong with a field, as the end of a sentence about it, or None if Pydantic says it well."""
    kind, given = details["type"], shorten(as_text(details["input"]), 60)
    match kind:
        case "missing" | "union_tag_not_found":
            return "is missing."
        case "string_too_short" | "too_short":
            return "cannot be empty."
        case "extra_forbidden":
            return "is not a field." + suggestion(str(details["loc"][-1]), model.model_fields)
        case "union_tag_invalid":
            return f"must be one of {', '.join(TOOL_KINDS)}, not “{details['ctx']['tag']}”."
        case "literal_error" if given == details["ctx"]["expected"]:
            return f"must be {given}, without quotes."
        case "literal_error":
            return f"must be {details['ctx']['expected']}, not “{given}”."
    if kind in _EXPECTED:
        return f"{_EXPECTED[kind]}, not “{given}”." if given else f"{_EXPECTED[kind]}."
    return None
