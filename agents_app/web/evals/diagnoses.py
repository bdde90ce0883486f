"""“Find the cause”: the form that starts a diagnosis, and the counts that it gives."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from agents_app.engine.commands import Refused
from agents_app.engine.evals.cases import Case
from agents_app.engine.evals.diagnosis import Step, Trial
from agents_app.engine.evals.turns import observe
from agents_app.engine.text import counted
from agents_app.models import Attempt, Diagnosis, Problem, Session
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.evals import diagnoses, experiments, results
from agents_app.runtime.evals.diagnoses import Report, Subject, TrialResult
from agents_app.runtime.worker import heartbeats
from agents_app.web import labels
from agents_app.web.evals.forms.checks import RowEditor
from agents_app.web.evals.forms.diagnoses import DiagnosisForm
from agents_app.web.figures import dollars
from agents_app.web.sessions.links import event_url
from agents_app.web.sessions.rendering import load_session
from agents_app.web.teams.page import agent_url

MAX_EARLIER = 10
MAX_STEPS_SHOWN = 3  # of the agent at fault
MAX_PROBLEMS_SHOWN = 3


@dataclass(frozen=True)
class CountsRow:
    result: TrialResult
    label: str
    agent: str  # that took the last step kept, or that is on the reference model
    hue: str
    step_url: str  # empty without a step
    is_cause: bool

    @property
    def anchor(self) -> str:
        return f"forks-{self.result.trial.agent or self.result.trial.kept}"

    @property
    def alike_forks(self) -> list[tuple[str, list[Attempt]]]:
        """The forks that ended in the same way, with their answer or with why they did not pass."""
        groups: defaultdict[tuple[str, str], list[Attempt]] = defaultdict(list)
        for fork in self.result.forks:
            problem = fork.first_problem
            groups[fork.outcome, problem.reason if problem else fork.answer].append(fork)
        return [(text, forks) for (_, text), forks in groups.items()]


class DiagnosisView:
    """What evals/diagnoses/counts.html shows."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self.diagnosis, self.experiment = diagnosis, diagnosis.experiment
        self.report: Report = diagnoses.report(diagnosis)
        self._hues = labels.hues(diagnosis.version.spec)

    @classmethod
    def latest(cls, session_id: UUID) -> "DiagnosisView | None":
        found = diagnoses.existing().filter(session=session_id).first()
        return cls(found) if found else None

    @property
    def hue(self) -> str:
        return self._hues.get(self.report.faulty_agent or "", "")

    @property
    def spent(self) -> str:
        forks, cost = counted(len(self.report.forks), "fork"), self.report.cost
        if self.experiment.is_running:
            forks += f" of at most {self.diagnosis.max_forks}"
        return f"{forks} · {dollars(cost)}" if cost else forks

    @property
    def lacks_worker(self) -> bool:
        return self.experiment.is_running and not heartbeats.count()

    @property
    def has_tried_agents(self) -> bool:
        return any(result.trial.agent for result in self.report.trials)

    @property
    def faulty_agent_steps(self) -> list[tuple[Step, str]]:
        """The last steps of an agent that is named without a step, each with its address in the session."""
        session_id, agent = self.diagnosis.session_id, self.report.faulty_agent
        if self.report.faulty_step or not (agent and session_id):
            return []
        steps = [step for step in self.diagnosis.steps if step.agent == agent]
        return [(step, event_url(session_id, step.seq)) for step in steps[-MAX_STEPS_SHOWN:]]

    @property
    def fails_from_the_start(self) -> bool:
        conclusion = self.diagnosis.conclusion
        return conclusion is not None and conclusion.finding in ("always_fails", "no_agent")

    @property
    def problems(self) -> list[tuple[Problem, str]]:
        """What the log itself shows to have gone wrong, which is the best lead when the forks give none."""
        session_id = self.diagnosis.session_id
        if not (self.fails_from_the_start and session_id):
            return []
        found = Problem.objects.filter(session=session_id, seq__lte=self.diagnosis.head, is_consequence=False)
        first = found.exclude(kind="rated_down").order_by("seq")[:MAX_PROBLEMS_SHOWN]
        return [(problem, event_url(session_id, problem.seq)) for problem in first]

    @cached_property
    def edit_url(self) -> str:
        """The form of the agent at fault, if the team's draft still has it."""
        team, name = self.experiment.team, self.report.faulty_agent
        agent = team.agents.filter(name=name).first() if name and not team.deleted else None
        return agent_url(agent) if agent else ""

    @property
    def can_become_case(self) -> bool:
        session = self.diagnosis.session
        return session is not None and not (session.policy.is_isolated or self.experiment.team.deleted)

    @cached_property
    def run_url(self) -> str:
        """The case on the page of the eval run that the session is part of, if it is."""
        session = self.diagnosis.session
        if not (attempt := session and results.attempt_of(session)):
            return ""
        query = {"case": attempt.case_id, attempt.arm: attempt.pk}
        return reverse("evals:run", args=[attempt.experiment_id], query=query)

    @cached_property
    def case(self) -> Case:
        return self.experiment.cases.get().spec

    @cached_property
    def rows(self) -> list[CountsRow]:
        step, session_id = self.report.faulty_step, self.diagnosis.session_id
        cause = (
            Trial(step.number) if step else Trial(0, agent) if (agent := self.report.faulty_agent) else None
        )
        rows = []
        for result in self.report.trials:
            kept = result.last_kept
            agent = kept.agent if kept else result.trial.agent
            url = event_url(session_id, kept.seq) if kept and session_id else ""
            label = _label(result.trial, len(self.diagnosis.stored_steps))
            rows.append(
                CountsRow(result, label, agent, self._hues.get(agent, ""), url, result.trial == cause)
            )
        return rows


