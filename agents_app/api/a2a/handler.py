"""The methods of A2A, over the conversation with one published team."""

import json
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from typing import Any, NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler, validate_request_params
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils import errors
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.task import apply_history_length, validate_history_length, validate_page_size
from django.http import HttpRequest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from agents_app.adapters.remote import parts
from agents_app.api import jsonrpc
from agents_app.api.a2a import tasks
from agents_app.api.a2a.tasks import Snapshot
from agents_app.api.rest import codec
from agents_app.engine.commands import TooLate
from agents_app.engine.files.references import NewFile
from agents_app.engine.text import clean, clean_text
from agents_app.models import Session, Team
from agents_app.runtime import conversations, database
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.conversations import Sent

TASK_ID = re.compile(r"([0-9a-f-]{36})\.([0-9]{1,15})")


class TeamHandler(RequestHandler):
    """Answers one request. An approval can take days, so only a subscription waits for one."""

    def __init__(self, request: HttpRequest, team: Team) -> None:
        self._request, self._caller, self._team = request, caller_of(request), team

    async def application(self, scope: jsonrpc.Message, receive: jsonrpc.Receive, send: jsonrpc.Send) -> None:
        request = _Request(scope, receive)
        dispatcher = JsonRpcDispatcher(self, enable_v0_3_compat=True)
        response = await _refuse_invalid_text(request) or await dispatcher.handle_requests(request)
        await response(scope, receive, send)

    @validate_request_params
    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        with self._errors():
            sent = await self._send(params)
            if not params.configuration.return_immediately:
                await conversations.wait_for_reply(self._caller, sent)
            return apply_history_length(await _with_files(await self._read(sent)), params.configuration)

    @validate_request_params
    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._errors():
            snapshot = await self._read(await self._send(params))
            async with aclosing(self._follow(snapshot, past_approvals=False)) as events:
                async for event in events:
                    if isinstance(event, types.Task):
                        event = apply_history_length(event, params.configuration)
                    yield event

    @validate_request_params
    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._errors():
            if (snapshot := await self._find(params.id)).has_ended:
                raise errors.UnsupportedOperationError("The task has ended. Get it to read its result.")
            if snapshot.reply.outcome == "question":  # Nothing happens until the caller answers.
                yield await _with_files(snapshot)
                return
            async with aclosing(self._follow(snapshot, past_approvals=True)) as events:
                async for event in events:
                    yield event

    @validate_request_params
    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        validate_history_length(params)
        with self._errors():
            return apply_history_length(await _with_files(await self._find(params.id)), params)

    @validate_request_params
    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        with self._errors():
            if (snapshot := await self._find(params.id)).has_ended:
                raise errors.TaskNotCancelableError("The task has already ended.")
            sent = Sent(snapshot.session, snapshot.seqs[-1])
            try:
                await conversations.stop(self._caller, sent)
            except TooLate as error:
                raise errors.TaskNotCancelableError(str(error)) from None
            return await _with_files(await self._read(sent))

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        size = params.page_size if params.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
        validate_page_size(size)
        validate_history_length(params)
        if not params.context_id:
            raise errors.InvalidParamsError("Give the contextId whose tasks are wanted.")
        if not re.fullmatch(r"[0-9]{0,15}", params.page_token):
            raise errors.InvalidParamsError("That pageToken is not one that a list gave.")
        with self._errors():
            session = await self._session(params.context_id)
            since = params.status_timestamp_after.ToNanoseconds()
            found = [
                each
                for each in await database.aread(partial(tasks.read_all, self._caller, session))
                if params.status in (0, each.state) and each.status.timestamp.ToNanoseconds() >= since
            ]
        later = [each for each in found if not params.page_token or each.seqs[0] < int(params.page_token)]
        return types.ListTasksResponse(
            tasks=[apply_history_length(each.task(), params) for each in later[:size]],
            next_page_token=str(later[size - 1].seqs[0]) if len(later) > size else "",
            page_size=size,
            total_size=len(found),
        )

    async def on_get_extended_agent_card(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("This agent has no extended card.")

    async def _refuse_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _refuse_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _refuse_push

    @contextmanager
    def _errors(self) -> Iterator[None]:
        """Turn every exception into one of A2A's. The SDK would send the client the text of any other."""
        try:
            yield
        except errors.A2AError:
            raise
        except Exception as error:
            status, message = jsonrpc.explain(self._request, error)
            if status == 404:
                raise errors.TaskNotFoundError(message) from None
            raise (errors.InvalidParamsError if status < 500 else errors.InternalError)(message) from None

    async def _send(self, params: types.SendMessageRequest) -> Sent:
        message = params.message
        validate_history_length(params.configuration)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        if message.role != types.Role.ROLE_USER:
            raise errors.InvalidParamsError("A message to this agent must have the role of the user.")
        (text, files), end_user = _content(message), _end_user(params)
        session = await self._session(message.context_id, end_user) if message.context_id else None
        if message.task_id:
            task = await self._find(message.task_id, end_user)
            if session and session != task.session:
                raise errors.InvalidParamsError("That task is not in that context.")
            if task.has_ended:
                raise errors.UnsupportedOperationError(
                    "The task has ended. Send only its contextId to go on."
                )
            session = task.session
        sent = await conversations.send(
            self._caller, self._team, text, session, end_user=end_user, files=files
        )
        return Sent(sent.session, sent.seq, known_until=sent.seq)

    async def _follow(self, task: Snapshot, *, past_approvals: bool) -> AsyncGenerator[Event]:
        """The task, its text as that is written, its files, and lastly its status."""
        yield task.opening()
        sent, streamed = Sent(task.session, task.seqs[-1], known_until=task.seqs[-1]), ""
        pieces = conversations.stream_reply(self._caller, sent, past_approvals=past_approvals, notices=False)
        async with aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, str):
                    yield task.update(tasks.answer(piece), append=bool(streamed), is_last=False)
                    streamed += piece
        task = await self._read(sent)
        if streamed or task.text:  # If a model broke off and began again, the whole text replaces the pieces.
            is_rest = bool(streamed) and task.text.startswith(streamed)
            yield task.update(tasks.answer(task.text.removeprefix(streamed)), append=is_rest)
        for artifact in tasks.file_artifacts(await conversations.files_of(task.reply)):
            yield task.update(artifact)
        yield types.TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id, status=task.status)

    async def _session(self, context_id: str, end_user: str | None = None) -> Session:
        find = partial(conversations.find_session, self._caller, self._team, context_id, end_user)
        return await database.aread(find)

    async def _find(self, task_id: str, end_user: str | None = None) -> Snapshot:
        if not (named := TASK_ID.fullmatch(task_id)):
            raise errors.TaskNotFoundError
        task = await self._read(Sent(await self._session(named[1], end_user), int(named[2])))
        if task.id != task_id:
            raise errors.TaskNotFoundError
        return task

    async def _read(self, sent: Sent) -> Snapshot:
        if task := await database.aread(partial(tasks.read, self._caller, sent.session, sent.seq)):
            return task
        raise errors.TaskNotFoundError


