"""The other files of a skill."""

import posixpath
from typing import Any

from django import forms
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from agents_app.adapters.files.text import UnreadableFile
from agents_app.adapters.skills import reading
from agents_app.engine.skills.package import Skill, estimate_tokens
from agents_app.web.skills.page import Page
from agents_app.web.widgets.text import LITERAL, ProseField

LONGEST_EDITED = 200_000  # bytes


class PathField(forms.CharField):
    widget = forms.TextInput(LITERAL)

    def to_python(self, value: Any) -> str:
        typed = super().to_python(value)
        try:
            return reading.checked_path(typed) if typed else ""
        except UnreadableFile as error:
            raise forms.ValidationError(error.message) from None


class FileForm(forms.Form):
    path = PathField(help_text="Such as references/style.md, assets/template.md or scripts/count.py.")
    text = ProseField(label="Content", rows=20, is_code=True)

    def __init__(self, skill: Skill, opened: str, data: Any) -> None:
        super().__init__(data, initial={"path": opened, "text": skill.texts.get(opened, "")})
        self.skill, self.opened = skill, opened
        if opened and (opened not in skill.texts or len(skill.files[opened]) > LONGEST_EDITED):
            del self.fields["text"]

    def clean_path(self) -> str:
        path: str = self.cleaned_data["path"]
        if path != self.opened and path in self.skill.files:
            raise forms.ValidationError("The skill already has a file of that name.")
        return path

    def changes(self) -> dict[str, bytes | None]:
        text = self.cleaned_data.get("text")
        is_kept = text is None or text == self.skill.texts.get(self.opened)
        content = self.skill.files[self.opened] if is_kept else str(text).encode()
        return {**({self.opened: None} if self.opened else {}), self.cleaned_data["path"]: content}


class UploadForm(forms.Form):
    file = forms.FileField(label="Upload a file", allow_empty_file=True)
    folder = PathField(label="Into the folder", required=False, initial="references")

    def clean_file(self) -> Any:
        if (file := self.cleaned_data["file"]).size > reading.MAX_BYTES:
            raise forms.ValidationError(f"A skill holds at most {reading.MAX_BYTES // 10**6} MB.")
        return file


def edit(request: HttpRequest, pk: int) -> HttpResponse:
    page = Page(request, pk)
    opened = request.GET.get("path", "")
    form = FileForm(page.skill, opened if opened in page.skill.files else "", page.posted)
    if form.is_valid() and page.save(form.changes()):
        return _show(pk, form.cleaned_data["path"])
    return _render(page, form, UploadForm())


@require_POST
def upload(request: HttpRequest, pk: int) -> HttpResponse:
    page, form = Page(request, pk), UploadForm(request.POST, request.FILES)
    if form.is_valid():
        file = form.cleaned_data["file"]
        if page.save({(path := posixpath.join(form.cleaned_data["folder"], file.name)): file.read()}):
            return _show(pk, path)
    return _render(page, FileForm(page.skill, "", None), form)


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    page = Page(request, pk)
    path = _existing(page, request.GET.get("path", ""))
    if page.save({path: None}):
        return redirect("skills:files", pk)
    return _render(page, FileForm(page.skill, path, None), UploadForm())


@require_safe
def download(request: HttpRequest, pk: int) -> HttpResponse:
    page = Page(request, pk)
    path = _existing(page, request.GET.get("path", ""))
    headers = {"Content-Disposition": content_disposition_header(True, posixpath.basename(path))}
    return HttpResponse(page.skill.files[path], content_type="application/octet-stream", headers=headers)


def _existing(page: Page, path: str) -> str:
    if path not in page.skill.files:
        raise Http404("The skill has no such file.")
    return path


def _show(pk: int, path: str) -> HttpResponse:
    return redirect(reverse("skills:files", args=[pk], query={"path": path}))


def _render(page: Page, form: FileForm, upload_form: UploadForm) -> HttpResponse:
    texts = page.skill.texts
    listed = [
        (path, len(data), estimate_tokens(texts[path]) if path in texts else None)
        for path, data in sorted(page.skill.files.items(), key=lambda item: ("/" in item[0], item[0]))
    ]
    is_invalid = bool(form.errors or upload_form.errors)
    return page.render("files", is_invalid=is_invalid, form=form, upload=upload_form, listed=listed)
