"""Finding the cause of a failed session: starting a diagnosis, taking it forward, and reading its counts.

A diagnosis is an experiment whose attempts are forks. Whenever they have all ended, `advance` asks
`engine/evals/diagnosis.py` for the next ones, so the rows hold everything and any worker can go on.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from django.db import transaction
from django.db.models import QuerySet

from agents_app.engine.commands import Refused, TooLate
from agents_app.engine.evals import diagnosis, stand_ins
from agents_app.engine.evals.cases import Case, StandIn
from agents_app.engine.evals.checks import AnyCheck
from agents_app.engine.evals.diagnosis import DEFAULT_FORKS, MAX_FORKS, Conclusion, Step, Trial
from agents_app.engine.evals.statistics import Tally
from agents_app.engine.log.events import ModelReplied
from agents_app.engine.log.state import UsageTotals
from agents_app.engine.team.builtin_tools import SET_STATE
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import FixedTool
from agents_app.engine.text import counted, join_names
from agents_app.engine.trace.spans import Trace
from agents_app.models import LOCAL, Attempt, Caller, Diagnosis, Experiment, Session
from agents_app.runtime import connections
from agents_app.runtime.evals import experiments, files, sets
from agents_app.runtime.sessions import store
from agents_app.runtime.worker.executor import Executor


@dataclass(frozen=True)
class Options:
    expect: Sequence[AnyCheck] = ()  # for the last turn; by default the checks of an eval session's own case
    tools: Mapping[str, StandIn] = field(default_factory=dict)  # for calls that the session did not make
    judge: str = ""  # by default an eval session's own, or else the team's model
    reference_model: str = ""
    max_forks: int = DEFAULT_FORKS
    max_cost: float | None = None  # US dollars; once they are spent, no further fork starts


class Subject:
    """A session that is to be diagnosed. Raises Refused if it cannot be."""

    def __init__(self, session: Session) -> None:
        self.session, self.spec = session, session.version.spec
        self.trace = Trace.of(list(store.read(session.pk)))
        status = self.trace.state.status
        if status == "running" or session.is_driven:
            raise TooLate("This session is still running. Wait until it has ended.", "session")
        if not self.trace.turns:
            raise Refused("This session has no message yet.", "session")
        if status == "stopped":
            raise Refused("This session's last turn was stopped, so no step is to blame for it.", "session")
        # The eval or the diagnosis that the session is part of.
        self.attempt = Attempt.objects.select_related("case", "experiment").filter(session=session).first()

    @cached_property
    def team(self) -> Team:
        return Executor.load(self.spec).team

    @cached_property
    def usage(self) -> UsageTotals:
        """What one whole run took. A fork keeps some steps, so it mostly takes less."""
        replies = [entry.event for entry in self.trace.entries if isinstance(entry.event, ModelReplied)]
        total = UsageTotals(model_calls=len(replies))
        for usage in filter(None, (reply.usage for reply in replies)):
            total.add(usage)
        return total

    @property
    def withheld(self) -> list[str]:
        """The tools and remote members that a fork never runs, and that have no stand-in yet."""
        given = self.attempt.case.spec.tools if self.attempt else {}
        declared = {each.name for each in (*self.spec.tools, *self.spec.agents)}
        return [name for name in stand_ins.with_side_effects(self.team) if name in declared - given.keys()]

    def case(self, options: Options) -> Case:
        """The case that each fork is taken through. Raises Refused."""
        if self.attempt:
            case = self.attempt.case.spec
            if options.expect:
                turns = [turn.model_copy(update={"expect": []}) for turn in case.turns]
                turns[-1] = turns[-1].model_copy(update={"expect": list(options.expect)})
                case = case.model_copy(update={"turns": turns})
        elif options.expect:
            case = sets.case_from(self.session, options.expect)
        else:
            raise Refused("Say what should have happened, with at least one check.", "expect")
        return case.model_copy(update={"tools": case.tools | dict(options.tools)})

    def steps(self, case: Case) -> list[Step]:
        """A tool's result is a step only if forks run that tool again, and may get another result."""
        replayed = {SET_STATE.name, *case.tools, *(call.tool for call in case.recorded)}
        tools = (name for name, tool in self.team.tools.items() if not isinstance(tool, FixedTool))
        live = {name for name in tools if name not in replayed and stand_ins.may_run(self.team, name)}
        return diagnosis.steps_of(self.trace, live)


