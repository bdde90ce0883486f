"""Eval sets, and the experiments that run cases in isolated sessions."""

from functools import cached_property

from django.db import models
from pydantic import TypeAdapter

from agents_app.engine.evals.cases import Case
from agents_app.engine.evals.diagnosis import Conclusion, Step
from agents_app.engine.evals.driver import CheckResult
from agents_app.models.accounts import Person
from agents_app.models.fields import JSONTextField
from agents_app.models.files import Blob
from agents_app.models.sessions import Session
from agents_app.models.teams import Team, TeamVersion

_check_results = TypeAdapter(list[CheckResult])
_steps = TypeAdapter(list[Step])
_conclusion = TypeAdapter(Conclusion)


class EvalSet(models.Model):
    team = models.ForeignKey(Team, on_delete=models.CASCADE, related_name="eval_sets")
    name = models.CharField(max_length=200)
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class StoredCase(models.Model):
    name = models.CharField(max_length=200)
    document = JSONTextField()  # as an eval file holds it

    class Meta:
        abstract = True
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def spec(self) -> Case:
        return Case.model_validate(self.document)


class EvalCase(StoredCase):
    eval_set = models.ForeignKey(EvalSet, on_delete=models.CASCADE, related_name="cases")
    # The session that it was made from. The case holds all that it needs of it.
    session = models.ForeignKey(
        Session, null=True, blank=True, on_delete=models.SET_NULL, related_name="eval_cases"
    )


class CaseBlob(models.Model):
    """Keeps a blob for as long as a case names it."""

    case = models.ForeignKey(EvalCase, on_delete=models.CASCADE, related_name="blobs", db_index=False)
    blob = models.ForeignKey(Blob, on_delete=models.PROTECT, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "blob"], name="one_blob_per_case")]

    def __str__(self) -> str:
        return f"{self.blob_id} in case {self.case_id}"


class Experiment(models.Model):
    """Attempts that the workers run together, and cancel together. It is an eval run's or a diagnosis's."""

    class Kind(models.TextChoices):
        EVAL = "eval"
        DIAGNOSIS = "diagnosis"

    class Status(models.TextChoices):
        RUNNING = "running"
        DONE = "done"
        CANCELLED = "cancelled"

    class Cause(models.TextChoices):
        USER = "user", "It was cancelled."
        COST_LIMIT = "cost_limit", "It reached its cost limit."
        TEAM_DELETED = "team_deleted", "Its team was deleted."
        RESTORED = "restored", "It was still running when the backup that was restored was made."

    kind = models.CharField(max_length=16, choices=Kind)
    team = models.ForeignKey(Team, on_delete=models.PROTECT, related_name="experiments")
    # The user whose permissions its sessions have. None in local mode and from the terminal.
    owner = models.ForeignKey(Person, null=True, blank=True, on_delete=models.PROTECT, related_name="+")
    judge = models.CharField(max_length=200, blank=True)  # the model that also plays a simulated user
    concurrency = models.PositiveSmallIntegerField(default=4)  # attempts in flight, on all workers together
    max_cost = models.FloatField(null=True, blank=True)
    worker = models.CharField(max_length=200, blank=True)  # the only one that runs it, for `retinue eval`

    status = models.CharField(max_length=16, choices=Status, default=Status.RUNNING, db_index=True)
    cancelled_by = models.CharField(max_length=16, choices=Cause, blank=True)
    spent = models.FloatField(default=0)  # US dollars, as far as prices are known, the judge included
    revision = models.PositiveIntegerField(default=0)  # counts changes to it and to its attempts
    created = models.DateTimeField(auto_now_add=True)
    ended = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"The {self.kind} {self.pk}"

    @property
    def is_running(self) -> bool:
        return self.status == self.Status.RUNNING

    @property
    def is_over_cost_limit(self) -> bool:
        return self.max_cost is not None and self.spent >= self.max_cost


class ExperimentCase(StoredCase):
    """A case as it was when the experiment began."""

    experiment = models.ForeignKey(Experiment, on_delete=models.CASCADE, related_name="cases")
    source = models.ForeignKey(EvalCase, null=True, blank=True, on_delete=models.SET_NULL, related_name="+")


