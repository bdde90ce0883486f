"""Types and helpers for the ASGI middleware that runs in front of Django."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any

from dashboard import error_pages

Message = MutableMapping[str, Any]


Receive = Callable[[], Awaitable[Message]]


Send = Callable[[Message], Awaitable[None]]


Application = Callable[..., Awaitable[None]]  # Django and Channels each type its arguments their own way.


DRAIN_TIMEOUT = 10  # seconds


def headers_of(scope: Message) -> dict[str, str]:
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}


async def send_error(
    scope: Message, send: Send, page: error_pages.ErrorPage, unread: Receive | None = None
) -> None:
    """Send an error page, or close a socket. `unread` receives the rest of a body that is still arriving."""
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
        return
    response = page.response(scope["path"], headers_of(scope).get("accept", ""))
    response["Content-Length"] = len(response.content)
    headers = [(name.lower().encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content, "more_body": True})
    if unread:
        await _drain(unread)
    await send({"type": "http.response.body"})


async def _drain(unread: Receive) -> None:
    """Discard the rest of a request's body.

    Many clients read only after they have sent everything. Closing earlier resets the connection, and they
    never see the response.
    """
    with suppress(TimeoutError):
        async with asyncio.timeout(DRAIN_TIMEOUT):
            while (await unread()).get("more_body"):
                pass
