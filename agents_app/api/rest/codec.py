"""Parsing request bodies and rendering responses, as JSON."""

import json
from codecs import BOM_UTF8
from io import BytesIO
from typing import Annotated, Any

from django.http import HttpRequest
from ninja import HeaderEx, P
from ninja.errors import HttpError
from ninja.parser import Parser
from ninja.renderers import JSONRenderer
from ninja.security.base import AuthBase
from pydantic import BaseModel, BeforeValidator, ConfigDict
from pydantic_core import PydanticCustomError, from_json

from agents_app.adapters.files.reader import MAX_VALUES
from agents_app.adapters.files.text import has_more_json_values, json_depth
from agents_app.engine.commands import Refused, checked_end_user
from agents_app.engine.text import MAX_DEPTH, clean, clean_text, refuse_constant, shorten
from agents_app.runtime.sessions import idempotency

# For a POST without parameters. Unless the OpenAPI document names a body, clients send no content type.
EMPTY_BODY = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": {"type": "object"}}}}
}

IdempotencyKey = HeaderEx[
    str | None,
    P(
        alias="Idempotency-Key",
        min_length=1,
        max_length=idempotency.MAX_LENGTH,
        description="For 24 hours, a request with the same key, token and path gets the first answer again.",
    ),
]


class Body(BaseModel):
    """A request's body. A misspelt field is refused, since ignoring it would do something else than asked."""

    model_config = ConfigDict(extra="forbid", strict=True)


def _id_or_slug(given: Any) -> Any:
    """Pydantic would give an error for each of the two, with paths of its own."""
    if type(given) not in (int, str):
        raise PydanticCustomError("team", "Input should be a team's id or its slug")
    return given


IdOrSlug = Annotated[int | str, BeforeValidator(_id_or_slug)]


def check_parameters(request: HttpRequest, *known: str) -> None:
    """A misspelt or repeated parameter is refused, since ignoring it would choose other rows than asked."""
    for name, values in request.GET.lists():
        if name not in known:
            raise Refused(f"There is no parameter “{shorten(name, 40)}”. Use {', '.join(known)}.", name)
        if len(values) > 1:
            raise Refused(f"{name} is given more than once.", name)


def take_json(request: HttpRequest) -> bytes:
    """The request's body, once it is known to be safe to parse. Raises HttpError.

    The request no longer has it afterwards. It would keep all those megabytes until the response had ended.
    """
    body = request.body.removeprefix(BOM_UTF8)
    vars(request).update(_body=b"", _stream=BytesIO())
    text = body.decode("latin-1")  # The checks look only at ASCII, and this takes one byte for each.
    if has_more_json_values(text, MAX_VALUES):
        raise HttpError(413, f"The body holds more than the limit of {MAX_VALUES:,} values.")
    if json_depth(text) > MAX_DEPTH:
        raise HttpError(422, f"The body is nested too deeply: the limit is {MAX_DEPTH} levels.")
    return body


def parse_json(body: bytes) -> Any:
    """Raises ValueError."""
    try:
        # This reads the bytes themselves. As one string, a body with any emoji takes four times their size.
        return from_json(body, allow_inf_nan=False, cache_strings=False)
    except ValueError:
        # Python's parser also takes half of a surrogate pair, which JavaScript sends when it cuts a text.
        return json.loads(body.decode(), parse_constant=refuse_constant)


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        try:
            body = parse_json(take_json(request))
        except ValueError as error:
            raise HttpError(422, f"The body is not valid JSON in UTF-8: {error}.") from None
        match body:
            case {"user": str(user)} if user != clean_text(user):
                checked_end_user(user)  # This refuses it. Once cleaned, it could be another end user's id.
        return clean(body)


class ReadableRenderer(JSONRenderer):
    json_dumps_params = {"ensure_ascii": False}


class JsonWithToken(AuthBase):
    """Requires JSON, and gives the docs page its Authorize button. Middleware checks the token itself."""

    openapi_type = "http"
    openapi_scheme = "bearer"
    openapi_description = "An API token from your account's page. A server without accounts needs none."

    def __call__(self, request: HttpRequest) -> bool:
        # A form on another web site can post here, but not with this content type.
        if request.method in ("POST", "PUT", "PATCH") and request.content_type != "application/json":
            raise HttpError(415, "Send the header Content-Type: application/json.")
        return True