class _Request(Request):
    """Starlette's own would keep the body beside its JSON, and copy it once more to parse it."""

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            self._json = codec.parse_json(b"".join([chunk async for chunk in self.stream() if chunk]))
        return self._json


async def _refuse_invalid_text(request: Request) -> Response | None:
    """The SDK fails on half of a surrogate pair, and reports that as an internal error."""
    try:
        body = await request.json()
    except ValueError as invalid:
        error = {"code": jsonrpc.PARSE_ERROR, "message": f"The body is not valid JSON: {invalid}."}
        return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error})
    if not isinstance(body, dict):
        return None
    if isinstance(body.get("id"), str):
        body["id"] = clean_text(body["id"])
    try:
        for piece in json.JSONEncoder(ensure_ascii=False).iterencode(body.get("params")):
            piece.encode()
    except UnicodeEncodeError:
        error = {"code": jsonrpc.INVALID_PARAMS, "message": "The parameters hold half of a surrogate pair."}
        return JSONResponse({"jsonrpc": "2.0", "id": clean(body.get("id")), "error": error})
    return None


async def _with_files(snapshot: Snapshot) -> types.Task:
    """A task that is still working has no files yet, so that polling it stays cheap."""
    is_at_rest = snapshot.reply.outcome not in (None, "approval")
    return snapshot.task(await conversations.files_of(snapshot.reply) if is_at_rest else ())


def _content(message: types.Message) -> tuple[str, list[NewFile]]:
    texts, files = [], []
    for position, part in enumerate(message.parts):
        if part.HasField("url"):
            raise errors.InvalidParamsError(
                f"Part {position} is a URL, which is never fetched. Send its bytes."
            )
        if part.HasField("raw"):
            files.append(NewFile(parts.file_name(part), part.raw))
        elif (text := parts.text_of(part)) is not None:
            texts.append(text)
        else:
            raise errors.InvalidParamsError(f"Part {position} has no text, data or bytes.")
    return "\n".join(texts), files


def _end_user(params: types.SendMessageRequest) -> str | None:
    for metadata in (params.message.metadata, params.metadata):
        if "user" in metadata:
            if not isinstance(user := metadata["user"], str):
                raise errors.InvalidParamsError("metadata.user must be text.")
            return user
    return None
