"""The import page: a SKILL.md, a zip or a folder."""

import json
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents_app.adapters.files.findings import Finding, Place, Refused
from agents_app.adapters.files.folders import MAX_ZIP_BYTES
from agents_app.adapters.skills import sources, trees
from agents_app.runtime.skills import imports


class FolderInput(forms.Widget):
    """skill-folder.js joins a folder's files into one upload, since Django takes only 100 with a request."""

    template_name = "skills/folder_input.html"
    needs_multipart_form = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return files.get(name)

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        return super().get_context(name, None, attrs) | {
            "clutter": sorted(trees.CLUTTER),
            "limit": MAX_ZIP_BYTES,
        }


class ImportForm(forms.Form):
    file = forms.FileField(
        label="A file",
        required=False,
        help_text="A SKILL.md, or a zip of one skill or of many.",
        widget=forms.FileInput({"accept": ".md,.zip,.skill"}),
    )
    folder = forms.FileField(
        label="Or a folder",
        required=False,
        help_text="One skill, or a tree of them. Only the folders that have a SKILL.md are sent.",
        widget=FolderInput,
    )

    def clean(self) -> None:
        given = [file for file in self.cleaned_data.values() if file]
        if not self.errors and len(given) != 1:
            raise forms.ValidationError("Choose one file or one folder.")
        if sum(file.size for file in given) > MAX_ZIP_BYTES:
            raise forms.ValidationError(
                f"That is more than {MAX_ZIP_BYTES // 10**6} MB, the most for an upload."
            )

    def tree(self) -> trees.Tree:
        """Raises Refused."""
        if file := self.cleaned_data["file"]:
            return sources.from_upload(file.name, file.read())
        # A line of JSON with each path and size, and then the files.
        folder = self.cleaned_data["folder"]
        try:
            listing = json.loads(folder.readline())
            tree = sources.from_files({str(path): folder.read(size) for path, size in listing["files"]})
            unsent = [str(path) for path in listing["unsent"]]
        except (ValueError, TypeError, KeyError):
            raise Refused([Finding(Place(folder.name), "The upload is damaged. Try again.")]) from None
        tree.notes.extend(trees.clutter_note(Place(path)) for path in unsent)
        return tree


def import_(request: HttpRequest) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    report = None
    if form.is_valid():
        try:
            report = imports.import_tree(form.tree())
        except Refused as refusal:
            report = imports.Report([], refusal.findings)
    is_refused = form.is_bound and not (report and report.skills)
    return render(
        request, "skills/import.html", {"form": form, "report": report}, status=422 if is_refused else 200
    )