def existing() -> QuerySet[Diagnosis]:
    """Those whose session is not deleted, newest first."""
    return Diagnosis.objects.exclude(session=None).select_related("experiment", "version").order_by("-pk")


def delete_orphans() -> None:
    """Delete the diagnoses of deleted sessions. Their forks hold copies of what was deleted."""
    while orphans := list(Diagnosis.objects.filter(session=None).values_list("pk", flat=True)):
        for diagnosis_id in orphans:
            experiments.delete(diagnosis_id)


def id_of_fork(session: Session) -> int | None:
    """The diagnosis that the session is one of the forks of, if it is."""
    return existing().filter(experiment__attempts__session=session).values_list("pk", flat=True).first()


def start(session: Session, options: Options, by: Caller = LOCAL) -> Diagnosis:
    """Store a diagnosis for the workers to take up. Raises Refused."""
    if not 1 <= options.max_forks <= MAX_FORKS:
        raise Refused(f"A diagnosis can have 1 to {MAX_FORKS} forks.", "max_forks")
    experiments.check_cost_limit(options.max_cost)
    subject = Subject(session)
    case, reference = subject.case(options), options.reference_model.strip()
    has_limit = options.max_cost is not None
    experiments.check_models(connections.model_names(subject.spec), "session", has_limit)
    experiments.check_models([reference] if reference else [], "reference_model", has_limit)
    judge = options.judge.strip()
    if judge or case.needs_judge:
        own = subject.attempt.experiment.judge if subject.attempt else ""
        judge = judge or own or experiments.default_judge(subject.spec)
        experiments.check_models([judge], "judge", has_limit)

    steps = subject.steps(case)
    with transaction.atomic():
        experiment = Experiment.objects.create(
            kind=Experiment.Kind.DIAGNOSIS,
            team_id=session.version.team_id,
            owner=by.person,
            judge=judge,
            max_cost=options.max_cost,
        )
        case = files.store(case)
        experiment.cases.create(name=case.name, document=case.document())
        files.keep_for_experiment(experiment, [case])
        found = Diagnosis(
            experiment=experiment,
            session=session,
            version=session.version,
            head=subject.trace.seq,
            reference_model=reference,
            max_forks=options.max_forks,
        )
        found.steps = steps
        found.save(force_insert=True)
        advance(experiment)
    return found


def advance(experiment: Experiment) -> None:
    """Add the next forks to a locked experiment whose attempts have all ended, or else end it."""
    row = Diagnosis.objects.select_related("version").get(pk=experiment.pk)
    outcomes: defaultdict[Trial, list[str]] = defaultdict(list)
    versions = {"": row.version.pk}  # by the agent that is on the reference model
    for arm, outcome, version in experiment.attempts.values_list("arm", "outcome", "version"):
        outcomes[trial := _trial(arm)].append(outcome)
        versions[trial.agent] = version
    steps, tallies = row.steps, {trial: Tally.of(each) for trial, each in outcomes.items()}
    advice = diagnosis.advise(len(steps), tallies, row.max_forks, _suspects(row))
    if isinstance(advice, Conclusion):
        row.conclusion = advice
        row.save()
        experiments.end(experiment)
        return
    for agent in sorted({trial.agent for trial in advice} - versions.keys()):
        versions[agent] = experiments.on_model(row.version, row.reference_model, agent).pk
    case = experiment.cases.only("pk").get()
    Attempt.objects.bulk_create(
        Attempt(
            experiment=experiment,
            case=case,
            arm=f"{trial.kept}:{trial.agent}",
            version_id=versions[trial.agent],
            origin_id=row.session_id,
            fork_at=trial.fork_at(steps, row.head),
        )
        for trial in advice
    )


def _trial(arm: str) -> Trial:
    kept, _, agent = arm.partition(":")
    return Trial(int(kept), agent)


def _suspects(row: Diagnosis) -> list[str]:
    """The agents that took a step, and that would change on the reference model."""
    spec, reference = row.version.spec, row.reference_model
    ran = filter(None, map(spec.agents_by_name.get, dict.fromkeys(step.agent for step in row.steps)))
    return [each.name for each in ran if each.kind == "llm" and reference not in ("", spec.model_of(each))]


# Reading one


@dataclass(frozen=True)
class TrialResult:
    trial: Trial
    last_kept: Step | None
    forks: list[Attempt]  # those that have started

    @property
    def tally(self) -> Tally:
        return Tally.of(fork.outcome for fork in self.forks)


