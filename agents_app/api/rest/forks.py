"""Routes that fork a session or export it."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponseBase
from ninja import Router, Status
from pydantic import Field

from agents_app.api.rest.codec import Body
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.api.rest.sessions import SessionOut, describe
from agents_app.engine.commands import Refused
from agents_app.engine.replay.forks import Edit
from agents_app.models import Session
from agents_app.runtime import responses
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import forks, recordings

router = Router(tags=["Sessions"])


class NewContent(Body):
    text: str = Field("", description="For a message or a model's reply.")
    result: Any = Field(None, description="For a tool's result.")

    def as_edit(self) -> Edit:
        if len(self.model_fields_set) != 1:
            raise Refused("An edit has either `text` or `result`.", "edit")
        return Edit("text", self.text) if "text" in self.model_fields_set else Edit("result", self.result)


class NewFork(Body):
    at: int = Field(description="The seq of the first event that is not kept as it is.")
    edit: NewContent | None = None
    team_version: int | None = Field(None, description="The number of another version of the same team.")


@router.post(
    "/sessions/{uuid:session}/forks", response={201: SessionOut, **ERROR_RESPONSES}, exclude_unset=True
)
def fork_session(request: HttpRequest, session: UUID, body: NewFork) -> Status[Any]:
    """A new session that keeps what came before event `at`, and goes on from there."""
    origin = Session.objects.get(pk=session)
    edit = body.edit.as_edit() if body.edit else None
    fork = forks.fork(
        origin, body.at, edit, forks.version_numbered(origin, body.team_version), by=caller_of(request)
    )
    return Status(201, describe(fork, caller_of(request)))


@router.get("/sessions/{uuid:session}/export", response={200: dict[str, Any], **ERROR_RESPONSES})
def export_session(request: HttpRequest, session: UUID) -> HttpResponseBase:
    """The recording that `retinue import` and `retinue verify` read."""
    pieces = recordings.export_pieces(Session.objects.get(pk=session))
    return responses.download(pieces, "application/json")
