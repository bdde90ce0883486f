"""Local mode has no sign-in, so it must keep out other web sites and other machines.

It wraps the whole ASGI application: pages, the API, static files and sockets pass the same checks.
"""

from collections.abc import Awaitable, Callable, MutableMapping
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from agents_app.engine.text import to_json

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

PROXY_HEADERS = {"forwarded", "via", "x-real-ip", "cf-connecting-ip", "true-client-ip"}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class LocalMode:
    def __init__(self, application: Application) -> None:
        self.application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        reason = refusal(scope)
        if reason is None:
            await self.application(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            body = to_json({"errors": [{"path": "", "message": reason}]}).encode()
            headers = [(b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": 403, "headers": headers})
            await send({"type": "http.response.body", "body": body})


def refusal(scope: Message) -> str | None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    host = headers.get("host", "")
    if not (scope.get("client") and is_loopback(scope["client"][0])):
        return "Without accounts, Retinue answers only its own machine."
    if any(name in PROXY_HEADERS or name.startswith("x-forwarded-") for name in headers):
        return "Without accounts, Retinue refuses requests that came through a proxy."
    # A site can point its own name at 127.0.0.1, but it cannot change the Host that the browser sends.
    if not validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS):
        return "Open Retinue as localhost or 127.0.0.1."
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Requests from other web sites are refused."
    return None
