"""A team's history: what each version changed, and going back to one."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agents_app.runtime import teams
from agents_app.runtime.teams import renames
from agents_app.runtime.teams.drafts import Draft
from agents_app.web import diffs
from agents_app.web.teams.access import with_draft

PER_PAGE = 30


@with_draft
def history(request: HttpRequest, draft: Draft, number: int | None = None) -> HttpResponse:
    """One version, or else the draft, against the version before it or the one that `?from=` names."""
    versions = draft.team.history()
    shown = get_object_or_404(versions, number=number) if number else None
    earlier = versions.filter(number__lt=number) if number else versions
    wanted = request.GET.get("from", "")
    base = (versions.filter(number=int(wanted[:9])) if wanted.isdecimal() else earlier).first()
    document = shown.document if shown else draft.document()
    context = {
        "team": draft.team,
        "versions": Paginator(versions.defer("document"), PER_PAGE).get_page(request.GET.get("page")),
        "others": versions.exclude(number=number or 0).values_list("number", flat=True),
        "shown": shown,
        "base": base,
        "rows": diffs.rows(renames.between(base.document if base else {}, document)),
        "has_unsaved": not draft.equals(versions.first()),
        "is_draft": draft.equals(shown),
    }
    return render(request, "teams/versions.html", context)


@require_POST
@with_draft
def restore(request: HttpRequest, draft: Draft, number: int) -> HttpResponse:
    version = get_object_or_404(draft.team.history(), number=number)
    teams.restore(draft, version)
    messages.success(request, f"The draft is now what {version.label} was.")
    return redirect("teams:builder", draft.team.pk)
