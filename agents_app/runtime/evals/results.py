"""Reading what eval runs found. No function here makes more queries for more cases or more runs."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from statistics import median
from typing import Any, Self

from django.db.models import Count, Max, Min, QuerySet, Window

from agents_app.engine.evals import statistics
from agents_app.engine.evals.driver import CheckResult
from agents_app.engine.evals.statistics import Comparison, Tally, Verdict
from agents_app.models import Attempt, EvalRun, Experiment, Session, Team

CSV_COLUMNS = (
    "case",
    "side",
    "repeat",
    "outcome",
    "check",
    "reason",
    "answer",
    "seconds",
    "cost",
    "session",
    "overruled",
)
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def existing() -> QuerySet[EvalRun]:
    """The runs of the sets of teams that are not deleted, newest first, with what their labels need."""
    runs = EvalRun.objects.filter(eval_set__isnull=False, experiment__team__deleted=None).order_by("-pk")
    related = runs.select_related("experiment", "eval_set", "version", "baseline_version")
    return related.defer("version__document", "baseline_version__document")


def attempt_of(session: Session) -> Attempt | None:
    """The session's place in a run that has a page, with the run and the case's name."""
    attempts = Attempt.objects.filter(session=session, experiment__eval_run__in=existing())
    return attempts.select_related("case", "experiment__eval_run__eval_set").defer("case__document").first()


# One run


@dataclass(frozen=True)
class Figures:
    """The totals of one side of a run."""

    tally: Tally
    cost: float | None  # of the team's own calls, in US dollars; None if a price is unknown
    cost_per_run: float | None  # over the runs that passed or failed
    median_seconds: float | None

    @classmethod
    def of(cls, attempts: Sequence[Attempt]) -> Self:
        checked = [each for each in attempts if each.outcome in ("passed", "failed")]
        is_priced = all(each.is_priced for each in attempts)
        return cls(
            Tally.of(each.outcome for each in attempts),
            sum(each.cost for each in attempts) if is_priced else None,
            sum(each.cost for each in checked) / len(checked) if is_priced and checked else None,
            median(each.seconds for each in checked) if checked else None,
        )


@dataclass
class CaseResult:
    id: int  # of the ExperimentCase, which holds the case as it was
    name: str
    source_id: int | None  # of the set's case, unless that was deleted
    runs: list[Attempt] = field(default_factory=list)
    baseline_runs: list[Attempt] = field(default_factory=list)

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(each.outcome for each in self.runs)

    @cached_property
    def baseline_tally(self) -> Tally:
        return Tally.of(each.outcome for each in self.baseline_runs)

    @property
    def rate_change(self) -> Fraction | None:
        return statistics.change(self.tally, self.baseline_tally)

    @property
    def change(self) -> str | None:
        """`worse`, `better` or `same`. None without a baseline, or if a side has only errors."""
        if (change := self.rate_change) is None:
            return None
        return "worse" if change < 0 else "better" if change > 0 else "same"

    @property
    def is_unsteady(self) -> bool:
        """Whether the repeats of either side disagree."""
        return self.tally.is_unsteady or self.baseline_tally.is_unsteady

    @property
    def first_problem(self) -> CheckResult | None:
        """The candidate's first failed check, or else its first error."""
        runs = (each for wanted in ("failed", "error") for each in self.runs if each.outcome == wanted)
        return next((each.first_problem for each in runs), None)


@dataclass
class Report:
    run: EvalRun
    cases: list[CaseResult]  # in the set's order

    @cached_property
    def attempts(self) -> list[Attempt]:
        return [each for case in self.cases for each in (*case.runs, *case.baseline_runs)]

    @property
    def finished(self) -> int:
        """How many of `attempts` have a result."""
        return sum(each.has_result for each in self.attempts)

    @cached_property
    def candidate(self) -> Figures:
        return Figures.of([each for case in self.cases for each in case.runs])

    @cached_property
    def baseline(self) -> Figures | None:
        runs = [each for case in self.cases for each in case.baseline_runs]
        return Figures.of(runs) if runs else None

    @cached_property
    def comparison(self) -> Comparison | None:
        return Comparison.of(case.rate_change for case in self.cases) if self.baseline else None

    @property
    def verdict(self) -> Verdict | None:
        """None without a baseline or while it runs. A run that was cut short is no fair test."""
        if not self.comparison or self.run.experiment.is_running:
            return None
        return self.comparison.verdict if self.run.experiment.status == Experiment.Status.DONE else "unclear"

    @property
    def judge_cost(self) -> float | None:
        """What the judge and the simulated user cost, on both sides."""
        is_priced = all(each.is_judge_priced for each in self.attempts)
        return sum(each.judge_cost for each in self.attempts) if is_priced else None

    @property
    def total_cost(self) -> float | None:
        costs = [self.candidate.cost, self.baseline.cost if self.baseline else 0, self.judge_cost]
        return None if None in costs else sum(cost or 0 for cost in costs)

    @property
    def worst_first(self) -> list[CaseResult]:
        """Cases that got worse, by how much; then failures, errors, those that got better, and the rest."""

        def rank(case: CaseResult) -> tuple[Any, ...]:
            change, tally = case.rate_change or 0, case.tally
            return (
                min(change, 0),
                change > 0 or not tally.failed,
                not tally.errors,
                -change,
                tally.pass_rate or 0,
            )

        return sorted(self.cases, key=rank)


