"""Errors that arise before any view, each in the shape of the API whose address was asked for."""

from django.http import HttpRequest, HttpResponse

from agents_app.api import jsonrpc
from agents_app.api.openai import errors as openai
from agents_app.api.rest import errors as rest


def is_api(path: str) -> bool:
    """Whether programs call this address, with a token and never with a cookie."""
    return path.startswith(("/api/", openai.PREFIX)) or jsonrpc.serves(path)


def respond(path: str, status: int, message: str) -> HttpResponse:
    if path.startswith(openai.PREFIX):
        return openai.respond(status, message)
    if jsonrpc.serves(path):
        return jsonrpc.error_response(status, message)
    return rest.respond(status, [("", message)])


def handle(request: HttpRequest, error: Exception) -> HttpResponse:
    if jsonrpc.serves(request.path):
        return jsonrpc.error_response(*jsonrpc.explain(request, error))
    in_its_shape = openai.handle if request.path.startswith(openai.PREFIX) else rest.handle
    return in_its_shape(request, error)


def wrong_method(request: HttpRequest, allowed: str) -> HttpResponse:
    methods = ", ".join(sorted(allowed.split(", ")))
    response = respond(request.path, 405, f"{request.path} takes {methods}, not {request.method}.")
    response["Allow"] = methods
    return response
