"""The page of a run: its progress, its totals beside the baseline's, and its cases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from agents_app.engine.commands import Refused
from agents_app.engine.evals.statistics import FEWEST_CHANGED, SIGNIFICANCE
from agents_app.engine.text import counted
from agents_app.models import Attempt, EvalRun, Experiment, Session, TeamVersion
from agents_app.runtime import connections
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.evals import experiments, results, runs
from agents_app.runtime.evals.results import CaseResult, Figures, Report
from agents_app.runtime.worker import heartbeats
from agents_app.web import figures
from agents_app.web.evals.selected import SelectedCase
from agents_app.web.evals.sets import CASES_PER_PAGE, attachment

OTHER_RUNS = 5
SESSIONS_PER_SECOND = 500  # A page reads every session's result, so it asks less often for a larger run.

# Each has a label, and the test that a case must pass. The first that has any case is shown by default.
FILTERS: dict[str, tuple[str, Callable[[CaseResult], object]]] = {
    "changed": ("Changed", lambda case: case.change in ("worse", "better")),
    "failing": ("Failing", lambda case: case.tally.failed),
    "errors": ("Errors", lambda case: case.tally.errors or case.baseline_tally.errors),
    "unsteady": ("Unsteady", lambda case: case.is_unsteady),
    "all": ("All", lambda case: True),
}


class Tile(NamedTuple):
    title: str
    value: str
    baseline: str
    note: str = ""


@dataclass
class RunPage:
    report: Report
    query: QueryDict

    @property
    def run(self) -> EvalRun:
        return self.report.run

    @cached_property
    def names(self) -> tuple[str, str]:
        """The shortest words that tell the candidate from the baseline."""
        run = self.run
        if not run.baseline_version:
            return run.version.label, ""
        if run.version.label != run.baseline_version.label:
            return run.version.label, run.baseline_version.label
        own, other = (
            _model_name(run.version, run.model),
            _model_name(run.baseline_version, run.baseline_model),
        )
        return (own, other) if own != other else ("candidate", "baseline")

    @property
    def has_hooks(self) -> bool:
        return any(each.spec.has_hooks for each in (self.run.version, self.run.baseline_version) if each)

    # Progress

    @property
    def poll_seconds(self) -> int:
        return 1 + len(self.report.attempts) // SESSIONS_PER_SECOND

    @property
    def in_flight(self) -> int:
        return sum(each.outcome == Attempt.Outcome.RUNNING for each in self.report.attempts)

    @cached_property
    def waits_for(self) -> str:
        """What holds the run back, as a code for the template."""
        if not heartbeats.count():
            return "worker"
        if self.run.experiment.is_over_cost_limit:
            return "cost_limit"
        if Session.objects.runnable().listed().filter(status=Session.Status.RUNNING).exists():
            return "live_sessions"
        others = Experiment.objects.filter(status=Experiment.Status.RUNNING, worker="").exclude(
            pk=self.run.pk
        )
        return "other_runs" if others.exists() else ""

    @property
    def spent(self) -> str:
        cost, limit = self.report.total_cost, self.run.experiment.max_cost
        spent = figures.partial_cost(self.run.experiment.spent, cost is None)
        return spent if limit is None else f"{spent} of {figures.dollars(limit)}"

    @property
    def judge_cost(self) -> str:
        return "unknown" if (cost := self.report.judge_cost) is None else figures.dollars(cost)

    # Totals

    @property
    def evidence(self) -> str:
        """Why the verdict is what it is."""
        if not (comparison := self.report.comparison):
            return "a verdict needs a baseline"
        counts = f"{counted(comparison.worse, 'case')} worse, {comparison.better:,} better"
        if self.run.experiment.is_running:
            return f"{counts} so far"
        if self.run.experiment.status == Experiment.Status.CANCELLED:
            return f"{counts}; the run was cut short"
        if comparison.verdict != "unclear":
            return f"{counts}; unlikely to be chance"
        if not (changed := comparison.worse + comparison.better):
            return "no case changed" if comparison.same else "no case has a result on both sides"
        if changed < FEWEST_CHANGED:
            return f"{counts}; a verdict takes {FEWEST_CHANGED} changed cases"
        is_chance = comparison.p_value >= SIGNIFICANCE
        return f"{counts}; {'this could be chance' if is_chance else 'the pass rate did not follow'}"

    @property
    def tiles(self) -> list[Tile]:
        own, other = self.report.candidate, self.report.baseline

        def tile(title: str, show: Callable[[Figures], str], note: str = "") -> Tile:
            return Tile(title, show(own), show(other) if other else "", note)

        counts = f"{own.tally.passed:,} passed, {own.tally.failed:,} failed"
        saving = figures.relative(own.cost_per_run, other.cost_per_run) if other else ""
        speed = figures.relative(own.median_seconds, other.median_seconds) if other else ""
        return [
            tile("Passed", lambda side: _known(side.tally.pass_rate, figures.percent), counts),
            tile("Cost a session", _mean_cost, saving),
            tile("Median time", lambda side: _known(side.median_seconds, figures.duration), speed),
        ]

    @property
    def errors(self) -> list[Attempt]:
        return [each for each in self.report.attempts if each.outcome == Attempt.Outcome.ERROR]

    # Cases

    @cached_property
    def matches(self) -> dict[str, list[CaseResult]]:
        cases = self.report.worst_first
        found = {key: list(filter(test, cases)) for key, (_, test) in FILTERS.items()}
        always = {"failing", "all", self.query.get("show"), *(["changed"] if self.report.baseline else [])}
        return {key: cases for key, cases in found.items() if cases or key in always}

    @property
    def filters(self) -> list[tuple[str, str, int]]:
        return [(key, FILTERS[key][0], len(cases)) for key, cases in self.matches.items()]

    @cached_property
    def shown(self) -> str:
        if (wanted := self.query.get("show", "")) in self.matches:
            return wanted
        with_cases = (key for key, cases in self.matches.items() if cases)
        return "all" if self.run.experiment.is_running else next(with_cases)

    @cached_property
    def page(self) -> Page[CaseResult]:
        """By default the one with the selected case, as when its session leads back here."""
        cases = self.matches[self.shown]
        position = next((n for n, case in enumerate(cases) if str(case.id) == self.query.get("case")), 0)
        return Paginator(cases, CASES_PER_PAGE).get_page(
            self.query.get("page", position // CASES_PER_PAGE + 1)
        )

    @cached_property
    def selected(self) -> SelectedCase | None:
        wanted = (case for case in self.report.cases if str(case.id) == self.query.get("case"))
        case = next(wanted, None) or next(iter(self.page), None)
        return SelectedCase(case, self.names, self.query) if case else None


class OverrulingForm(forms.Form):
    attempt = forms.IntegerField()
    check = forms.IntegerField()
    passed = forms.NullBooleanField()


def run_or_404(run_id: int) -> EvalRun:
    return get_object_or_404(results.existing().select_related("eval_set__team"), experiment__id=run_id)


@require_safe
def detail(request: HttpRequest, run_id: int) -> HttpResponse:
    run = run_or_404(run_id)
    assert run.eval_set
    others = results.existing().filter(eval_set=run.eval_set).exclude(pk=run.pk)[:OTHER_RUNS]
    page = RunPage(results.report(run), request.GET)
    context = {"team": run.eval_set.team, "eval_set": run.eval_set, "runs": results.summaries(others)}
    return render(request, "evals/run.html", {**context, "run": run, "report": page.report, "view": page})


@require_safe
def download(request: HttpRequest, run_id: int) -> HttpResponse:
    run = run_or_404(run_id)
    return attachment(results.as_csv(results.report(run)), f"{run.eval_set} run {run.pk}", "csv", "text/csv")


@require_POST
def cancel(request: HttpRequest, run_id: int) -> HttpResponse:
    experiments.cancel(run_or_404(run_id).pk)
    return redirect("evals:run", run_id)


@require_POST
def delete(request: HttpRequest, run_id: int) -> HttpResponse:
    experiments.delete((run := run_or_404(run_id)).pk)
    messages.success(request, "Deleted the run and its sessions.")
    return redirect("evals:set", run.eval_set_id)


@require_POST
def overrule(request: HttpRequest, run_id: int) -> HttpResponse:
    """The query is that of the page to go back to."""
    attempts = run_or_404(run_id).experiment.attempts
    if not (form := OverrulingForm(request.POST)).is_valid():
        raise Http404("No check is named.")
    given = form.cleaned_data
    attempt = get_object_or_404(attempts, pk=given["attempt"])
    try:
        runs.overrule(attempt, given["check"], given["passed"], caller_of(request))
    except Refused as refusal:
        raise Http404(str(refusal)) from None
    return redirect(reverse("evals:run", args=[run_id], query=request.GET))


def _known(value: float | None, show: Callable[[float], str]) -> str:
    return "–" if value is None else show(value)


def _mean_cost(side: Figures) -> str:
    if not side.tally.checked:
        return "–"
    return "unknown" if side.cost_per_run is None else figures.mean_cost(side.cost_per_run)


def _model_name(version: TeamVersion, replaced_by: str) -> str:
    """The one model that a side ran on, without its provider. With several, the version's label."""
    models = {replaced_by} if replaced_by else connections.model_names(version.spec)
    return models.pop().rpartition("/")[2] if len(models) == 1 else version.label
