"""Routes that start, read and cancel eval runs."""

from dataclasses import asdict
from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from ninja import P, QueryEx, Router, Schema, Status
from pydantic import BaseModel, Field, field_validator
from pydantic_core import PydanticCustomError

from agents_app.api.rest.codec import EMPTY_BODY, Body
from agents_app.api.rest.errors import ACCEPTED, ERROR_RESPONSES
from agents_app.api.rest.sessions import MAX_WAIT
from agents_app.engine.commands import Refused
from agents_app.engine.evals.driver import Outcome
from agents_app.engine.evals.statistics import Tally, Verdict
from agents_app.models import Attempt, EvalRun, TeamVersion
from agents_app.runtime import database
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.evals import experiments, results, runs, sets
from agents_app.runtime.evals.results import CaseResult, Figures, Report
from agents_app.runtime.sessions.following import unless_revoked

router = Router(tags=["Evals"])

PAGE_SIZE = 50


class Side(Body):
    version: int | Literal["draft"] | None = Field(None, description="By default, the latest.")
    model: str | None = Field(None, description="Replaces every agent's model.")

    @field_validator("version", mode="before")
    @classmethod
    def _number_or_draft(cls, given: Any) -> Any:
        """Pydantic would give an error for each of the two, with paths of its own."""
        if given not in (None, runs.DRAFT) and type(given) is not int:
            raise PydanticCustomError("version", "Input should be a version's number, or “draft”")
        return given

    def side(self) -> runs.Side:
        return runs.Side(self.version, self.model or "")


class NewRun(Side):
    baseline: Side | None = Field(
        None,
        description="What to compare with. It never inherits `model`. Without a `version` it has the "
        "candidate's if the two differ in their model, and otherwise the latest.",
    )
    repeat: int = Field(1, ge=1, le=runs.MAX_REPEAT, description="How often each case runs on each side.")
    judge: str | None = Field(None, description="A model. By default the team's own, as it is saved.")
    max_cost: float | None = Field(
        None, gt=0, description="US dollars, the judge included. Once they are spent, no further case starts."
    )
    concurrency: int = Field(4, ge=1, le=experiments.MAX_CONCURRENCY, description="Sessions at once.")


class Overruling(Body):
    run: int = Field(description="The `id` of one of a case's runs.")
    check: int = Field(description="The position of a judge's check among that run's, counted from 0.")
    passed: bool | None = Field(description="null restores the judge's verdict.")


class Started(Schema):
    id: int


class Overruled(Schema):
    by: str
    judge_passed: bool | None


class CheckOut(Schema):
    title: str
    passed: bool | None = Field(description="null if the check could not be made, which is an error.")
    reason: str
    turn: int
    score: float | None = None
    is_judged: bool
    overruled: Overruled | None = None


class CaseRun(Schema):
    id: int
    session: UUID | None = Field(description="null once the session is deleted.")
    outcome: Outcome
    checks: list[CheckOut]
    answer: str = Field(description="The start of the answer that decided the outcome.")
    cost: float | None
    seconds: float


class CaseOutcome(Schema):
    name: str
    unsteady: bool = Field(description="Some of its runs passed, and some failed.")
    change: Literal["better", "worse", "same"] | None = Field(
        description="The candidate's, from the baseline."
    )
    runs: list[CaseRun] = Field(description="Those that have finished.")


class Counts(Schema):
    version: int | Literal["draft"]
    model: str | None
    passed: int
    failed: int
    errors: int


class Totals(Counts):
    cost: float | None = Field(description="US dollars, without the judge; null where a price is unknown.")
    median_seconds: float | None
    cases: list[CaseOutcome]


class Progress(Schema):
    id: int
    status: Literal["running", "done", "cancelled"]
    verdict: Verdict | None = Field(description="null without a baseline, and until the run has ended.")
    finished: int = Field(description="Sessions with a result, on both sides.")
    total: int
    created: datetime


class ComparisonOut(Schema):
    better: int
    worse: int
    same: int
    p_value: float = Field(description="Of the two-sided sign test over cases.")


class RunOut(Totals, Progress):
    cancelled_by: Literal["user", "cost_limit", "team_deleted", "restored"] | None
    repeat: int
    judge: str | None
    judge_cost: float | None = Field(description="With the simulated user's, on both sides.")
    baseline: Totals | None
    comparison: ComparisonOut | None


class ListedRun(Counts, Progress):
    baseline: Counts | None


class Runs(BaseModel):
    items: list[ListedRun]
    next: int | None = Field(description="The `cursor` of the next page, if there is one.")


@router.get("/evals/{int:eval_set}/runs", response={200: Runs, **ERROR_RESPONSES})
def list_eval_runs(request: HttpRequest, eval_set: int, cursor: int | None = None) -> dict[str, Any]:
    """A set's runs, newest first."""
    found = results.existing().filter(eval_set=sets.existing().get(pk=eval_set))
    page = list((found if cursor is None else found.filter(experiment__id__lt=cursor))[: PAGE_SIZE + 1])
    items = []
    for each in results.summaries(page[:PAGE_SIZE]):
        run, other = each.run, each.run.baseline_version
        baseline = other and _counts(other, run.baseline_model, each.baseline_tally)
        progress = _progress(run, each.verdict, each.finished, each.total)
        items.append({**progress, **_counts(run.version, run.model, each.tally), "baseline": baseline})
    return {"items": items, "next": page[PAGE_SIZE - 1].pk if len(page) > PAGE_SIZE else None}


