"""Checks on one tool, in a team or on the Tools page. Each gives the detail of an error, or None."""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import urlsplit

from agents_app.engine.issues import suggestion
from agents_app.engine.media import MediaType, content_type_in
from agents_app.engine.team import placeholders, schemas
from agents_app.engine.team.spec import BaseTool, HttpTool, Location, McpTool, Placement, PythonTool, Schema
from agents_app.engine.text import to_json

URL_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[ -~]*")
_SET_BY_THE_CLIENT = ("host", "content-length", "transfer-encoding", "connection")
_NEVER_AN_ARGUMENT = (*_SET_BY_THE_CLIENT, "content-type", "authorization", "proxy-authorization", "cookie")
_CREDENTIAL = re.compile(r"(.*-)?(authorization|cookie|api-?key|token|secret|password)", re.IGNORECASE)


def check_tool(tool: BaseTool) -> Iterator[tuple[str, str]]:
    """Yield (field, detail) for each error."""
    if error := check_json_schema(
        tool.parameters, of_arguments=True, checked_elsewhere=isinstance(tool, McpTool)
    ):
        yield "parameters", error
    # Only the server knows a function's parameters.
    elif not isinstance(tool, PythonTool) and (error := check_bind(tool)):
        yield "bind", error
    if isinstance(tool, HttpTool):
        if error := check_url(tool.url) or _check_placeholders(tool):
            yield "url", error
        yield from check_headers(tool.headers, tool.secret_headers)
        if error := _check_placements(tool):
            yield "send", error


def check_json_schema(schema: Schema, *, of_arguments: bool, checked_elsewhere: bool = False) -> str | None:
    if error := schemas.check_schema(schema, checked_elsewhere=checked_elsewhere):
        return f"this is not a valid JSON Schema: {error}."
    types = schema.get("type", "object")
    if of_arguments and "object" not in (types if isinstance(types, list) else [types]):
        return "it describes a call's arguments, so its type must be “object”."
    return None


def check_bind(tool: BaseTool) -> str | None:
    """A misspelt name must not pass, because it would leave the real parameter to the model."""
    known = tool.parameters.get("properties", {})
    for name, template in tool.bind.items():
        if name not in known:
            return f"“{name}” is not one of its parameters.{suggestion(name, known)}"
        if template in (None, [], {}) or not str(template).strip():
            return f'“{name}” needs a value, such as "{{session.user}}".'
        if isinstance(template, dict) and list(template.values()) == [None]:  # as YAML reads {key}
            return f'the value of “{name}” needs quotes, as in "{{{next(iter(template))}}}".'
        for path in placeholders.paths(to_json(template)):
            if path.startswith("session.") and path not in placeholders.BUILT_IN:
                return f"there is no {{{path}}}.{suggestion(path, placeholders.BUILT_IN)}"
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
        elif field == "headers" and is_credential(name):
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


def is_credential(header: str) -> bool:
    return bool(_CREDENTIAL.fullmatch(header))


def may_be_an_argument(header: str) -> bool:
    """Whether a model may ever fill in a header of this name."""
    return not check_header(header) and header.lower() not in _NEVER_AN_ARGUMENT


def placement_of(tool: HttpTool, parameter: str) -> Placement:
    """Where an argument is sent, and under which name."""
    if given := tool.send.get(parameter):
        return given.model_copy(update={"name": given.name or parameter})
    usual: Location = "query" if tool.method == "GET" else "field"
    to = "path" if parameter in URL_PLACEHOLDER.findall(tool.url) else usual
    return Placement.model_construct(to=to, name=parameter)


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
    in_body = [name for name in properties if placement_of(tool, name).to == "field"]
    if len(in_body) <= 1:
        return None
    return (
        f"a body of type {media.name} is the text of one parameter, but {len(in_body)} are left for it: "
        f"{', '.join(in_body)}. Keep one, or send JSON or a form."
    )


def _check_placements(tool: HttpTool) -> str | None:
    properties = tool.parameters.get("properties")
    known = properties if isinstance(properties, dict) else {}
    in_url = URL_PLACEHOLDER.findall(tool.url)
    own_headers = {name.lower() for name in [*tool.headers, *tool.secret_headers]}
    for parameter, given in tool.send.items():
        name = given.name or parameter
        if parameter not in known:
            return f"“{parameter}” is not one of its parameters."
        if given.to == "path" and parameter not in in_url:
            return f"“{parameter}” is sent in the address, which has no {{{parameter}}}."
        if given.to != "path" and parameter in in_url:
            return f"“{parameter}” is part of the address, so it cannot be sent elsewhere too."
        if given.to in ("field", "body") and tool.method == "GET":
            return f"“{parameter}” is sent in the body, but a GET has none."
        if given.to == "header" and (name.lower() in own_headers or not may_be_an_argument(name)):
            return f"a model may not fill in the header “{name}”."
    placed = {parameter: placement_of(tool, parameter) for parameter in known} if tool.send else {}
    seen: dict[tuple[str, str], str] = {}
    for parameter, place in placed.items():
        first = seen.setdefault(
            (place.to, place.name.lower() if place.to == "header" else place.name), parameter
        )
        if first != parameter:
            return f"“{first}” and “{parameter}” are both sent as “{place.name}”."
    in_body = [parameter for parameter, place in placed.items() if place.to in ("field", "body")]
    if len(in_body) > 1 and (whole := next((name for name in in_body if placed[name].to == "body"), None)):
        in_body.remove(whole)
        return f"“{whole}” is the whole body, which leaves no place for “{in_body[0]}”."
    return None


def _check_placeholders(tool: HttpTool) -> str | None:
    properties = tool.parameters.get("properties")
    for name in URL_PLACEHOLDER.findall(tool.url):
        if not (isinstance(properties, dict) and name in properties):
            return f"{{{name}}} is not one of its parameters."
    return None
