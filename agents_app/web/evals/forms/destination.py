"""The form that chooses the set for some new cases: one of the team's, or a new one."""

from typing import Any, cast

from django import forms

from agents_app.engine.text import counted
from agents_app.models import EvalSet, Team
from agents_app.runtime.evals import sets

NEW = "new"


class DestinationForm(forms.Form):
    """Render it with evals/forms/destination.html."""

    use_required_attribute = False

    eval_set = forms.ChoiceField(
        label="Eval set", error_messages={"invalid_choice": "That set no longer exists. Choose another."}
    )
    name = forms.CharField(label="Name of the new set", max_length=200, required=False)

    def __init__(self, team: Team, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.team = team
        found = sets.with_sizes(team.eval_sets.all())
        self.sets = {str(each.pk): each for each, _ in found}
        choices = [(str(each.pk), f"{each.name} ({counted(size, 'case')})") for each, size in found]
        cast(forms.ChoiceField, self.fields["eval_set"]).choices = [*choices, (NEW, "A new set")]

    @property
    def chosen(self) -> EvalSet | None:
        """None for a new set."""
        return self.sets.get(self.cleaned_data["eval_set"])
