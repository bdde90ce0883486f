"""The operations on an MCP server, each sent over the transport that the server uses."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from mcp import Client, MCPError
from mcp.types import CallToolResult, Tool

from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp import stdio, streamable
from agents_app.adapters.tools.mcp.servers import HttpServer, HttpSession, Server

T = TypeVar("T")

MAX_TOOLS = 1000


@dataclass(frozen=True)
class Operations:
    server: Server

    async def list_tools(self) -> list[Tool]:
        return await self._use(_all_pages)

    async def call_tool(
        self, tool: str, arguments: dict[str, Any], session: HttpSession | None
    ) -> CallToolResult:
        if session and isinstance(self.server, HttpServer):
            return await streamable.call_in_session(self.server, session, tool, arguments)
        return await self._use(lambda client: client.call_tool(tool, arguments))

    async def open_session(self) -> HttpSession | None:
        return await streamable.open_session(self.server) if isinstance(self.server, HttpServer) else None

    async def close_session(self, session: HttpSession) -> None:
        if isinstance(self.server, HttpServer):
            await streamable.close_session(self.server, session)

    async def _use(self, action: Callable[[Client], Awaitable[T]]) -> T:
        if isinstance(self.server, HttpServer):
            return await streamable.use(self.server, action)
        return await stdio.use(self.server, action)


async def _all_pages(client: Client) -> list[Tool]:
    """List the tools on every page.

    An empty cursor is as valid as any other, so it is followed. Some servers use it to mean the end of the
    list, and answer it with an error or with their first page.
    """
    tools: dict[str, Tool] = {}
    cursor: str | None = None
    followed = set()
    for _ in range(MAX_TOOLS):
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError:
            if cursor == "":
                return list(tools.values())
            raise
        known = len(tools)
        tools |= {tool.name: tool for tool in page.tools}
        if len(tools) > MAX_TOOLS:
            raise ToolError(f"It lists more than {MAX_TOOLS:,} tools.")
        cursor = page.next_cursor
        if cursor is None or (cursor in followed and len(tools) == known):
            return list(tools.values())
        followed.add(cursor)
    raise ToolError(f"Its list of tools has more than {MAX_TOOLS:,} pages.")
