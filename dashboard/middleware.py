"""Middleware that adds the Content Security Policy, and gives the API's 405 responses their shape."""

from collections.abc import Awaitable, Callable

from django.http import HttpRequest, HttpResponseBase
from django.utils.decorators import async_only_middleware

from agents_app.api.rest import errors

Handler = Callable[[HttpRequest], Awaitable[HttpResponseBase]]

POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


@async_only_middleware
def content_security_policy(get_response: Handler) -> Handler:
    """Pages show what models and tools wrote, so nothing inline or remote may run or load."""

    async def middleware(request: HttpRequest) -> HttpResponseBase:
        response = await get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware


@async_only_middleware
def api_wrong_method(get_response: Handler) -> Handler:
    """django-ninja answers 405 in plain text, and offers no hook to give it the API's shape."""

    async def middleware(request: HttpRequest) -> HttpResponseBase:
        response = await get_response(request)
        if response.status_code == 405 and request.path.startswith("/api/"):
            return errors.wrong_method(request, response["Allow"])
        return response

    return middleware
