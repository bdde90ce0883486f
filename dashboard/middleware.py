"""Middleware for the Content Security Policy, the reader's time zone and the API's 405 responses."""

from collections.abc import Awaitable, Callable

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from django.utils.decorators import async_only_middleware

from agents_app.api import errors
from agents_app.engine.team.checks import timezones

Handler = Callable[[HttpRequest], Awaitable[HttpResponseBase]]

POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
ZONE_COOKIE = "retinue_zone"  # static/js/local-time.js sets it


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
        with timezone.override(zone if zone and zone in timezones() else None):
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
