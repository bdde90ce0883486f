"""An API as its OpenAPI file describes it: its servers, its keys and its operations."""

import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from agents_app.adapters.files.text import UnreadableFile
from agents_app.adapters.tools.openapi.document import Document, Node, Unsupported, mapping, sequence, text_of
from agents_app.adapters.tools.openapi.inputs import Inputs, read_inputs
from agents_app.engine.media import JSON
from agents_app.engine.team.checks.tools import URL_PLACEHOLDER, check_header
from agents_app.engine.team.spec import HttpTool
from agents_app.engine.text import clean, with_full_stop

MAX_OPERATIONS = 3000
MAX_DESCRIPTION = 1000  # OpenAI refuses a tool whose description is longer than 1,024 characters.

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_SUPPORTED_METHODS = get_args(HttpTool.model_fields["method"].annotation)
_NO_OAUTH = (
    "Signing in with OAuth is left out. It works with an access token that you enter, until that expires."
)


@dataclass(frozen=True)
class Key:
    """A credential that is sent as a header."""

    header: str
    kind: Literal["plain", "bearer", "basic"] = "plain"

    def header_value(self, secret: str, user: str = "") -> str:
        if self.kind == "basic":
            return f"Basic {b64encode(f'{user}:{secret}'.encode()).decode()}"
        return f"Bearer {re.sub(r'(?i)^bearer +', '', secret)}" if self.kind == "bearer" else secret


@dataclass(frozen=True)
class Server:
    """Where operations are sent. An address may be relative or empty, which the user must then correct."""

    addresses: tuple[str, ...] = ("",)  # the file's alternatives, with each variable at its default
    variables: tuple[str, ...] = ()  # a description of each variable in the first


@dataclass
class Operation:
    method: str
    path: str
    name: str = ""  # its operationId, or one made from its method and path
    summary: str = ""
    description: str = ""
    tags: list[str] = field(default_factory=list)
    is_deprecated: bool = False
    server: Server = Server()
    # Alternatives, each of keys that are sent together. An empty one means that no key is needed.
    security: list[tuple[Key, ...]] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    inputs: Inputs | None = None
    left_out: list[str] = field(default_factory=list)
    error: str = ""  # why it cannot become a tool

    @property
    def label(self) -> str:
        return f"{self.method} {self.path}"

    def tool(self, name: str, address: str, secret_headers: Sequence[str]) -> HttpTool:
        assert self.inputs
        return HttpTool.model_validate(
            {
                "kind": "http",
                "name": name,
                "description": self.description,
                "method": self.method,
                "url": address.rstrip("/") + self.inputs.path,
                "parameters": clean(self.inputs.parameters),
                "send": self.inputs.send,
                "headers": self.headers,
                "secret_headers": secret_headers,
                "require_confirmation": self.method != "GET",
            }
        )


