"""MCP servers by name, whether they were added in the browser or in mcp.json."""

import asyncio

from django.conf import settings

from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp import client
from agents_app.adapters.tools.mcp.servers import HttpServer, Server, ServerFile, read_servers
from agents_app.engine.problems import suggestion
from agents_app.engine.spec import McpTool
from agents_app.models import McpServer
from agents_app.models.secrets import UnreadableSecret

LISTING_SECONDS = 45


def server_file() -> ServerFile:
    return read_servers(settings.DATA_DIR / "mcp.json")


class Servers:
    """Read at once, so that `find` needs no database."""

    def __init__(self) -> None:
        self.file = server_file()
        self.added = {server.name: server for server in McpServer.objects.all()}

    def find(self, name: str) -> Server:
        """Raises ToolError. The operator's file comes first."""
        if name in self.file.servers:
            return self.file.servers[name]
        if added := self.added.get(name):
            try:
                secrets = added.secrets_for(added.url)
            except UnreadableSecret as error:
                raise ToolError(f"The MCP server “{name}”: {error}") from None
            return HttpServer(name, added.url, {**added.headers, **secrets}, tuple(secrets.values()))
        if fault := self.file.faults.get(name) or self.file.faults.get(""):
            raise ToolError(f"The MCP server “{name}” is not available. In mcp.json: {fault}")
        hint = suggestion(name, [*self.file.servers, *self.added])
        raise ToolError(f"There is no MCP server named “{name}” on the Tools page or in mcp.json.{hint}")


async def offers(server: Server) -> list[client.Offer]:
    """Raises ToolError."""
    try:
        async with asyncio.timeout(LISTING_SECONDS):
            return await client.list_tools(server)
    except TimeoutError:
        raise ToolError(
            f"The MCP server “{server.name}” gave no answer in {LISTING_SECONDS} seconds."
        ) from None


def as_tool(server: str, offer: client.Offer, name: str) -> McpTool:
    return McpTool(
        kind="mcp",
        name=name,
        server=server,
        tool="" if offer.name == name else offer.name,
        description=offer.description,
        parameters=offer.parameters,
        idempotent=offer.repeatable or None,
        require_confirmation=offer.destructive,
    )
