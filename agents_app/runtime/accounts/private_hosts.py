"""Finding the saved addresses that work in local mode, but are refused on a server with accounts."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from django.conf import settings

from agents_app.adapters.tools.addresses import AddressRules
from agents_app.engine.team.spec import HttpTool
from agents_app.models import Connection, McpServer, Team, Tool, Webhook
from agents_app.runtime.teams.repository import with_versions_in_use
from agents_app.runtime.tools import catalog

LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


@dataclass(frozen=True)
class Refusals:
    users: list[tuple[str, str]]  # what has a refused address, such as "The tool “pay”", and its host

    def __bool__(self) -> bool:
        return bool(self.users)

    @property
    def setting(self) -> str:
        """The line for the environment that allows them all, and keeps what is allowed already."""
        hosts = dict.fromkeys([*settings.PRIVATE_HOSTS, *(host for _, host in self.users)])
        return f"RETINUE_PRIVATE_HOSTS={','.join(hosts)}"


def refusals() -> Refusals:
    users = ((name, urlsplit(url).hostname) for name, url in _addresses())
    return Refusals([(name, host) for name, host in dict.fromkeys(users) if host and _is_refused(host)])


def _addresses() -> Iterator[tuple[str, str]]:
    for name, address in Connection.objects.values_list("name", "address"):
        yield f"The model connection “{name}”", address
    for name, url in McpServer.objects.values_list("name", "url"):
        yield f"The MCP server “{name}”", url
    for webhook in Webhook.objects.filter(is_enabled=True):
        yield f"The webhook for {webhook}", webhook.url
    specs = [version.spec for _, versions in with_versions_in_use(Team.objects.all()) for version in versions]
    shared = (catalog.parse(row.definition) for row in Tool.objects.all())
    for tool in (*shared, *(tool for spec in specs for tool in spec.tools)):
        if isinstance(tool, HttpTool):
            yield f"The tool “{tool.name}”", tool.url
    for spec in specs:
        yield from ((f"The remote member “{each.name}”", each.url) for each in spec.agents if each.url)


def _is_refused(host: str) -> bool:
    """Names are not looked up, because a page must not wait for DNS. Only those kept for local use count."""
    try:
        address = ip_address(host)
    except ValueError:
        name = host.removesuffix(".")
        if "." in name and not name.endswith(LOCAL_SUFFIXES):
            return False
        if name != "localhost":
            return name not in settings.PRIVATE_HOSTS
        address = ip_address("127.0.0.1")
    return not AddressRules.public_or(settings.PRIVATE_HOSTS).allows(host, address)
