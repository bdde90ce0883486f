"""Teams as files: downloads and uploads."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from agents_app.runtime.skills.exports import team_file
from agents_app.runtime.teams import imports
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.teams import readiness
from agents_app.web.teams.access import with_draft
from agents_app.web.teams.forms.upload import TeamImportForm


@require_safe
@with_draft
def export(request: HttpRequest, draft: Draft, number: int | None = None) -> HttpResponse:
    """One version, or else the draft."""
    spec = get_object_or_404(draft.team.history(), number=number).spec if number else draft.spec
    stem = slugify(spec.name, allow_unicode=True) or "team"
    filename = f"{stem}-v{number}.yaml" if number else f"{stem}.yaml"
    return HttpResponse(
        team_file(spec),
        content_type="application/yaml; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )


def import_(request: HttpRequest) -> HttpResponse:
    form = TeamImportForm(request.POST, request.FILES) if request.method == "POST" else TeamImportForm()
    if not form.is_valid():
        return render(request, "teams/import.html", {"form": form})
    try:
        imported = imports.import_upload(*form.upload())
    except imports.Refused as refusal:
        return render(request, "teams/import.html", {"form": form, "findings": refusal.issues})
    context = {
        "imported": imported,
        "team": imported.version.team,
        "findings": imported.notes,
        "readiness": readiness.of(imported.version.spec),
        "draft_differs": not Draft(imported.version.team).equals(imported.version),
    }
    return render(request, "teams/imported.html", context)
