"""The list of skills, new and import, and a skill's Instructions, Files and Versions tabs."""

import posixpath
from dataclasses import dataclass

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import manifest, reading, sources
from agents_app.adapters.tools import sandbox
from agents_app.engine.skills import package, prompting
from agents_app.engine.skills.package import MANIFEST, ScriptRights, estimate_tokens
from agents_app.engine.text import clean_text
from agents_app.models import Skill
from agents_app.runtime import responses
from agents_app.runtime.skills import imports, registry, scripts, uses
from agents_app.web.diffs import skill_rows
from agents_app.web.parameters import parse_int
from agents_app.web.skills.enforcement import Enforcement
from agents_app.web.skills.forms import (
    MAX_EDITED_BYTES,
    AboutForm,
    FileForm,
    InstructionsForm,
    NewSkillForm,
    SkillImportForm,
    UploadForm,
)
from agents_app.web.skills.page import SkillPage

SKILLS_PER_PAGE = 50
FILES_PER_PAGE = 50
MAX_QUERY_WORDS = 10
VERSIONS_PER_PAGE = 30


@dataclass(frozen=True)
class UsedBy:
    use: uses.SkillUse
    label: str  # of the team's version
    is_behind: bool  # the team has another version than the latest


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    query, status = clean_text(request.GET.get("q", "")).strip(), request.GET.get("status", "")
    skills = Skill.objects.filter(status=status) if status in Skill.Status.values else Skill.objects.all()
    for word in query.split()[:MAX_QUERY_WORDS]:
        skills = skills.filter(
            Q(name__icontains=word) | Q(description__icontains=word) | Q(owner__icontains=word)
        )
    page, used = Paginator(skills, SKILLS_PER_PAGE).get_page(request.GET.get("page")), uses.by_skill()
    rules = registry.latest_rules(page)
    context = {
        "page": page,
        "rows": [(row, used.get(row.name, []), Enforcement(rules[row.name])) for row in page],
        "query": query,
        "status": status,
        "statuses": Skill.Status.choices,
    }
    return render(request, "skills/list.html", context)


def new(request: HttpRequest) -> HttpResponse:
    form = NewSkillForm(request.POST if request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "skills/new.html", {"form": form}, status=422 if form.is_bound else 200)
    tab = "documents" if form.cleaned_data["pattern"] == "documents" else "detail"
    return redirect(f"skills:{tab}", registry.create(**form.cleaned_data).pk)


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


def instructions(request: HttpRequest, pk: int) -> HttpResponse:
    page = SkillPage(request, pk)
    skill = page.skill
    if not page.may_edit:
        paths = Paginator(skill.resources, FILES_PER_PAGE).get_page(request.GET.get("page"))
        files = [(path, reading.text_of(skill, path, MAX_EDITED_BYTES)) for path in paths]
        return page.render("detail", template="read", paths=paths, files=files)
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
    return _render_instructions(page, form, AboutForm(instance=page.row))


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


def edit_file(request: HttpRequest, pk: int) -> HttpResponse:
    page = SkillPage(request, pk)
    opened = request.GET.get("path", "")
    form = FileForm(page.skill, opened if opened in page.skill.files else "", page.posted)
    if form.is_valid() and page.save(form.changes()):
        return _redirect_to_file(pk, form.cleaned_data["path"])
    return _render_files(page, form, UploadForm())


@require_POST
def upload_file(request: HttpRequest, pk: int) -> HttpResponse:
    page, form = SkillPage(request, pk), UploadForm(request.POST, request.FILES)
    if form.is_valid():
        file = form.cleaned_data["file"]
        if page.save({(path := posixpath.join(form.cleaned_data["folder"], file.name)): file.read()}):
            return _redirect_to_file(pk, path)
    return _render_files(page, FileForm(page.skill, "", None), form)


@require_POST
def remove_file(request: HttpRequest, pk: int) -> HttpResponse:
    page = SkillPage(request, pk)
    path = _path_or_404(page, request.GET.get("path", ""))
    if page.save({path: None}):
        return redirect("skills:files", pk)
    return _render_files(page, FileForm(page.skill, path, None), UploadForm())


