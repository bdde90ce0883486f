"""The guards of an agent or of the team, a row for each."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.datastructures import MultiValueDict

from agents_app.web.teams.forms.groups import Group, GroupsField
from agents_app.web.widgets.text import LITERAL, ProseField

PLACES = {"input": "What it is sent", "output": "What it says", "tool": "The arguments of its calls"}
ACTIONS = {"block": "Block it", "redact": "Redact the match", "confirm": "Ask me"}
SYNTAX = "A pattern is a regular expression in RE2 syntax, found anywhere in the text. (?i) ignores case."


class GuardRow(Group):
    at = forms.ChoiceField(label="Watch", choices=list(PLACES.items()))
    action = forms.ChoiceField(label="On a match", choices=list(ACTIONS.items()))
    matches = ProseField(
        label="Pattern",
        max_length=2000,
        widget=forms.Textarea({"rows": 1, "placeholder": r"X\d{7}", **LITERAL}),
    )
    tool = forms.CharField(label="Tool or delegate", required=False, widget=forms.Select)
    argument = forms.CharField(
        required=False, max_length=200, widget=forms.TextInput({"placeholder": "Any", **LITERAL})
    )
    message = ProseField(label="Message")

    def clean_matches(self) -> str:
        # A line break that came with a paste cannot be seen, and would keep the guard from matching.
        if not (pattern := str(self.cleaned_data["matches"]).strip("\n")):
            raise ValidationError("Give it a pattern, or remove it.")
        return pattern

    def values(self) -> dict[str, Any]:
        values = super().values()
        hidden = () if values["at"] == "tool" else ("tool", "argument")
        return {name: value for name, value in values.items() if name not in hidden}


class GuardsField(GroupsField):
    """Rows share their input names, and are told apart by their order."""

    template = "teams/widgets/guards.html"

    def __init__(self, callables: list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.callables = callables

    @property
    def blank(self) -> Group:
        return self._row(0, initial={})

    def stored_groups(self, value: Any) -> list[Group]:
        return [self._row(index, initial=guard) for index, guard in enumerate(value)]

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        names = [f"guards-{name}" for name in GuardRow.base_fields]
        rows = zip(*map(data.getlist, names), strict=False)
        return [self._row(index, data=dict(zip(names, row, strict=True))) for index, row in enumerate(rows)]

    def assemble(self, groups: list[Group]) -> list[dict[str, Any]]:
        return [group.values() for group in groups]

    def _row(self, index: int, **source: Any) -> Group:
        row = GuardRow(f"Guard {index + 1}", (index,), "guards", **source)
        names = dict.fromkeys(filter(None, [*self.callables, row["tool"].value()]))
        row.fields["tool"].widget.choices = [("", "Any"), *((name, name) for name in names)]
        return row
