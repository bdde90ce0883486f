"""What each of an ADK agent's own fields becomes."""

import re
from collections.abc import Iterator
from typing import Any

from agents_app.adapters.files.adk import models, names
from agents_app.engine.agents import kinds
from agents_app.engine.agents.kinds import Kind
from agents_app.engine.issues import suggestion
from agents_app.engine.text import as_text

KINDS: dict[str, Kind] = {
    "LlmAgent": "llm",
    "Agent": "llm",
    "SequentialAgent": "sequential",
    "ParallelAgent": "parallel",
    "LoopAgent": "loop",
}
ROUNDS_OF_AN_ENDLESS_LOOP = 10

_SCHEMAS = ("input_schema", "output_schema")
_SAME = (
    "description",
    "mode",
    "instruction",
    "output_key",
    "include_contents",
    "disallow_transfer_to_parent",
    "disallow_transfer_to_peers",
    "max_iterations",
    *_SCHEMAS,
)
# By ADK's field, ours.
_BECOMES = {field: field for field in (*_SAME, "name", "model", "sub_agents", "tools")} | {
    "agent_class": "kind",
    "model_code": "model",
    "static_instruction": "instruction",
}

_PADDED_KEY = re.compile(r"(?<![$\\{])(\{\{?)\s*+((?:(?:user|app|temp):)?[^\W\d]\w*+\??)\s*+(\}\}?)")
_ARTIFACT = re.compile(r"\{\s*+(artifact\.[^{}]*+)\}")


def usable(fields: dict[str, Any], kind: Kind) -> dict[str, Any]:
    """Those that mean something to an agent of this kind."""
    return {field: value for field, value in fields.items() if _BECOMES.get(field) in kinds.get(kind).fields}


def carried_over(fields: dict[str, Any], kind: Kind) -> dict[str, Any]:
    fields = usable(fields, kind)
    agent = {"kind": kind} | {
        field: fields[field] for field in _SAME if field in fields and not _is_class(field, fields[field])
    }
    if isinstance(instruction := agent.get("instruction"), str):
        # ADK fills `{{ key }}` too, which would stay as typed here.
        agent["instruction"] = _PADDED_KEY.sub(r"\1\2\3", instruction)
    if isinstance(static := fields.get("static_instruction"), str):
        agent["instruction"] = f"{static.rstrip()}\n\n{as_text(agent.get('instruction', ''))}"
    if kind == "loop":
        agent.setdefault("max_iterations", ROUNDS_OF_AN_ENDLESS_LOOP)
    return agent


def losses(fields: dict[str, Any], kind: Kind) -> Iterator[tuple[str, str]]:
    """Each field that could not be carried over as it was, and what to say of it."""
    for field, value in fields.items():
        # ADK's visual builder writes empty lists for what was not chosen.
        if value != [] and (remark := _loss(field, value, kind)):
            yield field, remark
    if kind == "loop" and "max_iterations" not in fields:
        yield "agent_class", f"a loop needs a limit, so max_iterations is now {ROUNDS_OF_AN_ENDLESS_LOOP}."


def _loss(field: str, value: Any, kind: Kind) -> str | None:
    if field in _BECOMES and _BECOMES[field] not in kinds.get(kind).fields:
        return f"{field} was left out: an agent of kind {kind} has no use for it."
    if field in models.FIELDS:
        return models.loss(field, value)
    if _is_class(field, value):
        return (
            f"{field} is the Python class {names.of_code(value)} and was left out. "
            "Give its fields as a JSON Schema."
        )
    if field == "instruction" and (artifacts := _ARTIFACT.findall(as_text(value))):
        return f"there are no artifacts here, so nothing fills {names.of_code(artifacts)}."
    if field == "static_instruction" and not isinstance(value, str):
        return f"{field} was left out, since it is not plain text. Put its text in the instruction."
    if field in _BECOMES:
        return None
    if field.endswith(("_callbacks", "_callback")):
        return (
            f"{field} needs Python, so {names.of_code(value)} will not run, nor any check made there. "
            "A guard or a hook may do the job."
        )
    if field == "generate_content_config":
        settings = f", with {names.of_code(list(value))}" if value and isinstance(value, dict) else ""
        return f"{field} was left out{settings}. Set such parameters on a connection, on the Models page."
    return f"{names.quoted(field)} was left out.{suggestion(field, _BECOMES)}"


def _is_class(field: str, value: Any) -> bool:
    """As ADK tells a reference to a schema's class from a schema that is written out."""
    is_written_out = field in _SCHEMAS and isinstance(value, dict) and "name" not in value
    return field.removesuffix("_code") in _SCHEMAS and not is_written_out
