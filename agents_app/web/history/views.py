"""The list of sessions, and renaming, deleting, exporting and importing one."""

from typing import IO, Any

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_safe

from agents_app.adapters.files.folders import is_zip
from agents_app.adapters.files.recordings import MAX_BYTES, RecordingsZip
from agents_app.engine.commands import Refused
from agents_app.engine.replay.recordings import InvalidRecording
from agents_app.engine.text import counted
from agents_app.models import Session
from agents_app.runtime import responses
from agents_app.runtime.sessions import backfill, commands, recordings, search_index
from agents_app.runtime.sessions.filters import SessionFilter
from agents_app.web.history import rows
from agents_app.web.history.forms import RecordingUploadForm, SessionFilterForm, without
from agents_app.web.parameters import parse_id, parse_int
from agents_app.web.sessions.links import list_url
from agents_app.web.sessions.views import no_content, with_session

PER_PAGE = 25
MAX_COUNTED = 500  # how far beyond the page a slow count goes
MAX_IMPORTED, MAX_IMPORTED_BYTES = 1_000, 200_000_000  # in an uploaded zip


@require_safe
def session_list(request: HttpRequest) -> HttpResponse:
    """With `?a=ID`, the list is for choosing a session to compare with that one."""
    compared = parse_id(request.GET.get("a", ""))
    context: dict[str, Any] = {
        "comparing": compared and Session.objects.only("title").filter(pk=compared).first(),
        "unfiltered": without(request.GET, *(SessionFilter.model_fields.keys() - {"sort"})),
        "unindexed": backfill.remaining().count(),
        "zone": timezone.get_current_timezone_name(),
    }
    chosen, refusals = _valid_part(request.GET.dict())
    context["filters"] = filters = SessionFilterForm(chosen)
    if refusals:
        context |= {"refusals": refusals, "mended": without(request.GET, *(each.field for each in refusals))}
        return render(request, "history/list.html", context)
    if chosen.q:
        search_index.catch_up()
        context["names_end_user"] = not chosen.user and Session.objects.filter(end_user=chosen.q).exists()
    page, total = _page(chosen, parse_int(request.GET.get("page")) or 1)
    context |= {
        "chips": [(chip, without(request.GET, chip.name)) for chip in filters.chips()],
        "page": page,
        "total": total,
        "rows": rows.load(list(page), chosen),
    }
    return render(request, "history/list.html", context)


def _valid_part(parameters: dict[str, Any]) -> tuple[SessionFilter, list[Refused]]:
    """The controls go on showing the valid parameters while the page explains the others."""
    refusals: list[Refused] = []
    while True:
        try:
            return SessionFilter.parse(parameters), refusals
        except Refused as refusal:
            refusals.append(refusal)
            del parameters[refusal.field]


def _page(chosen: SessionFilter, number: int) -> tuple[Page[Any], str]:
    """A page of ids, and the total in words. Whole rows would carry every summary through a sort."""
    ids: Any = chosen.sessions().values_list("pk", flat=True)
    most = (number - 1) * PER_PAGE + MAX_COUNTED
    is_capped = not chosen.is_quick_to_count()
    if is_capped:
        ids = list(ids[: most + 1])  # One query serves both the page and the count.
    page = Paginator(ids, PER_PAGE).get_page(number)
    is_partial = is_capped and len(ids) > most
    return page, f"more than {most:,} sessions" if is_partial else counted(page.paginator.count, "session")


@require_http_methods(["GET", "POST"])
@with_session
def rename(request: HttpRequest, session: Session) -> HttpResponse:
    if request.method == "GET":
        return render(request, "history/rename.html", {"session": session})
    commands.rename(session.pk, request.POST.get("title", ""))
    return no_content()


@require_http_methods(["GET", "POST"])
@with_session
def delete(request: HttpRequest, session: Session) -> HttpResponse:
    if request.method == "GET":
        return render(request, "history/delete.html", {"session": session})
    commands.delete(session.pk)
    return no_content()


@require_safe
@with_session
def export(request: HttpRequest, session: Session) -> HttpResponseBase:
    name = f"{recordings.file_stem(session)}.json"
    return responses.download(recordings.export_pieces(session), "application/json; charset=utf-8", name)


@require_http_methods(["GET", "POST"])
def import_recording(request: HttpRequest) -> HttpResponse:
    data = (request.POST, request.FILES) if request.method == "POST" else ()
    form = RecordingUploadForm(*data)
    if form.is_valid():
        upload = form.cleaned_data["file"]
        try:
            return _import_zip(request, upload) if is_zip(upload) else _import_one(request, upload)
        except InvalidRecording as error:
            form.add_error("file", str(error))
    return render(request, "history/import.html", {"form": form})


def _import_one(request: HttpRequest, upload: IO[bytes]) -> HttpResponse:
    session = recordings.import_recording(upload)
    messages.success(request, "The recording was imported.")
    return redirect("sessions:detail", session.pk)


def _import_zip(request: HttpRequest, upload: IO[bytes]) -> HttpResponse:
    archive = RecordingsZip(upload, MAX_BYTES)
    if len(archive.names) > MAX_IMPORTED or archive.unpacked_size > MAX_IMPORTED_BYTES:
        raise InvalidRecording(
            f"This page takes a zip of up to {MAX_IMPORTED:,} recordings and "
            f"{MAX_IMPORTED_BYTES // 10**6} MB unpacked. Import a larger one with “retinue import”."
        )
    outcomes = dict(recordings.import_zip(archive))
    errors = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, InvalidRecording)}
    imported = len(outcomes) - len(errors)
    if errors:
        context = {"form": RecordingUploadForm(), "errors": errors, "imported": imported}
        return render(request, "history/import.html", context)
    messages.success(request, f"Imported {counted(imported, 'recording')}.")
    return redirect(list_url(source="imported"))
