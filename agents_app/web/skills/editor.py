"""A skill's first tab: its description and instructions, who has it, and what is worth mending."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agents_app.adapters.skills import manifest, reading, sandbox
from agents_app.engine.skills import prompting
from agents_app.engine.skills.package import MANIFEST, ScriptRights, estimate_tokens
from agents_app.engine.text import clean_text
from agents_app.models import Skill
from agents_app.runtime.skills import imports, registry, scripts, uses
from agents_app.web.skills.page import Page
from agents_app.web.widgets.text import ProseField


class DescriptionField(ProseField):
    def to_python(self, value: Any) -> str:
        return " ".join(super().to_python(value).split())


def description_field() -> forms.Field:
    return DescriptionField(
        rows=3,
        required=True,
        label="What does it do, and when is it to be used?",
        max_length=manifest.LONGEST_SENT_DESCRIPTION,
        help_text="Unless the skill is preloaded, a model chooses it by this and the name alone.",
    )


class InstructionsForm(forms.Form):
    description = description_field()
    instructions = ProseField(rows=20, is_code=True)


class AboutForm(forms.ModelForm[Skill]):
    class Meta:
        model = Skill
        fields = ["owner", "status"]


@dataclass(frozen=True)
class Holder:
    use: uses.SkillUse
    label: str
    is_behind: bool


def instructions(request: HttpRequest, pk: int) -> HttpResponse:
    page = Page(request, pk)
    skill = page.skill
    form = InstructionsForm(
        page.posted, initial={"description": skill.description, "instructions": skill.instructions}
    )
    if form.is_valid():
        typed = form.cleaned_data
        is_same = (typed["description"], typed["instructions"].strip()) == (
            skill.description,
            skill.instructions,
        )
        text = manifest.write(skill.name, typed["description"], typed["instructions"], skill.texts[MANIFEST])
        if page.save({} if is_same else {MANIFEST: text.encode()}):
            return redirect("skills:detail", pk)
    return _render(page, form, AboutForm(instance=page.row))


@require_POST
def about(request: HttpRequest, pk: int) -> HttpResponse:
    row = get_object_or_404(Skill, pk=pk)
    form = AboutForm(request.POST, instance=row)
    if form.is_valid():
        row.save(update_fields=["owner", "status"])
    context = {"row": row, "about": form, "is_saved": form.is_valid()}
    return render(request, "skills/about.html", context, status=200 if form.is_valid() else 422)


@require_POST
def preview(request: HttpRequest) -> HttpResponse:
    text = clean_text(request.POST.get("instructions", request.POST.get("text", "")))
    return render(request, "skills/preview.html", {"text": text, "tokens": estimate_tokens(text)})


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    row = get_object_or_404(Skill, pk=pk)
    registry.delete(row)
    messages.success(request, f"Deleted {row}.")
    return redirect("skills:list")


def _render(page: Page, form: InstructionsForm, about_form: AboutForm) -> HttpResponse:
    row, skill = page.row, page.skill
    labels = {version.hash: version.label for version in row.versions.order_by("pk")}
    may_run = bool(skill.scripts) and scripts.is_allowed(skill)
    return page.render(
        "detail",
        is_invalid=bool(form.errors),
        form=form,
        about=about_form,
        warnings=[*reading.read(skill.files, skill.name).warnings, *imports.overlaps(skill)],
        holders=[
            Holder(use, labels.get(use.hash, "own copy"), use.hash not in ("", row.hash))
            for use in uses.by_skill().get(row.name, [])
        ],
        always_tokens=estimate_tokens(skill.name + skill.description),
        loaded_tokens=estimate_tokens(prompting.instructions(skill, ScriptRights(), can_ask=True)),
        may_run=may_run,
        no_sandbox=may_run and sandbox.unavailable_reason(),
    )
