"""Whether a version has passed the eval set that its team requires before publishing."""

from dataclasses import dataclass
from typing import Literal

from django.db.models import Q, QuerySet

from agents_app.engine.text import counted, to_json
from agents_app.models import EvalCase, EvalRun, EvalSet, Experiment, ExperimentCase, TeamVersion
from agents_app.runtime.evals import results
from agents_app.runtime.evals.results import Summary

Outcome = Literal["passed", "failed", "errors", "outdated", "running", "cancelled", "not_run", "empty"]


@dataclass(frozen=True)
class Requirement:
    eval_set: EvalSet
    version: TeamVersion
    outcome: Outcome
    summary: Summary | None = None  # of the run that the outcome comes from, from the version's side

    @property
    def is_met(self) -> bool:
        return self.outcome == "passed"

    @property
    def reason(self) -> str:
        label = self.version.label
        passed, failed, errors = self.summary.tally if self.summary else (0, 0, 0)
        reasons: dict[Outcome, str] = {
            "passed": f"{label} passed every case.",
            "failed": f"{label} failed {failed:,} of {passed + failed:,} in its latest run.",
            "errors": f"The latest run on {label} had {counted(errors, 'error')}, which is not a pass.",
            "outdated": f"Its cases have changed since the latest run on {label}.",
            "running": f"A run on {label} is under way.",
            "cancelled": f"The run on {label} was cut short.",
            "not_run": f"It has not been run on {label}. A run with a replaced model does not count.",
            "empty": "It has no cases yet.",
        }
        return reasons[self.outcome]


def check(eval_set: EvalSet, version: TeamVersion) -> Requirement:
    """The newest finished run decides. It must have passed every case that the set has now, on every repeat.

    The version may have been the run's candidate or its baseline, but on its own models. A run of the draft
    counts for the version that the draft was then saved as.
    """
    if not eval_set.cases.exists():
        return Requirement(eval_set, version, "empty")
    alike = set(version.team.versions.filter(document=version.document).values_list("pk", flat=True))
    sides = Q(version__in=alike, model="") | Q(baseline_version__in=alike, baseline_model="")
    runs = results.existing().filter(sides, eval_set=eval_set)

    def summary_of(run: EvalRun) -> Summary:
        (summary,) = results.summaries([run])
        return summary if run.version_id in alike and not run.model else summary.of_baseline()

    found = None
    if finished := runs.filter(experiment__status=Experiment.Status.DONE).first():
        summary = summary_of(finished)
        found = Requirement(eval_set, version, _outcome(eval_set, summary), summary)
        if found.is_met:
            return found
    if running := runs.filter(experiment__status=Experiment.Status.RUNNING).first():
        return Requirement(eval_set, version, "running", summary_of(running))
    if not found and (cancelled := runs.first()):
        return Requirement(eval_set, version, "cancelled", summary_of(cancelled))
    return found or Requirement(eval_set, version, "not_run")


def _outcome(eval_set: EvalSet, summary: Summary) -> Outcome:
    if _contents(summary.run.experiment.cases.all()) != _contents(eval_set.cases.all()):
        return "outdated"
    return "failed" if summary.tally.failed else "errors" if summary.tally.errors else "passed"


def _contents(cases: QuerySet[EvalCase] | QuerySet[ExperimentCase]) -> list[str]:
    return sorted(map(to_json, cases.values_list("document", flat=True)))
