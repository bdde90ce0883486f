"""Tools of kind `http`: filling in the address, encoding the body and reading the response."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import httpx2

from agents_app.adapters.redaction import Redactor
from agents_app.adapters.tools import http_client, threads
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.http_client import Body
from agents_app.engine.files.references import NewFile
from agents_app.engine.media import JSON, MULTIPART, MediaType, content_type_in
from agents_app.engine.team.checks.tools import (
    URL_PLACEHOLDER,
    check_header,
    may_be_an_argument,
    placement_of,
)
from agents_app.engine.team.spec import HttpTool, Location, Style
from agents_app.engine.text import as_text, to_json

MAX_ERROR_LENGTH = 4000  # Room for an API's list of invalid fields, but not for a whole error page.
SEPARATORS = {"comma": ",", "space": " ", "pipe": "|"}


class _Argument(NamedTuple):
    name: str  # in the request
    value: Any
    style: Style | None  # None for a parameter that the tool's `send` does not list


async def call(
    tool: HttpTool,
    arguments: Mapping[str, Any],
    secrets: Mapping[str, str],
    rules: AddressRules,
    home_rules: AddressRules | None = None,
    fetched: list[NewFile] | None = None,
) -> Any:
    """Call the tool. `home_rules` apply to its own address, and `rules` to wherever it redirects.

    A response that is a file is added to `fetched`.
    """
    redactor = Redactor(secrets.values())
    try:
        response = await _send(tool, arguments, {**tool.headers, **secrets}, rules, home_rules)
    except ToolError as error:
        raise ToolError(redactor.excerpt(str(error))) from None
    # A form's handler answers “See Other” once it has done its work. An error would invite a second call.
    if response.is_success or response.status == HTTPStatus.SEE_OTHER:
        if fetched is not None and (files := response.files()):
            fetched += await threads.on_thread(lambda: redactor.files(files))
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
    placed = _place(tool, arguments)
    in_url = {**arguments, **{each.name: _one_text(each) for each in placed["path"] if each.style}}
    template = urlsplit(tool.url)
    path = "/".join(_fill_segment(segment, in_url) for segment in template.path.split("/"))
    query = _fill_query(template.query, in_url, placed["query"])
    headers = {**_header_arguments(placed["header"], headers), **headers}
    url = http_client.parse_url(template._replace(path=path, query=query, fragment="").geturl())
    if tool.method == "GET":
        return await http_client.get(url, rules, headers, home_rules)
    body = _body(tool, placed["field"], placed["body"], content_type_in(headers))
    return await http_client.request(tool.method, url, headers=headers, body=body, rules=home_rules)


def _place(tool: HttpTool, arguments: Mapping[str, Any]) -> dict[Location, list[_Argument]]:
    """Sort the arguments by where they are sent. Only a body can say null, so it is left out elsewhere."""
    placed: dict[Location, list[_Argument]] = defaultdict(list)
    for parameter, value in arguments.items():
        place = placement_of(tool, parameter)
        if value is not None or place.to in ("field", "body"):
            name = parameter if place.to == "path" else place.name
            placed[place.to].append(_Argument(name, value, place.style if parameter in tool.send else None))
    return placed


def _header_arguments(arguments: list[_Argument], own: Mapping[str, str]) -> dict[str, str]:
    headers = {argument.name: _one_text(argument) for argument in arguments}
    for name, value in headers.items():
        if not may_be_an_argument(name) or name.lower() in map(str.lower, own):
            raise ToolError(f"The header {name} cannot be set by an argument.")
        if error := check_header(name, value):
            raise ToolError(f"Nothing was sent: {error}")
    return headers


def _one_text(argument: _Argument) -> str:
    """A value for a path or a header, where a name cannot repeat."""
    if argument.style == "json":
        return to_json(argument.value)
    return SEPARATORS.get(argument.style or "", ",").join(_items(argument.value))


def _items(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [part for pair in value.items() if pair[1] is not None for part in pair]
    return [_field_text(item) for item in (value if isinstance(value, list) else [value]) if item is not None]


def _pairs(argument: _Argument) -> list[tuple[str, list[str]]]:
    """The names that an argument has in a query, each with the items that a separator joins."""
    name, value, style = argument
    if style == "json":
        return [(name, [to_json(value)])]
    if style == "brackets":
        return [(key, [text]) for key, text in _bracketed(name, value)]
    if style in SEPARATORS:
        return [(name, items)] if (items := _items(value)) else []
    named = value if style and isinstance(value, dict) else {name: value}
    return [
        (key, [text])
        for key, each in named.items()
        for text in _items(each if isinstance(each, list) else [each])
    ]


def _fill_segment(segment: str, arguments: Mapping[str, Any]) -> str:
    for name in URL_PLACEHOLDER.findall(segment):
        if arguments.get(name) in (None, ""):
            raise ToolError(f"“{name}” is part of the address, so it cannot be missing or empty.")
        # Escaping is not enough: dots stay dots, and some servers decode a slash before they route.
        if {".", ".."} & set(re.split(r"[/\\;]", as_text(arguments[name]))):
            raise ToolError(f"“{name}” is part of the address, so it cannot hold “.” or “..” as a step.")
    return _fill(segment, arguments)


def _fill_query(template: str, arguments: Mapping[str, Any], extra: list[_Argument]) -> str:
    fixed = {name for name, _ in parse_qsl(template, keep_blank_values=True)}
    filled = [
        _fill(pair, arguments)
        for pair in template.split("&")
        if all(arguments.get(name) is not None for name in URL_PLACEHOLDER.findall(pair))
    ]
    for argument in extra:
        separator = quote(SEPARATORS.get(argument.style or "", ""), safe=",")
        for name, items in _pairs(argument):
            if name in fixed:
                raise ToolError(f"“{name}” is set by the tool's address and cannot be given.")
            filled.append(f"{quote(name, safe='')}={separator.join(quote(item, safe='') for item in items)}")
    return "&".join(filter(None, filled))


def _fill(template: str, arguments: Mapping[str, Any]) -> str:
    return URL_PLACEHOLDER.sub(lambda match: quote(_field_text(arguments[match[1]]), safe=""), template)


def _body(
    tool: HttpTool, fields: list[_Argument], whole: list[_Argument], content_type: str | None
) -> Body | None:
    content_type = content_type or JSON
    body_format = MediaType.parse(content_type).body_format
    if any(place.to == "body" for place in tool.send.values()):
        if fields:
            raise ToolError(f"“{fields[0].name}” is not one of this tool's parameters.")
        if not whole:
            return None
        name, value, _ = whole[0]
        return _encode_body(
            value if body_format == "json" or isinstance(value, dict) else {name: value}, content_type
        )
    if tool.method == "DELETE" and not fields:
        return None
    return _encode_body(
        {each.name: each.value if body_format == "json" else _styled(each) for each in fields}, content_type
    )


def _styled(field: _Argument) -> Any:
    """A form's field, written in its style. `_form_fields` repeats a list and brackets an object."""
    if field.value is None or field.style in (None, "repeat"):
        return field.value
    if field.style == "brackets":
        return dict(enumerate(field.value)) if isinstance(field.value, list) else field.value
    return _one_text(field)


def _encode_body(arguments: Any, content_type: str) -> Body:
    """`arguments` is a mapping, unless the body is JSON."""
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
