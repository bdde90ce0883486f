"""A skill's history: what each version changed, going back to one, and its zip."""

from collections.abc import Iterator
from difflib import unified_diff

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import filesizeformat
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from agents_app.adapters.skills import zips
from agents_app.engine.skills.package import Skill
from agents_app.runtime.skills import registry
from agents_app.web.diffs import Piece, Row
from agents_app.web.skills.page import Page

PER_PAGE = 30
LONGEST_COMPARED = 100_000  # characters, since matching is quadratic at worst


@require_safe
def history(request: HttpRequest, pk: int, number: int | None = None) -> HttpResponse:
    """One version against the one before it, or the one that `?from=` names."""
    page = Page(request, pk)
    versions, number = page.row.history(), number or page.row.number
    shown = get_object_or_404(versions, number=number)
    wanted = request.GET.get("from", "")
    base = versions.filter(number=int(wanted[:9]) if wanted.isdecimal() else number - 1).first()
    before = registry.content(page.row.name, base.hash) if base else None
    return page.render(
        "versions",
        versions=Paginator(versions, PER_PAGE).get_page(request.GET.get("page")),
        others=versions.exclude(number=number).values_list("number", flat=True),
        shown=shown,
        base=base,
        rows=differences(before, registry.content(page.row.name, shown.hash)),
    )


@require_POST
def restore(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    stored = registry.store(_content(Page(request, pk), number))
    messages.success(request, f"The latest, {stored.version.label}, is now what v{number} was.")
    return redirect("skills:versions", pk)


@require_safe
def export(request: HttpRequest, pk: int, number: int) -> HttpResponse:
    skill = _content(Page(request, pk), number)
    headers = {"Content-Disposition": content_disposition_header(True, f"{skill.name}.zip")}
    return HttpResponse(zips.write(skill), content_type="application/zip", headers=headers)


def differences(before: Skill | None, after: Skill) -> list[Row]:
    """For teams/diff.html."""
    files, texts = (before.files, before.texts) if before else ({}, {})
    rows = []
    for path in sorted({*files, *after.files}):
        if files.get(path) == after.files.get(path):
            continue
        what = "added" if path not in files else "changed" if path in after.files else "removed"
        old, new = texts.get(path, ""), after.texts.get(path, "")
        pieces = list(_lines(old, new)) if len(old) + len(new) <= LONGEST_COMPARED else []
        size = filesizeformat(len(after.files.get(path) or files.get(path, b"")))
        rows.append(Row(path, what, pieces or [("same", f"{size}, not shown")]))
    return rows


def _lines(old: str, new: str) -> Iterator[Piece]:
    for line in list(unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[3:]:
        if line.startswith("@@"):
            yield "same", "⋯\n"
        else:
            yield "del" if line[0] == "-" else "ins" if line[0] == "+" else "same", f"{line[1:]}\n"


def _content(page: Page, number: int) -> Skill:
    return registry.content(page.row.name, get_object_or_404(page.row.versions, number=number).hash)
