"""The route that streams a session as server-sent events."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import asdict
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest, StreamingHttpResponse
from ninja import HeaderEx, P, QueryEx, Router
from ninja.responses import NinjaJSONEncoder

from agents_app.api import sse
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.api.rest.logs import LAST_SEQ, Event
from agents_app.models import Session
from agents_app.runtime import database
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import following
from agents_app.runtime.sessions.following import Delta, Logged
from agents_app.runtime.sessions.store import Unreadable

router = Router(tags=["Sessions"])

EVENT_STREAM = {"responses": {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}}}


@router.get(
    "/sessions/{uuid:session}/stream", response={200: None, **ERROR_RESPONSES}, openapi_extra=EVENT_STREAM
)
async def stream_session(
    request: HttpRequest,
    session: UUID,
    after: QueryEx[int, P(ge=0, le=LAST_SEQ)] = 0,
    view: Literal["log", "user"] = "log",
    last_event_id: HeaderEx[int | None, P(alias="Last-Event-ID", ge=0, le=LAST_SEQ)] = None,
) -> StreamingHttpResponse:
    """The events above `after`, or above `Last-Event-ID`, until the session is not `running`.

    Each has `id: SEQ`, `event: TYPE` and `data:` as in `/events`. Between them, `event: delta` has
    `{agent, frame, offset, text}`, which replaces the frame's unfinished text from `offset` on.
    With `view=user`, and always for a run-only token, the stream has only what the user is told.
    """
    caller = caller_of(request)
    sessions = Session.objects.visible_to(caller).select_related("version").defer("state")
    row = await database.aread(lambda: sessions.get(pk=session))
    async with following.watch(caller, row) as watcher:
        await watcher.read(lambda loaded: None)  # An unreadable log gets its status before the stream begins.
    start = after if last_event_id is None else last_event_id
    return sse.response(_encoded(following.follow(caller, row, start, as_user=view == "user")))


async def _encoded(updates: AsyncGenerator[Logged | Delta]) -> AsyncGenerator[str]:
    """If the stream cannot go on it just ends, and the client's next request is told why."""
    with suppress(Session.DoesNotExist, following.Revoked, Unreadable):
        async with aclosing(updates):
            async for update in updates:
                if isinstance(update, Delta):
                    yield sse.event(json.dumps(asdict(update)), "delta")
                else:
                    # Only the last has the id, so that a client which reconnects cannot miss any of them.
                    *first, last = update.objects
                    events = [_event(each) for each in first]
                    yield "".join([*events, _event(last, update.seq)])


def _event(fields: dict[str, Any], event_id: int | None = None) -> str:
    """In ASCII, because some clients take other Unicode separators for the end of a line."""
    data = json.dumps(Event.model_validate(fields).model_dump(), cls=NinjaJSONEncoder)
    return sse.event(data, fields["type"], event_id)
