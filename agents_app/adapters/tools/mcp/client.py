"""Listing and calling a server's tools."""

import atexit
import hashlib
import re
from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from agents_app.adapters.tools import threads
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, TooLarge, ToolError
from agents_app.adapters.tools.mcp.results import value_of
from agents_app.adapters.tools.mcp.servers import Server
from agents_app.adapters.tools.redaction import Redactor
from agents_app.engine.spec import Schema
from agents_app.engine.text import as_text, clean

if TYPE_CHECKING:
    from mcp import Client

T = TypeVar("T")

MAX_TOOLS = 1000


@dataclass(frozen=True)
class Offer:
    """A tool as its server lists it."""

    name: str
    description: str
    parameters: Schema
    repeatable: bool
    destructive: bool
    needs_task: bool = False


async def list_tools(server: Server) -> list[Offer]:
    redactor = Redactor(server.secrets)

    async def all_pages(client: "Client") -> list[Offer]:
        offers: dict[str, Offer] = {}
        cursor = None
        while True:
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                hints = tool.annotations
                offers[tool.name] = Offer(
                    name=redactor.text(clean(tool.name)),
                    description=redactor.text(clean(tool.description or tool.title or "")).strip(),
                    parameters=redactor.value(clean(tool.input_schema)),
                    repeatable=bool(hints and (hints.read_only_hint or hints.idempotent_hint)),
                    destructive=bool(hints and hints.destructive_hint and not hints.read_only_hint),
                    needs_task=bool(tool.execution and tool.execution.task_support == "required"),
                )
            if len(offers) > MAX_TOOLS:
                raise ToolError(f"The MCP server “{server.name}” lists more than {MAX_TOOLS:,} tools.")
            if not (cursor := page.next_cursor):
                return list(offers.values())

    return await _using(server, all_pages)


async def call(server: Server, tool: str, arguments: dict[str, Any]) -> Any:
    result = await _using(server, lambda client: client.call_tool(tool, arguments))
    redactor = Redactor(server.secrets)
    value = clean(value_of(result))
    if len(as_text(value).encode()) > MAX_RESPONSE_BYTES:
        raise TooLarge
    if result.is_error:
        said = redactor.excerpt(as_text(redactor.value(value)), 4000)
        raise ToolError(said or "The tool failed and gave no reason.")
    return redactor.value(value)


@atexit.register
def stop_servers() -> None:
    """End every stdio server, since not all of them exit when their input closes."""
    if threads.has_loop("mcp"):
        from agents_app.adapters.tools.mcp import connections

        connections.stop_all()


def local_name(server: str, tool: str, taken: Container[str]) -> str:
    """A name that every provider accepts and that is not taken, as close to the server's own as can be."""
    plain, prefix = (re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_") for name in (tool, server))
    qualified = "_".join(filter(None, [prefix, plain]))
    for name in (plain, qualified):
        if plain and len(name) <= 64 and re.match("[A-Za-z]", name) and name not in taken:
            return name
    stem = plain if re.match("[A-Za-z]", plain) else f"mcp_{plain or prefix}".rstrip("_")
    digest = tool
    while True:
        digest = hashlib.sha256(f"{server}/{digest}".encode()).hexdigest()[:6]
        if (name := f"{stem[:57]}_{digest}") not in taken:
            return name


async def _using(server: Server, action: Callable[["Client"], Awaitable[T]]) -> T:
    async def run() -> T:
        from agents_app.adapters.tools.mcp import connections

        return await connections.use(server, action)

    # One loop for the process, so that pages and sessions share each stdio server.
    return await threads.on_loop("mcp", run())
