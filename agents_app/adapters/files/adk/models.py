"""The model that an ADK agent names, as LiteLLM names it."""

from typing import Any

from agents_app.adapters.files.adk import names

FIELDS = ("model", "model_code")

_GOOGLES = ("gemini-", "gemma-")


def named_in(fields: dict[str, Any]) -> str:
    """Nothing if there is none, or if only Python could tell."""
    written = fields.get("model_code", fields.get("model"))
    if "model_code" in fields or not isinstance(written, str):
        written = _arguments(written).get("model")
    name = written.strip() if isinstance(written, str) else ""
    bare = name.removeprefix("models/")
    return f"gemini/{bare}" if bare.startswith(_GOOGLES) else name


def loss(field: str, value: Any) -> str | None:
    if field == "model" and isinstance(value, str):
        return None
    arguments = _arguments(value)
    if not isinstance(arguments.pop("model", None), str):
        return f"its model {names.of_code(value)} is made in Python and was left out. Choose a model for it."
    if arguments:
        return (
            f"its model's {names.of_code(list(arguments))} could not be carried over. "
            "Set that on a connection, on the Models page, and choose the connection as its model."
        )
    return None


def _arguments(reference: Any) -> dict[str, Any]:
    """Of ADK's own model classes, in the form that ADK 1 took: a list of {name, value}."""
    if not isinstance(reference, dict) or names.short(reference.get("name")) not in ("LiteLlm", "Gemini"):
        return {}
    listed = reference.get("args")
    entries = [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    return {str(entry.get("name", "model")): entry.get("value") for entry in entries}
