"""Keeps out other web sites and, in local mode, which has no sign-in, other machines.

It wraps the whole ASGI application: pages, the API, static files and sockets pass the same checks.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from agents_app.runtime import database
from agents_app.runtime.accounts import identity
from dashboard import problems

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[..., Awaitable[None]]  # Django and Channels each type its arguments their own way.

LINGER = 10  # seconds
PROXY_HEADERS = {"forwarded", "via", "x-real-ip", "cf-connecting-ip", "true-client-ip"}


class Gate:
    def __init__(self, application: Application) -> None:
        self.application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        reason = local_refusal(scope)
        if settings.IS_SHARED or (reason and await _has_accounts()):
            reason = shared_refusal(scope)
        if reason is None:
            await self.application(scope, receive, send)
        else:
            await refuse(scope, send, problems.turned_away(reason), receive)


async def refuse(
    scope: Message, send: Send, problem: problems.Problem, unread: Receive | None = None
) -> None:
    """`unread` gives the rest of a body that is still being sent."""
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
        return
    response = problem.response(scope["path"], headers_of(scope).get("accept", ""))
    response["Content-Length"] = len(response.content)
    headers = [(name.lower().encode(), value.encode()) for name, value in response.items()]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content, "more_body": True})
    if unread:
        await _discard(unread)
    await send({"type": "http.response.body"})


async def _discard(unread: Receive) -> None:
    """Many clients read only once they have sent. Closing on them resets the connection, answer and all."""
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER):
            while (await unread()).get("more_body"):
                pass


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def headers_of(scope: Message) -> dict[str, str]:
    return {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}


def local_refusal(scope: Message) -> str | None:
    headers = headers_of(scope)
    if any(name in PROXY_HEADERS or name.startswith("x-forwarded-") for name in headers):
        return "Without accounts, Retinue refuses requests that came through a proxy."
    if not (scope.get("client") and is_loopback(scope["client"][0])):
        return "Without accounts, Retinue answers only its own machine."
    # A site can point its own name at 127.0.0.1, but it cannot change the Host that the browser sends.
    if not _is_our_host(headers):
        return "Open Retinue as localhost or 127.0.0.1."
    return _foreign_origin(headers, "http")


def shared_refusal(scope: Message) -> str | None:
    headers = headers_of(scope)
    is_secure = scope["scheme"] in ("https", "wss")
    if not _is_our_host(headers):
        return "Retinue does not answer to this host name. Name it in RETINUE_URL or RETINUE_HOSTS."
    if headers.get("x-forwarded-proto") == "https" and not is_secure:
        # Or the redirect to HTTPS would go round for ever.
        return "This request came through a proxy that is not listed in RETINUE_PROXIES."
    if settings.SECURE_SSL_REDIRECT and not is_secure:
        if scope["type"] == "websocket":
            return "Sockets need TLS too."
        # Likewise: a proxy that does not name the scheme cannot be told from no proxy at all.
        if headers.get("x-forwarded-proto") != "http" and not _may_lack_tls(scope["path"]):
            return (
                f"Retinue is at {settings.SITE_URL}. If that is the address you opened, "
                "its proxy must set the header X-Forwarded-Proto to https."
            )
    return _foreign_origin(headers, "https" if is_secure else "http")


def _may_lack_tls(path: str) -> bool:
    return any(re.search(pattern, path.lstrip("/")) for pattern in settings.SECURE_REDIRECT_EXEMPT)


def _is_our_host(headers: dict[str, str]) -> bool:
    return validate_host(split_domain_port(headers.get("host", ""))[0], settings.ALLOWED_HOSTS)


def _foreign_origin(headers: dict[str, str], scheme: str) -> str | None:
    ours = [None, f"{scheme}://{headers['host']}", *settings.CSRF_TRUSTED_ORIGINS]
    return None if headers.get("origin") in ours else "Requests from other web sites are refused."


async def _has_accounts() -> bool:
    with suppress(*database.UNAVAILABLE):
        return await database.aread(identity.requires_sign_in)
    return False
