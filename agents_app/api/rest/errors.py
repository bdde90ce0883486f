"""Turning exceptions into responses, which all have the shape {errors: [{path, message}]}."""

import logging
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import Schema
from ninja.errors import HttpError, ValidationError

from agents_app.adapters.files.issues import Refused
from agents_app.engine import commands
from agents_app.engine.evals.cases import InvalidEvals
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.text import clean_text
from agents_app.runtime import disk
from agents_app.runtime.database import UNAVAILABLE
from agents_app.runtime.sessions.following import Revoked
from agents_app.runtime.sessions.store import Unreadable

logger = logging.getLogger(__name__)

STATUSES = {
    Revoked: 401,
    commands.Forbidden: 403,
    commands.Unknown: 404,
    commands.TooLate: 409,
    commands.TooLarge: 413,
}


class Error(Schema):
    path: str
    message: str


class Errors(Schema):
    errors: list[Error]


class Accepted(Schema):
    """The command is stored, and a worker will act on it."""


# For a route's `response`, so that the OpenAPI document lists them. `add_to_openapi` gives them their body,
# since Django Ninja would build a model for each status of each route, which takes a tenth of start-up.
ERROR_RESPONSES: dict[Any, Any] = dict.fromkeys((401, 403, 404, 409, 413, 415, 422, 429))
ACCEPTED: dict[Any, Any] = {202: Accepted, **ERROR_RESPONSES}


def add_to_openapi(document: dict[str, Any]) -> None:
    reference = "#/components/schemas/{model}"
    schema = Errors.model_json_schema(ref_template=reference, mode="serialization")
    document["components"]["schemas"] |= {**schema.pop("$defs"), "Errors": schema}
    content = {"application/json": {"schema": {"$ref": reference.format(model="Errors")}}}
    for operations in document["paths"].values():
        for operation in operations.values():
            for status in operation["responses"].keys() & ERROR_RESPONSES:
                operation["responses"][status]["content"] = content


def respond(status: int, errors: Iterable[tuple[str, str]]) -> HttpResponse:
    body = {"errors": [{"path": clean_text(path), "message": clean_text(text)} for path, text in errors]}
    return JsonResponse(body, status=status, json_dumps_params={"ensure_ascii": False})


def handle(request: HttpRequest, error: Exception | type[Exception]) -> HttpResponse:
    return respond(*explain(request, error))


def explain(
    request: HttpRequest, error: Exception | type[Exception]
) -> tuple[int, Iterable[tuple[str, str]]]:
    """The status for an exception, and the path and message of each fault in it."""
    # Django Ninja wraps any error from parsing the body in an HttpError.
    cause = error.__cause__ if isinstance(error, HttpError) and error.__cause__ else error
    match cause:
        case Unreadable():
            return 409, [("", str(cause))]
        case commands.Refused():
            return STATUSES.get(type(cause), 422), [(cause.field, str(cause))]
        case InvalidTeam() | InvalidEvals():
            return 422, [(issue.dotted_path, issue.message) for issue in cause.issues]
        case Refused():
            return 422, [(str(issue.place), issue.message) for issue in cause.issues]
        case ValidationError():
            return 422, map(_path_and_message, cause.errors)
        case HttpError():
            return cause.status_code, [("", cause.message)]
        case ObjectDoesNotExist() | Http404():
            return 404, [("", f"There is nothing at {request.path}.")]
        case Exception() if disk.is_cause_of(cause):
            logger.warning("%s found the disk full: %s", request.path, cause)
            return 503, [("", f"{disk.FULL} Try again once there is room.")]
        case Exception() if isinstance(cause, UNAVAILABLE):
            logger.warning("%s found the database unavailable: %s", request.path, cause)
            return 503, [("", "The database cannot be reached. Try again shortly.")]
    logger.error("%s failed.", request.path, exc_info=cause if isinstance(cause, Exception) else None)
    return 500, [("", "Retinue had an internal error. The server's log has the details.")]


def _path_and_message(error: dict[str, Any]) -> tuple[str, str]:
    source, *path = error["loc"]
    if source == "body":
        del path[:1]  # the name of the view's parameter
    if not path:
        return "", "The body must be a JSON object."
    return ".".join(map(str, path)), error["msg"]
