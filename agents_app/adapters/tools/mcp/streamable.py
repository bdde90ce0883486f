"""Servers that are reached over streamable HTTP. Everything here runs on one event loop.

Each call has a connection of its own, also within a session. So one call's failure touches no other, and a
session that one process opened can be used and closed by any other.
"""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any, TypeVar

import httpx2
from mcp import Client, ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.types import CallToolResult, Implementation, InitializeResult, ServerCapabilities

from agents_app.adapters.timeouts import wait_at_most
from agents_app.adapters.tools import http_client
from agents_app.adapters.tools.errors import MAX_RESPONSE_BYTES, ToolError, unwrap_group
from agents_app.adapters.tools.mcp.connection import connect, explain, repair
from agents_app.adapters.tools.mcp.servers import NO_SSE, HttpServer, HttpSession, SessionExpired

T = TypeVar("T")

MAX_LISTENERS = 200  # Each may hold a socket open.
LISTENING_SECONDS = 48 * 3600  # in case another process closes the session and the server does not say so
NOTICE_SECONDS = 5  # for a notification, which needs no work of the server
NO_REASON = "Server returned an error response"  # The SDK's stand-in where the server gave none.

# The specification asks for 404, but servers built from the SDKs' examples answer 400 with words like these.
_UNKNOWN_SESSION = re.compile(
    rb"(valid|unknown|expired) session\b|session (id )?(not found|expired)|server not initialized",
    re.IGNORECASE,
)

_listeners: dict[HttpSession, asyncio.Task[None]] = {}  # the oldest first


async def use(server: HttpServer, action: Callable[[Client], Awaitable[T]]) -> T:
    """Run `action` in a session of its own, which is closed afterwards."""
    async with _connection(server) as connection, connect(connection.transport) as client:
        return await action(client)


async def open_session(server: HttpServer) -> HttpSession | None:
    """Open a session, or return None if the server keeps none."""
    opened: asyncio.Future[HttpSession | None] = asyncio.get_running_loop().create_future()
    listener = asyncio.create_task(_open_and_listen(server, opened))
    try:
        session = await opened
    except asyncio.CancelledError:
        listener.cancel()
        raise
    if session:
        _listeners[session] = listener
        listener.add_done_callback(lambda _: _listeners.pop(session, None))
    if len(_listeners) > MAX_LISTENERS:
        _listeners.pop(next(iter(_listeners))).cancel()
    return session


async def close_session(server: HttpServer, session: HttpSession) -> None:
    """Ask the server to end the session. If it refuses or is gone, the session expires by its own rules."""
    if listener := _listeners.pop(session, None):
        listener.cancel()
    with suppress(ToolError, TimeoutError):
        async with asyncio.timeout(NOTICE_SECONDS):
            url, headers = http_client.parse_url(server.url), session.headers_for(server)
            response = await http_client.request("DELETE", url, headers=headers, rules=server.rules)
            # Many servers redirect /mcp to /mcp/.
            if response.redirect and http_client.origin(response.redirect) == http_client.origin(url):
                await http_client.request("DELETE", response.redirect, headers=headers, rules=server.rules)


async def call_in_session(
    server: HttpServer, session: HttpSession, tool: str, arguments: dict[str, Any]
) -> CallToolResult:
    """Raises SessionExpired."""
    handshake = InitializeResult(
        protocol_version=session.protocol_version,
        capabilities=ServerCapabilities(),
        server_info=Implementation(name=server.name, version=""),
    )
    async with (
        _connection(server, session) as connection,
        connection.transport() as streams,
        ClientSession(
            dispatcher=_Dispatcher(*streams), middleware=[repair], validate_tool_results=False
        ) as client,
    ):
        client.adopt(handshake)
        try:
            return await client.call_tool(tool, arguments)
        except asyncio.CancelledError:
            # The SDK has only queued its notice to the server, and leaving at once would drop it.
            await wait_at_most(NOTICE_SECONDS, connection.cancellation_sent)
            raise


