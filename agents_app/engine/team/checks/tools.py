"""Checks on one tool, in a team or on the Tools page. Each gives the detail of an error, or None."""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import urlsplit

from agents_app.engine.media import MediaType, content_type_in
from agents_app.engine.team import schemas
from agents_app.engine.team.spec import BaseTool, HttpTool, McpTool, Schema

URL_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[ -~]*")
_SET_BY_THE_CLIENT = ("host", "content-length", "transfer-encoding", "connection")
_CREDENTIAL = re.compile(r"(.*-)?(authorization|cookie|api-?key|token|secret|password)", re.IGNORECASE)


def check_tool(tool: BaseTool) -> Iterator[tuple[str, str]]:
    """Yield (field, detail) for each error."""
    if error := check_json_schema(
        tool.parameters, of_arguments=True, checked_elsewhere=isinstance(tool, McpTool)
    ):
        yield "parameters", error
    if isinstance(tool, HttpTool):
        if error := check_url(tool.url) or _check_placeholders(tool):
            yield "url", error
        yield from check_headers(tool.headers, tool.secret_headers)


def check_json_schema(schema: Schema, *, of_arguments: bool, checked_elsewhere: bool = False) -> str | None:
    if error := schemas.check_schema(schema, checked_elsewhere=checked_elsewhere):
        return f"this is not a valid JSON Schema: {error}."
    types = schema.get("type", "object")
    if of_arguments and "object" not in (types if isinstance(types, list) else [types]):
        return "it describes a call's arguments, so its type must be “object”."
    return None


def check_url(address: str) -> str | None:
    try:
        url = urlsplit(address)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or not address.isprintable() or " " in url.netloc:
        return "it must be a full address that starts with http:// or https://."
    if "{" in url.netloc:
        return "a {name} may not be part of the host, or a model could choose where requests go."
    if "@" in url.netloc:
        return "it may not hold a user name or password, since it is shown and exported."
    return None


def check_headers(headers: Mapping[str, str], secret_names: Iterable[str]) -> Iterator[tuple[str, str]]:
    seen: set[str] = set()
    secret = [("secret_headers", name, "") for name in secret_names]
    for field, name, value in [*secret, *(("headers", *header) for header in headers.items())]:
        if error := check_header(name, value):
            yield field, error
        elif name.lower() in seen:
            yield field, f"{name} is given twice."
        elif field == "headers" and _CREDENTIAL.fullmatch(name):
            yield field, f"{name} would be shown and exported. Make it one of the secret headers."
        seen.add(name.lower())


def check_header(name: str, value: str = "") -> str | None:
    """The message never quotes the value, which may be a secret."""
    if not _HEADER_NAME.fullmatch(name):
        return "a header's name holds only letters, digits and hyphens, with no colon or space."
    if name.lower() in _SET_BY_THE_CLIENT:
        return f"{name} is set for each request and cannot be given."
    if not _HEADER_VALUE.fullmatch(value):
        return f"the value of {name} must be one line of ASCII text."
    return None


def check_body(tool: HttpTool) -> str | None:
    """A plain-text body can carry only one parameter.

    In a team this is only a warning, because the first release accepted such a tool.
    """
    media = MediaType.parse(content_type_in(tool.headers) or "")
    properties = tool.parameters.get("properties")
    if (
        tool.method == "GET"
        or media.body_format != "text"
        or media.may_hold_json
        or not isinstance(properties, dict)
    ):
        return None
    in_body = [name for name in properties if name not in URL_PLACEHOLDER.findall(tool.url)]
    if len(in_body) <= 1:
        return None
    return (
        f"a body of type {media.name} is the text of one parameter, but {len(in_body)} are left for it: "
        f"{', '.join(in_body)}. Keep one, or send JSON or a form."
    )


def _check_placeholders(tool: HttpTool) -> str | None:
    properties = tool.parameters.get("properties")
    for name in URL_PLACEHOLDER.findall(tool.url):
        if not (isinstance(properties, dict) and name in properties):
            return f"{{{name}}} is not one of its parameters."
    return None
