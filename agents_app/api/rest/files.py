"""Routes for a session's files, and the form in which a request attaches one."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Router, Schema
from pydantic import BaseModel, Field

from agents_app.api.rest.codec import Body
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.engine.commands import Refused
from agents_app.engine.files import sharing
from agents_app.engine.files.references import NewFile, from_base64
from agents_app.engine.transcript import describe_file
from agents_app.models import Session
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import cache, downloads

router = Router(tags=["Sessions"])

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class Attachment(Body):
    name: str
    data: str = Field(description="The file's bytes, in Base64.")


class Notice(Schema):
    code: str = Field(description="Such as `scanned`, `locked`, `damaged`, `unsupported` or `no_pictures`.")
    text: str


class FileOut(Schema):
    name: str
    size: int = Field(description="In bytes.")
    type: str
    hash: str = Field(description="The SHA-256 of its bytes, which tells the versions of a name apart.")
    notice: Notice | None = Field(description="Why a model did not get what is in the file.")


class Files(BaseModel):
    items: list[FileOut]


def read_base64(text: str, field: str) -> bytes:
    """Raises Refused."""
    try:
        return from_base64(text)
    except ValueError as error:
        raise Refused(f"This is not Base64: {error}.", field) from None


def decode(attachments: Sequence[Attachment]) -> list[NewFile]:
    """Raises Refused. Each attachment is left empty, so that no file stays in memory twice."""
    decoded = []
    for position, attachment in enumerate(attachments):
        if not attachment.name.strip():
            raise Refused("A file needs a name.", f"files.{position}.name")
        data = read_base64(attachment.data, f"files.{position}.data")
        attachment.data = ""
        decoded.append(NewFile(attachment.name, data))
    return decoded


@router.get("/sessions/{uuid:session}/files", response={200: Files, **ERROR_RESPONSES})
def list_files(request: HttpRequest, session: UUID) -> dict[str, Any]:
    """The latest version of each file. A run-only token gets only those that a message has."""
    caller = caller_of(request)
    get_object_or_404(Session.objects.visible_to(caller).only("pk"), pk=session)
    with cache.borrow(session) as log:
        latest = sharing.latest(log.state, only_told=caller.is_restricted)
        return {"items": [describe_file(log.state, version.file) for version in latest.values()]}


@router.get(
    "/sessions/{uuid:session}/files/{name}",
    response={200: None, **ERROR_RESPONSES},
    openapi_extra={"responses": {200: {"description": "The file's bytes.", "content": _BYTES}}},
)
def download_file(request: HttpRequest, session: UUID, name: str, hash: str = "") -> HttpResponse:
    """The bytes of the latest version, or of the one with this `hash`."""
    if (file := downloads.find(caller_of(request), session, name, hash)) is None:
        raise Http404
    return downloads.response(file)
