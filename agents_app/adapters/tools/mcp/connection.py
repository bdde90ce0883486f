"""What both MCP transports share: the handshake, repairs to answers, and the wording of failures."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import INTERNAL_ERROR, PARSE_ERROR, ContentBlock
from pydantic import TypeAdapter, ValidationError

from agents_app.adapters.redaction import Redactor
from agents_app.adapters.tools.errors import ToolError, describe, unwrap_group
from agents_app.adapters.tools.mcp.servers import Server, SessionExpired
from agents_app.engine.text import as_text

MAX_CAUSE_LENGTH = 10_000


Json = dict[str, Any]

_BLOCK: TypeAdapter[ContentBlock] = TypeAdapter(ContentBlock)
_DECORATION = {"annotations", "icons", "_meta"}  # Optional, and of no use to a model.


@asynccontextmanager
async def connect(transport: Callable[[], Any]) -> AsyncIterator[Client]:
    """Connect with `initialize`, and try `server/discover` only if that is refused.

    The SDK would try them the other way round, but a server made with an early release of it, such as 1.2,
    crashes on a method that it does not know.
    """
    async with AsyncExitStack() as stack:
        try:
            client = await stack.enter_async_context(_client(transport(), "legacy"))
        except Exception as error:
            if not _is_refusal(unwrap_group(error)):
                raise
            client = await stack.enter_async_context(_client(transport(), "auto"))
        yield client


async def repair(message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
    """Client middleware that puts answers which bend the protocol into a form that the SDK accepts.

    The SDK validates an answer as a whole. One odd tool would hide all of a server's tools, and one odd part
    would turn the result of a call that has already run into an error.
    """
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        return {**result, "tools": [_repair_tool(tool) for tool in result["tools"] if isinstance(tool, dict)]}
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        return _repair_result(result)
    return result


@contextmanager
def as_tool_errors(server: Server) -> Iterator[None]:
    try:
        yield
    except SessionExpired:
        raise
    except Exception as error:
        cause = Redactor(server.secrets).excerpt(explain(error), MAX_CAUSE_LENGTH)
        raise ToolError(f"The MCP server “{server.name}” failed. {cause}") from None


def explain(error: BaseException) -> str:
    error = unwrap_group(error)
    # Pydantic quotes the input cut short, and a secret that has been cut cannot be masked.
    if isinstance(error, ValidationError) or (isinstance(error, MCPError) and error.code == PARSE_ERROR):
        return "Its answer does not follow the protocol."
    if isinstance(error, MCPError):
        details = as_text(error.error.data) if error.error.data else ""
        return str(error) if details in str(error) else f"{error} ({details})"
    return str(error) if isinstance(error, ToolError) else describe(error)


def _client(transport: Any, mode: str) -> Client:
    # Checking a result against its schema would list the tools on every call.
    return Client(transport, mode=mode, cache=None, validate_tool_results=False, middleware=[repair])


def _is_refusal(error: BaseException) -> bool:
    """Whether the server refused `initialize`. Servers differ in the code, so this rules out failures."""
    is_answer = isinstance(error, MCPError) and error.code not in (INTERNAL_ERROR, PARSE_ERROR)
    return is_answer and not isinstance(error, ConnectionClosedError)


def _repair_tool(tool: Json) -> Json:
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


def _repair_result(result: Json) -> Json:
    content, structured = result.get("content") or [], result.get("structuredContent")
    if structured is None and not result.keys() & {"content", "structuredContent"}:
        structured = {
            key: value for key, value in result.items() if key not in ("_meta", "isError", "resultType")
        } or None
    if not isinstance(structured, dict | None):
        structured = {"result": structured}  # Revisions before 2026 allow only an object.
    return {
        **result,
        "content": [_repair_block(block) for block in (content if isinstance(content, list) else [content])],
        "structuredContent": structured,
        "isError": bool(result.get("isError")),
    }


def _repair_block(block: Any) -> Json:
    if isinstance(block, dict):
        block = {key: value for key, value in block.items() if key not in _DECORATION}
    try:
        return _BLOCK.validate_python(block).model_dump(by_alias=True, mode="json", exclude_none=True)
    except ValidationError:
        return {"type": "text", "text": as_text(block)}
