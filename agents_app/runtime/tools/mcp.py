"""Finding MCP servers, from the browser or from mcp.json, and adding their tools to the catalog."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import transaction

from agents_app.adapters.tools import names
from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp import client
from agents_app.adapters.tools.mcp.servers import HttpServer, Server, ServerFile, read_servers
from agents_app.engine.issues import suggestion
from agents_app.engine.team.checks.tools import check_json_schema
from agents_app.engine.team.spec import McpTool
from agents_app.models import McpListing, McpServer, Tool
from agents_app.models.secrets import UnreadableSecret
from agents_app.runtime.accounts.identity import user_address_rules
from agents_app.runtime.tools import catalog

LISTING_TIMEOUT = 45


def server_file() -> ServerFile:
    return read_servers(settings.DATA_DIR / "mcp.json")


class Servers:
    """All MCP servers, read up front so that `find` needs no database."""

    def __init__(self) -> None:
        self.file = server_file()
        self.added = {server.name: server for server in McpServer.objects.all()}
        self._rules = user_address_rules() if self.added else None

    @property
    def names(self) -> list[str]:
        return sorted({*self.file.servers, *self.added}, key=str.lower)

    def find(self, name: str) -> Server:
        """Return the server with this name, preferring the one in mcp.json. Raises ToolError."""
        if name in self.file.servers:
            return self.file.servers[name]
        if added := self.added.get(name):
            try:
                secrets = added.secrets_for(added.url)
            except UnreadableSecret as error:
                raise ToolError(f"The MCP server “{name}”: {error}") from None
            headers = {**added.headers, **secrets}
            return HttpServer(name, added.url, headers, tuple(secrets.values()), self._rules)
        if cause := self.file.errors.get(name) or self.file.errors.get(""):
            raise ToolError(f"The MCP server “{name}” is not available. In mcp.json: {cause}")
        hint = suggestion(name, self.names)
        raise ToolError(f"There is no MCP server named “{name}” on the Tools page or in mcp.json.{hint}")


async def list_tools(server: Server) -> list[client.ListedTool]:
    """Ask a server for its tools. Raises ToolError."""
    try:
        async with asyncio.timeout(LISTING_TIMEOUT):
            return await client.list_tools(server)
    except TimeoutError:
        raise ToolError(
            f"The MCP server “{server.name}” gave no answer in {LISTING_TIMEOUT} seconds."
        ) from None


async def refresh_listing(name: str) -> list[client.ListedTool]:
    """Ask the server with this name for its tools, and remember them for the checklist. Raises ToolError."""
    listed = await list_tools((await sync_to_async(Servers)()).find(name))
    await McpListing.objects.aupdate_or_create(
        server=name, defaults={"tools": [tool.name for tool in listed]}
    )
    return listed


@dataclass(frozen=True)
class Candidate:
    """A tool that a server lists, as it would be on the Tools page."""

    tool: McpTool
    added: McpTool | None  # the tool as the Tools page has it now, if it was added
    error: str | None

    @property
    def can_be_chosen(self) -> bool:
        return self.tool != self.added and not self.error


def tools_of(server: str) -> list[McpTool]:
    shared = (catalog.parse(row.definition) for row in Tool.objects.all())
    return [tool for tool in shared if isinstance(tool, McpTool) and tool.server == server]


def candidates(server: str, listed: list[client.ListedTool]) -> list[Candidate]:
    added = {tool.remote_name: tool for tool in tools_of(server)}
    taken = catalog.taken_names()
    found = []
    for remote_tool in listed:
        if known := added.get(remote_tool.name):
            # A user may have rewritten the description, so take only the parameters from the server.
            tool = known.model_copy(update={"parameters": remote_tool.parameters})
        else:
            tool = _as_tool(server, remote_tool, names.local_name(server, remote_tool.name, taken))
            taken.add(tool.name)
        found.append(Candidate(tool, known, _check_tool(remote_tool)))
    return found


def choose(listed: list[Candidate], remote_names: Collection[str]) -> list[McpTool]:
    """Add these tools to the Tools page, or bring them up to date."""
    chosen = [each.tool for each in listed if each.can_be_chosen and each.tool.remote_name in remote_names]
    with transaction.atomic():
        for tool in chosen:
            Tool.objects.update_or_create(name=tool.name, defaults={"definition": catalog.entry(tool)})
    return chosen


@transaction.atomic
def remove(server: McpServer) -> None:
    Tool.objects.filter(name__in=[tool.name for tool in tools_of(server.name)]).delete()
    McpListing.objects.filter(server=server.name).delete()
    server.delete()


def _check_tool(remote_tool: client.ListedTool) -> str | None:
    if remote_tool.needs_task:
        return "It runs only as an MCP task, which is not supported."
    error = check_json_schema(remote_tool.parameters, of_arguments=True, checked_elsewhere=True)
    return error and f"Its parameters cannot be used: {error}"


def _as_tool(server: str, remote_tool: client.ListedTool, name: str) -> McpTool:
    return McpTool(
        kind="mcp",
        name=name,
        server=server,
        tool="" if remote_tool.name == name else remote_tool.name,
        description=remote_tool.description,
        parameters=remote_tool.parameters,
        idempotent=remote_tool.repeatable or None,
        read_only=remote_tool.only_reads,
        require_confirmation=remote_tool.destructive,
    )
