"""What the MCP and A2A endpoints share: both speak JSON-RPC, through an SDK that is an ASGI application.

They are Django views all the same, so that the access rules and limits of every other route apply to them.
"""

import asyncio
import codecs
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, MutableMapping
from importlib import import_module
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, StreamingHttpResponse
from ninja.errors import HttpError

from agents_app.adapters.files.folders import in_pieces
from agents_app.api.rest import codec, errors
from agents_app.engine.text import clean_text

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32602, -32603


def serves(path: str) -> bool:
    return f"{path}/".startswith(("/mcp/", "/a2a/"))


def error_response(status: int, message: str, code: int | None = None) -> HttpResponse:
    """The answer to a request that is refused before its id has been read."""
    error = {
        "code": code or (INVALID_REQUEST if status < 500 else INTERNAL_ERROR),
        "message": clean_text(message),
    }
    body = {"jsonrpc": "2.0", "id": None, "error": error}
    return JsonResponse(body, status=status, json_dumps_params={"ensure_ascii": False})


def explain(request: HttpRequest, error: Exception) -> tuple[int, str]:
    """An HTTP status, and what the caller is told. The details of an unexpected error go only to the log."""
    if isinstance(error, ObjectDoesNotExist):
        return 404, "The session has been deleted."
    status, faults = errors.explain(request, error)
    field, message = next(iter(faults))
    return status, clean_text(f"{field}: {message}" if field.startswith("files.") else message)


async def load(module: str) -> None:
    """Import a module that needs an SDK. That takes a second, which other requests must not wait for."""
    await asyncio.to_thread(import_module, module)


async def forward(request: HttpRequest, application: Application) -> HttpResponseBase:
    """Have an ASGI application answer the request. It is cancelled if the client leaves."""
    try:
        body = await asyncio.to_thread(_take_body, request)
    except HttpError as error:
        return error_response(413 if error.status_code == 413 else 400, error.message)
    except UnicodeDecodeError:
        return error_response(400, "The body is not JSON in UTF-8.", PARSE_ERROR)
    exchange = _Exchange(application, _scope(request, body), body)
    del body  # The answer may take minutes.
    try:
        start = await exchange.next_message()
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in start["headers"]}
        if headers.get("content-type", "").startswith("text/event-stream"):
            return StreamingHttpResponse(exchange.body(), status=start["status"], headers=headers)
        content = b"".join([chunk async for chunk in exchange.body()])
    except BaseException:
        exchange.close()
        raise
    return HttpResponse(content, status=start["status"], headers=headers)


def _take_body(request: HttpRequest) -> bytes:
    body = codec.take_json(request)
    deque(codecs.iterdecode(in_pieces(body), "utf-8"), maxlen=0)  # This only checks that it is UTF-8.
    return body


def _scope(request: HttpRequest, body: bytes) -> Message:
    headers = {name.lower(): value for name, value in request.headers.items()}
    headers["content-length"] = str(len(body))
    encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers.items()]
    return {"type": "http", "method": "POST", "path": request.path, "query_string": b"", "headers": encoded}


class _Exchange:
    """One request to an ASGI application, which runs in a task of its own."""

    def __init__(self, application: Application, scope: Message, body: bytes) -> None:
        self._received = asyncio.Queue[Message]()
        self._received.put_nowait({"type": "http.request", "body": body, "more_body": True})
        self._received.put_nowait({"type": "http.request"})  # An application keeps the last one that it got.
        self._sent = asyncio.Queue[Message](1)  # A slow client holds the application back.
        self._task = asyncio.ensure_future(application(scope, self._received.get, self._sent.put))
        # Django never starts the body of a response whose client has already left, but it ends this task.
        if request_task := asyncio.current_task():
            request_task.add_done_callback(lambda _: self.close())

    async def next_message(self) -> Message:
        message = asyncio.ensure_future(self._sent.get())
        try:
            await asyncio.wait([message, self._task], return_when=asyncio.FIRST_COMPLETED)
            if not message.done() and self._sent.empty():
                self._task.result()  # This raises the application's error, if it had one.
                return {"type": "http.response.body"}
            return await message
        finally:
            message.cancel()

    async def body(self) -> AsyncIterator[bytes]:
        try:
            while True:
                message = await self.next_message()
                yield message.get("body", b"")
                if not message.get("more_body"):
                    return
        finally:
            self.close()

    def close(self) -> None:
        self._task.cancel()