def report(run: EvalRun) -> Report:
    """Two queries. Read the run first, so that a run that is done never has attempts that are not."""
    listed = run.experiment.cases.values_list("pk", "name", "source")
    cases = {pk: CaseResult(pk, name, source) for pk, name, source in listed}
    for attempt in Attempt.objects.filter(experiment=run.pk):
        case = cases[attempt.case_id]
        (case.baseline_runs if attempt.arm == EvalRun.BASELINE else case.runs).append(attempt)
    return Report(run, list(cases.values()))


def compare(experiment: Experiment) -> Comparison:
    """As `Report.comparison`, without loading any check or answer."""
    outcomes: defaultdict[int, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for case, arm, outcome in experiment.attempts.values_list("case", "arm", "outcome"):
        outcomes[case][arm].append(outcome)
    return Comparison.of(
        statistics.change(Tally.of(arms[EvalRun.CANDIDATE]), Tally.of(arms[EvalRun.BASELINE]))
        for arms in outcomes.values()
    )


def as_csv(report: Report) -> str:
    """One row for each session. The byte-order mark makes Excel read it as UTF-8."""
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(CSV_COLUMNS)
    for case in report.worst_first:
        for runs in (case.runs, case.baseline_runs):
            for number, run in enumerate(runs, 1):
                problem = run.first_problem
                texts = [problem.title, problem.reason] if problem else ["", ""]
                cost = f"{run.cost:.6f}" if run.is_priced else ""
                name, *texts = map(_as_cell, [case.name, *texts, run.answer])
                row = [name, run.arm, number, run.outcome, *texts, f"{run.seconds:.3f}", cost, run.session_id]
                writer.writerow([*row, "yes" if any(check.overruled for check in run.checks) else ""])
    return f"\ufeff{output.getvalue()}"


def _as_cell(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. After an apostrophe, it stays text."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text


# Many runs


@dataclass(frozen=True)
class Summary:
    """A run as a list shows it."""

    run: EvalRun
    tally: Tally  # of the candidate
    baseline_tally: Tally
    total: int  # sessions, on both sides
    is_of_baseline: bool = False  # The tallies are swapped, to show how the baseline did.

    @property
    def finished(self) -> int:
        return sum(self.tally) + sum(self.baseline_tally)

    @property
    def verdict(self) -> str | None:
        """As in `Report`."""
        has_verdict = self.run.baseline_version_id and not self.run.experiment.is_running
        return self.run.verdict or "unclear" if has_verdict and not self.is_of_baseline else None

    def of_baseline(self) -> "Summary":
        return Summary(self.run, self.baseline_tally, self.tally, self.total, is_of_baseline=True)


def summaries(runs: Iterable[EvalRun]) -> list[Summary]:
    """One query, beside that for `runs`, which come from `existing`."""
    runs = list(runs)
    counted = Attempt.objects.filter(experiment__in=[run.pk for run in runs]).order_by()
    counts: defaultdict[int, dict[tuple[str, str], int]] = defaultdict(dict)
    for run_id, arm, outcome, count in counted.values_list("experiment", "arm", "outcome").annotate(
        Count("pk")
    ):
        counts[run_id][arm, outcome] = count

    def tally(run: EvalRun, arm: str) -> Tally:
        return Tally(*(counts[run.pk].get((arm, outcome), 0) for outcome in ("passed", "failed", "error")))

    return [
        Summary(
            run, tally(run, EvalRun.CANDIDATE), tally(run, EvalRun.BASELINE), sum(counts[run.pk].values())
        )
        for run in runs
    ]


def latest_by_set(team: Team) -> dict[int | None, Summary]:
    """The newest run of each of the team's sets, by the set's id. Two queries."""
    newest = _newest(EvalRun.objects.filter(experiment__team=team), "eval_set")
    return {each.run.eval_set_id: each for each in summaries(newest)}


def latest_by_version(team: Team) -> dict[int | None, list[Summary]]:
    """By a version's number, each set's newest finished run on that version's own models. Three queries.

    As for publishing, a run of a draft or a version counts for every version that is the same.
    """
    numbers = _numbers_of_same(team)
    done = EvalRun.objects.filter(experiment__team=team, experiment__status=Experiment.Status.DONE)
    tried = done.filter(model="", version__in=numbers)
    compared = done.filter(baseline_model="", baseline_version__in=numbers)
    found: defaultdict[int, dict[int | None, Summary]] = defaultdict(dict)
    newest = _newest(tried, "eval_set", "version") | _newest(compared, "eval_set", "baseline_version")
    for each in summaries(newest):
        run = each.run
        sides = [
            (run.version_id, run.model, each),
            (run.baseline_version_id, run.baseline_model, each.of_baseline()),
        ]
        for version_id, model, summary in sides:
            for number in numbers.get(version_id, ()) if version_id and not model else ():
                found[number].setdefault(run.eval_set_id, summary)
    return {number: list(by_set.values()) for number, by_set in found.items()}


def _numbers_of_same(team: Team) -> dict[int, list[int]]:
    """By the id of a version or of a draft's snapshot, the numbers of the versions with the same document."""
    grouped = team.versions.annotate(group=Window(Min("pk"), partition_by="document"))
    versions = list(grouped.values_list("pk", "number", "group"))
    numbers: defaultdict[int, list[int]] = defaultdict(list)
    for _, number, group in versions:
        if number:
            numbers[group].append(number)
    return {pk: numbers[group] for pk, _, group in versions if group in numbers}


def _newest(runs: QuerySet[EvalRun], *groups: str) -> QuerySet[EvalRun]:
    return existing().filter(pk__in=runs.values(*groups).annotate(newest=Max("pk")).values("newest"))
