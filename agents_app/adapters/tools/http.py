"""Tools of kind `http`."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from agents_app.adapters.tools import bodies, threads, transfer
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.redaction import Redactor
from agents_app.engine.media import content_type_in
from agents_app.engine.team.checks.tools import URL_PLACEHOLDER
from agents_app.engine.team.spec import HttpTool
from agents_app.engine.text import as_text

LONGEST_ERROR = 4000  # Room for an API's list of faulty fields, but not for a whole error page.


async def call(
    tool: HttpTool,
    arguments: Mapping[str, Any],
    secrets: Mapping[str, str],
    rules: AddressRules,
    home_rules: AddressRules | None = None,
) -> Any:
    """`home_rules` are for the tool's own address, and `rules` for wherever it redirects."""
    redactor = Redactor(secrets.values())
    try:
        reply = await _send(tool, arguments, {**tool.headers, **secrets}, rules, home_rules)
    except ToolError as error:
        raise ToolError(redactor.excerpt(str(error))) from None
    # A form's handler answers “See Other” once it has done its work. An error would invite a second call.
    if reply.is_success or reply.status == HTTPStatus.SEE_OTHER:
        # Parsing megabytes takes seconds, for which the engine's loop must not stand still.
        return await threads.on_thread(
            lambda: redactor.value(reply.value() if reply.body else _without_body(reply))
        )
    if reply.redirect:
        said = f"it leads to {reply.redirect}, but a {tool.method} is never sent a second time."
        if reply.status == HTTPStatus.FOUND:  # Older handlers use it for success, and others for a sign-in.
            said += " It may still have taken effect."
    else:
        said = as_text(redactor.value(reply.value()))
    raise ToolError(f"{reply.status_line}: {redactor.excerpt(said, LONGEST_ERROR)}".removesuffix(": "))


def _without_body(reply: transfer.Reply) -> dict[str, Any]:
    return {"status": reply.status, **({"location": reply.location} if reply.location else {})}


async def _send(
    tool: HttpTool,
    arguments: Mapping[str, Any],
    headers: Mapping[str, str],
    rules: AddressRules,
    home_rules: AddressRules | None,
) -> transfer.Reply:
    in_url = URL_PLACEHOLDER.findall(tool.url)
    rest = {name: value for name, value in arguments.items() if name not in in_url}
    template = urlsplit(tool.url)
    path = "/".join(_fill_segment(segment, arguments) for segment in template.path.split("/"))
    query = _fill_query(template.query, arguments, rest if tool.method == "GET" else {})
    url = transfer.parse_url(template._replace(path=path, query=query, fragment="").geturl())
    if tool.method == "GET":
        return await transfer.get(url, rules, headers, home_rules)
    body = None if tool.method == "DELETE" and not rest else bodies.encode(rest, content_type_in(headers))
    return await transfer.exchange(tool.method, url, headers=headers, body=body, rules=home_rules)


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
        (name, bodies.field_text(item))
        for name, value in extra.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]
    return "&".join(filter(None, [*filled, urlencode(added, quote_via=quote)]))


def _fill(template: str, arguments: Mapping[str, Any]) -> str:
    return URL_PLACEHOLDER.sub(lambda match: quote(bodies.field_text(arguments[match[1]]), safe=""), template)