@require_safe
def download_file(request: HttpRequest, pk: int) -> HttpResponse:
    page = SkillPage(request, pk)
    path = _path_or_404(page, request.GET.get("path", ""))
    headers = {"Content-Disposition": content_disposition_header(True, posixpath.basename(path))}
    return HttpResponse(page.skill.files[path], content_type="application/octet-stream", headers=headers)


@require_safe
def history(request: HttpRequest, pk: int, number: int | None = None) -> HttpResponse:
    """Compare a version with the one before it, or with the one that `?from=` names."""
    page = SkillPage(request, pk)
    versions, number = page.row.history(), number or page.row.number
    shown = get_object_or_404(versions, number=number)
    base = versions.filter(number=parse_int(request.GET.get("from"), number - 1)).first()
    before = registry.content(page.row.name, base.hash) if base else None
    return page.render(
        "versions",
        versions=Paginator(versions, VERSIONS_PER_PAGE).get_page(request.GET.get("page")),
        others=versions.exclude(number=number).values_list("number", flat=True),
        shown=shown,
        base=base,
        rows=skill_rows(before, registry.content(page.row.name, shown.hash)),
    )


@require_POST
def restore(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    stored = registry.store(_version_or_404(SkillPage(request, pk), number))
    messages.success(request, f"The latest, {stored.version.label}, is now what v{number} was.")
    return redirect("skills:versions", pk)


@require_safe
def export(request: HttpRequest, pk: int, number: int) -> HttpResponseBase:
    skill = _version_or_404(SkillPage(request, pk), number)
    return responses.download(sources.write_zip(skill), "application/zip", f"{skill.name}.zip")


def _render_instructions(page: SkillPage, form: InstructionsForm, about_form: AboutForm) -> HttpResponse:
    row, skill = page.row, page.skill
    labels = {version.hash: version.label for version in row.versions.order_by("pk")}
    may_run = bool(skill.scripts) and scripts.is_allowed(skill)
    return page.render(
        "detail",
        is_invalid=bool(form.errors),
        form=form,
        about=about_form,
        warnings=[*reading.read({}, skill.name, kept=skill.files).warnings, *imports.overlaps(skill)],
        used_by=[
            UsedBy(use, labels.get(use.hash, "own copy"), use.hash not in ("", row.hash))
            for use in uses.by_skill().get(row.name, [])
        ],
        always_tokens=estimate_tokens(skill.name + skill.description),
        loaded_tokens=estimate_tokens(prompting.instructions(skill, ScriptRights(), can_ask=True)),
        may_run=may_run,
        no_sandbox=may_run and sandbox.unavailable_reason(),
    )


def _path_or_404(page: SkillPage, path: str) -> str:
    if path not in page.skill.files:
        raise Http404("The skill has no such file.")
    return path


def _redirect_to_file(pk: int, path: str) -> HttpResponse:
    return redirect(reverse("skills:files", args=[pk], query={"path": path}))


def _render_files(page: SkillPage, form: FileForm, upload_form: UploadForm) -> HttpResponse:
    skill, query = page.skill, page.request.GET.get("q", "").strip()
    words = query.casefold().split()[:MAX_QUERY_WORDS]
    paths = [path for path in skill.files if all(word in path.casefold() for word in words)]
    paths.sort(key=lambda path: ("/" in path, path))
    with_opened = paths.index(form.opened) // FILES_PER_PAGE + 1 if form.opened in paths else 1
    shown = Paginator(paths, FILES_PER_PAGE).get_page(page.request.GET.get("page", with_opened))
    return page.render(
        "files",
        is_invalid=bool(form.errors or upload_form.errors),
        form=form,
        upload=upload_form,
        paths=shown,
        listed=[(path, _describe_size(skill, path)) for path in shown],
        query=query,
        has_filter=len(skill.files) > FILES_PER_PAGE,
    )


def _describe_size(skill: package.Skill, path: str) -> str:
    if path in skill.texts:
        return f"about {estimate_tokens(skill.texts[path]):,} tokens"
    return filesizeformat(skill.files.listing[path].size) + ("" if path in skill.paged else ", not text")


def _version_or_404(page: SkillPage, number: int) -> package.Skill:
    return registry.content(page.row.name, get_object_or_404(page.row.versions, number=number).hash)
