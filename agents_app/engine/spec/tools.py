from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from agents_app.engine.spec.base import Line, Name, Schema, Spec, no_parameters


class BaseTool(Spec):
    name: Name
    description: str = ""
    """Tells a model when to call the tool."""
    parameters: Schema = Field(default_factory=no_parameters)
    """The JSON Schema of its arguments."""
    require_confirmation: bool = False
    """Each call waits for the person's approval."""
    idempotent: bool | None = None
    """Whether a call may be repeated after a crash without asking."""
    timeout: Annotated[float, Field(gt=0, le=3600)] = 60
    """Seconds until a call is given up."""

    @property
    def is_idempotent(self) -> bool:
        return bool(self.idempotent)


class FixedTool(BaseTool):
    """A stand-in that always returns `result`."""

    kind: Literal["fixed"]
    result: Any = None

    @property
    def is_idempotent(self) -> bool:
        return self.idempotent is not False


class HttpTool(BaseTool):
    """Arguments fill {names} in the path; the rest are the body, or the query of a GET."""

    kind: Literal["http"]
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = "GET"
    url: Annotated[str, StringConstraints(strip_whitespace=True)]
    headers: dict[str, str] = {}
    """Headers that anyone may read: they are shown and exported. Content-Type sets the body's format."""
    secret_headers: list[str] = []
    """The names of headers whose values are entered on the Tools page and kept on the server."""

    @property
    def is_idempotent(self) -> bool:
        return self.method == "GET" if self.idempotent is None else self.idempotent


class PythonTool(BaseTool):
    """A function that the operator put on the server. Its signature and docstring are the interface."""

    kind: Literal["python"]


class McpTool(BaseTool):
    """One tool of an MCP server, with the description and parameters that it had when it was chosen."""

    kind: Literal["mcp"]
    server: Annotated[Line, StringConstraints(min_length=1)]
    """The server's name, on the Tools page or in the operator's mcp.json."""
    tool: str = ""
    """The server's own name for the tool, if that is not `name`."""

    @property
    def remote_name(self) -> str:
        return self.tool or self.name


class BuiltinTool(BaseTool):
    """A tool that an agent names and no team declares."""

    kind: Literal["builtin"] = "builtin"


ToolSpec = Annotated[FixedTool | HttpTool | PythonTool | McpTool, Field(discriminator="kind")]
