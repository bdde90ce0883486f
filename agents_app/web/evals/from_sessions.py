"""The dialog that makes cases of sessions: of one, of the list's selection, or of all with one problem."""

from dataclasses import dataclass, field
from typing import Any, cast

from django import forms
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from agents_app.engine.commands import Refused
from agents_app.engine.evals.cases import MAX_CASES, parse_checks
from agents_app.engine.evals.checks import AnyCheck
from agents_app.engine.text import clean_text, counted
from agents_app.models import EvalSet, Problem, Session, Team
from agents_app.runtime.evals import diagnoses, sets
from agents_app.runtime.teams import repository
from agents_app.web.evals.forms.checks import ChecksField, RowEditor
from agents_app.web.evals.forms.destination import NEW, DestinationForm
from agents_app.web.evals.forms.diagnoses import expectation_of
from agents_app.web.history.bulk import with_selection
from agents_app.web.labels import Term
from agents_app.web.widgets.fields import cards

MAX_TEAMS = 20
LEFT_OUT = "none"

REFERENCES = {
    "answers": Term("What did happen", "A judge compares each new answer with the one that was given."),
    "checks": Term("Something else", "You say what to check in the last turn."),
}


class ExpectationForm(forms.Form):
    use_required_attribute = False

    reference = cards("What should happen?", REFERENCES, shows_values=False)
    expect = ChecksField(label="Checks")

    def clean(self) -> None:
        self.checks: list[AnyCheck] = []
        if self.cleaned_data.get("reference") == "answers":
            self.errors.pop("expect", None)  # The checks are hidden.
        elif documents := self.cleaned_data.get("expect"):
            self.checks = parse_checks(documents)
        elif "expect" not in self.errors:
            self.add_error("expect", "Say what should happen, with at least one check.")


class TeamForm(DestinationForm):
    """Where the sessions of one team go."""

    def __init__(self, team: Team, count: int, data: Any, name: str, is_one_of_several: bool) -> None:
        super().__init__(team, data, prefix=f"team-{team.pk}")
        self.initial = {"eval_set": NEW if name else max(self.sets, key=int, default=NEW)}
        self.initial["name"] = name or "From sessions"
        if is_one_of_several:
            choice = cast(forms.ChoiceField, self.fields["eval_set"])
            choice.choices = [*cast(list[Any], choice.choices), (LEFT_OUT, "Leave these out")]
            choice.label = f"{team.name}: set for {counted(count, 'session')}"

    def clean(self) -> None:
        if self.cleaned_data.get("eval_set") == NEW and self.cleaned_data.get("name") == "":
            self.add_error("name", "Give the new set a name.")


@dataclass
class Outcome:
    team: Team
    eval_set: EvalSet | None = None
    added: sets.Added = field(default_factory=sets.Added)
    refusal: str = ""


@require_http_methods(["GET", "POST"])
@with_selection
def add(request: HttpRequest, sessions: QuerySet[Session]) -> HttpResponse:
    counts = dict(sessions.order_by().values_list("version__team").annotate(Count("pk", distinct=True)))
    teams = repository.with_latest(Team.objects.filter(pk__in=counts).order_by("name"))
    total = sum(counts[team.pk] for team, _ in teams)
    _check_selection(sum(counts.values()), total, len(teams))

    usable = sessions.filter(version__team__deleted=None).order_by()
    problems = Problem.objects.filter(session__in=usable)
    troubled = problems.values("session").distinct().count()
    cause = clean_text(request.GET.get("cause", ""))
    problem = problems.filter(fingerprint=cause).order_by("is_consequence").first() if cause else None
    name = " in ".join(filter(None, [problem.get_kind_display(), problem.agent])) if problem else ""
    data = request.POST if request.method == "POST" else None
    # The checks that a diagnosis was given already say what should have happened.
    diagnosis = diagnoses.existing().filter(session__in=usable).first() if total == 1 else None
    initial = {"expect": expectation_of(diagnosis)} if diagnosis else {}
    form = ExpectationForm(
        data, initial={"reference": "checks" if troubled or diagnosis else "answers", **initial}
    )
    team_forms = [TeamForm(team, counts[team.pk], data, name, len(teams) > 1) for team, _ in teams]
    context: dict[str, Any] = {"total": total, "of_deleted": sum(counts.values()) - total}

    if all(each.is_valid() for each in (form, *team_forms)):
        wanted = [each for each in team_forms if each.cleaned_data["eval_set"] != LEFT_OUT]
        context["outcomes"] = outcomes = [_add(each, sessions, form.checks) for each in wanted]
        # If nothing was added, the form stays, so that its checks can be used for another try.
        if filled := [each.eval_set for each in outcomes if each.eval_set and each.added.count]:
            context["case"] = filled[0].cases.only("eval_set").last() if total == 1 else None
            return render(request, "evals/added.html", context)
        context["is_unchanged"] = True
    context |= {
        "form": form,
        "team_forms": team_forms,
        "troubled": troubled,
        "running": usable.filter(status=Session.Status.RUNNING).count(),
        "editor": RowEditor([version.spec for _, version in teams if version]),
    }
    return render(request, "evals/from_sessions.html", context)


def _check_selection(selected: int, usable: int, teams: int) -> None:
    if not selected:
        raise Refused("The selected sessions have been deleted.")
    if not usable:
        raise Refused("An eval set belongs to a team, and this team is deleted or was never on this server.")
    if usable > MAX_CASES:
        raise Refused(f"That is {usable:,} sessions, and a set may hold {MAX_CASES:,} cases. Select fewer.")
    if teams > MAX_TEAMS:
        raise Refused(f"These sessions are of {teams:,} teams. Select those of at most {MAX_TEAMS}.")


def _add(form: TeamForm, sessions: QuerySet[Session], checks: list[AnyCheck]) -> Outcome:
    outcome = Outcome(form.team)
    try:
        outcome.eval_set = form.chosen or sets.create(form.team, form.cleaned_data["name"])
        outcome.added = sets.add_sessions(outcome.eval_set, sessions.filter(version__team=form.team), checks)
    except Refused as refusal:
        outcome.refusal = str(refusal)
    if outcome.eval_set and not (form.chosen or outcome.eval_set.cases.exists()):
        sets.delete(outcome.eval_set)
        outcome.eval_set = None
    return outcome
