"""Importing a team in the browser, which asks before it replaces a different team of the same name."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods
from pydantic import TypeAdapter

from agents_app.adapters.files.issues import Refused
from agents_app.engine.evals.cases import EvalFile
from agents_app.engine.issues import InvalidTeam, Issue
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Team
from agents_app.runtime.teams import changes, imports, repository
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.teams.imports import Upload
from agents_app.web import diffs
from agents_app.web.teams.checklist import ChecklistPanel
from agents_app.web.teams.forms.dialogs import TeamImportForm
from agents_app.web.teams.page import agent_url

SALT = "retinue.team-import"
_issues = TypeAdapter(list[Issue])


class NewNameForm(forms.Form):
    name = forms.CharField(label="Its name", max_length=200)

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if Team.objects.filter(name=name).exists():
            raise forms.ValidationError(f"There is already a team named “{name}”.")
        return name


def upload(request: HttpRequest) -> HttpResponse:
    form = TeamImportForm(request.POST, request.FILES) if request.method == "POST" else TeamImportForm()
    if not form.is_valid():
        return render(request, "teams/import.html", {"form": form})
    try:
        read = imports.read_upload(*form.upload())
    except Refused as refusal:
        return render(request, "teams/import.html", {"form": form, "issues": refusal.issues})
    if (team := read.namesake()) and (read.differs_from(team) or read.replaced_sets(team)):
        return _ask(request, read, team, NewNameForm(initial={"name": repository.free_name(team.name)}))
    return _store(request, read)


@require_http_methods(["GET", "POST"])
def choose(request: HttpRequest) -> HttpResponse:
    """Store the upload that the question's page carries, as the team of its name or as a new one."""
    try:
        read = _unpack(request.POST.get("upload", ""))
    except signing.BadSignature:
        messages.error(request, "The file is no longer here. Choose it again.")
        return redirect("teams:import")
    if "replace" in request.POST:
        return _store(request, read)
    form = NewNameForm(request.POST)
    if form.is_valid():
        return _store(request, read.named(form.cleaned_data["name"]))
    team = read.namesake()
    return _ask(request, read, team, form) if team else _store(request, read)


def _ask(request: HttpRequest, read: Upload, team: Team, form: NewNameForm) -> HttpResponse:
    latest = team.latest_version()
    context = {
        "team": team,
        "form": form,
        "upload": _pack(read),
        "has_errors": read.has_errors,
        "differs": read.differs_from(team),
        "replaced_sets": read.replaced_sets(team),
        "latest": latest,
        "next_number": ((latest and latest.number) or 0) + 1,
        "has_unsaved": not Draft(team).equals(latest),
        "rows": diffs.rows(changes.with_renames(read.replaced_in(team).document(), read.spec.document())),
    }
    return render(request, "teams/import_choice.html", context)


def _store(request: HttpRequest, read: Upload) -> HttpResponse:
    try:
        imported = imports.store(read)
    except InvalidTeam as error:
        return render(request, "teams/import.html", {"form": TeamImportForm(), "issues": error.issues})
    draft, version = Draft(Team.objects.get(pk=imported.team.pk)), imported.version
    context = {
        "imported": imported,
        "team": draft.team,
        "issues": imported.notes,
        "checklist": ChecklistPanel(draft, version.spec if version else draft.spec, agent_url),
        "draft_differs": version and not draft.equals(version),
    }
    return render(request, "teams/imported.html", context)


def _pack(read: Upload) -> str:
    """The page carries the upload, so that nothing is stored until the user has chosen."""
    carried = {
        "team": read.spec.document(),
        "issues": _issues.dump_python(read.issues, mode="json"),
        "evals": [each.document() for each in read.eval_sets],
    }
    return signing.dumps(carried, salt=SALT, compress=True)


def _unpack(text: str) -> Upload:
    carried: dict[str, Any] = signing.loads(text, salt=SALT)
    spec, issues = TeamSpec.model_validate(carried["team"]), _issues.validate_python(carried["issues"])
    return Upload(spec, issues, [EvalFile.model_validate(each) for each in carried.get("evals", [])])
