"""Starting an eval run, and overruling its judge. `experiments.py` cancels and deletes one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from django.db import transaction

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.commands import Refused, TooLarge, Unknown
from agents_app.engine.evals.cases import Case
from agents_app.engine.evals.driver import outcome_of
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import (
    LOCAL,
    Attempt,
    Caller,
    EvalRun,
    EvalSet,
    Experiment,
    ExperimentCase,
    Team,
    TeamVersion,
)
from agents_app.runtime import connections
from agents_app.runtime.evals import experiments, files, results
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import publishing, repository
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.worker import heartbeats

MAX_REPEAT = 20
MAX_SESSIONS = 20_000  # in one run, counting repeats and the baseline
BATCH_SIZE = 500

DRAFT: Literal["draft"] = "draft"


@dataclass(frozen=True)
class Side:
    """What a run tries: its candidate, or its baseline."""

    version: int | Literal["draft"] | None = None  # by default the latest
    model: str = ""  # replaces every agent's


@dataclass(frozen=True)
class Options:
    repeat: int = 1
    judge: str = ""  # by default the team's own model, as the baseline or else the candidate has it saved
    max_cost: float | None = None  # US dollars; once they are spent, no further case starts
    concurrency: int = 4


@transaction.atomic
def start(
    eval_set: EvalSet,
    candidate: Side | None = None,
    baseline: Side | None = None,
    options: Options | None = None,
    by: Caller = LOCAL,
) -> EvalRun:
    """Store a run of the set's cases as they are now, for the workers to take up. Raises Refused.

    A baseline that names no version is the candidate's if it differs in its model, and else the latest.
    """
    team, candidate = eval_set.team, candidate or Side()
    run = EvalRun(eval_set=eval_set, model=candidate.model.strip())
    run.version = _version(team, candidate.version, "version")
    if baseline:
        run.baseline_model = baseline.model.strip()
        inherits = baseline.version is None and run.baseline_model != run.model
        run.baseline_version = (
            run.version if inherits else _version(team, baseline.version, "baseline.version")
        )
    cases = [ExperimentCase(name=row.name, document=row.document, source=row) for row in eval_set.cases.all()]
    return _create(run, cases, options or Options(), Experiment(team=team, owner=by.person))


@transaction.atomic
def start_from_files(
    spec: TeamSpec,
    cases: Sequence[Case],
    worker: str,
    model: str = "",
    baseline: tuple[TeamSpec, str] | None = None,
    options: Options | None = None,
) -> EvalRun:
    """Store a run for the one `worker`, on teams that are in files. `baseline` is a team and a model.

    No version, skill or tool is saved. Call `discard` afterwards. Raises Refused.
    """
    team = Team.objects.filter(name=spec.name).first() or repository.hidden(spec.name)

    def unsaved(spec: TeamSpec) -> TeamVersion:
        return repository.unnumbered(team, pins.embed_skills(spec).document())

    run = EvalRun(version=unsaved(spec), model=model.strip())
    if baseline:
        run.baseline_version, run.baseline_model = unsaved(baseline[0]), baseline[1].strip()
    rows = [ExperimentCase(name=case.name, document=files.store(case).document()) for case in cases]
    return _create(run, rows, options or Options(), Experiment(team=team, worker=worker))


def usual_judge(eval_set: EvalSet) -> str:
    """The judge of the set's latest run, or else the published version's model. Empty if neither can judge.

    Results stay comparable that way, and a version on a new model does not judge its own answers.
    """
    judged = results.existing().filter(eval_set=eval_set).exclude(experiment__judge="")
    names = list(judged.values_list("experiment__judge", flat=True)[:1])
    if published := eval_set.team.published:
        names.append(experiments.default_judge(published.spec))
    usable = (name for name in names if name and not is_scripted(name) and not connections.check_model(name))
    judge = next(usable, "")
    return judge if judge and any(row.spec.needs_judge for row in eval_set.cases.all()) else ""


def discard(worker: str) -> None:
    """Delete this worker's runs from files, and those whose process was killed. Their sessions stay."""
    from_files = Experiment.objects.exclude(worker="")
    others = set(heartbeats.alive()) - {worker}
    for experiment in list(from_files.exclude(worker__in=others)):
        with suppress(Experiment.DoesNotExist):
            experiments.cancel(experiment.pk)
        experiment.delete()


def finish(experiment: Experiment) -> None:
    """End a locked experiment whose attempts have all finished."""
    experiments.end(experiment)
    _store_verdict(experiment)


