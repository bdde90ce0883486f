"""Middleware: the Content Security Policy, the reader's time zone, the API's 405s, and Django's own."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from asgiref.sync import sync_to_async
from django.contrib.auth import middleware as auth
from django.contrib.messages import middleware as messages
from django.contrib.sessions import middleware as sessions
from django.http import HttpRequest, HttpResponseBase
from django.middleware import clickjacking, csrf, security
from django.utils import timezone
from django.utils.decorators import async_only_middleware

from agents_app.api import errors

Handler = Callable[[HttpRequest], Awaitable[HttpResponseBase]]

POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
ZONE_COOKIE = "retinue_zone"  # static/js/local-time.js sets it

_known_zones = cache(available_timezones)


@async_only_middleware
def content_security_policy(get_response: Handler) -> Handler:
    """Pages show what models and tools wrote, so nothing inline or remote may run or load."""

    async def middleware(request: HttpRequest) -> HttpResponseBase:
        response = await get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware


@async_only_middleware
def readers_time_zone(get_response: Handler) -> Handler:
    """Make the browser's zone the current one, so that days begin at the reader's midnight."""

    async def middleware(request: HttpRequest) -> HttpResponseBase:
        zone = request.COOKIES.get(ZONE_COOKIE)
        with timezone.override(zone if zone and zone in _known_zones() else None):
            return await get_response(request)

    return middleware


@async_only_middleware
def api_wrong_method(get_response: Handler) -> Handler:
    """django-ninja answers 405 in plain text, and offers no hook to give it the API's shape."""

    async def middleware(request: HttpRequest) -> HttpResponseBase:
        response = await get_response(request)
        if response.status_code == 405 and errors.is_api(request.path):
            return errors.wrong_method(request, response["Allow"])
        return response

    return middleware


class OnEventLoop:
    """Runs the hooks of one of Django's middleware classes on the event loop.

    Django moves to a thread and back for each hook, in case it blocks. With these settings they only read and
    write headers and cookies, and those ten moves took longer than most views.
    """

    get_response: Any

    async def __acall__(self, request: HttpRequest) -> Any:
        response = self.process_request(request) if hasattr(self, "process_request") else None
        response = response or await self.get_response(request)
        if not hasattr(self, "process_response"):
            return response
        if self.response_may_block(request):
            return await sync_to_async(self.process_response)(request, response)
        return self.process_response(request, response)

    def response_may_block(self, request: HttpRequest) -> bool:
        return False


class SecurityMiddleware(OnEventLoop, security.SecurityMiddleware):
    pass


class XFrameOptionsMiddleware(OnEventLoop, clickjacking.XFrameOptionsMiddleware):
    pass


class SessionMiddleware(OnEventLoop, sessions.SessionMiddleware):
    def response_may_block(self, request: HttpRequest) -> bool:
        return request.session.modified  # It is then saved.


class AuthenticationMiddleware(OnEventLoop, auth.AuthenticationMiddleware):
    pass


class CsrfViewMiddleware(OnEventLoop, csrf.CsrfViewMiddleware):
    """Its `process_view`, which may parse an upload, still runs on a thread."""


class MessageMiddleware(OnEventLoop, messages.MessageMiddleware):
    pass
