"""What went wrong in a connection to a server, in words for the model and the person."""

from collections.abc import Iterator
from contextlib import contextmanager

from mcp import MCPError
from mcp.types import PARSE_ERROR
from pydantic import ValidationError

from agents_app.adapters.tools.errors import ToolError, describe, first_of
from agents_app.adapters.tools.mcp.servers import Server
from agents_app.adapters.tools.mcp.sessions import SessionExpired
from agents_app.adapters.tools.redaction import Redactor
from agents_app.engine.text import as_text

LONGEST_CAUSE = 10_000


@contextmanager
def as_tool_errors(server: Server) -> Iterator[None]:
    try:
        yield
    except SessionExpired:
        raise
    except Exception as error:
        cause = Redactor(server.secrets).excerpt(explain(error), LONGEST_CAUSE)
        raise ToolError(f"The MCP server “{server.name}” failed. {cause}") from None


def explain(error: BaseException) -> str:
    error = first_of(error)
    # Pydantic quotes the input cut short, and a secret that has been cut cannot be masked.
    if isinstance(error, ValidationError) or (isinstance(error, MCPError) and error.code == PARSE_ERROR):
        return "Its answer does not follow the protocol."
    if isinstance(error, MCPError):
        details = as_text(error.error.data) if error.error.data else ""
        return str(error) if details in str(error) else f"{error} ({details})"
    return str(error) if isinstance(error, ToolError) else describe(error)
