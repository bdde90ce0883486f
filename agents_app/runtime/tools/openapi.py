"""Adding the operations of an OpenAPI file to the catalog, or updating those that were imported before."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from django.db import transaction

from agents_app.adapters.tools.names import local_name
from agents_app.adapters.tools.openapi.api import Api, Key, Operation, Server
from agents_app.engine.team.checks.tools import URL_PLACEHOLDER, check_tool
from agents_app.engine.team.spec import HttpTool
from agents_app.models import Person, Tool
from agents_app.models.secrets import origin
from agents_app.runtime.tools import catalog, shared_keys

MAX_AT_ONCE = 200


@dataclass(frozen=True)
class Answers:
    """What the user adds to the file."""

    addresses: Mapping[Server, str]
    keys: Mapping[Key, str]  # the headers' values, for those that were entered
    secret_headers: Mapping[str, str]  # sent by every tool. An empty value keeps the saved one.
    updates: bool = True  # whether an operation that was imported before updates its tool


@dataclass(frozen=True)
class Imported:
    operation: Operation
    name: str = ""
    is_update: bool = False
    missing_secrets: list[str] = field(default_factory=list)
    error: str = ""


class Importer:
    def __init__(self, api: Api, person: Person | None) -> None:
        self.api, self.person = api, person
        self.earlier = _find_earlier(api, shared_keys.changeable_http_tools(person))  # by operation's label

    def names(self, *, updates: bool = True) -> dict[str, str]:
        """The name of each operation's tool. It does not depend on which operations are chosen."""
        taken, names = catalog.taken_names(), {}
        for operation in self.api.usable:
            row = self.earlier.get(operation.label) if updates else None
            names[operation.label] = row.name if row else _name(self.api, operation, taken)
            taken.add(names[operation.label])
        return names

    def address_of(self, server: Server) -> str:
        """The address that the earlier tools have, or else the file's own."""
        for operation in self.api.usable:
            if operation.server == server and (row := self.earlier.get(operation.label)):
                return _shape(row.definition["url"]).removesuffix(_shape(operation.path))
        return server.addresses[0]

    @property
    def limited(self) -> list[Tool]:
        """The earlier tools that take a key and are limited to certain people."""
        return [row for row in self.earlier.values() if row.is_limited and shared_keys.saved_values(row)]

    @cached_property
    def outsiders(self) -> set[Tool]:
        """The earlier tools that are beside a limited one and lack its key. Any builder can make one."""
        beside = {other for row in self.limited for other in self._earlier_at(row.definition["url"])}
        sharing = {other for row in self.limited for other in shared_keys.sharing_with(row, self.person)}
        return {row for row in beside - sharing if not row.is_limited}

    def saved_secrets(self, address: str, *, with_limited: bool = False) -> dict[str, str]:
        """The secret headers of the earlier tools at this address, by their names in lower case."""
        rows = [row for row in self._earlier_at(address) if with_limited or not row.is_limited]
        return {name: value for row in rows for name, value in shared_keys.saved_values(row).items() if value}

    @property
    def other_secret_headers(self) -> list[str]:
        """The secret headers of the earlier tools that the file does not ask for."""
        known = {key.header.lower() for key in self.api.keys}
        names = (name for row in self.earlier.values() for name in row.definition.get("secret_headers", []))
        return list({name.lower(): name for name in names if name.lower() not in known}.values())

    @transaction.atomic
    def run(self, labels: Collection[str], answers: Answers) -> list[Imported]:
        names = self.names(updates=answers.updates)
        saved = {address: self.saved_secrets(address) for address in answers.addresses.values()}
        if answers.updates:
            entered = {key.header: value for key, value in answers.keys.items()} | dict(
                answers.secret_headers
            )
            for row in {row for address in saved for row in self._earlier_at(address)} - self.outsiders:
                shared_keys.store(row, entered)
        return [
            self._import(
                operation, names[operation.label], answers, saved[answers.addresses[operation.server]]
            )
            for operation in self.api.usable
            if operation.label in labels
        ]

    def _import(self, operation: Operation, name: str, answers: Answers, saved: dict[str, str]) -> Imported:
        row = self.earlier.get(operation.label) if answers.updates else None
        address = answers.addresses[operation.server]
        if row and origin(row.definition["url"]) == origin(address):
            saved = saved | {
                header: value for header, value in shared_keys.saved_values(row).items() if value
            }
        secrets = _secrets(operation, answers, saved)
        tool = operation.tool(name, address, list(secrets))
        if row:
            tool = _with_settings_of(HttpTool.model_validate(row.definition), tool)
        for place, detail in check_tool(tool):
            return Imported(operation, error=f"In its {place.replace('_', ' ')}, {detail}")
        is_update, row = row is not None, row or catalog.row_for(name)
        row.definition = catalog.entry(tool)
        row.keep_secrets({header: value for header, value in secrets.items() if value}, tool.url)
        row.save()
        return Imported(
            operation, name, is_update, [header for header, value in secrets.items() if not value]
        )

    def _earlier_at(self, address: str) -> list[Tool]:
        return [row for row in self.earlier.values() if origin(row.definition["url"]) == origin(address)]


