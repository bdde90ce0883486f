"""A real MCP server, made with the official SDK.

    with McpOverHttp() as hotels:              # streamable HTTP at hotels.url; hotels.calls has what it ran
    {"mcpServers": {"hotels": stdio_entry()}}  # the same tools over stdio, for mcp.json

`find_hotels(city, nights=1)` answers with HOTEL. The other tools each misbehave in one way.
"""

import asyncio
import os
import socket
import sys
import threading
import time

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

HOTEL = "Ryokan Sakura"
LONG_NAME = "hotels.reviews.summarise_every_review_that_any_guest_has_ever_written_about_it"


def build(calls):
    server = MCPServer("hotels", log_level=None)

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def find_hotels(city: str, nights: int = 1) -> dict[str, str | int]:
        """Finds a hotel in a city."""
        calls.append(("find_hotels", {"city": city, "nights": nights}))
        return {"hotel": HOTEL, "city": city, "price": 120 * nights}

    @server.tool(annotations=ToolAnnotations(destructive_hint=True))
    def cancel_booking(reference: str) -> str:
        """Cancels a booking."""
        calls.append(("cancel_booking", {"reference": reference}))
        raise ToolError(f"There is no booking {reference}.")

    @server.tool(name=LONG_NAME)
    def summarise_reviews() -> str:
        """Sums up the reviews."""
        return "Quiet and clean."

    @server.tool()
    def fetch_url() -> list:
        """Has the name of a built-in tool, and answers with a picture."""
        return ["The lobby:", Image(data=b"picture", format="png")]

    @server.tool()
    async def hang() -> str:
        """Never answers."""
        calls.append(("hang", "began"))
        try:
            await asyncio.Event().wait()
        finally:
            calls.append(("hang", "ended"))

    @server.tool()
    async def echo(text: str, seconds: float = 0) -> str:
        """Answers late, so that calls overlap."""
        await asyncio.sleep(seconds)
        return text

    @server.tool()
    def whoami(context: Context) -> dict[str, str | int]:
        """Repeats the credentials that it was given."""
        request = context.request_context.request
        token = request.headers.get("authorization", "") if request else os.environ.get("HOTELS_TOKEN", "")
        return {"token": token, "length": len(token), "process": os.getpid()}

    return server


def stdio_entry(**env):
    return {"command": sys.executable, "args": [__file__], "env": env}


class McpOverHttp:
    """With `token`, it answers 401 to a request without that bearer token."""

    def __init__(self, token=None):
        self.token = token
        self.calls = []
        self.mcp = build(self.calls)

    def __enter__(self):
        import uvicorn

        self._app = self.mcp.streamable_http_app()
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        config = uvicorn.Config(
            self._guarded, interface="asgi3", log_config=None, timeout_graceful_shutdown=1
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()
        while not self._server.started:
            assert self._thread.is_alive()
            time.sleep(0.01)
        return self

    def __exit__(self, *error):
        self._server.should_exit = True
        self._thread.join()

    async def _guarded(self, scope, receive, send):
        given = dict(scope.get("headers", [])).get(b"authorization", b"").decode()
        if scope["type"] == "http" and self.token and given != f"Bearer {self.token}":
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await self._app(scope, receive, send)


if __name__ == "__main__":
    over_stdio = build([])

    @over_stdio.tool()
    def crash() -> str:
        """Ends the server's process in mid-call."""
        sys.stderr.write("Out of rooms.\n")
        sys.stderr.flush()
        os._exit(3)

    over_stdio.run()
