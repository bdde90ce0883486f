"""The form for a new team, which starts from one agent, a pattern or an example."""

from dataclasses import dataclass

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean_text
from agents_app.models import Team
from agents_app.runtime.teams import edits, examples, repository
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.server_checks import ready_model
from agents_app.web import canvas

BLANK = "blank"


@dataclass(frozen=True)
class Start:
    """A card that a team can start from."""

    value: str
    label: str
    summary: str
    document: Document

    @classmethod
    def of(cls, value: str, document: Document) -> "Start":
        return cls(value, document["name"], document["description"], document)

    @property
    def drawing(self) -> canvas.Drawing:
        return canvas.draw(TeamSpec.model_validate(self.document))


class NewTeamForm(forms.Form):
    name = forms.CharField(
        max_length=200,
        required=False,
        widget=forms.TextInput({"autofocus": True}),
        help_text="Without one, the team is named after what it starts from.",
    )

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data)
        blank = Start(
            BLANK, "A single agent", "One lead, to which you add the rest.", edits.blank("New team", "")
        )
        self.patterns = [blank, *(Start.of(name, team) for name, team in examples.starters().items())]
        self.examples = [Start.of(team["name"], team) for team in examples.documents()]
        self.starts = {start.value: start for start in (*self.patterns, *self.examples)}
        self.fields["start"] = forms.ChoiceField(
            choices=[(value, value) for value in self.starts], initial=BLANK
        )

    @property
    def has_chosen_example(self) -> bool:
        return any(start.value == self["start"].value() for start in self.examples)

    def clean_name(self) -> str:
        name = clean_text(self.cleaned_data["name"])
        if Team.objects.filter(name=name).exists():
            raise ValidationError(f"There is already a team named “{name}”.")
        return name

    def document(self) -> Document:
        """An example keeps its scripted model. Any other start gets the first model that is ready."""
        start = self.starts[self.cleaned_data["start"]].document
        name = self.cleaned_data["name"] or repository.free_name(start["name"])
        return edits.with_new_team_settings(
            {**start, "name": name, "model": start.get("model") or ready_model() or ""}
        )
