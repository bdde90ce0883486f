"""Running a team's tools."""

import asyncio
import logging
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from agents_app.adapters.tools import http, threads
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.adapters.tools.builtins import fetch_url, set_state
from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.functions import Function
from agents_app.adapters.tools.mcp import client as mcp_client
from agents_app.adapters.tools.mcp.servers import HttpServer
from agents_app.engine.effects import ToolRequest, ToolResult
from agents_app.engine.files.references import NewFile
from agents_app.engine.issues import suggestion
from agents_app.engine.team.builtin_tools import FILE_READERS
from agents_app.engine.team.checks.tools import check_bind
from agents_app.engine.team.spec import (
    BaseTool,
    BuiltinTool,
    FixedTool,
    HttpTool,
    McpTool,
    PythonTool,
    TeamSpec,
)
from agents_app.engine.text import with_full_stop
from agents_app.models import Tool
from agents_app.models.secrets import UnreadableSecret, origin
from agents_app.runtime.accounts.identity import user_address_rules
from agents_app.runtime.tools import catalog, code, files, mail
from agents_app.runtime.tools.mcp import Servers
from agents_app.runtime.tools.mcp_sessions import ServerSession

logger = logging.getLogger(__name__)


class Toolbox:
    """A team's tools, ready to run. Building one may query the database, but `run` never blocks on it."""

    def __init__(
        self, tools: Iterable[BaseTool], rules: AddressRules | None = None, steps: Collection[str] = ()
    ) -> None:
        """`steps` names the agents that are tool steps, whose results no model reads first."""
        tools = list(tools)
        kinds = set(map(type, tools))
        self._rules = rules or AddressRules()
        self._typed_rules = user_address_rules() if HttpTool in kinds else None
        self._python = catalog.python_functions() if PythonTool in kinds else None
        self._servers = Servers() if McpTool in kinds else None
        self._server_sessions: dict[tuple[str, str], ServerSession] = {}
        self._steps = steps
        http_tools = [tool.name for tool in tools if isinstance(tool, HttpTool)]
        self._shared = Tool.objects.in_bulk(http_tools, field_name="name")
        self.tools: Mapping[str, BaseTool] = {tool.name: self._with_signature(tool) for tool in tools}

    @classmethod
    def load(cls, spec: TeamSpec) -> "Toolbox":
        named = {name for agent in spec.agents for name in [*agent.tools, agent.tool] if name}
        named |= set(FILE_READERS) - spec.agents_by_name.keys()
        builtins = catalog.builtins(named - {tool.name for tool in spec.tools})
        return cls(
            [*spec.tools, *builtins], steps={agent.name for agent in spec.agents if agent.kind == "tool"}
        )

    @classmethod
    def of_unsaved(cls, row: Tool) -> "Toolbox":
        """One tool as a form has it, with the secrets that saving the form would keep."""
        tool = catalog.parse(row.definition)
        toolbox = cls([tool])
        toolbox._shared = {tool.name: row}
        return toolbox

    def check(self, name: str) -> str | None:
        """Return what this server lacks to run the tool, as far as is known without calling it."""
        try:
            match self.tools[name]:
                case HttpTool() as tool:
                    self._secrets(tool)
                case PythonTool():
                    self._function(name)
                case McpTool() as tool if self._servers:
                    self._servers.find(tool.server)
        except ToolError as error:
            return str(error)
        return None

    def function(self, name: str) -> Function | None:
        """Return the function behind a Python tool, if this server has it."""
        is_python = isinstance(self.tools[name], PythonTool)
        return self._python.functions.get(name) if self._python and is_python else None

    async def run(self, request: ToolRequest) -> ToolResult:
        """Run a tool within its time-out. Failures are returned, and only cancellation raises."""
        tool = self.tools.get(request.tool)
        if tool is None:
            return ToolResult(error=f"There is no tool named “{request.tool}”.")
        try:
            if isinstance(tool, BuiltinTool) and tool.name == "run_code":
                return await code.run(request, tool.timeout)  # Its time starts once it has left the queue.
            async with asyncio.timeout(tool.timeout):
                return await self._dispatch(tool, request)
        except ToolError as error:
            return ToolResult(error=str(error))
        except TimeoutError:
            warning = "" if tool.is_idempotent else " It may still have taken effect."
            return ToolResult(error=f"The tool timed out: it gave no result in {tool.timeout:g} s.{warning}")
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return ToolResult(error="The tool cancelled itself.")
        except Exception as error:
            logger.exception("Running the tool %s failed.", tool.name)
            return ToolResult(
                error=f"The tool could not be run ({type(error).__name__}). See the server's log."
            )

    async def _dispatch(self, tool: BaseTool, request: ToolRequest) -> ToolResult:
        given, fetched = request.arguments, list[NewFile]()
        match tool:
            case FixedTool():
                return ToolResult(tool.result)
            case HttpTool():
                return ToolResult(await self._call_http(tool, given, fetched), new_files=tuple(fetched))
            case PythonTool():
                return await self._function(tool.name).call(request, files.for_function(request))
            case McpTool():
                return ToolResult(await self._call_mcp(tool, request, fetched), new_files=tuple(fetched))
        return await self._run_builtin(tool, request)

    async def _run_builtin(self, tool: BaseTool, request: ToolRequest) -> ToolResult:
        given, fetched = request.arguments, list[NewFile]()
        match tool:
            case BuiltinTool(name="fetch_url"):
                return ToolResult(
                    await fetch_url(given["url"], self._rules, fetched), new_files=tuple(fetched)
                )
            case BuiltinTool(name="send_email"):
                send = partial(mail.send_email, given["to"], given["subject"], given["body"])
                return ToolResult(await threads.on_thread(send))
            case BuiltinTool(name="set_state"):
                return set_state(given["key"], given["value"])
            case BuiltinTool(name="list_files"):
                return files.list_files(request)
            case BuiltinTool(name="read_file"):
                return await files.read_file(request)
            case BuiltinTool(name="write_file"):
                return files.write_file(given["name"], given["text"])
        raise NotImplementedError(tool.name)

    async def _call_http(self, tool: HttpTool, arguments: Mapping[str, Any], fetched: list[NewFile]) -> Any:
        secrets = self._secrets(tool)
        try:
            return await http.call(tool, arguments, secrets, self._rules, self._typed_rules, fetched)
        except ToolError as error:
            if advice := self._advice_on_address(tool):
                raise ToolError(f"{with_full_stop(str(error))} {advice}") from None
            raise

    def _advice_on_address(self, tool: HttpTool) -> str | None:
        """What to do if the shared tool has another origin than the team's copy."""
        shared = self._shared.get(tool.name)
        address = shared.definition.get("url") if shared else None
        if not address or origin(address) == origin(tool.url):
            return None
        return (
            f"This team's copy of “{tool.name}” calls {_host(tool.url)}, "
            f"but the Tools page has {_host(address)}. "
            f"If the tool has moved, update the team under Tools, “{tool.name}”, and start a new session. "
            "If it is another tool, edit it in the builder and give it a name of its own."
        )

    async def _call_mcp(self, tool: McpTool, request: ToolRequest, fetched: list[NewFile]) -> Any:
        assert self._servers
        server, for_model = self._servers.find(tool.server), request.agent not in self._steps
        if not (request.session and isinstance(server, HttpServer)):
            return await mcp_client.call(
                server, tool.remote_name, request.arguments, for_model=for_model, fetched=fetched
            )
        key = (request.session, server.name)
        session = self._server_sessions.setdefault(key, ServerSession(server, UUID(request.session)))
        return await session.call(tool.remote_name, request.arguments, for_model=for_model, fetched=fetched)

    def _with_signature(self, tool: BaseTool) -> BaseTool:
        """Give a Python tool the description and parameters that its function has now."""
        function = self._python and isinstance(tool, PythonTool) and self._python.functions.get(tool.name)
        if not function:
            return tool
        description = function.description or tool.description
        return tool.model_copy(update={"description": description, "parameters": function.parameters})

    def _function(self, name: str) -> Function:
        assert self._python
        if name in self._python.functions:
            if error := check_bind(self.tools[name]):
                raise ToolError(f"The `bind` of “{name}” does not fit its function: {error}")
            return self._python.functions[name]
        broken = ", ".join(dict.fromkeys(error.source for error in self._python.errors))
        hint = f" The Tools page reports a problem in {broken}." if broken else ""
        hint = hint or suggestion(name, self._python.functions)
        raise ToolError(f"This server has no Python function named “{name}”.{hint}")

    def _secrets(self, tool: HttpTool) -> dict[str, str]:
        if not tool.secret_headers:
            return {}
        if advice := self._advice_on_address(tool):
            raise ToolError(f"The saved key belongs to another address. {advice}")
        shared = self._shared.get(tool.name)
        if not shared or shared.definition["kind"] != "http":
            raise ToolError(
                f"The secret header {tool.secret_headers[0]} has no value, because this “{tool.name}” is not "
                "on the Tools page, which keeps the secrets. Edit it in the builder to add it there."
            )
        try:
            saved = shared.secrets_for(tool.url)
        except UnreadableSecret as error:
            raise ToolError(f"The secret headers of “{tool.name}”: {error}") from None
        values = {name.lower(): value for name, value in saved.items()}
        for name in tool.secret_headers:
            if name.lower() not in values:
                raise ToolError(
                    f"The secret header {name} has no value. Enter it under Tools, “{tool.name}”."
                )
        return {name: values[name.lower()] for name in tool.secret_headers}


def _host(address: str) -> str:
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc}"
