"""Serving a session's file, for the API and the pages alike. It is never content that a browser would run."""

import unicodedata
from uuid import UUID

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from agents_app.adapters.documents.formats import PICTURES
from agents_app.engine.files import sharing
from agents_app.engine.files.references import DOCX, PDF, File
from agents_app.models import Caller, Session
from agents_app.runtime.sessions import cache, files

# Any other type is served as plain bytes. HTML, SVG and XML could run scripts, and a page could load a
# script or a style sheet from here, since its policy trusts this origin.
_HARMLESS_TYPES = {PDF, DOCX, "application/json", "text/csv", "text/markdown", "text/plain"}


def find(caller: Caller, session_id: UUID, name: str, digest: str = "") -> File | None:
    """The latest version of a file that the caller may have, or the one with this hash.

    A form can name any session, and a cached log can outlast its session, so this looks the session up.
    """
    if not Session.objects.visible_to(caller).filter(pk=session_id).exists():
        return None
    name = unicodedata.normalize("NFC", name)
    with cache.borrow(session_id) as log:
        allowed = [version.file for version in sharing.versions(log.state, only_told=caller.is_restricted)]
    return next((file for file in reversed(allowed) if file.name == name and digest in ("", file.hash)), None)


def response(file: File) -> HttpResponse:
    """The file as a download. Raises Session.DoesNotExist."""
    is_harmless = file.type in PICTURES or file.type in _HARMLESS_TYPES
    return HttpResponse(
        files.content_of(file),
        content_type=file.type if is_harmless else "application/octet-stream",
        headers={
            "Content-Disposition": content_disposition_header(as_attachment=True, filename=file.name),
            "Content-Security-Policy": "sandbox; default-src 'none'",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "private, no-cache",
        },
    )
