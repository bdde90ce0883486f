"""The list of sessions, and renaming, deleting, exporting and importing one."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_http_methods, require_safe

from agents_app.adapters.files.recordings import MAX_BYTES
from agents_app.engine.commands import Refused
from agents_app.engine.replay.recordings import InvalidRecording
from agents_app.models import Session
from agents_app.runtime.sessions import commands, recordings
from agents_app.runtime.sessions.filters import SessionFilter
from agents_app.web.history import rows
from agents_app.web.history.forms import RecordingUploadForm, SessionFilterForm
from agents_app.web.sessions.views import no_content, with_session

PER_PAGE = 25


@require_safe
def session_list(request: HttpRequest) -> HttpResponse:
    """With `?a=ID`, the list is for choosing a session to compare with that one."""
    filters = SessionFilterForm(request.GET)
    filters.is_valid()
    try:
        found = SessionFilter.parse(request.GET).sessions()
    except Refused:
        found = Session.objects.none()
    # The page is chosen by ids alone, because sorting whole rows would carry every summary through the sort.
    page = Paginator(found.values_list("pk", flat=True), PER_PAGE).get_page(request.GET.get("page"))
    ids, compared = list(page), rows.parse_id(request.GET.get("a", ""))
    by_id = rows.for_listing(Session.objects.all()).in_bulk([*ids, *filter(None, [compared])])
    context = {
        "filters": filters,
        "page": page,
        "rows": [rows.Row(by_id[pk]) for pk in ids if pk in by_id],
        "comparing": compared and by_id.get(compared),
    }
    return render(request, "history/list.html", context)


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
def export(request: HttpRequest, session: Session) -> HttpResponse:
    stem = slugify(session.title, allow_unicode=True)[:60] or "session"
    return HttpResponse(
        recordings.export(session),
        content_type="application/json; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, f"{stem}.json")},
    )


@require_http_methods(["GET", "POST"])
def import_recording(request: HttpRequest) -> HttpResponse:
    data = (request.POST, request.FILES) if request.method == "POST" else ()
    form = RecordingUploadForm(*data)
    if form.is_valid():
        try:
            # One byte over the limit is enough for the import to refuse the file as too large.
            session = recordings.import_recording(form.cleaned_data["file"].read(MAX_BYTES + 1))
        except InvalidRecording as error:
            form.add_error("file", str(error))
        else:
            messages.success(request, "The recording was imported.")
            return redirect("sessions:detail", session.pk)
    return render(request, "history/import.html", {"form": form})
