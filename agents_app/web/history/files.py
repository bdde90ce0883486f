"""Recordings: downloads and uploads."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_http_methods, require_safe

from agents_app.adapters.files.recordings import MAX_BYTES
from agents_app.engine.replay.recordings import InvalidRecording
from agents_app.models import Session
from agents_app.runtime.sessions import recordings
from agents_app.web.sessions.views import with_session


class UploadForm(forms.Form):
    file = forms.FileField(
        label="Recording",
        help_text=f"A session’s JSON export, up to {MAX_BYTES / 1e6:g} MB.",
        widget=forms.FileInput({"accept": ".json,application/json"}),
    )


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
def import_(request: HttpRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        try:
            # One byte more than the limit is enough to be refused for it.
            session = recordings.import_recording(form.cleaned_data["file"].read(MAX_BYTES + 1))
        except InvalidRecording as error:
            form.add_error("file", str(error))
        else:
            messages.success(request, "The recording was imported.")
            return redirect("sessions:detail", session.pk)
    return render(request, "history/import.html", {"form": form})