async def _open_and_listen(server: HttpServer, opened: asyncio.Future[HttpSession | None]) -> None:
    """Open a session and stay connected. Playwright's server ends a session that does not answer a ping."""
    session = None
    try:
        async with (
            _connection(server) as connection,
            connect(lambda: connection.transport(closes_session=False)) as client,
        ):
            if connection.session_id:
                session = HttpSession(connection.session_id, client.protocol_version, connection.cookies)
                # A call on another connection must not overtake the handshake's last message.
                await wait_at_most(NOTICE_SECONDS, connection.initialized_sent)
            opened.set_result(session)
            if session:
                await wait_at_most(LISTENING_SECONDS, connection.stream_refused)
    except Exception as error:
        if not opened.done():
            opened.set_exception(error)
    finally:
        if session and opened.cancelled():
            await close_session(server, session)


class _Dispatcher(JSONRPCDispatcher[Any]):
    """Gives requests random ids. The SDK counts from 1 on each connection, so a session's would clash."""

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None, **options: Any
    ) -> dict[str, Any]:
        unique: CallOptions = {**(opts or {}), "request_id": secrets.randbelow(2**31)}
        return await super().send_raw_request(method, params, unique, **options)


class _Connection:
    """An HTTP client for the SDK, which notes what the SDK does not tell about the server's responses."""

    def __init__(self, server: HttpServer, session: HttpSession | None) -> None:
        self.url = http_client.parse_url(server.url)
        self.http = http_client.client(
            session.headers_for(server) if session else server.headers, server.rules
        )
        self.http.event_hooks["response"].append(self._watch)
        self.session_id = ""
        self.error_status: int | None = None  # the status of the last POST, if that was an error
        self.initialized_sent = asyncio.Event()
        self.cancellation_sent = asyncio.Event()
        self.stream_refused = asyncio.Event()  # The server sends no messages unasked, or the session is over.
        self._server, self._is_resumed = server, session is not None

    @property
    def cookies(self) -> str:
        return "; ".join(f"{cookie.name}={cookie.value}" for cookie in self.http.cookies.jar)

    def transport(self, *, closes_session: bool = True) -> AbstractAsyncContextManager[Any]:
        return streamable_http_client(
            str(self.url),
            http_client=self.http,
            terminate_on_close=closes_session,
            max_sse_event_size=MAX_RESPONSE_BYTES,
        )

    async def _watch(self, response: httpx2.Response) -> None:
        http_client.check_content_length(response)
        if response.request.method == "GET" and response.is_error:
            self.stream_refused.set()
        if response.request.method != "POST" or response.is_redirect:
            return
        self.error_status = response.status_code if response.is_error else None
        self.session_id = response.headers.get("Mcp-Session-Id", self.session_id)
        match json.loads(await response.request.aread()).get("method"):
            case "notifications/initialized":
                self.initialized_sent.set()
            case "notifications/cancelled":
                self.cancellation_sent.set()
            case "tools/call" if self._is_resumed and await _refuses_session(response):
                raise SessionExpired(self._server.name)


@asynccontextmanager
async def _connection(server: HttpServer, session: HttpSession | None = None) -> AsyncIterator[_Connection]:
    connection = _Connection(server, session)
    try:
        async with connection.http:
            yield connection
    except Exception as group:
        error = unwrap_group(group)
        if isinstance(error, SessionExpired):
            raise error from None
        if isinstance(error, httpx2.HTTPError):
            raise ToolError(http_client.explain(error, connection.url)) from None
        if connection.error_status:
            raise ToolError(_describe_status(connection.error_status, connection.url, error)) from None
        if isinstance(error, ConnectionClosedError):
            raise ToolError("It closed the connection before it answered.") from None
        raise


async def _refuses_session(response: httpx2.Response) -> bool:
    if response.status_code == HTTPStatus.BAD_REQUEST:
        return bool(_UNKNOWN_SESSION.search(await response.aread()))
    return response.status_code == HTTPStatus.NOT_FOUND


def _describe_status(status: int, url: httpx2.URL, error: BaseException) -> str:
    reason = httpx2.codes.get_reason_phrase(status)
    detail = "" if str(error) in (reason, NO_REASON) else explain(error).rstrip(".")
    answer = f"It answered HTTP {status} {reason}".strip() + (f": {detail}." if detail else ".")
    if status in (401, 403):
        return f"{answer} Give it a valid key in a header, often “Authorization: Bearer KEY”."
    if url.path.rstrip("/").endswith("/sse") and status < 500:
        return f"{answer} The address ends in /sse, and {NO_SSE}."
    if status in (404, 405) and not detail:
        return f"{answer} Check the address's path, which is often /mcp."
    return answer
