"""Opening a connection in a version of the protocol that the server speaks."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import INTERNAL_ERROR, PARSE_ERROR

from agents_app.adapters.tools.errors import first_of
from agents_app.adapters.tools.mcp.repairs import repair


@asynccontextmanager
async def connect(transport: Callable[[], Any]) -> AsyncIterator[Client]:
    """`initialize` comes first, and `server/discover` only where that is refused.

    The SDK would try them the other way round, but a server made with an early release of it, such as 1.2,
    crashes on a method that it does not know.
    """
    async with AsyncExitStack() as stack:
        try:
            client = await stack.enter_async_context(_client(transport(), "legacy"))
        except Exception as error:
            if not _is_refusal(first_of(error)):
                raise
            client = await stack.enter_async_context(_client(transport(), "auto"))
        yield client


def _client(transport: Any, mode: str) -> Client:
    # Checking a result against its schema would list the tools on every call.
    return Client(transport, mode=mode, cache=None, validate_tool_results=False, middleware=[repair])


def _is_refusal(error: BaseException) -> bool:
    """Servers without `initialize` differ in their code for it, so this rules out the mere failures."""
    is_answer = isinstance(error, MCPError) and error.code not in (INTERNAL_ERROR, PARSE_ERROR)
    return is_answer and not isinstance(error, ConnectionClosedError)
