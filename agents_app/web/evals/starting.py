"""The page that starts a run, and says beforehand what the run will do."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_safe

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.commands import Refused
from agents_app.engine.evals import stand_ins
from agents_app.engine.evals.cases import Case
from agents_app.engine.evals.statistics import FEWEST_CHANGED
from agents_app.engine.evals.warnings import check_cases
from agents_app.engine.issues import InvalidTeam, Issue
from agents_app.engine.team.spec import RUN_SCRIPT, TeamSpec
from agents_app.engine.text import join_names
from agents_app.models import EvalSet
from agents_app.runtime import connections
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.evals import experiments, results, runs
from agents_app.runtime.evals.runs import DRAFT, Side
from agents_app.runtime.worker import heartbeats
from agents_app.runtime.worker.executor import Executor
from agents_app.web.evals.forms.run import RunForm
from agents_app.web.evals.sets import set_or_404
from agents_app.web.parameters import parse_int


class WithheldTool(NamedTuple):
    """A tool or remote member that a run never calls, with counts of the cases that lack its stand-in."""

    name: str
    without_result: int
    only_recorded: int  # These have a result only for the arguments that their session used.


@dataclass
class Plan:
    """What a run with the settings of a valid form would do."""

    form: RunForm
    eval_set: EvalSet
    fewest_changed = FEWEST_CHANGED
    max_sessions = runs.MAX_SESSIONS

    @cached_property
    def cases(self) -> list[Case]:
        return [row.spec for row in self.eval_set.cases.all()]

    @cached_property
    def sides(self) -> list[tuple[Side, TeamSpec]]:
        """The candidate, and then any baseline."""
        form = self.form
        return [(side, form.spec_of(side)) for side in (form.candidate, form.baseline) if side]

    @property
    def sessions(self) -> int:
        return len(self.cases) * len(self.sides) * self.form.options.repeat

    @property
    def models(self) -> list[str]:
        """Those of the candidate, and then those of any baseline."""
        return [join_names(sorted(_models(*each))) for each in self.sides]

    @cached_property
    def unknown_names(self) -> list[Issue]:
        """The tools and agents that cases name and the candidate lacks."""
        return [each for each in check_cases(self.cases, self.sides[0][1]) if each.code == "unknown_name"]

    @property
    def are_sides_alike(self) -> bool:
        latest = DRAFT if self.form.has_changes else next(iter(self.form.versions))
        ran = {
            (latest if side.version == DRAFT else side.version, *sorted(_models(side, spec)))
            for side, spec in self.sides
        }
        return len(ran) < len(self.sides)

    @property
    def is_free(self) -> bool:
        models = {name for each in self.sides for name in _models(*each)}
        return all(map(is_scripted, models | ({self.judge} if self.judged else set())))

    @property
    def has_hooks(self) -> bool:
        return any(spec.has_hooks for _, spec in self.sides)

    @cached_property
    def judged(self) -> int:
        return sum(case.needs_judge for case in self.cases)

    @property
    def judge(self) -> str:
        return self.form.options.judge or experiments.default_judge(self.sides[-1][1])

    @property
    def judges_itself(self) -> bool:
        return any(self.judge in _models(*each) for each in self.sides)

    @property
    def is_judge_scripted(self) -> bool:
        return is_scripted(self.judge)

    @property
    def unchecked(self) -> int:
        return sum(not case.checks for case in self.cases)

    @property
    def lacks_worker(self) -> bool:
        return not heartbeats.count()

    @cached_property
    def withheld(self) -> list[WithheldTool]:
        found = []
        for name in sorted({name for _, spec in self.sides for name in _never_run(spec)}):
            lacking = [case for case in self.cases if name not in case.tools]
            recorded = sum(any(call.tool == name for call in case.recorded) for case in lacking)
            if lacking:
                found.append(WithheldTool(name, len(lacking) - recorded, recorded))
        return found


@require_http_methods(["GET", "HEAD", "POST"])
def start(request: HttpRequest, set_id: int) -> HttpResponse:
    """`?like=` names an earlier run of the set, whose settings the form starts with."""
    eval_set = set_or_404(set_id)
    wanted = parse_int(request.GET.get("like"))
    like = results.existing().filter(eval_set=eval_set, pk=wanted).first() if wanted else None
    form = RunForm(eval_set, request.POST if request.method == "POST" else None, like)
    if form.is_valid():
        try:
            run = runs.start(eval_set, form.candidate, form.baseline, form.options, caller_of(request))
        except Refused as refusal:
            form.add_refusal(refusal)
        else:
            return redirect("evals:run", run.pk)
    return render(request, "evals/start.html", {"team": eval_set.team, "eval_set": eval_set, "form": form})


@require_safe
def plan(request: HttpRequest, set_id: int) -> HttpResponse:
    eval_set = set_or_404(set_id)
    form = RunForm(eval_set, request.GET)
    return render(
        request, "evals/plan.html", {"form": form, "plan": form.is_valid() and Plan(form, eval_set)}
    )


def _models(side: Side, spec: TeamSpec) -> set[str]:
    return {side.model} if side.model else connections.model_names(spec)


def _never_run(spec: TeamSpec) -> set[str]:
    try:
        team = Executor.load(spec).team
    except InvalidTeam:
        return set()  # The run then ends in errors that say what the team lacks.
    given = {name for agent in spec.agents for name in (agent.name, agent.tool, *agent.tools)}
    return set(stand_ins.with_side_effects(team)) & (given | ({RUN_SCRIPT} if spec.used_skills else set()))
