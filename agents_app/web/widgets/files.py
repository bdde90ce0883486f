"""Files on pages: the control that attaches them to a form, and the chips that show a session's."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode
from uuid import UUID

from django.http import HttpRequest
from django.urls import reverse

from agents_app.engine.commands import Refused
from agents_app.engine.files import pictures, references
from agents_app.engine.files.references import File, NewFile, size_text
from agents_app.engine.log.state import State
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import downloads
from agents_app.runtime.sessions.files import check_limits, content_of


class Chip(NamedTuple):
    """One version of a session's file, for widgets/file_chips.html."""

    name: str
    size: str
    is_picture: bool
    notice: str  # why a model, or the user, did not get what is in it
    preview_url: str
    download_url: str


class KeptFile(NamedTuple):
    """A file that the attach control starts with. A browser cannot be given one, so it posts `value`."""

    name: str
    size: int
    value: str
    is_stored: bool = True
    urls: tuple[str, str] | None = None  # of its preview and of its download

    @property
    def size_text(self) -> str:
        return size_text(self.size)


def chip(session_id: UUID, state: State, file: File, namespace: str = "sessions") -> Chip:
    """`namespace` is that of the page's routes: the session page's, or the chat page's."""
    query = urlencode({"name": file.name, "hash": file.hash})
    preview, download = (reverse(f"{namespace}:{view}", args=[session_id]) for view in ("file", "download"))
    notice = found.text if (found := pictures.notice(state, file)) else ""
    if file.is_withheld:
        notice = "A guard keeps it from the user."
    size = size_text(file.size)
    return Chip(file.name, size, file.is_picture, notice, f"{preview}?{query}", f"{download}?{query}")


def chips(
    session_id: UUID, state: State, files: Iterable[File], namespace: str = "sessions"
) -> tuple[Chip, ...]:
    return tuple(chip(session_id, state, file, namespace) for file in files)


def attach_files(
    id: str, zone: str = "", name: str = "files", kept: Sequence[KeptFile] = ()
) -> dict[str, Any]:
    """The context of the attach control. It takes what is dropped on the ancestor `zone`, or on its form."""
    return {
        "id": id,
        "zone": zone,
        "name": name,
        "kept": kept,
        "max_files": references.MAX_MESSAGE_FILES,
        "max_size": references.MAX_FILE_SIZE,
        "max_size_text": size_text(references.MAX_FILE_SIZE),
        "max_total": references.MAX_MESSAGE_SIZE,
    }


def kept_files(session_id: UUID, files: Iterable[File]) -> list[KeptFile]:
    """A session's files for the attach control, so that `posted_files` can attach them again."""
    return [KeptFile(file.name, file.size, f"{session_id}/{file.hash}/{file.name}") for file in files]


def posted_files(request: HttpRequest) -> list[NewFile]:
    """The files that the attach control has sent. Raises Refused, before any of them is read."""
    kept = [_find_kept(request, value) for value in request.POST.getlist("files") if value]
    uploads = request.FILES.getlist("files")
    sizes = [(file.name, file.size) for file in kept]
    check_limits(sizes + [(upload.name or "", upload.size or 0) for upload in uploads])
    return [
        *(NewFile(file.name, content_of(file)) for file in kept),
        *(NewFile(upload.name or "", upload.read()) for upload in uploads),
    ]


def _find_kept(request: HttpRequest, value: str) -> File:
    try:
        session, digest, name = value.split("/")
        file = downloads.find(caller_of(request), UUID(session), name, digest)
    except ValueError:
        file = None
    if file is None:
        message = f"“{references.clean_name(value)}” is no longer stored. Remove it, and attach it again."
        raise Refused(message, "files")
    return file