def saved_value(key: Key, saved: Mapping[str, str]) -> str:
    """The saved value of a key. Bearer and basic share one header, and the value says which it is."""
    value = saved.get(key.header.lower(), "")
    return value if key.kind == "plain" or value.lower().startswith(key.kind) else ""


def _secrets(operation: Operation, answers: Answers, saved: Mapping[str, str]) -> dict[str, str]:
    """The secret headers of an operation's tool, from the way to authorize that has most of its keys."""
    others = {name: value or saved.get(name.lower(), "") for name, value in answers.secret_headers.items()}
    replaced = {name.lower() for name in others}

    def values(keys: tuple[Key, ...]) -> dict[str, str]:
        wanted = (key for key in keys if key.header.lower() not in replaced)
        return {key.header: answers.keys.get(key) or saved_value(key, saved) for key in wanted}

    def rank(keys: tuple[Key, ...]) -> tuple[bool, int, int]:
        found = values(keys).values()
        return all(found), sum(key in answers.keys for key in keys), sum(map(bool, found))

    return values(max(operation.security, key=rank)) | others


def _with_settings_of(known: HttpTool, tool: HttpTool) -> HttpTool:
    """Take the request from the file, and keep what a user may have changed since."""
    own = {name: value for name, value in known.headers.items() if name.lower() != "content-type"}
    taken = {name.lower() for name in own}
    headers = {name: value for name, value in tool.headers.items() if name.lower() not in taken} | own
    request = {key: getattr(tool, key) for key in ("url", "parameters", "send", "secret_headers")}
    return known.model_copy(update={**request, "headers": headers})


def _find_earlier(api: Api, rows: list[Tool]) -> dict[str, Tool]:
    """Match operations with the tools that make the same request.

    The user may have given another address than the file's, so a tool that still has its operation's name
    and description shows where the API is. A name alone does not, since many APIs have a `listUsers`.
    """
    by_name = {row.name: row for row in rows}
    by_request = {
        (row.definition.get("method", "GET"), _shape(row.definition["url"])): row for row in reversed(rows)
    }
    found: dict[str, Tool] = {}
    addresses: dict[Server, list[str]] = defaultdict(list)
    for operation in api.usable:
        plain, path = _name(api, operation, set()), _shape(operation.path)
        for row in filter(None, map(by_name.get, (plain, _name(api, operation, {plain})))):
            url = _shape(row.definition["url"])
            is_same_request = row.definition.get("method", "GET") == operation.method and url.endswith(path)
            is_at_home = origin(url) in map(origin, operation.server.addresses)
            if is_same_request and (is_at_home or row.definition.get("description") == operation.description):
                found.setdefault(operation.label, row)
                addresses[operation.server].append(url.removesuffix(path))
    candidates = {server: dict.fromkeys([*addresses[server], *server.addresses]) for server in api.servers}
    for operation in api.usable:
        for address in candidates[operation.server]:
            if same := by_request.get((operation.method, address + _shape(operation.path))):
                found.setdefault(operation.label, same)
    first_labels = {row: label for label, row in reversed(found.items())}
    return {label: row for label, row in found.items() if first_labels[row] == label}


def _name(api: Api, operation: Operation, taken: set[str]) -> str:
    return local_name(api.title.split()[0].lower(), operation.name, taken, fallback="api")


def _shape(url: str) -> str:
    return URL_PLACEHOLDER.sub("{}", url)
