"""Routes for a session's messages and events. To page, ask after the last `seq` until a page is empty."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any
from uuid import UUID

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import P, QueryEx, Router, Schema, Status
from pydantic import BaseModel, ConfigDict, Field

from agents_app.api.rest import files
from agents_app.api.rest.codec import Body, IdempotencyKey
from agents_app.api.rest.errors import ACCEPTED, ERROR_RESPONSES
from agents_app.api.rest.files import Attachment, FileOut
from agents_app.engine import transcript
from agents_app.engine.log import codec
from agents_app.engine.log.state import State
from agents_app.engine.text import to_json
from agents_app.models import Session
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import cache, commands, idempotency, store

router = Router(tags=["Sessions"])

PAGE_SIZE = 500
PAGE_BYTES = 4_000_000  # One event that is larger than this gets a page to itself.
LAST_SEQ = 2_000_000_000


class NewMessage(Body):
    text: str = Field("", description="It may be left out if there are files.")
    files: list[Attachment] | None = None
    answers: str | None = Field(None, description="The id of a pending question. By default, the oldest.")
    expects: list[str] | None = Field(
        None,
        description="The ids of the pending items that the author saw, or `[]` for none. The message is "
        "refused with 409 if one of them is settled, or if it would reject an approval that is not listed.",
    )


class Message(Schema):
    seq: int
    author: str = Field(description="An agent's name, or `user`.")
    text: str
    truncated: bool = Field(description="The model reached its length limit, so the text is incomplete.")
    files: list[FileOut] = Field([], description="Left out if there are none.")


class Messages(BaseModel):
    items: list[Message]


class Event(BaseModel):
    """The other fields depend on `type`."""

    model_config = ConfigDict(extra="allow")

    seq: int
    time: datetime
    type: str
    frame: int | None = None
    agent: str | None


class Events(BaseModel):
    items: list[Event]


@router.post("/sessions/{uuid:session}/messages", response=ACCEPTED)
def send_message(
    request: HttpRequest, session: UUID, body: NewMessage, key: IdempotencyKey = None
) -> Status[Any]:
    """Answers an open question, else rejects pending approvals with this reason, else starts a turn.

    In a session that has an end user the message is theirs. It rejects nothing, and waits for the decision.
    """
    caller, attached = caller_of(request), files.decode(body.files or [])

    def send(key: idempotency.Key[int] | None) -> int:
        return commands.send(
            session, body.text, body.answers, caller, body.expects, via="api", files=attached, key=key
        )

    return Status(202, idempotency.once(key, caller, request.path, send, lambda _: {}))


@router.get(
    "/sessions/{uuid:session}/messages", response={200: Messages, **ERROR_RESPONSES}, exclude_unset=True
)
def list_messages(
    request: HttpRequest, session: UUID, after: QueryEx[int, P(ge=0, le=LAST_SEQ)] = 0
) -> dict[str, Any]:
    """The messages between the user and the agents, at most 500 or 4 MB at a time."""
    get_object_or_404(Session.objects.only("pk"), pk=session)

    def page(state: State) -> dict[str, Any]:
        messages = transcript.messages(state, after, with_internal=not caller_of(request).is_restricted)
        return _page([transcript.describe(state, message)] for message in messages)

    return cache.with_state(session, page)


@router.get("/sessions/{uuid:session}/events", response={200: Events, **ERROR_RESPONSES})
def list_events(
    request: HttpRequest, session: UUID, after: QueryEx[int, P(ge=0, le=LAST_SEQ)] = 0
) -> dict[str, Any]:
    """The log, at most 500 events or 4 MB at a time. `seq` counts from 1 without gaps. No event ever changes.

    A run-only token gets only what the user is told, as in the stream, so its `seq` has gaps.
    """
    get_object_or_404(Session.objects.only("pk"), pk=session)
    if caller_of(request).is_restricted:
        return cache.with_state(session, lambda state: _page(_told(session, state, after)))
    return {"items": list(map(codec.flatten, store.read_page(session, after, PAGE_SIZE, PAGE_BYTES)))}


def _told(session: UUID, state: State, after: int) -> Iterator[list[dict[str, Any]]]:
    """What each event tells the user. The log is read only as far as the caller goes."""
    for start in range(after, state.seq, PAGE_SIZE):
        for entry, _ in store.read_with_excerpts(session, start, min(start + PAGE_SIZE, state.seq)):
            yield list(transcript.user_events(state, entry))


def _page(groups: Iterable[list[dict[str, Any]]]) -> dict[str, Any]:
    """Each group is what one event tells. A page never ends inside a group, since its items share a seq."""
    items: list[dict[str, Any]] = []
    size = 0
    for group in islice(filter(None, groups), PAGE_SIZE):
        if (size := size + len(to_json(group).encode())) > PAGE_BYTES and items:
            break
        items += group
    return {"items": items}
