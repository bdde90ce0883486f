"""Tools of kind `http`: filling in the address, encoding the body and reading the response."""

import re
import secrets
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import httpx2

from agents_app.adapters.redaction import Redactor
from agents_app.adapters.tools import http_client, threads
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.http_client import Body
from agents_app.engine.media import JSON, MULTIPART, MediaType, content_type_in
from agents_app.engine.team.checks.tools import URL_PLACEHOLDER
from agents_app.engine.team.spec import HttpTool
from agents_app.engine.text import as_text, to_json

MAX_ERROR_LENGTH = 4000  # Room for an API's list of invalid fields, but not for a whole error page.


async def call(
    tool: HttpTool,
    arguments: Mapping[str, Any],
    secrets: Mapping[str, str],
    rules: AddressRules,
    home_rules: AddressRules | None = None,
) -> Any:
    """Call the tool. `home_rules` apply to its own address, and `rules` to wherever it redirects."""
    redactor = Redactor(secrets.values())
    try:
        response = await _send(tool, arguments, {**tool.headers, **secrets}, rules, home_rules)
    except ToolError as error:
        raise ToolError(redactor.excerpt(str(error))) from None
    # A form's handler answers “See Other” once it has done its work. An error would invite a second call.
    if response.is_success or response.status == HTTPStatus.SEE_OTHER:
        # Parsing megabytes takes seconds, which must not block the engine's loop.
        return await threads.on_thread(
            lambda: redactor.value(response.value() if response.body else _without_body(response))
        )
    if response.redirect:
        detail = f"it leads to {response.redirect}, but a {tool.method} is never sent a second time."
        if (
            response.status == HTTPStatus.FOUND
        ):  # Older handlers use it for success, and others for a sign-in.
            detail += " It may still have taken effect."
    else:
        detail = as_text(redactor.value(response.value()))
    raise ToolError(
        f"{response.status_line}: {redactor.excerpt(detail, MAX_ERROR_LENGTH)}".removesuffix(": ")
    )


def _without_body(response: http_client.Response) -> dict[str, Any]:
    return {"status": response.status, **({"location": response.location} if response.location else {})}


async def _send(
    tool: HttpTool,
    arguments: Mapping[str, Any],
    headers: Mapping[str, str],
    rules: AddressRules,
    home_rules: AddressRules | None,
) -> http_client.Response:
    in_url = URL_PLACEHOLDER.findall(tool.url)
    rest = {name: value for name, value in arguments.items() if name not in in_url}
    template = urlsplit(tool.url)
    path = "/".join(_fill_segment(segment, arguments) for segment in template.path.split("/"))
    query = _fill_query(template.query, arguments, rest if tool.method == "GET" else {})
    url = http_client.parse_url(template._replace(path=path, query=query, fragment="").geturl())
    if tool.method == "GET":
        return await http_client.get(url, rules, headers, home_rules)
    body = None if tool.method == "DELETE" and not rest else _encode_body(rest, content_type_in(headers))
    return await http_client.request(tool.method, url, headers=headers, body=body, rules=home_rules)


def _fill_segment(segment: str, arguments: Mapping[str, Any]) -> str:
    for name in URL_PLACEHOLDER.findall(segment):
        if arguments.get(name) in (None, ""):
            raise ToolError(f"“{name}” is part of the address, so it cannot be missing or empty.")
        # Escaping is not enough: dots stay dots, and some servers decode a slash before they route.
        if {".", ".."} & set(re.split(r"[/\\;]", as_text(arguments[name]))):
            raise ToolError(f"“{name}” is part of the address, so it cannot hold “.” or “..” as a step.")
    return _fill(segment, arguments)


def _fill_query(template: str, arguments: Mapping[str, Any], extra: Mapping[str, Any]) -> str:
    for name, _ in parse_qsl(template, keep_blank_values=True):
        if name in extra:
            raise ToolError(f"“{name}” is set by the tool's address and cannot be given.")
    filled = [
        _fill(pair, arguments)
        for pair in template.split("&")
        if all(arguments.get(name) is not None for name in URL_PLACEHOLDER.findall(pair))
    ]
    added = [
        (name, _field_text(item))
        for name, value in extra.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    return "&".join(filter(None, [*filled, urlencode(added, quote_via=quote)]))


def _fill(template: str, arguments: Mapping[str, Any]) -> str:
    return URL_PLACEHOLDER.sub(lambda match: quote(_field_text(arguments[match[1]]), safe=""), template)


def _encode_body(arguments: Mapping[str, Any], content_type: str | None) -> Body:
    content_type = content_type or JSON
    media = MediaType.parse(content_type)
    charset = media.charset or "utf-8"
    try:
        match media.body_format:
            case "json":
                return Body(content_type, to_json(arguments).encode(charset))
            case "form":
                return Body(content_type, urlencode(_form_fields(arguments), encoding=charset).encode())
            case "multipart":
                return _multipart(_form_fields(arguments), charset)
            case "text" if media.may_hold_json and not _is_one_text(arguments):
                return Body(content_type, to_json(arguments).encode(charset))
            case "text":
                return Body(content_type, _only_text(arguments, media.name).encode(charset))
    except LookupError:
        raise ToolError(f"The tool's Content-Type names the charset “{charset}”, which is unknown.") from None
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise ToolError(f"“{character}” cannot be written in {charset}, which this tool sends.") from None


def _field_text(value: Any) -> str:
    """A value as text for an address or a form. Some models write 7 as 7.0, which servers refuse as an id."""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _form_fields(arguments: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A list of plain values repeats its name, as an HTML form does. Anything deeper gets brackets."""
    fields: list[tuple[str, str]] = []
    for name, value in arguments.items():
        is_plain_list = isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)
        for item in value if is_plain_list else [value]:
            fields += _bracketed(name, item)
    return fields


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", item)
    elif value is not None:
        yield name, _field_text(value)


def _multipart(fields: list[tuple[str, str]], charset: str) -> Body:
    boundary = secrets.token_hex(16)
    content_type = f"{MULTIPART}; boundary={boundary}"
    parts = [(name, (None, text.encode(charset))) for name, text in fields]  # None: a field, not a file
    content = httpx2.Request("POST", "", headers={"Content-Type": content_type}, files=parts).read()
    return Body(content_type, content or f"--{boundary}--\r\n".encode())


def _is_one_text(arguments: Mapping[str, Any]) -> bool:
    given = [value for value in arguments.values() if value is not None]
    return len(given) <= 1 and not any(isinstance(value, dict | list) for value in given)


def _only_text(arguments: Mapping[str, Any], media_type: str) -> str:
    if not _is_one_text(arguments):
        raise ToolError(f"This tool sends {media_type}, so its body must be given as one text argument.")
    return next((_field_text(value) for value in arguments.values() if value is not None), "")