def _label(trial: Trial, step_count: int) -> str:
    if trial.kept == step_count:
        return "Keeping all"
    if not trial.kept:
        return "From the start"
    return "Keeping 1" if trial.kept == 1 else f"Keeping 1–{trial.kept}"


@require_http_methods(["GET", "POST"])
def start(request: HttpRequest, session_id: UUID) -> HttpResponse:
    session = load_session(session_id)
    earlier = _earlier(session)
    context = {"session": session, "earlier": [*map(DiagnosisView, earlier)]}
    try:
        subject = Subject(session)
    except Refused as refusal:
        return render(request, "evals/diagnoses/start.html", {**context, "refusal": refusal})
    like = next((each for each in earlier if str(each.pk) == request.GET.get("like")), None)
    data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
    form = DiagnosisForm(subject, data, files, like)
    estimate = form.estimate()
    if form.is_valid():
        try:
            started = diagnoses.start(session, form.options(), caller_of(request))
        except Refused as refusal:
            form.add_refusal(refusal)
        else:
            return redirect("evals:diagnosis", started.pk)
    context |= {"form": form, "subject": subject, "estimate": estimate, "editor": RowEditor([subject.spec])}
    if not subject.attempt:  # The user writes the checks, and needs to see the answer that they are about.
        context["turns"] = observe(subject.trace)
    return render(request, "evals/diagnoses/start.html", context, status=422 if form.is_bound else 200)


@require_POST
def estimate(request: HttpRequest, session_id: UUID) -> HttpResponse:
    """What the form says of the cost, for the values that it holds now."""
    try:
        form = DiagnosisForm(Subject(load_session(session_id)), request.POST)
    except Refused:
        return HttpResponse(status=204)  # Submitting the form will say why.
    return render(request, "evals/diagnoses/estimate.html", {"estimate": form.estimate()})


@require_safe
def detail(request: HttpRequest, diagnosis_id: int) -> HttpResponse:
    """While it runs, the page fetches itself again."""
    return render(request, "evals/diagnoses/detail.html", {"view": DiagnosisView(_find(diagnosis_id))})


@require_safe
def counts(request: HttpRequest, diagnosis_id: int) -> HttpResponse:
    return render(request, "evals/diagnoses/counts.html", {"view": DiagnosisView(_find(diagnosis_id))})


@require_POST
def cancel(request: HttpRequest, diagnosis_id: int) -> HttpResponse:
    experiments.cancel(_find(diagnosis_id).pk)
    return redirect("evals:diagnosis", diagnosis_id)


@require_POST
def delete(request: HttpRequest, diagnosis_id: int) -> HttpResponse:
    diagnosis = _find(diagnosis_id)
    experiments.delete(diagnosis.pk)
    messages.success(request, "The diagnosis and its forks were deleted.")
    return redirect("sessions:detail", diagnosis.session_id)


def _find(diagnosis_id: int) -> Diagnosis:
    return get_object_or_404(diagnoses.existing(), experiment__id=diagnosis_id)


def _earlier(session: Session) -> list[Diagnosis]:
    return list(diagnoses.existing().filter(session=session)[:MAX_EARLIER])
