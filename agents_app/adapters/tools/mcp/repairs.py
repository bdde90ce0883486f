"""Answers that bend the protocol, put into a form that the SDK accepts.

The SDK validates an answer as a whole. One odd tool would hide all of a server's tools, and one odd part
would turn the result of a call that has already run into an error.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp.types import ContentBlock
from pydantic import TypeAdapter, ValidationError

from agents_app.engine.text import as_text

Json = dict[str, Any]

_BLOCK: TypeAdapter[ContentBlock] = TypeAdapter(ContentBlock)
_DECORATION = {"annotations", "icons", "_meta"}  # Optional, and of no use to a model.


async def repair(message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
    """A middleware for the SDK's client."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        return {**result, "tools": [_tool(tool) for tool in result["tools"] if isinstance(tool, dict)]}
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        return _result(result)
    return result


def _tool(tool: Json) -> Json:
    schema = tool.get("inputSchema")
    # Go writes an empty collection as null, and PHP writes an empty object as [].
    schema = dict(schema) if isinstance(schema, dict) else {}
    if schema.get("properties") in (None, []):
        schema.pop("properties", None)
    if not isinstance(schema.get("required"), list):
        schema.pop("required", None)
    used = ("name", "title", "description", "annotations", "execution")
    return {
        **{key: tool[key] for key in used if tool.get(key) not in (None, [])},
        "inputSchema": {**schema, "type": "object"},
    }


def _result(result: Json) -> Json:
    content, structured = result.get("content") or [], result.get("structuredContent")
    if structured is None and not result.keys() & {"content", "structuredContent"}:
        structured = {
            key: value for key, value in result.items() if key not in ("_meta", "isError", "resultType")
        } or None
    if not isinstance(structured, dict | None):
        structured = {"result": structured}  # Revisions before 2026 allow only an object.
    return {
        **result,
        "content": [_block(block) for block in (content if isinstance(content, list) else [content])],
        "structuredContent": structured,
        "isError": bool(result.get("isError")),
    }


def _block(block: Any) -> Json:
    if isinstance(block, dict):
        block = {key: value for key, value in block.items() if key not in _DECORATION}
    try:
        return _BLOCK.validate_python(block).model_dump(by_alias=True, mode="json", exclude_none=True)
    except ValidationError:
        return {"type": "text", "text": as_text(block)}
