"""The import page: a SKILL.md, a zip or a folder."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents_app.adapters.files.findings import Refused
from agents_app.adapters.skills import sources, trees
from agents_app.engine.issues import Place
from agents_app.engine.skills.package import MANIFEST
from agents_app.runtime.skills import imports
from agents_app.web.widgets.uploads import FolderField, FolderInput, ImportForm, UploadField


class SkillImportForm(ImportForm):
    file = UploadField(
        label="A file",
        help_text="A SKILL.md, or a zip of one skill or of many.",
        widget=forms.FileInput({"accept": ".md,.zip,.skill"}),
    )
    folder = FolderField(
        label="Or a folder",
        help_text="One skill, or a tree of them. Only the folders that have a SKILL.md are sent.",
        widget=FolderInput([MANIFEST]),
    )

    def tree(self) -> trees.Tree:
        """Raises Refused."""
        if file := self.cleaned_data["file"]:
            return sources.from_upload(file.name, file.read())
        folder = self.cleaned_data["folder"]
        tree = sources.from_files(folder.files)
        tree.notes.extend(trees.clutter_note(Place(path)) for path in folder.unsent)
        return tree


def import_(request: HttpRequest) -> HttpResponse:
    form = SkillImportForm(request.POST, request.FILES) if request.method == "POST" else SkillImportForm()
    report = None
    if form.is_valid():
        try:
            report = imports.import_tree(form.tree())
        except Refused as refusal:
            report = imports.Report([], refusal.issues)
    is_refused = form.is_bound and not (report and report.skills)
    return render(
        request, "skills/import.html", {"form": form, "report": report}, status=422 if is_refused else 200
    )
