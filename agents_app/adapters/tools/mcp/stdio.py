"""MCP servers that run as a command. Everything here runs on one event loop."""

import asyncio
import os
import re
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, wait
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TextIO, TypeVar

import anyio
from mcp import Client, StdioServerParameters, stdio_client
from mcp.shared.exceptions import ConnectionClosedError

from agents_app.adapters.redaction import Redactor
from agents_app.adapters.tools.errors import ToolError, unwrap_group
from agents_app.adapters.tools.mcp.connection import connect, explain
from agents_app.adapters.tools.mcp.servers import StdioServer

T = TypeVar("T")
Action = Callable[[Client], Awaitable[T]]

IDLE_SECONDS = 600
STOP_SECONDS = 10

_processes: dict[str, "_Process"] = {}


_MARGIN = re.compile(r"^[\s|]+")  # Python draws one beside the members of an exception group.
_CAUSE = re.compile(r"[\w.]*(Error|Exception)\b( \[\w+\])?(:|$)")
_STACK = re.compile(r"at .*(\)|:\d+)( \{)?$|Node\.js v\d|[\W\d_]*$")
_TAIL_LINES, _TAIL_LENGTH = 3, 600


async def use(server: StdioServer, action: Action[T]) -> T:
    running = _processes.get(server.name)
    if running is None or running.server != server or running.ended.is_set():
        running = _processes[server.name] = _Process(server)
    return await running.use(action)


def stop_all() -> None:
    """Stop every server and wait for it to end. Call this from another thread."""
    wait([process.stop() for process in list(_processes.values())], STOP_SECONDS)


def stderr_tail(output: str) -> str:
    """The last lines of a server's output or, after a stack trace, its exception.

    Node prints the exception above the stack.
    """
    lines = [_MARGIN.sub("", line).rstrip() for line in output.splitlines()[-40:]]
    has_stack = any(line.startswith(("at ", "File ")) for line in lines)
    lines = [line for line in lines if not _STACK.match(line)]
    causes = [index for index, line in enumerate(lines) if has_stack and _CAUSE.match(line)]
    if causes:
        return " ".join(lines[causes[-1] :][:_TAIL_LINES])[:_TAIL_LENGTH]
    return " ".join(lines[-_TAIL_LINES:])[-_TAIL_LENGTH:]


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
        self._task = asyncio.create_task(self._run())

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

    async def _run(self) -> None:
        """Run the server. The task that enters the SDK's contexts must leave them, so one task serves all."""
        with tempfile.TemporaryFile("a+", encoding="utf-8") as stderr:
            try:
                async with connect(partial(self._transport, stderr)) as self._client:
                    self._ready.set()
                    await self.ended.wait()
            except OSError as error:
                self._failure = _not_started(self.server, error)
            except Exception as error:
                if not isinstance(unwrap_group(error), ConnectionClosedError):
                    self._failure = explain(error)
            finally:
                self._failure += self._last_output(stderr)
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

    def _last_output(self, stderr: TextIO) -> str:
        stderr.buffer.seek(max(0, os.fstat(stderr.fileno()).st_size - 50_000))
        output = Redactor(self.server.secrets).text(stderr.buffer.read().decode(errors="replace"))
        tail = stderr_tail(output)
        return f" Its last output: {tail}" if tail else ""


def _not_started(server: StdioServer, error: OSError) -> str:
    failure = f"It could not be started: {error.strerror}: {error.filename}."
    if not (isinstance(error, FileNotFoundError) and error.filename == server.command):
        return failure
    if " " in server.command and not server.args:
        return f"{failure} “command” is the program alone; its arguments go in “args”."
    return failure if os.sep in server.command else f"{failure} Install it, or give its full path."
