"""The MCP server. It keeps nothing between requests, so any web process can answer any of them."""

import asyncio
import base64
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from itertools import count
from typing import Any
from urllib.parse import quote

from django.conf import settings
from django.http import HttpRequest
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import BaseModel, ConfigDict, ValidationError

from agents_app.api import jsonrpc
from agents_app.api.rest.codec import Body
from agents_app.api.rest.files import Attachment, decode
from agents_app.engine.commands import Refused, Unknown
from agents_app.engine.files.references import File
from agents_app.engine.log.state import Outcome
from agents_app.engine.text import clean_text, to_json
from agents_app.engine.transcript import PARAGRAPH, Reply
from agents_app.models import Caller, Team
from agents_app.runtime import conversations, database
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.conversations import Sent

Context = ServerRequestContext[Any, Any]

RELEASE = version("retinue")
MAX_TEXT_FILE = 100_000  # bytes; a client may put a text resource into its model's context
PROGRESS_INTERVAL = 2.0  # seconds; many clients give up on a call that reports nothing
INSTRUCTIONS = (
    "Each tool is a team of agents. To continue a conversation or answer a team's question, "
    "call its tool again with the session that its result gave."
)
NEXT_STEPS: dict[Outcome, str] = {
    "question": "The team asks a question. Call it again with this session to answer.",
    "approval": "Only the team's staff can approve. Call it again later with this session.",
}

# Written out, because some models' providers refuse the references and nulls of a generated schema.
INPUT_SCHEMA = {
    "type": "object",
    "properties": {
        "message": {"type": "string", "description": "What to ask or tell the team, with every detail."},
        "session": {
            "type": "string",
            "description": "From an earlier result, to continue its conversation. Leave it out to start one.",
        },
        "files": {
            "type": "array",
            "description": "Files to attach to the message.",
            "items": {
                "type": "object",
                "properties": {
                    "name": {"type": "string"},
                    "data": {"type": "string", "description": "The file's bytes, in Base64."},
                },
                "required": ["name", "data"],
            },
        },
    },
    "required": ["message"],
    "additionalProperties": False,
}


class Arguments(Body):
    """Models often fill an optional argument with null or nothing, and both mean that it is left out."""

    message: str
    session: str | None = None
    files: list[Attachment] | None = None


class Result(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    text: str
    """What the team said."""
    session: str
    """Pass this to continue the conversation."""
    status: Outcome
    """`question` waits for your next message, and `approval` for the team's staff."""
    files: list[str]
    """The names of the files that the content carries."""


OUTPUT_SCHEMA = Result.model_json_schema()


class TeamTools:
    """Answers one request. Its host, origin, size and token have been checked, as on every route."""

    def __init__(self, request: HttpRequest) -> None:
        self._request, self._caller = request, caller_of(request)

    async def application(self, scope: jsonrpc.Message, receive: jsonrpc.Receive, send: jsonrpc.Send) -> None:
        server = Server(
            "retinue",
            title="Retinue",
            version=RELEASE,
            instructions=INSTRUCTIONS,
            get_tool_input_schema=lambda name: INPUT_SCHEMA,
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
        )
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=limit)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async def list_tools(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        try:
            tools = await database.aread(lambda: list(map(_tool, conversations.teams_of(self._caller))))
        except Exception as error:
            raise MCPError(types.INTERNAL_ERROR, jsonrpc.explain(self._request, error)[1]) from None
        return types.ListToolsResult(tools=tools)

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        """An unknown tool is an error of the protocol. Any other is a result, which a model can act on."""
        sent = None
        try:
            sent = await _send(self._caller, params)
            reply = await _wait(self._caller, sent, context)
            return _result(sent, reply, await conversations.files_of(reply))
        except Exception as error:
            _, message = jsonrpc.explain(self._request, error)
            if isinstance(error, Unknown) and error.field == "team":
                raise MCPError(types.INVALID_PARAMS, message) from None
            stored = [_text(to_json({"session": str(sent.session.pk)}))] if sent else []
            return types.CallToolResult(content=[_text(message), *stored], is_error=True)


def _tool(team: Team) -> types.Tool:
    name, description = conversations.introduce(team)
    return types.Tool(
        name=team.slug,
        title=name,
        description=description,
        input_schema=INPUT_SCHEMA,
        output_schema=OUTPUT_SCHEMA,
    )


async def _send(caller: Caller, params: types.CallToolRequestParams) -> Sent:
    team = await database.aread(partial(conversations.find_team, caller, params.name))
    try:
        given = Arguments.model_validate(params.arguments or {})
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors()[:10])
        raise Refused(" ".join(faults)) from None
    session, end_user = None, _end_user(params)
    if session_id := (given.session or "").strip():
        session = await database.aread(
            partial(conversations.find_session, caller, team, session_id, end_user)
        )
    files = await asyncio.to_thread(decode, given.files) if given.files else ()
    return await conversations.send(caller, team, given.message, session, end_user=end_user, files=files)


def _end_user(params: types.CallToolRequestParams) -> str | None:
    """The id is not an argument, because the caller's model could then act as any end user."""
    user = dict(params.meta or {}).get("user")
    if not isinstance(user, str | None):
        raise Refused("_meta.user must be text.")
    return user


async def _wait(caller: Caller, sent: Sent, context: Context) -> Reply:
    """Each report of progress names the session, so a client that is cut off can still continue it."""
    reply = asyncio.create_task(conversations.wait_for_reply(caller, sent))
    try:
        for step in count(1):
            await context.session.report_progress(step, message=f"Working in session {sent.session.pk}")
            if (await asyncio.wait([reply], timeout=PROGRESS_INTERVAL))[0]:
                break
        return reply.result()
    finally:
        reply.cancel()


def _result(sent: Sent, reply: Reply, files: list[tuple[File, bytes]]) -> types.CallToolResult:
    assert reply.outcome
    result = Result(
        text=PARAGRAPH.join(filter(None, [reply.text, reply.error])),
        session=str(sent.session.pk),
        status=reply.outcome,
        files=[file.name for file, _ in files],
    )
    # Many clients show a model only the content, so that names the session too.
    next_step = {"next": NEXT_STEPS[reply.outcome]} if reply.outcome in NEXT_STEPS else {}
    where = to_json({"session": result.session, "status": result.status, **next_step})
    return types.CallToolResult(
        content=[_text(result.text), _text(where), *(_file_block(result.session, *each) for each in files)],
        structured_content=result.model_dump(),
        is_error=reply.outcome in ("failed", "stopped"),
    )


def _file_block(session: str, file: File, data: bytes) -> types.ContentBlock:
    uri = f"retinue://{session}/{quote(file.name)}"
    if file.type.startswith("text/") and file.size <= MAX_TEXT_FILE:
        with suppress(UnicodeDecodeError):
            text = types.TextResourceContents(uri=uri, mime_type=file.type, text=data.decode())
            return types.EmbeddedResource(resource=text)
    encoded = base64.b64encode(data).decode()
    if file.is_picture:
        return types.ImageContent(data=encoded, mime_type=file.type)
    return types.EmbeddedResource(
        resource=types.BlobResourceContents(uri=uri, mime_type=file.type, blob=encoded)
    )


def _text(text: str) -> types.TextContent:
    return types.TextContent(text=clean_text(text))
