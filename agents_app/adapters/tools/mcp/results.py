"""A tool's result as a value that a model can read."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agents_app.engine.text import from_json

if TYPE_CHECKING:
    from mcp.types import CallToolResult, ContentBlock


def value_of(result: "CallToolResult") -> Any:
    text = "\n\n".join(map(_text, result.content))
    structured = result.structured_content
    if structured is not None and not (text and (result.is_error or structured == {})):
        notes = {data: _text(block) for block in result.content if (data := _base64(block))}
        return _with_notes(_unwrapped(structured, text), notes)
    if text.startswith(("{", "[")):
        with suppress(ValueError):
            return from_json(text)
    return text


def _unwrapped(structured: Any, text: str) -> Any:
    """What is not an object comes wrapped in one: as `result` by the SDK, and under any key by hand."""
    if isinstance(structured, dict) and len(structured) == 1:
        ((key, value),) = structured.items()
        if key == "result" or (text and value == text):
            return value
    return structured


def _text(block: "ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"{block.name}: {block.uri}"
    if block.type == "resource":
        return str(getattr(block.resource, "text", f"[{block.resource.uri}, which is not text]"))
    return f"[{block.mime_type} {block.type}, which is not text]"


def _base64(block: "ContentBlock") -> str:
    return str(
        getattr(block.resource, "blob", "") if block.type == "resource" else getattr(block, "data", "")
    )


def _with_notes(value: Any, notes: dict[str, str]) -> Any:
    """Servers repeat a picture in their structured result, where it would fill a model's context."""
    if isinstance(value, dict):
        return {key: _with_notes(item, notes) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_notes(item, notes) for item in value]
    return notes.get(value, value) if isinstance(value, str) else value
