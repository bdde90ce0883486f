"""The routes that preview and download a session's file."""

from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from agents_app.engine.files.references import File
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions import cache, downloads
from agents_app.web.parameters import parse_int
from agents_app.web.widgets import previews
from agents_app.web.widgets.files import chip


@require_safe
def preview(request: HttpRequest, session_id: UUID) -> HttpResponse:
    file = _find(request, session_id)
    assert request.resolver_match
    with cache.borrow(session_id) as log:
        shown = chip(session_id, log.state, file, request.resolver_match.namespace)
    return previews.preview(request, file, shown, parse_int(request.GET.get("page")))


@require_safe
def download(request: HttpRequest, session_id: UUID) -> HttpResponse:
    return previews.download(request, _find(request, session_id))


def _find(request: HttpRequest, session_id: UUID) -> File:
    name, digest = request.GET.get("name", ""), request.GET.get("hash", "")
    if (file := downloads.find(caller_of(request), session_id, name, digest)) is None:
        raise Http404("The session has no such file.")
    return file
