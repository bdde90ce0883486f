"""Refuses requests from other web sites and, in local mode, which has no sign-in, from other machines.

`OriginValidator` wraps the whole ASGI application, so pages, the API, static files and sockets are all
checked.
"""

import re
from contextlib import suppress
from ipaddress import ip_address

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from agents_app.runtime import database
from agents_app.runtime.accounts import identity
from dashboard import error_pages
from dashboard.asgi_utils import Application, Message, Receive, Send, headers_of, send_error

PROXY_HEADERS = {"forwarded", "via", "x-real-ip", "cf-connecting-ip", "true-client-ip"}


class OriginValidator:
    def __init__(self, application: Application) -> None:
        self.application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        reason = check_local_request(scope)
        if settings.IS_SHARED or (reason and await _has_accounts()):
            reason = check_shared_request(scope)
        if reason is None:
            await self.application(scope, receive, send)
        else:
            await send_error(scope, send, error_pages.refused(reason), receive)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_local_request(scope: Message) -> str | None:
    headers = headers_of(scope)
    if any(name in PROXY_HEADERS or name.startswith("x-forwarded-") for name in headers):
        return "Without accounts, Retinue refuses requests that came through a proxy."
    if not (scope.get("client") and is_loopback(scope["client"][0])):
        return "Without accounts, Retinue answers only its own machine."
    # A site can point its own name at 127.0.0.1, but it cannot change the Host that the browser sends.
    if not _is_our_host(headers):
        return "Open Retinue as localhost or 127.0.0.1."
    return _check_origin(headers, "http")


def check_shared_request(scope: Message) -> str | None:
    headers = headers_of(scope)
    is_secure = scope["scheme"] in ("https", "wss")
    if not _is_our_host(headers):
        return "Retinue does not answer to this host name. Name it in RETINUE_URL or RETINUE_HOSTS."
    if headers.get("x-forwarded-proto") == "https" and not is_secure:
        # Otherwise the redirect to HTTPS would loop for ever.
        return "This request came through a proxy that is not listed in RETINUE_PROXIES."
    if settings.SECURE_SSL_REDIRECT and not is_secure:
        if scope["type"] == "websocket":
            return "Sockets need TLS too."
        # The redirect would loop here too: a proxy that does not name the scheme looks like no proxy.
        if headers.get("x-forwarded-proto") != "http" and not _may_lack_tls(scope["path"]):
            return (
                f"Retinue is at {settings.SITE_URL}. If that is the address you opened, "
                "its proxy must set the header X-Forwarded-Proto to https."
            )
    return _check_origin(headers, "https" if is_secure else "http")


def _may_lack_tls(path: str) -> bool:
    return any(re.search(pattern, path.lstrip("/")) for pattern in settings.SECURE_REDIRECT_EXEMPT)


def _is_our_host(headers: dict[str, str]) -> bool:
    return validate_host(split_domain_port(headers.get("host", ""))[0], settings.ALLOWED_HOSTS)


def _check_origin(headers: dict[str, str], scheme: str) -> str | None:
    ours = [None, f"{scheme}://{headers['host']}", *settings.CSRF_TRUSTED_ORIGINS]
    return None if headers.get("origin") in ours else "Requests from other web sites are refused."


async def _has_accounts() -> bool:
    with suppress(*database.UNAVAILABLE):
        return await database.aread(identity.requires_sign_in)
    return False