@router.post("/evals/{int:eval_set}/runs", response={202: Started, **ERROR_RESPONSES})
def start_eval_run(request: HttpRequest, eval_set: int, body: NewRun) -> Status[Any]:
    """Runs every case in an isolated session, which causes no side effect. Hooks do run."""
    options = runs.Options(body.repeat, body.judge or "", body.max_cost, body.concurrency)
    baseline = body.baseline.side() if body.baseline else None
    run = runs.start(sets.existing().get(pk=eval_set), body.side(), baseline, options, caller_of(request))
    return Status(202, {"id": run.pk})


@router.get("/eval-runs/{int:run}", response={200: RunOut, **ERROR_RESPONSES}, exclude_unset=True)
async def get_eval_run(request: HttpRequest, run: int, wait: QueryEx[float, P(ge=0)] = 0) -> dict[str, Any]:
    """With `wait`, answers once the status is not `running`, or after that many seconds (300 at most)."""
    if wait and (await database.aread(lambda: _find(run))).experiment.is_running:
        await unless_revoked(caller_of(request), experiments.wait_until_ended(run, min(wait, MAX_WAIT)))
    return await database.aread(lambda: describe(results.report(_find(run))))


@router.delete("/eval-runs/{int:run}", response={204: None, **ERROR_RESPONSES})
def delete_eval_run(request: HttpRequest, run: int) -> Status[None]:
    """Deletes a run with its sessions."""
    experiments.delete(_find(run).pk)
    return Status(204, None)


@router.post("/eval-runs/{int:run}/cancel", response=ACCEPTED, openapi_extra=EMPTY_BODY)
def cancel_eval_run(request: HttpRequest, run: int) -> Status[Any]:
    """The results so far are kept. A run that has ended is left as it is."""
    experiments.cancel(_find(run).pk)
    return Status(202, {})


@router.post(
    "/eval-runs/{int:run}/overrulings", response={200: CaseRun, **ERROR_RESPONSES}, exclude_unset=True
)
def overrule_judge(request: HttpRequest, run: int, body: Overruling) -> dict[str, Any]:
    """Replaces one of the judge's verdicts. The run's totals and its verdict follow."""
    if (attempt := _find(run).experiment.attempts.filter(pk=body.run).first()) is None:
        raise Refused(f"No case of this eval run has a run with the id {body.run}.", "run")
    runs.overrule(attempt, body.check, body.passed, caller_of(request))
    return _case_run(attempt)


@router.get("/eval-runs/{int:run}/csv", response={200: str, **ERROR_RESPONSES})
def export_eval_run(request: HttpRequest, run: int) -> HttpResponse:
    """A row for each session, with the cases that got worse first."""
    return HttpResponse(results.as_csv(results.report(_find(run))), content_type="text/csv; charset=utf-8")


def describe(report: Report) -> dict[str, Any]:
    """A `RunOut`, which `retinue eval --json` prints too."""
    run, experiment = report.run, report.run.experiment
    baseline = None
    if run.baseline_version and report.baseline:
        cases = [_case(case, case.baseline_tally, case.baseline_runs) for case in report.cases]
        baseline = _totals(run.baseline_version, run.baseline_model, report.baseline, cases)
    cases = [_case(case, case.tally, case.runs) for case in report.cases]
    return {
        **_progress(run, report.verdict, report.finished, len(report.attempts)),
        **_totals(run.version, run.model, report.candidate, cases),
        "cancelled_by": experiment.cancelled_by or None,
        "repeat": run.repeat,
        "judge": experiment.judge or None,
        "judge_cost": report.judge_cost,
        "baseline": baseline,
        "comparison": report.comparison and asdict(report.comparison),
    }


def _find(run_id: int) -> EvalRun:
    return results.existing().get(experiment__id=run_id)


def _progress(run: EvalRun, verdict: str | None, finished: int, total: int) -> dict[str, Any]:
    own = {"id": run.pk, "status": run.experiment.status, "created": run.experiment.created}
    return {**own, "verdict": verdict, "finished": finished, "total": total}


def _counts(version: TeamVersion, model: str, tally: Tally) -> dict[str, Any]:
    return {"version": version.number or runs.DRAFT, "model": model or None, **tally._asdict()}


def _totals(version: TeamVersion, model: str, figures: Figures, cases: list[Any]) -> dict[str, Any]:
    counts = _counts(version, model, figures.tally)
    return {**counts, "cost": figures.cost, "median_seconds": figures.median_seconds, "cases": cases}


def _case(case: CaseResult, tally: Tally, attempts: list[Attempt]) -> dict[str, Any]:
    finished = [_case_run(each) for each in attempts if each.has_result]
    return {"name": case.name, "unsteady": tally.is_unsteady, "change": case.change, "runs": finished}


def _case_run(attempt: Attempt) -> dict[str, Any]:
    checks = [
        {name: value for name, value in asdict(check).items() if value is not None or name == "passed"}
        for check in attempt.checks
    ]
    return {
        "id": attempt.pk,
        "session": attempt.session_id,
        "outcome": attempt.outcome,
        "checks": checks,
        "answer": attempt.answer,
        "cost": attempt.cost if attempt.is_priced else None,
        "seconds": attempt.seconds,
    }
