"""Connections through the official SDK. Everything here runs on one event loop."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TextIO, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import PARSE_ERROR
from pydantic import ValidationError

from agents_app.adapters.tools import transfer
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, ToolError, describe, first_of
from agents_app.adapters.tools.mcp.handshake import connect
from agents_app.adapters.tools.mcp.last_words import last_words
from agents_app.adapters.tools.mcp.servers import NO_SSE, HttpServer, Server, StdioServer
from agents_app.adapters.tools.redaction import Redactor

T = TypeVar("T")
Action = Callable[[Client], Awaitable[T]]

IDLE_SECONDS = 600
STOP_SECONDS = 10
NO_REASON = "Server returned an error response"  # The SDK's stand-in where the server gave none.

_processes: dict[str, "_Process"] = {}


async def use(server: Server, action: Action[T]) -> T:
    try:
        if isinstance(server, HttpServer):
            return await _over_http(server, action)
        return await _process(server).use(action)
    except Exception as error:
        cause = Redactor(server.secrets).excerpt(_explain(error), 2000)
        raise ToolError(f"The MCP server “{server.name}” failed. {cause}") from None


def stop_all() -> None:
    """Call this from another thread. It returns once the processes have ended."""
    wait([process.stop() for process in list(_processes.values())], STOP_SECONDS)


async def _over_http(server: HttpServer, action: Action[T]) -> T:
    """A connection for each call: it is cheap, and a server that has restarted is never noticed."""
    url = transfer.parse_url(server.url)
    refused: int | None = None

    async def watch(response: httpx2.Response) -> None:
        nonlocal refused  # The SDK's own error leaves the status out.
        transfer.refuse_if_too_large(response)
        if response.request.method == "POST":
            refused = response.status_code if response.is_error else None

    try:
        async with transfer.client(server.headers, server.rules) as http:
            http.event_hooks["response"].append(watch)
            transport = partial(
                streamable_http_client, str(url), http_client=http, max_sse_event_size=MAX_RESPONSE_BYTES
            )
            async with connect(transport) as client:
                return await action(client)
    except Exception as group:
        error = first_of(group)
        if isinstance(error, httpx2.HTTPError):
            raise ToolError(transfer.explain(error, url)) from None
        if refused:
            raise ToolError(_refusal(refused, url, error)) from None
        if isinstance(error, ConnectionClosedError):
            raise ToolError("It closed the connection before it answered.") from None
        raise


def _refusal(status: int, url: httpx2.URL, error: BaseException) -> str:
    reason = httpx2.codes.get_reason_phrase(status)
    said = "" if str(error) in (reason, NO_REASON) else _explain(error).rstrip(".")
    answer = f"It answered HTTP {status} {reason}".strip() + (f": {said}." if said else ".")
    if status in (401, 403):
        return f"{answer} Give it a valid key in a header, often “Authorization: Bearer KEY”."
    if url.path.rstrip("/").endswith("/sse") and status < 500:
        return f"{answer} The address ends in /sse, and {NO_SSE}."
    if status in (404, 405) and not said:
        return f"{answer} Check the address's path, which is often /mcp."
    return answer


def _process(server: StdioServer) -> "_Process":
    running = _processes.get(server.name)
    if running is None or running.server != server or running.ended.is_set():
        running = _processes[server.name] = _Process(server)
    return running


class _Process:
    """A stdio server, kept between calls because it may be slow to start and may hold state."""

    def __init__(self, server: StdioServer) -> None:
        self.server = server
        self.ended = asyncio.Event()
        self._ready = asyncio.Event()
        self._client: Client | None = None
        self._failure = "It stopped."
        self._users = 0
        self._idle: asyncio.TimerHandle | None = None
        self._task = asyncio.create_task(self._live())

    async def use(self, action: Action[T]) -> T:
        self._users += 1
        if self._idle:
            self._idle.cancel()
        try:
            await self._ready.wait()
            if self._client:
                with suppress(ConnectionClosedError):
                    return await action(self._client)
            self.ended.set()
            await asyncio.wait([self._task])
            raise ToolError(self._failure)
        finally:
            self._users -= 1
            if not self._users:
                self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._stop)

    def stop(self) -> Future[None]:
        async def stop_and_wait() -> None:
            self._stop()
            await asyncio.wait([self._task])

        return asyncio.run_coroutine_threadsafe(stop_and_wait(), self._task.get_loop())

    def _stop(self) -> None:
        self.ended.set()
        if not self._ready.is_set():
            self._task.cancel()

    async def _live(self) -> None:
        """The SDK's contexts must be entered and left by one task, so this one holds them for all callers."""
        with tempfile.TemporaryFile("a+", encoding="utf-8") as stderr:
            try:
                async with connect(partial(self._transport, stderr)) as self._client:
                    self._ready.set()
                    await self.ended.wait()
            except OSError as error:
                self._failure = _not_started(self.server, error)
            except Exception as error:
                if not isinstance(first_of(error), ConnectionClosedError):
                    self._failure = _explain(error)
            finally:
                self._failure += self._last_words(stderr)
                self.ended.set()
                self._ready.set()

    @asynccontextmanager
    async def _transport(self, stderr: TextIO) -> AsyncIterator[Any]:
        """The SDK's transport, relayed so that an exit between calls is seen before the next one is sent."""
        server = self.server
        command = StdioServerParameters(
            command=server.command, args=[*server.args], env=server.env, cwd=server.cwd
        )
        send, receive = anyio.create_memory_object_stream[Any]()

        async def relay(messages: Any) -> None:
            with send, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in messages:
                    await send.send(message)
            if self._client:  # Before that, a refused handshake may be followed by another.
                self.ended.set()

        async with stdio_client(command, stderr) as (read, write), anyio.create_task_group() as tasks:
            tasks.start_soon(relay, read)
            with receive:
                yield receive, write
            tasks.cancel_scope.cancel()

    def _last_words(self, stderr: TextIO) -> str:
        stderr.buffer.seek(max(0, os.fstat(stderr.fileno()).st_size - 50_000))
        written = Redactor(self.server.secrets).text(stderr.buffer.read().decode(errors="replace"))
        tail = last_words(written)
        return f" Its last output: {tail}" if tail else ""


def _not_started(server: StdioServer, error: OSError) -> str:
    failure = f"It could not be started: {error.strerror}: {error.filename}."
    if not (isinstance(error, FileNotFoundError) and error.filename == server.command):
        return failure
    if " " in server.command and not server.args:
        return f"{failure} “command” is the program alone; its arguments go in “args”."
    return failure if os.sep in server.command else f"{failure} Install it, or give its full path."


def _explain(error: BaseException) -> str:
    error = first_of(error)
    # Pydantic quotes the input cut short, and a secret that has been cut cannot be masked.
    if isinstance(error, ValidationError) or (isinstance(error, MCPError) and error.code == PARSE_ERROR):
        return "Its answer does not follow the protocol."
    return str(error) if isinstance(error, ToolError | MCPError) else describe(error)
