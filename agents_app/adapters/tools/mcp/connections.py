"""Connections through the official SDK. Everything here runs on one event loop."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, suppress
from typing import Any, TextIO, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import PARSE_ERROR
from pydantic import ValidationError

from agents_app.adapters.tools import transfer
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, ToolError, describe
from agents_app.adapters.tools.mcp.servers import HttpServer, Server, StdioServer
from agents_app.adapters.tools.redaction import Redactor

T = TypeVar("T")
Action = Callable[[Client], Awaitable[T]]

IDLE_SECONDS = 600
STOP_SECONDS = 10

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
    refusal = ""

    async def watch(response: httpx2.Response) -> None:
        nonlocal refusal  # The SDK's own error leaves the status out.
        transfer.refuse_if_too_large(response)
        if response.request.method == "POST":
            refusal = f"HTTP {response.status_code} {response.reason_phrase}" if response.is_error else ""

    try:
        async with transfer.client(server.headers, server.rules) as http:
            http.event_hooks["response"].append(watch)
            transport = streamable_http_client(
                str(url), http_client=http, max_sse_event_size=MAX_RESPONSE_BYTES
            )
            async with _client(transport) as client:
                return await action(client)
    except Exception as group:
        error = _first(group)
        if isinstance(error, httpx2.HTTPError):
            raise ToolError(transfer.explain(error, url)) from None
        if refusal:
            raise ToolError(f"It answered {refusal}: {_explain(error)}") from None
        raise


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
                async with _client(self._transport(stderr)) as self._client:
                    self._ready.set()
                    await self.ended.wait()
            except OSError as error:
                self._failure = f"It could not be started: {error.strerror}: {error.filename}."
            except Exception as error:
                if not isinstance(_first(error), ConnectionClosedError):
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
            self.ended.set()

        async with stdio_client(command, stderr) as (read, write), anyio.create_task_group() as tasks:
            tasks.start_soon(relay, read)
            with receive:
                yield receive, write
            tasks.cancel_scope.cancel()

    def _last_words(self, stderr: TextIO) -> str:
        stderr.buffer.seek(max(0, os.fstat(stderr.fileno()).st_size - 50_000))
        written = Redactor(self.server.secrets).text(stderr.buffer.read().decode(errors="replace"))
        tail = " ".join(written.strip().splitlines()[-3:])[-600:]
        return f" Its last output: {tail}" if tail else ""


def _client(transport: Any) -> Client:
    # Checking a result against its schema would list the tools on every call.
    return Client(transport, cache=None, validate_tool_results=False)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _explain(error: BaseException) -> str:
    error = _first(error)
    # Pydantic quotes the input cut short, and a secret that has been cut cannot be masked.
    if isinstance(error, ValidationError) or (isinstance(error, MCPError) and error.code == PARSE_ERROR):
        return "Its answer does not follow the protocol."
    return str(error) if isinstance(error, ToolError | MCPError) else describe(error)
