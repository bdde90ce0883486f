"""The form that starts a run."""

from typing import Any, cast

from django import forms

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.commands import Refused
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import shorten
from agents_app.models import EvalRun, EvalSet, TeamVersion
from agents_app.runtime import connections
from agents_app.runtime.evals import experiments, runs
from agents_app.runtime.evals.runs import DRAFT, Options, Side
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.teams.forms.fields import ModelPicker, model_field


def _version_field(label: str, **kwargs: Any) -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        label=label, coerce=lambda text: text if text == DRAFT else int(text), **kwargs
    )


class RunForm(forms.Form):
    version = _version_field("Version")
    model = model_field("Its own models", label="Model")
    baseline_version = _version_field("Version", required=False)
    baseline_model = model_field("Its own models", label="Model")
    repeat = forms.IntegerField(
        label="Runs of each case",
        min_value=1,
        max_value=runs.MAX_REPEAT,
        initial=Options.repeat,
        help_text="More than one shows which cases are unsteady.",
    )
    judge = model_field("The team’s own model", help_text="It grades answers, and plays a simulated user.")
    max_cost = forms.FloatField(
        label="Cost limit, in US dollars",
        required=False,
        widget=forms.NumberInput({"placeholder": "None"}),
        help_text="Once it is spent, no further case starts.",
    )
    concurrency = forms.IntegerField(
        label="Sessions at once",
        min_value=1,
        max_value=experiments.MAX_CONCURRENCY,
        initial=Options.concurrency,
    )

    def __init__(self, eval_set: EvalSet, data: Any = None, like: EvalRun | None = None) -> None:
        """`like` is an earlier run, whose settings the form starts with."""
        super().__init__(data)
        team = eval_set.team
        self.draft = Draft(team)
        self.versions = {each.number: each for each in team.history().defer("document")}
        latest = next(iter(self.versions.values()), None)
        self.has_changes = not self.draft.equals(latest)
        choices: list[tuple[str, str]] = [
            (DRAFT, "The draft" if self.has_changes else "The draft, which has no changes")
        ]
        self.published = next((n for n, each in self.versions.items() if each.pk == team.published_id), None)
        choices += [(str(n), _described(each, n == self.published)) for n, each in self.versions.items()]
        cast(forms.ChoiceField, self.fields["version"]).choices = choices
        cast(forms.ChoiceField, self.fields["baseline_version"]).choices = [("", "No baseline"), *choices]
        self.models = connections.run_model_choices(self.draft.spec)
        real_models = [each for each in self.models if not is_scripted(each[0])]
        for name, offered in {
            "model": self.models,
            "baseline_model": self.models,
            "judge": real_models,
        }.items():
            cast(ModelPicker, self.fields[name].widget).offered = offered
        if like:
            self.initial = _settings_of(like)
        elif not self.is_bound:
            self.initial = {**self._likely_comparison(), "judge": runs.usual_judge(eval_set)}

    def _likely_comparison(self) -> dict[str, Any]:
        """What is not published yet, or else an example's other model, or else the latest changes."""
        latest, previous, *_ = *self.versions, None, None
        if self.has_changes:
            return {"version": DRAFT, "baseline_version": self.published or latest}
        if self.published not in (None, latest):
            return {"version": latest, "baseline_version": self.published}
        own = connections.model_names(self.draft.spec)
        others = [name for name, _ in self.models if is_scripted(name) and name not in own]
        if others and all(map(is_scripted, own)):
            return {"version": latest, "model": others[0], "baseline_version": latest}
        return {"version": latest, "baseline_version": previous}

    def clean(self) -> None:
        if self.cleaned_data.get("baseline_version") == "":
            self.cleaned_data["baseline_model"] = ""  # Its control is hidden.

    @property
    def candidate(self) -> Side:
        return Side(self.cleaned_data["version"], self.cleaned_data["model"])

    @property
    def baseline(self) -> Side | None:
        version = self.cleaned_data["baseline_version"]
        return Side(version, self.cleaned_data["baseline_model"]) if version else None

    @property
    def options(self) -> Options:
        return Options(**{name: self.cleaned_data[name] for name in Options.__dataclass_fields__})

    def spec_of(self, side: Side) -> TeamSpec:
        return self.versions[side.version].spec if isinstance(side.version, int) else self.draft.spec

    def add_refusal(self, refusal: Refused) -> None:
        name = (refusal.field or "").replace(".", "_")
        self.add_error(name if name in self.fields else None, str(refusal))


def _described(version: TeamVersion, is_published: bool) -> str:
    label = f"{version.label}, published" if is_published else version.label
    return f"{label}: {shorten(version.note, 50)}" if version.note else label


def _settings_of(run: EvalRun) -> dict[str, Any]:
    experiment, baseline = run.experiment, run.baseline_version
    return {
        "version": run.version.number or DRAFT,
        "model": run.model,
        "baseline_version": baseline and (baseline.number or DRAFT),
        "baseline_model": run.baseline_model,
        "repeat": run.repeat,
        "judge": "" if is_scripted(experiment.judge) else experiment.judge,
        "max_cost": experiment.max_cost,
        "concurrency": experiment.concurrency,
    }
