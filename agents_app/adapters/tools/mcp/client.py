"""Listing and calling the tools of an MCP server."""

import atexit
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from agents_app.adapters.redaction import Redactor
from agents_app.adapters.tools import threads
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, TooLarge, ToolError
from agents_app.adapters.tools.mcp.results import files_of, value_of
from agents_app.adapters.tools.mcp.servers import HttpServer, HttpSession, Server
from agents_app.engine.files.references import NewFile
from agents_app.engine.team.spec import Schema
from agents_app.engine.text import as_text, clean

if TYPE_CHECKING:
    from mcp.types import CallToolResult, Tool

    from agents_app.adapters.tools.mcp.operations import Operations

T = TypeVar("T")


@dataclass(frozen=True)
class ListedTool:
    """A tool as its server lists it."""

    name: str
    description: str
    parameters: Schema
    repeatable: bool
    destructive: bool
    needs_task: bool = False
    only_reads: bool = False


async def list_tools(server: Server) -> list[ListedTool]:
    redactor = Redactor(server.secrets)
    return [_listed_tool(tool, redactor) for tool in await _perform(server, lambda sdk: sdk.list_tools())]


async def call(
    server: Server,
    tool: str,
    arguments: dict[str, Any],
    session: HttpSession | None = None,
    *,
    for_model: bool = True,
    fetched: list[NewFile] | None = None,
) -> Any:
    """Call a tool. Raises ToolError, or SessionExpired if the server has forgotten `session`.

    Without `session`, a call over HTTP opens and closes a session of its own. The result's
    pictures and files are added to `fetched`.
    """
    result = await _perform(server, lambda sdk: sdk.call_tool(tool, arguments, session))
    # The result may be megabytes, so it is read on a thread.
    redactor = Redactor(server.secrets)
    value = await threads.on_thread(lambda: _read(result, redactor, for_model))
    if fetched is not None and any(block.type != "text" for block in result.content):
        fetched += await threads.on_thread(lambda: redactor.files(files_of(result, tool)))
    return value


async def open_session(server: HttpServer) -> HttpSession | None:
    """Open a session, or return None if the server keeps none."""
    return await _perform(server, lambda sdk: sdk.open_session())


async def close_session(server: HttpServer, session: HttpSession) -> None:
    await _perform(server, lambda sdk: sdk.close_session(session))


@atexit.register
def stop_servers() -> None:
    """End every stdio server, since not all of them exit when their input closes."""
    if threads.has_loop("mcp"):
        from agents_app.adapters.tools.mcp import stdio

        stdio.stop_all()


def _read(result: "CallToolResult", redactor: Redactor, for_model: bool) -> Any:
    value = clean(value_of(result, for_model or result.is_error))
    if len(as_text(value).encode()) > MAX_RESPONSE_BYTES:
        raise TooLarge
    value = redactor.value(value)
    if result.is_error:
        raise ToolError(as_text(value).strip() or "The tool failed and gave no reason.")
    return value


def _listed_tool(tool: "Tool", redactor: Redactor) -> ListedTool:
    hints = tool.annotations
    only_reads = bool(hints and hints.read_only_hint)
    description = tool.description or tool.title or (hints and hints.title) or ""
    return ListedTool(
        name=redactor.text(clean(tool.name)),
        description=redactor.text(clean(description)).strip(),
        parameters=redactor.value(clean(tool.input_schema)),
        repeatable=only_reads or bool(hints and hints.idempotent_hint),
        # By the specification, a tool is destructive unless its server says otherwise.
        destructive=not only_reads and not (hints and hints.destructive_hint is False),
        needs_task=bool(tool.execution and tool.execution.task_support == "required"),
        only_reads=only_reads,
    )


async def _perform(server: Server, operation: Callable[["Operations"], Awaitable[T]]) -> T:
    async def run() -> T:
        from agents_app.adapters.tools.mcp.connection import as_tool_errors
        from agents_app.adapters.tools.mcp.operations import Operations

        with as_tool_errors(server):
            return await operation(Operations(server))

    # One loop for the process, so that pages and sessions share each stdio server.
    return await threads.on_loop("mcp", run())
