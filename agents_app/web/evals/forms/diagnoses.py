"""The form that starts a diagnosis, and what it says of the cost beforehand."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from django import forms

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.commands import Refused
from agents_app.engine.evals import cases
from agents_app.engine.evals.diagnosis import DEFAULT_FORKS, MAX_FORKS
from agents_app.engine.log.state import UsageTotals
from agents_app.engine.text import join_names
from agents_app.models import Diagnosis, EvalRun, Experiment
from agents_app.runtime import connections
from agents_app.runtime.evals import experiments
from agents_app.runtime.evals.diagnoses import Options, Subject
from agents_app.runtime.teams import server_checks
from agents_app.web.evals.forms.checks import ChecksField, StandInsField
from agents_app.web.evals.forms.rows import Document
from agents_app.web.figures import dollars
from agents_app.web.teams.forms.fields import ModelPicker, model_field

HEADROOM = 2  # The default cost limit is this many times the estimate, since a fork may take a longer path.


@dataclass(frozen=True)
class Estimate:
    forks: int
    model_calls: int  # if each fork made as many as the session did
    is_free: bool  # every model is scripted
    unpriced: list[str]  # the models whose price is not known
    cost: str  # of that many runs of the session; empty if that is not known
    limit: str
    at_once: int = Experiment().concurrency


class DiagnosisForm(forms.Form):
    expect = ChecksField(label="What should have happened", help_text="These checks are for the last turn.")
    reference_model = model_field(
        "None",
        label="Reference model",
        help_text="If runs from the start fail too, one agent at a time is put on this model.",
    )
    judge = model_field(
        "The team’s own model", help_text="Only a judge’s check or a simulated user needs one."
    )
    max_forks = forms.IntegerField(
        label="Most forks",
        min_value=1,
        max_value=MAX_FORKS,
        initial=DEFAULT_FORKS,
        help_text="It stops as soon as the evidence is clear, often after about 20.",
    )
    max_cost = forms.FloatField(
        label="Cost limit, in US dollars",
        required=False,
        min_value=0,
        widget=forms.NumberInput({"placeholder": "Twice the estimate"}),
    )
    tools = StandInsField(label="Stand-ins")

    use_required_attribute = False

    def __init__(
        self, subject: Subject, data: Any = None, files: Any = None, like: Diagnosis | None = None
    ) -> None:
        """The form starts with the settings of `like`, an earlier diagnosis of the same session."""
        super().__init__(data, files)
        self.subject = subject
        picker = cast(ModelPicker, self.fields["reference_model"].widget)
        picker.offered = connections.run_model_choices(subject.spec)
        if withheld := join_names(subject.withheld, 10):
            self.fields["tools"].help_text = (
                f"Forks never run {withheld}. A call that the session made gets the same result again. "
                "Any other call needs a stand-in, or its fork ends in an error."
            )
        else:
            del self.fields["tools"]
        if subject.attempt:  # Its case says what should have happened.
            del self.fields["expect"]
            self.initial = {"reference_model": _compared_model(subject)}
            if subject.attempt.case.spec.needs_judge:
                self.initial["judge"] = subject.attempt.experiment.judge
            else:
                del self.fields["judge"]
        if like:
            self.initial = _settings_of(like)
            # A limit that came from the estimate must follow the new settings, such as a dearer model.
            if self.initial["max_cost"] == self._default_limit(self.initial):
                self.initial["max_cost"] = None

    def options(self) -> Options:
        given = self.cleaned_data
        return Options(
            cases.parse_checks(given.get("expect", [])),
            cases.parse_stand_ins(given.get("tools", {})),
            given.get("judge", ""),
            given["reference_model"],
            given["max_forks"],
            self._limit(given),
        )

    def add_refusal(self, refusal: Refused) -> None:
        self.add_error(refusal.field if refusal.field in self.fields else None, str(refusal))

    def estimate(self) -> Estimate | None:
        """None while the number of forks is not valid."""
        given = {"max_forks": DEFAULT_FORKS, **self.initial}
        if self.is_bound:
            self.is_valid()
            given = self.cleaned_data
        if not (forks := given.get("max_forks")):
            return None
        fork_cost, limit, unpriced = self._fork_cost(given), self._limit(given), self._unpriced(given)
        return Estimate(
            forks,
            forks * self.subject.usage.model_calls,
            all(map(is_scripted, self._models(given))),
            unpriced,
            dollars(fork_cost * forks) if fork_cost else "",
            dollars(limit) if limit and not unpriced else "",
        )

    def _limit(self, given: Mapping[str, Any]) -> float | None:
        limit: float | None = given.get("max_cost")
        return self._default_limit(given) if limit is None else limit

    def _default_limit(self, given: Mapping[str, Any]) -> float | None:
        if self._unpriced(given) or not (cost := self._fork_cost(given)):
            return None
        return max(0.01, round(cost * int(given["max_forks"]) * HEADROOM, 2))

    def _fork_cost(self, given: Mapping[str, Any]) -> float | None:
        """The whole session on the dearer of its own models and the reference model, and a judge's call."""
        usage = self.subject.usage
        on_reference, on_judge = (_cost_on(given.get(key), usage) for key in ("reference_model", "judge"))
        if not usage.cost or on_reference is None or on_judge is None:
            return None
        return max(usage.cost, on_reference) + on_judge / usage.model_calls

    def _models(self, given: Mapping[str, Any]) -> set[str]:
        chosen = {given.get("reference_model", ""), given.get("judge", "")}
        return (connections.model_names(self.subject.spec) | chosen) - {""}

    def _unpriced(self, given: Mapping[str, Any]) -> list[str]:
        real = (name for name in sorted(self._models(given)) if not is_scripted(name))
        return list(filter(server_checks.lacks_price, real))


def _cost_on(model: str | None, usage: UsageTotals) -> float | None:
    """What these tokens would cost on a model. It is 0 without a model, and None without a price."""
    if not model:
        return 0
    price = server_checks.price_of(model)
    return (usage.input_tokens * price.input + usage.output_tokens * price.output) / 1e6 if price else None


def expectation_of(diagnosis: Diagnosis) -> list[Document]:
    """The checks of its last turn, as the initial value of a ChecksField."""
    return list(_case_of(diagnosis)["turns"][-1].get("expect", []))


def _case_of(diagnosis: Diagnosis) -> dict[str, Any]:
    return diagnosis.experiment.cases.get().spec.model_dump(mode="json", exclude_defaults=True)


def _settings_of(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "expect": expectation_of(diagnosis),
        "tools": _case_of(diagnosis).get("tools", {}),
        "judge": diagnosis.experiment.judge,
        "reference_model": diagnosis.reference_model,
        "max_forks": diagnosis.max_forks,
        "max_cost": diagnosis.experiment.max_cost,
    }


def _compared_model(subject: Subject) -> str:
    """The model that an eval's session was compared with or tried in place of, if that is another."""
    assert subject.attempt
    if (run := EvalRun.objects.filter(pk=subject.attempt.experiment_id).first()) is None:
        return ""
    model = run.baseline_model or experiments.default_judge((run.baseline_version or run.version).spec)
    return "" if connections.model_names(subject.spec) == {model} else model
