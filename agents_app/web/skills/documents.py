"""Making a skill from a folder of documents, and a skill's Documents tab."""

from collections import ChainMap
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from agents_app import models
from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import reading, sources, trees
from agents_app.engine.skills import citations
from agents_app.engine.skills.package import estimate_tokens
from agents_app.engine.text import clean_text, to_json
from agents_app.runtime.skills import documents, indexing, registry, uses
from agents_app.runtime.teams import drafts, edits
from agents_app.web.skills.forms import NewSkillForm
from agents_app.web.skills.page import SkillPage
from agents_app.web.widgets.uploads import FolderField

FOLDER = "references/"  # Under it, no document is mistaken for a skill's own file or for another skill.
WAIT = 1.5  # seconds of indexing before the tab is shown, which is enough for a small folder
STARTER_FILES = 2  # SKILL.md and rules.yaml


class DocumentsInput(forms.FileInput):
    """documents-input.js takes a dropped or chosen folder, and sends its form with a progress bar."""

    template_name = "skills/documents_input.html"

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        limits = {"max_bytes": reading.MAX_BYTES, "max_files": reading.MAX_FILES}
        limits["max_path_length"] = reading.MAX_PATH_LENGTH - len(FOLDER)
        given = {"clutter": sorted(trees.IGNORED_NAMES), "own_files": STARTER_FILES}
        return super().get_context(name, value, attrs) | limits | given


class DocumentsField(FolderField):
    widget = DocumentsInput

    def __init__(self) -> None:
        super().__init__(label="Documents", limit=sources.MAX_ZIP_BYTES)

    def clean(self, data: Any, initial: Any = None) -> Any:
        """The files by their path in the skill."""
        if not (folder := super().clean(data, initial)):
            raise forms.ValidationError("Drop a folder or choose one.")
        return folder.files.renamed({FOLDER + path: path for path in folder.files})


class NewDocumentsForm(NewSkillForm):
    pattern = None  # type: ignore[assignment]
    documents = DocumentsField()

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        name, description = self.fields["name"], self.fields["description"]
        name.help_text = (
            "Such as staff-handbook. Teams and models know the skill by it, so it cannot be changed."
        )
        name.widget.attrs.pop("autofocus")
        description.label = "What are they about?"
        description.help_text = "This tells a model when to search them."


class AddDocumentsForm(forms.Form):
    documents = DocumentsField()
    replaces = forms.BooleanField(label=f"Remove the other documents in {FOLDER}", required=False)


def new(request: HttpRequest) -> HttpResponse:
    """With `?agent=`, the agent's draft gets the skill too."""
    agent = _agent(request)
    if request.method != "POST":
        return render(request, "skills/new_documents.html", {"form": NewDocumentsForm(), "agent": agent})
    if not (form := NewDocumentsForm(request.POST, request.FILES)).is_valid():
        return _refusal(request, _errors(form))
    typed = form.cleaned_data
    try:
        row = registry.create(typed["name"], typed["description"], "documents", typed["documents"])
    except Refused as refusal:
        return _refusal(request, [f"{issue.place.file}: {issue.message}" for issue in refusal.issues])
    if agent and _give(row, agent):
        messages.success(request, f"In the draft of {agent.team.name}, {agent.name} now has {row.name}.")
    elif agent:
        messages.error(request, f"{agent.name} did not get {row.name}. Tick it in the builder.")
    return _show(row, agent)


def tab(request: HttpRequest, pk: int) -> HttpResponse:
    page = SkillPage(request, pk)
    if request.method == "POST":
        return _add(page)
    skill, query = page.skill, clean_text(request.GET.get("q", "")).strip()
    passages = documents.search(skill, query) if query and skill.rules.search and skill.documents else []
    result = citations.search_result(skill, passages or [])
    return page.render(
        "documents",
        index=indexing.request(skill) if skill.documents else None,
        query=query,
        is_waiting=passages is None,
        passages=result["passages"],
        tokens=estimate_tokens(to_json(result)),
        form=AddDocumentsForm(),
        agent=_agent(request),
        is_unused=skill.name not in uses.by_skill(),
    )


def _add(page: SkillPage) -> HttpResponse:
    if not (form := AddDocumentsForm(page.request.POST, page.request.FILES)).is_valid():
        return _refusal(page.request, _errors(form))
    others = [path for path in page.skill.documents if path.startswith(FOLDER)]
    removed = dict.fromkeys(others if form.cleaned_data["replaces"] else [])
    if not page.save(ChainMap(form.cleaned_data["documents"], removed)):
        return _refusal(page.request, page.errors)
    page.row.refresh_from_db()
    return _show(page.row, _agent(page.request))


def _agent(request: HttpRequest) -> models.Agent | None:
    if not (wanted := request.GET.get("agent", "")).isdecimal():
        return None
    return get_object_or_404(models.Agent.objects.filter(team__deleted=None), pk=int(wanted[:9]))


def _give(row: models.Skill, agent: models.Agent) -> bool:
    with drafts.editing(agent.team_id) as draft:
        # Applying YAML that was typed earlier would undo the change.
        if draft.has_broken_source or not draft.agent(agent.name):
            return False
        entry = edits.entry(document := draft.document(), agent.name)
        entry["skills"] = list(dict.fromkeys([*entry.get("skills", []), row.name]))
        others = [pin for pin in document.get("skills", []) if pin["name"] != row.name]
        document["skills"] = sorted(
            [*others, {"name": row.name, "hash": row.hash}], key=lambda pin: pin["name"]
        )
        draft.store(document, f"give {agent.name} the skill {row.name}")
    return True


def _show(row: models.Skill, agent: models.Agent | None) -> HttpResponse:
    if (skill := registry.latest(row)).documents:
        indexing.finish(skill, WAIT)
    query = {"agent": agent.pk} if agent else {}
    return HttpResponseClientRedirect(reverse("skills:documents", args=[row.pk], query=query))


def _errors(form: forms.Form) -> list[str]:
    return [f"{field.label}: {error}" for field in form for error in field.errors]


def _refusal(request: HttpRequest, errors: list[str]) -> HttpResponse:
    """Only the errors, because a new page would lose the folder that was dropped."""
    return render(request, "skills/upload_errors.html", {"errors": errors}, status=422)
