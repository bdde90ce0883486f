"""What each of an ADK agent's own fields becomes."""

from collections.abc import Iterator
from typing import Any

from agents_app.engine.problems import suggestion
from agents_app.engine.spec import Kind
from agents_app.engine.text import as_text, shorten

KINDS: dict[str, Kind] = {
    "LlmAgent": "llm",
    "Agent": "llm",
    "SequentialAgent": "sequential",
    "ParallelAgent": "parallel",
    "LoopAgent": "loop",
}
ROUNDS_OF_AN_ENDLESS_LOOP = 10

_SAME = (
    "description",
    "mode",
    "instruction",
    "output_key",
    "include_contents",
    "disallow_transfer_to_parent",
    "disallow_transfer_to_peers",
    "max_iterations",
)
_CONVERTED = ("agent_class", "name", "model", "sub_agents", "tools")


def class_name(written: Any) -> str:
    """ADK's own classes and tools by their short names, however they were written."""
    name = as_text(written).strip()
    return name.rpartition(".")[2] if name.startswith("google.adk.") else name


def model_name(written: Any) -> str:
    """A model as LiteLLM names it."""
    name = written.strip() if isinstance(written, str) else ""
    return (
        f"gemini/{name.removeprefix('models/')}" if name.startswith(("gemini-", "models/gemini-")) else name
    )


def carried_over(fields: dict[str, Any], kind: Kind) -> dict[str, Any]:
    agent = {"kind": kind} | {field: fields[field] for field in _SAME if field in fields}
    if isinstance(static := fields.get("static_instruction"), str):
        agent["instruction"] = f"{static.rstrip()}\n\n{as_text(fields.get('instruction', ''))}"
    if kind == "loop":
        agent.setdefault("max_iterations", ROUNDS_OF_AN_ENDLESS_LOOP)
    return agent


def losses(fields: dict[str, Any], kind: Kind) -> Iterator[tuple[str, str]]:
    """Each field that could not be carried over as it was, and what to say of it."""
    for field, value in fields.items():
        if remark := _loss(field, value):
            yield field, remark
    if kind == "loop" and "max_iterations" not in fields:
        yield "agent_class", f"a loop needs a limit, so max_iterations is now {ROUNDS_OF_AN_ENDLESS_LOOP}."


def _loss(field: str, value: Any) -> str | None:
    if field == "model_code" or (field == "model" and not isinstance(value, str)):
        return "its model is made in Python and was left out. Choose a model for it."
    if field in (*_SAME, *_CONVERTED) or (field == "static_instruction" and isinstance(value, str)):
        return None
    if field in ("input_schema", "output_schema"):
        return f"{field} is a Python class and was left out. Give its fields as a JSON Schema."
    if field.endswith(("_callbacks", "_callback")):
        return f"{field} needs Python and was left out, with any check that it made."
    if field == "generate_content_config":
        return f"{field} was left out. Set such parameters on a connection, on the Models page."
    return f"“{shorten(field, 60)}” was left out.{suggestion(field, {*_SAME, *_CONVERTED} - {field})}"