class ExperimentBlob(models.Model):
    """Keeps a blob for as long as an experiment's copy of a case names it."""

    experiment = models.ForeignKey(Experiment, on_delete=models.CASCADE, related_name="+")
    blob = models.ForeignKey(Blob, on_delete=models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return f"{self.blob_id} in experiment {self.experiment_id}"


class Attempt(models.Model):
    """One isolated session that is taken through a case and then checked. The API calls it a case's run."""

    class Outcome(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        PASSED = "passed"
        FAILED = "failed"
        ERROR = "error"
        CANCELLED = "cancelled"

    UNFINISHED = (Outcome.WAITING, Outcome.RUNNING)

    experiment = models.ForeignKey(
        Experiment, on_delete=models.CASCADE, related_name="attempts", db_index=False
    )
    case = models.ForeignKey(ExperimentCase, on_delete=models.CASCADE, related_name="attempts")
    arm = models.CharField(max_length=100)  # the experiment's name for the attempts that are run alike
    version = models.ForeignKey(TeamVersion, on_delete=models.PROTECT, related_name="+")
    # With these, the session begins as a fork that keeps the origin's events before `fork_at`.
    origin = models.ForeignKey(Session, null=True, blank=True, on_delete=models.SET_NULL, related_name="+")
    fork_at = models.PositiveIntegerField(null=True, blank=True)

    # None until it starts, and again if the session is deleted. The result below outlasts the session.
    session = models.OneToOneField(
        Session, null=True, blank=True, on_delete=models.SET_NULL, related_name="attempt"
    )
    outcome = models.CharField(max_length=16, choices=Outcome, default=Outcome.WAITING)
    results = JSONTextField(default=list)  # see `checks`
    answer = models.TextField(blank=True)  # the start of the answer that decided the outcome
    seconds = models.FloatField(default=0)
    cost = models.FloatField(default=0)  # the team's own, as far as prices are known
    judge_cost = models.FloatField(default=0)  # with the simulated user's
    is_priced = models.BooleanField(default=True)  # the price of each of the team's calls is known
    is_judge_priced = models.BooleanField(default=True)

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["experiment", "outcome", "id"], name="attempts_by_outcome")]

    def __str__(self) -> str:
        return f"Attempt {self.pk}"

    @property
    def has_result(self) -> bool:
        return self.outcome in (self.Outcome.PASSED, self.Outcome.FAILED, self.Outcome.ERROR)

    @property
    def checks(self) -> list[CheckResult]:
        return _check_results.validate_python(self.results)

    @checks.setter
    def checks(self, checks: list[CheckResult]) -> None:
        self.results = _check_results.dump_python(checks, mode="json", exclude_defaults=True)

    @property
    def first_problem(self) -> CheckResult | None:
        """The check that made it an error, or else the first that failed."""
        wanted = None if self.outcome == self.Outcome.ERROR else False
        return next((check for check in self.checks if check.passed is wanted), None)

    @property
    def run_label(self) -> str:
        """The label of its side of an eval run."""
        run = self.experiment.eval_run
        return run.baseline_label if self.arm == EvalRun.BASELINE else run.label


class EvalRun(models.Model):
    """An eval set run on a candidate and, perhaps, on a baseline. Its id is its experiment's."""

    CANDIDATE, BASELINE = "candidate", "baseline"  # the arms of its attempts

    experiment = models.OneToOneField(
        Experiment, primary_key=True, on_delete=models.CASCADE, related_name="eval_run"
    )
    # None for `retinue eval`, which runs files.
    eval_set = models.ForeignKey(
        EvalSet, null=True, blank=True, on_delete=models.CASCADE, related_name="runs"
    )
    repeat = models.PositiveSmallIntegerField(default=1)
    # What was asked for. An attempt on another model runs on an unnumbered copy of the version.
    version = models.ForeignKey(TeamVersion, on_delete=models.PROTECT, related_name="+")
    model = models.CharField(max_length=200, blank=True)
    baseline_version = models.ForeignKey(
        TeamVersion, null=True, blank=True, on_delete=models.PROTECT, related_name="+"
    )
    baseline_model = models.CharField(max_length=200, blank=True)
    verdict = models.CharField(max_length=16, blank=True)  # a copy for lists, once the run is done

    def __str__(self) -> str:
        return f"Run {self.pk}"

    @property
    def label(self) -> str:
        """What ran, as in "draft on gpt-nano"."""
        return _label(self.version, self.model)

    @property
    def baseline_label(self) -> str:
        return _label(self.baseline_version, self.baseline_model) if self.baseline_version else ""


class Diagnosis(models.Model):
    """The search for what made a session fail. Its id is its experiment's, whose attempts are its forks."""

    experiment = models.OneToOneField(
        Experiment, primary_key=True, on_delete=models.CASCADE, related_name="diagnosis"
    )
    # None from the moment that the session is deleted until a worker has deleted the diagnosis too.
    session = models.ForeignKey(
        Session, null=True, blank=True, on_delete=models.SET_NULL, related_name="diagnoses"
    )
    version = models.ForeignKey(TeamVersion, on_delete=models.PROTECT, related_name="+")
    head = models.PositiveIntegerField()  # the length of the session's log, which may have grown since
    reference_model = models.CharField(max_length=200, blank=True)
    max_forks = models.PositiveSmallIntegerField()
    stored_steps = JSONTextField(default=list)  # see `steps`
    stored_conclusion = JSONTextField(default=dict)  # see `conclusion`

    def __str__(self) -> str:
        return f"Diagnosis {self.pk}"

    @property
    def steps(self) -> list[Step]:
        return _steps.validate_python(self.stored_steps)

    @steps.setter
    def steps(self, steps: list[Step]) -> None:
        self.stored_steps = _steps.dump_python(steps, mode="json")

    @property
    def conclusion(self) -> Conclusion | None:
        """None while it runs, and if it was cancelled."""
        return _conclusion.validate_python(self.stored_conclusion) if self.stored_conclusion else None

    @conclusion.setter
    def conclusion(self, conclusion: Conclusion) -> None:
        self.stored_conclusion = _conclusion.dump_python(conclusion, mode="json")


def _label(version: TeamVersion, model: str) -> str:
    return f"{version.label} on {model}" if model else version.label
