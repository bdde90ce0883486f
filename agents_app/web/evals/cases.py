"""Writing, changing and deleting one case."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from agents_app.adapters.files.text import has_more_json_values
from agents_app.engine.commands import Refused
from agents_app.engine.evals.warnings import check_cases
from agents_app.engine.text import to_json
from agents_app.models import EvalCase, EvalSet
from agents_app.runtime.evals import sets
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.evals.forms.case import ROW_TYPES, CaseForm
from agents_app.web.evals.forms.checks import RowEditor
from agents_app.web.evals.sets import CASES_PER_PAGE, set_or_404, warnings_of

CONTROLS_PER_VALUE = 4  # at most, with the hidden ones of its row


@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: HttpRequest, set_id: int, case_id: int | None = None) -> HttpResponse:
    eval_set = set_or_404(set_id)
    row = None if case_id is None else get_object_or_404(eval_set.cases, pk=case_id)
    data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
    form = CaseForm(data, row.spec if row else None, files)
    spec = Draft(eval_set.team).spec
    if form.is_valid():
        try:
            if row:
                sets.change_case(row, form.case)
            else:
                [row] = sets.add_cases(eval_set, [form.case])
        except Refused as refusal:
            form.add_error(None, str(refusal))
        else:
            warning = next(check_cases([form.case], spec), None)
            saved = f"Saved “{row.name}”"
            messages.success(request, f"{saved}, but {warning.detail}" if warning else f"{saved}.")
            if "another" in request.POST:
                return redirect("evals:new_case", set_id)
            return redirect(_list_url(eval_set, row.pk))
    context = {
        "team": eval_set.team,
        "eval_set": eval_set,
        "row": row,
        "form": form,
        "editor": RowEditor([spec], ROW_TYPES),
        "warnings": warnings_of(row, spec) if row and not form.is_bound else [],
        "is_too_large": row and _is_too_large(row),
        "back": _list_url(eval_set, row.pk) if row else reverse("evals:set", args=[set_id]),
    }
    return render(request, "evals/case.html", context)


@require_POST
def delete(request: HttpRequest, set_id: int, case_id: int) -> HttpResponse:
    row = get_object_or_404((eval_set := set_or_404(set_id)).cases, pk=case_id)
    row.delete()
    messages.success(request, f"Deleted “{row.name}”.")
    return redirect(_list_url(eval_set, case_id))


def _list_url(eval_set: EvalSet, case_id: int) -> str:
    """The page of the set that the case is on."""
    page = eval_set.cases.filter(pk__lt=case_id).count() // CASES_PER_PAGE + 1
    query = {"page": page} if page > 1 else {}
    return reverse("evals:set", args=[eval_set.pk], query=query, fragment=f"case-{case_id}")


def _is_too_large(row: EvalCase) -> bool:
    """Whether its form could have more controls than the server accepts, so that an edit would be lost."""
    shown = {name: value for name, value in row.document.items() if name != "recorded"}
    return has_more_json_values(to_json(shown), settings.DATA_UPLOAD_MAX_NUMBER_FIELDS // CONTROLS_PER_VALUE)