@dataclass(frozen=True)
class Report:
    diagnosis: Diagnosis
    trials: list[TrialResult]  # by the steps that they keep, and then those on the reference model

    @property
    def forks(self) -> list[Attempt]:
        return [fork for each in self.trials for fork in each.forks]

    @property
    def cost(self) -> float | None:
        """With the judge's. None if a price is unknown."""
        is_priced = all(fork.is_priced and fork.is_judge_priced for fork in self.forks)
        return sum(fork.cost + fork.judge_cost for fork in self.forks) if is_priced else None

    @property
    def faulty_step(self) -> Step | None:
        conclusion = self.diagnosis.conclusion
        return self.diagnosis.steps[conclusion.step - 1] if conclusion and conclusion.step else None

    @property
    def faulty_agent(self) -> str | None:
        """None unless a cause was found."""
        conclusion = self.diagnosis.conclusion
        if conclusion and conclusion.finding == "agent":
            return conclusion.agents[0]
        return step.agent if (step := self.faulty_step) else None

    @property
    def reason(self) -> str:
        """The evidence for the cause, or why none was found. It is empty while the diagnosis runs."""
        row = self.diagnosis
        if (conclusion := row.conclusion) is None:
            cause = row.experiment.cancelled_by
            return Experiment.Cause(cause).label if cause else ""
        from_start = f"Run again from the start, the session passed {self._passed(diagnosis.CONTROL)}."
        match conclusion:
            case Conclusion("step", int(step)):
                before, after = self._passed(Trial(step - 1)), self._passed(Trial(step))
                return f"Forks that run step {step} again passed {before}. Forks that keep it passed {after}."
            case Conclusion("agent", agents=(agent,)):
                cured = self._passed(Trial(0, agent))
                return f"{from_start} With only {agent} on {row.reference_model}, it passed {cured}."
            case Conclusion("several_agents"):
                names = join_names(conclusion.agents)
                return f"{from_start} It passes with any one of these on {row.reference_model}: {names}."
            case Conclusion("no_agent" | "always_fails"):
                return f"{from_start} {self._why_it_always_fails(conclusion)}"
            case Conclusion("errors" | "unchecked"):
                errors = [fork.first_problem for fork in self.forks if fork.outcome == "error"]
                return " ".join(
                    [_REASONS[conclusion.finding], *(each.reason for each in errors[-1:] if each)]
                )
        return _REASONS[conclusion.finding].format(forks=counted(row.max_forks, "fork"))

    def _passed(self, trial: Trial) -> str:
        tally = next((each.tally for each in self.trials if each.trial == trial), Tally())
        return f"{tally.passed} of {counted(tally.checked, 'time')}"

    def _why_it_always_fails(self, conclusion: Conclusion) -> str:
        reference = self.diagnosis.reference_model
        elsewhere = "Look at the instructions, the tools' results and the expectation itself."
        if conclusion.finding == "no_agent":
            return f"No single agent cures that on {reference}. {elsewhere}"
        if reference:
            return f"Every agent that ran is on {reference} already. {elsewhere}"
        return (
            f"So this was not one unlucky step. {elsewhere} If you suspect a model, give a reference model."
        )


_REASONS = {
    "passes": "The session meets the expectation, so there is no failure to explain.",
    "unchecked": "The session itself ends in an error, which is not a failure.",
    "no_steps": "No model replied in this session, so it would go the same way every time.",
    "unsteady_check": "The session, unchanged, sometimes passes and sometimes fails. Make the check clearer.",
    "errors": "Too many forks ended in an error, which is neither a pass nor a failure.",
    "out_of_forks": "After {forks}, the counts could still be chance. More forks may settle it.",
}


def report(row: Diagnosis) -> Report:
    """One query. Read the row first, so that a diagnosis that is done never has forks that are not."""
    forks: defaultdict[Trial, list[Attempt]] = defaultdict(list)
    for attempt in Attempt.objects.filter(experiment=row.pk).exclude(outcome="waiting"):
        if attempt.session_id or attempt.has_result:
            forks[_trial(attempt.arm)].append(attempt)
    steps = [None, *row.steps]
    ordered = sorted(forks, key=lambda trial: (bool(trial.agent), trial.kept))
    return Report(row, [TrialResult(trial, steps[trial.kept], forks[trial]) for trial in ordered])