def overrule(attempt: Attempt, position: int, passed: bool | None, by: Caller = LOCAL) -> None:
    """Replace the judge's verdict on one of `attempt.checks`, or with None restore it. Raises Refused."""

    def change(experiment: Experiment) -> None:
        attempt.refresh_from_db()
        checks = attempt.checks
        if not 0 <= position < len(checks):
            raise Unknown(f"That run has no check {position}.", "check")
        if not checks[position].is_judged:
            raise Refused("Only a judge's verdict can be overruled. Change the case instead.", "check")
        checks[position] = checks[position].overrule(passed, by.name)
        attempt.checks, attempt.outcome = checks, outcome_of(checks)
        attempt.save(update_fields=["results", "outcome"])
        if experiment.status == Experiment.Status.DONE:
            _store_verdict(experiment)

    experiments.write(attempt.experiment_id, change)


def _store_verdict(experiment: Experiment) -> None:
    with_baseline = EvalRun.objects.filter(pk=experiment.pk).exclude(baseline_version=None)
    if with_baseline.exists():
        with_baseline.update(verdict=results.compare(experiment).verdict)


def _version(team: Team, wanted: int | str | None, field: str) -> TeamVersion:
    if isinstance(wanted, int):
        return publishing.numbered(team, wanted, field)
    if wanted is None and (latest := team.latest_version()):
        return latest
    draft = Draft(Team.objects.get(pk=team.pk))
    if errors := InvalidTeam(draft.issues()).issues:
        raise Refused(f"The draft has errors. {errors[0].message}", field)
    return repository.snapshot(team, draft.document())


def _create(run: EvalRun, cases: list[ExperimentCase], options: Options, experiment: Experiment) -> EvalRun:
    sides = {EvalRun.CANDIDATE: (run.version, run.model, "")}
    if run.baseline_version:
        sides[EvalRun.BASELINE] = run.baseline_version, run.baseline_model, "baseline."
    _check_size(len(cases), len(sides), options)
    has_limit = options.max_cost is not None
    versions = {}
    for arm, (version, model, prefix) in sides.items():
        names = [model] if model else connections.model_names(version.spec)
        experiments.check_models(names, f"{prefix}model", has_limit)
        versions[arm] = experiments.on_model(version, model) if model else version

    if options.judge.strip() or any(case.spec.needs_judge for case in cases):
        # Never the model that is being tried, if there is another: both sides must have the same judge.
        own = experiments.default_judge((run.baseline_version or run.version).spec)
        experiment.judge = options.judge.strip() or own or run.baseline_model or run.model
        _check_judge(experiment.judge, bool(options.judge.strip()), has_limit)
    experiment.kind = Experiment.Kind.EVAL
    experiment.concurrency, experiment.max_cost = options.concurrency, options.max_cost
    experiment.save()
    files.keep_for_experiment(experiment, (case.spec for case in cases))
    run.experiment, run.repeat = experiment, options.repeat
    run.save(force_insert=True)
    for case in cases:
        case.experiment = experiment
    # The sides alternate, so that both meet the provider at the same time, and a run cut short has pairs.
    attempts = (
        Attempt(experiment=experiment, case=case, arm=arm, version=version)
        for case in ExperimentCase.objects.bulk_create(cases, batch_size=BATCH_SIZE)
        for _ in range(options.repeat)
        for arm, version in versions.items()
    )
    Attempt.objects.bulk_create(attempts, batch_size=BATCH_SIZE)
    return run


def _check_size(cases: int, sides: int, options: Options) -> None:
    if not cases:
        raise Refused("There are no cases to run. Add some first.")
    if not 1 <= options.repeat <= MAX_REPEAT:
        raise Refused(f"Each case can be run 1 to {MAX_REPEAT} times.", "repeat")
    if not 1 <= options.concurrency <= experiments.MAX_CONCURRENCY:
        raise Refused(f"1 to {experiments.MAX_CONCURRENCY} cases can run at once.", "concurrency")
    experiments.check_cost_limit(options.max_cost)
    if (sessions := cases * sides * options.repeat) > MAX_SESSIONS:
        raise TooLarge(f"That makes {sessions:,} sessions, and a run may have {MAX_SESSIONS:,}.", "repeat")


def _check_judge(judge: str, is_named: bool, needs_price: bool) -> None:
    try:
        experiments.check_models([judge], "judge", needs_price)
    except Refused as refusal:
        if is_named or refusal.field != "judge":
            raise
        lead = "Some cases need a judge. None is named, and the team's own model cannot be one."
        raise Refused(f"{lead} {refusal}", "judge") from None
