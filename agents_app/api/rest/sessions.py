"""Routes that start, read and control sessions."""

from functools import partial
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import P, QueryEx, Router, Schema, Status
from pydantic import Field

from agents_app.api.rest.codec import EMPTY_BODY, Body, IdempotencyKey, IdOrSlug
from agents_app.api.rest.errors import ACCEPTED, ERROR_RESPONSES
from agents_app.engine import transcript
from agents_app.engine.log import events, problems
from agents_app.models import Caller, Session
from agents_app.runtime import conversations, database
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import backfill, commands, idempotency, stream
from agents_app.runtime.sessions.following import unless_revoked
from agents_app.runtime.teams import publishing

router = Router(tags=["Sessions"])

MAX_WAIT = 300
FINDINGS = ("problems", "tags")


class Pending(Schema):
    id: str
    kind: Literal["question"] | events.ApprovalKind
    agent: str = Field("", description="A run-only token gets only the `id` and `kind` of an approval.")
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    bound: list[str] | None = Field(
        None, description="The arguments that `bind` filled. They cannot be edited."
    )
    text: str | None = None


class Usage(Schema):
    model_calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None = Field(description="US dollars; null where a model's price is unknown.")


class Problem(Schema):
    kind: problems.Kind
    agent: str
    seq: int = Field(description="The event that shows it.")
    text: str


class SessionForUser(Schema):
    """All that a run-only token gets of a session."""

    id: UUID
    title: str
    team: int
    version: int | None = Field(description="The number of the version that it runs. Null for a draft.")
    status: events.Status
    queued: bool = Field(description="It is `running`, but no worker has taken its turn yet.")
    pending: list[Pending]
    error: str | None
    user: str | None = Field(description="The id of the end user, if the session has one.")
    metadata: dict[str, Any]


class SessionSummary(SessionForUser):
    holder: str = Field(description="The agent that gets the next message.")
    active_agents: list[str]
    usage: Usage
    origin: UUID | None = Field(description="For a fork, the session that it was forked from.")
    problems: list[Problem] = Field(description="What went wrong, in the order of the log.")
    tags: list[str]


class SessionOut(SessionSummary):
    state: dict[str, Any]


class NewSession(Body):
    team: IdOrSlug = Field(description="A team's id or its slug.")
    version: int | None = Field(None, description="By default the published one, or else the latest.")
    state: dict[str, Any] | None = None
    user: str | None = Field(
        None,
        description="Your own id for the end user. The session's `user:` state and memory are then theirs.",
    )
    tags: list[str] | None = None
    metadata: dict[str, Any] | None = Field(None, description="Kept with the session. No agent sees it.")


class Decision(Body):
    approve: bool
    reason: str | None = None
    arguments: dict[str, Any] | None = Field(None, description="Run the call with these instead.")


class Holder(Body):
    agent: str


def summarise(session: Session, caller: Caller) -> dict[str, Any]:
    """For many sessions, select their versions and prefetch `FINDINGS` first."""
    shared = {
        "id": session.pk,
        "team": session.version.team_id,
        "version": session.version.number,
        "status": session.status,
        "queued": session.is_queued,
        "pending": pending_of(session, caller),
        "user": session.end_user or None,
        "metadata": session.metadata,
    }
    if caller.is_restricted:
        error = conversations.FAILED if session.status == Session.Status.FAILED else None
        return {**shared, "title": session.user_title, "error": error}
    return {
        **session.summary,
        **shared,
        "title": session.title,
        "origin": session.origin_id,
        "problems": backfill.problems_of(session),
        "tags": sorted(tag.name for tag in session.tags.all()),
    }


def describe(session: Session, caller: Caller) -> dict[str, Any]:
    return summarise(session, caller) | ({} if caller.is_restricted else {"state": session.state})


def pending_of(session: Session, caller: Caller) -> list[dict[str, Any]]:
    pending: list[dict[str, Any]] = session.summary["pending"]
    return list(map(transcript.user_pending, pending)) if caller.is_restricted else pending


@router.post("/sessions", response={201: SessionOut | SessionForUser, **ERROR_RESPONSES}, exclude_unset=True)
def start_session(request: HttpRequest, body: NewSession, key: IdempotencyKey = None) -> Status[Any]:
    caller = caller_of(request)

    def start(key: idempotency.Key[Session] | None) -> Session:
        version = publishing.version_for(caller, body.team, body.version)
        return commands.start(
            version,
            body.state,
            by=caller,
            end_user=body.user,
            tags=body.tags or (),
            metadata=body.metadata,
            key=key,
        )

    return Status(201, idempotency.once(key, caller, request.path, start, partial(describe, caller=caller)))


@router.get(
    "/sessions/{uuid:session}",
    response={200: SessionOut | SessionForUser, **ERROR_RESPONSES},
    exclude_unset=True,
)
async def get_session(
    request: HttpRequest, session: UUID, wait: QueryEx[float, P(ge=0)] = 0
) -> dict[str, Any]:
    """With `wait`, answers once the status is not `running`, or after that many seconds (300 at most)."""
    caller = caller_of(request)
    settled = await unless_revoked(caller, stream.wait_until_settled(session, min(wait, MAX_WAIT)))
    return await database.aread(lambda: describe(settled, caller))


@router.delete("/sessions/{uuid:session}", response={204: None, **ERROR_RESPONSES})
def delete_session(request: HttpRequest, session: UUID) -> Status[None]:
    commands.delete(session)
    return Status(204, None)


@router.post("/sessions/{uuid:session}/approvals/{pending}", response=ACCEPTED)
def decide_approval(request: HttpRequest, session: UUID, pending: str, body: Decision) -> Status[Any]:
    """The first decision wins, and a later one is answered with 409."""
    commands.decide(session, pending, body.approve, body.reason or "", body.arguments, by=caller_of(request))
    return Status(202, {})


@router.post("/sessions/{uuid:session}/stop", response=ACCEPTED, openapi_extra=EMPTY_BODY)
def stop_turn(request: HttpRequest, session: UUID) -> Status[Any]:
    """Ends the turn, down the whole tree. The session stays usable."""
    commands.stop(session, by=caller_of(request))
    return Status(202, {})


@router.post("/sessions/{uuid:session}/retry", response=ACCEPTED, openapi_extra=EMPTY_BODY)
def retry_turn(request: HttpRequest, session: UUID) -> Status[Any]:
    """Continues a failed turn from where it failed."""
    commands.retry(session, by=caller_of(request), via="api")
    return Status(202, {})


@router.post("/sessions/{uuid:session}/tasks/{int:frame}/cancel", response=ACCEPTED, openapi_extra=EMPTY_BODY)
def cancel_task(request: HttpRequest, session: UUID, frame: int) -> Status[Any]:
    """Ends the open task in that frame, and tells its caller so."""
    commands.cancel_task(session, frame, by=caller_of(request))
    return Status(202, {})


@router.post("/sessions/{uuid:session}/holder", response=ACCEPTED)
def choose_holder(request: HttpRequest, session: UUID, body: Holder) -> Status[Any]:
    """Hands the conversation to an agent. An open turn is stopped first."""
    commands.choose_holder(session, body.agent, by=caller_of(request))
    return Status(202, {})


@router.delete("/sessions/{uuid:session}/memory/{agent}", response={204: None, **ERROR_RESPONSES})
def clear_memory(request: HttpRequest, session: UUID, agent: str) -> Status[None]:
    """The delegate forgets its earlier requests and answers, from this session and from others."""
    commands.clear_memory(session, agent, by=caller_of(request))
    return Status(204, None)
