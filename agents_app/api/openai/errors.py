"""Errors in OpenAI's shape, {error: {message, type, param, code}}."""

from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse

from agents_app.api.rest import errors
from agents_app.engine.text import clean_text

PREFIX = "/v1/"

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CODES = {401: "invalid_api_key", 413: "request_too_large", 429: "rate_limit_exceeded"}
_NOT_FOUND = {"team": "model_not_found", "session": "session_not_found"}
# The parameters that hold what the runtime's commands know by other names. A session is named in a header.
_PARAMETERS = {"team": "model", "text": "messages", "history": "messages", "session": ""}


def body(status: int, message: str, field: str = "", code: str | None = None) -> dict[str, Any]:
    return {
        "error": {
            "message": clean_text(message),
            "type": "server_error" if status >= 500 else _TYPES.get(status, "invalid_request_error"),
            "param": clean_text(_PARAMETERS.get(field, field)) or None,
            "code": code or (_NOT_FOUND.get(field) if status == 404 else _CODES.get(status)),
        }
    }


def respond(status: int, message: str, field: str = "") -> HttpResponse:
    return JsonResponse(body(status, message, field), status=status)


def explain(request: HttpRequest, error: Exception | type[Exception]) -> tuple[int, str, str]:
    """The status, message and field. OpenAI reports only the first fault, and has 400 where REST has 422."""
    status, faults = errors.explain(request, error)
    field, message = next(iter(faults))
    if status == 422 and field and field not in _PARAMETERS:
        message = f"{field}: {message}"  # Many clients show only the message.
    return 400 if status == 422 else status, message, field


def handle(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    return respond(*explain(request, error))
