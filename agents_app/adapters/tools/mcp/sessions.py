"""The session in which an HTTP server keeps a client's state."""

from dataclasses import dataclass, field

from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp.servers import HttpServer


@dataclass(frozen=True)
class HttpSession:
    """All that any process needs to make a call in the session."""

    id: str = field(repr=False)
    protocol_version: str
    cookies: str = field(default="", repr=False)  # A load balancer may route by one.

    def headers_for(self, server: HttpServer) -> dict[str, str]:
        headers = {name.lower(): value for name, value in server.headers.items()}
        if self.cookies:
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), self.cookies]))
        return {**headers, "mcp-session-id": self.id, "mcp-protocol-version": self.protocol_version}


class SessionExpired(ToolError):
    """The server no longer knows the session. It refused the call without running it."""

    def __init__(self, server: str) -> None:
        super().__init__(f"The MCP server “{server}” forgot its session before the call, which was not run.")
