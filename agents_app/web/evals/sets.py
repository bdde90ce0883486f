"""A team's Evals tab, and the page of one set with its cases and its runs."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_POST, require_safe

from agents_app.engine.commands import Refused
from agents_app.engine.evals.warnings import check_cases
from agents_app.engine.issues import Issue
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean_text
from agents_app.models import EvalCase, EvalSet, Team
from agents_app.runtime.evals import results, sets
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.refusals import showing_refusal

CASES_PER_PAGE = 50
RUNS_PER_PAGE = 10


def set_or_404(set_id: int) -> EvalSet:
    return get_object_or_404(sets.existing().select_related("team"), pk=set_id)


def attachment(text: str, name: str, suffix: str, content_type: str) -> HttpResponse:
    filename = f"{slugify(name, allow_unicode=True) or 'evals'}.{suffix}"
    return HttpResponse(
        text,
        content_type=f"{content_type}; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, filename)},
    )


def warnings_of(row: EvalCase, spec: TeamSpec) -> list[Issue]:
    return list(check_cases([row.spec], spec))


@require_safe
def index(request: HttpRequest, team_id: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=team_id)
    latest = results.latest_by_set(team)
    rows = [(each, size, latest.get(each.pk)) for each, size in sets.with_sizes(team.eval_sets.all())]
    return render(request, "evals/index.html", {"team": team, "rows": rows})


@require_POST
def new(request: HttpRequest, team_id: int) -> HttpResponse:
    try:
        eval_set = sets.create(get_object_or_404(Team, pk=team_id), request.POST.get("name", ""))
    except Refused as refusal:
        messages.error(request, str(refusal))
        return redirect("evals:index", team_id)
    return redirect("evals:set", eval_set.pk)


@require_safe
def detail(request: HttpRequest, set_id: int) -> HttpResponse:
    eval_set = set_or_404(set_id)
    query = clean_text(request.GET.get("q", "")).strip()
    found = eval_set.cases.filter(name__icontains=query)
    page = Paginator(found, CASES_PER_PAGE).get_page(request.GET.get("page"))
    runs = Paginator(results.existing().filter(eval_set=eval_set), RUNS_PER_PAGE)
    page_of_runs = runs.get_page(request.GET.get("runs"))
    spec = Draft(eval_set.team).spec
    context = {
        "team": eval_set.team,
        "eval_set": eval_set,
        "size": eval_set.cases.count(),
        "query": query,
        "page": page,
        "cases": [(row, warnings_of(row, spec)) for row in page],
        "page_of_runs": page_of_runs,
        "runs": results.summaries(page_of_runs),
    }
    return render(request, "evals/set.html", context)


@require_POST
def rename(request: HttpRequest, set_id: int) -> HttpResponse:
    with showing_refusal(request):
        sets.rename(set_or_404(set_id), request.POST.get("name", ""))
    return redirect("evals:set", set_id)


@require_POST
def delete(request: HttpRequest, set_id: int) -> HttpResponse:
    try:
        sets.delete(eval_set := set_or_404(set_id))
    except Refused as refusal:
        messages.error(request, str(refusal))
        return redirect("evals:set", set_id)
    messages.success(request, f"Deleted “{eval_set.name}”.")
    return redirect("evals:index", eval_set.team_id)


@require_safe
def export(request: HttpRequest, set_id: int) -> HttpResponse:
    eval_set = set_or_404(set_id)
    return attachment(sets.export(eval_set), eval_set.name, "yaml", "application/yaml")