class Api:
    def __init__(self, data: bytes | str) -> None:
        """Raises UnreadableFile."""
        self._document = Document(data)
        root = self._document.root
        self.title = text_of(mapping(root.get("info")).get("title"), 120) or "API"
        self.left_out: list[str] = []  # what belongs to no one operation
        self._schemes = mapping(mapping(root.get("components")).get("securitySchemes"))
        self._key_places = set(self._places_of_keys())
        found = list(self._find_operations())
        if len(found) > MAX_OPERATIONS:
            raise UnreadableFile(
                f"The file has {len(found):,} operations, and the limit is {MAX_OPERATIONS:,}."
            )
        self.operations = [self._operation(*each) for each in found]
        if webhooks := mapping(root.get("webhooks")):
            names = text_of(", ".join(webhooks), 200)
            self.left_out.append(
                f"Its webhooks are left out, because a tool cannot receive a request: {names}."
            )
        if not self.operations:
            raise UnreadableFile(" ".join(["The file has no operations under “paths”.", *self.left_out[:3]]))

    @cached_property
    def usable(self) -> list[Operation]:
        return [operation for operation in self.operations if not operation.error]

    @property
    def servers(self) -> list[Server]:
        return list(dict.fromkeys(operation.server for operation in self.usable))

    @property
    def keys(self) -> list[Key]:
        return list(dict.fromkeys(key for each in self.usable for keys in each.security for key in keys))

    def _find_operations(self) -> Iterator[tuple[str, str, Node]]:
        for path, value in mapping(self._document.root.get("paths")).items():
            try:
                item = {} if path.startswith("x-") else self._document.resolve(value)
            except Unsupported as problem:
                self.left_out.append(f"{text_of(path, 200)} is left out. {problem}")
            else:
                yield from ((method, path, item) for method in item if method in _METHODS)

    def _operation(self, method: str, path: str, item: Node) -> Operation:
        # Without its slash, a path such as “.example.com/” would become part of the host.
        operation = Operation(method.upper(), "/" + text_of(path).removeprefix("/"))
        operation.name = "_".join([method, *re.findall(r"[A-Za-z0-9]+", path)])
        try:
            node = self._document.resolve(item[method])
            _describe(operation, node)
            if operation.method not in _SUPPORTED_METHODS:
                raise Unsupported(f"An HTTP tool cannot send {operation.method}.")
            self._read_request(operation, node, item)
        except Unsupported as problem:
            operation.error = str(problem)
        return operation

    def _read_request(self, operation: Operation, node: Node, item: Node) -> None:
        root = self._document.root
        operation.server = _server(node.get("servers") or item.get("servers") or root.get("servers"))
        parameters = [*sequence(item.get("parameters")), *sequence(node.get("parameters"))]
        inputs = operation.inputs = read_inputs(
            self._document,
            operation.method,
            operation.path,
            parameters,
            node.get("requestBody"),
            self._key_places,
        )
        operation.left_out += inputs.left_out
        # Many files define a scheme and never say where it applies.
        implied = (
            [{}, *({name: []} for name in self._schemes)] if "security" not in root else root["security"]
        )
        self._read_security(operation, sequence(node.get("security", implied)))
        for header, is_required in inputs.key_headers.items():
            added = [
                keys if any(key.header.lower() == header.lower() for key in keys) else (*keys, Key(header))
                for keys in operation.security
            ]
            operation.security = added if is_required else [*operation.security, *added]
        if inputs.content_type:
            operation.headers["Content-Type"] = inputs.content_type
        if self._has_a_choice_of_json(node):
            operation.headers["Accept"] = JSON
        if node.get("callbacks"):
            operation.left_out.append("Its callbacks are left out, because a tool cannot receive a request.")

    def _read_security(self, operation: Operation, requirements: list[Any]) -> None:
        problems, is_oauth = [], []
        for requirement in requirements or [{}]:
            try:
                schemes = [self._scheme(name) for name in mapping(requirement)]
                operation.security.append(
                    tuple({key.header.lower(): key for key in map(_key, schemes)}.values())
                )
                is_oauth.append(any(scheme.get("type") in ("oauth2", "openIdConnect") for scheme in schemes))
            except Unsupported as problem:
                problems.append(str(problem))
        if not operation.security:
            raise Unsupported(problems[0])
        operation.left_out += [
            f"One way to authorize is left out. {problem}" for problem in dict.fromkeys(problems)
        ]
        if any(is_oauth):
            operation.left_out.append(_NO_OAUTH)

    def _scheme(self, name: str) -> Node:
        if name not in self._schemes:
            raise Unsupported(
                f"It needs the security scheme “{text_of(name, 80)}”, which is not in the file."
            )
        return self._document.resolve(self._schemes[name])

    def _places_of_keys(self) -> Iterator[tuple[str, str]]:
        for name in self._schemes:
            with suppress(Unsupported):  # It is reported with each operation that needs it.
                scheme = self._scheme(name)
                if scheme.get("type") == "apiKey" and scheme.get("in") in ("header", "query"):
                    sent_as = text_of(scheme.get("name"), 200)
                    yield scheme["in"], sent_as.lower() if scheme["in"] == "header" else sent_as

    def _has_a_choice_of_json(self, node: Node) -> bool:
        formats: set[str] = set()
        for status, response in mapping(node.get("responses")).items():
            with suppress(Unsupported):
                if status.startswith("2"):
                    formats.update(mapping(self._document.resolve(response).get("content")))
        return JSON in formats and len(formats) > 1


def _describe(operation: Operation, node: Node) -> None:
    summary, description = text_of(node.get("summary"), 200), text_of(node.get("description"))
    operation.name = text_of(node.get("operationId"), 200) or operation.name
    operation.summary = summary or text_of(description, 160)
    whole = description if description.startswith(summary) else f"{with_full_stop(summary)} {description}"
    operation.description = text_of(whole, MAX_DESCRIPTION) or operation.label
    operation.tags = [text_of(tag, 60) for tag in sequence(node.get("tags"))]
    operation.is_deprecated = node.get("deprecated") is True


def _key(scheme: Node) -> Key:
    kind, name = text_of(scheme.get("type")), text_of(scheme.get("name"), 200)
    method = text_of(scheme.get("scheme"), 40).lower()
    if kind in ("oauth2", "openIdConnect") or (kind, method) == ("http", "bearer"):
        return Key("Authorization", "bearer")
    if (kind, method) == ("http", "basic"):
        return Key("Authorization", "basic")
    if kind == "apiKey" and scheme.get("in") == "header" and not check_header(name):
        return Key(name)
    if kind == "apiKey" and scheme.get("in") in ("query", "cookie"):
        place = "the query" if scheme["in"] == "query" else "a cookie"
        raise Unsupported(f"It takes its key, “{name}”, in {place}, and a secret is only sent as a header.")
    raise Unsupported(f"It authorizes with “{text_of(method or name or kind, 80)}”, which is not supported.")


def _server(listed: Any) -> Server:
    servers = [mapping(server) for server in sequence(listed)]
    if not servers:
        return Server()
    servers.sort(key=lambda server: not text_of(server.get("url")).startswith("http"))
    variables = []
    for name, variable in mapping(servers[0].get("variables")).items():
        choices = ", ".join(map(text_of, sequence(mapping(variable).get("enum"))))
        default = text_of(mapping(variable).get("default"))
        variables.append(text_of(f"{name} is “{default}”" + (f" (one of {choices})" if choices else ""), 200))
    return Server(tuple(dict.fromkeys(map(_address, servers))), tuple(variables))


def _address(server: Node) -> str:
    def default(found: re.Match[str]) -> str:
        variable = mapping(mapping(server.get("variables")).get(found[1]))
        return text_of(variable["default"]) if "default" in variable else found[0]

    address = URL_PLACEHOLDER.sub(default, text_of(server.get("url"))).rstrip("/")
    return f"https:{address}" if address.startswith("//") else address
