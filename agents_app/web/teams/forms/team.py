"""The form for a team's settings."""

from typing import Any

from django import forms

from agents_app.engine.team.checks.references import delegates
from agents_app.engine.team.spec import Limits
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import Draft
from agents_app.web.teams.forms.base import DraftForm, set_or_drop
from agents_app.web.teams.forms.compaction import CompactionField
from agents_app.web.teams.forms.fields import ValuesField, model_field, number
from agents_app.web.teams.forms.policy import SYNTAX, GuardsField
from agents_app.web.teams.forms.suggestions import picker
from agents_app.web.widgets.fields import ProseField


class TeamForm(DraftForm):
    name = forms.CharField(max_length=200, error_messages={"required": "A team needs a name."})
    model = model_field("None yet", label="Default model")
    description = ProseField(label="What is the team for?")
    root = forms.ChoiceField()  # Declared for its place in the order.
    state = ValuesField(
        "key",
        label="Starting state",
        help_text="Instructions read it as {key}. Numbers and JSON keep their type unless they are quoted.",
    )
    timezone = forms.CharField(
        label="Time zone",
        required=False,
        widget=forms.TextInput({"placeholder": "UTC", **picker("zones")}),
        help_text="For {today} and {now} in instructions.",
    )
    model_calls = number(forms.IntegerField, label="Model calls in a turn", help_text="Across all agents.")
    transfers = number(forms.IntegerField, label="Hand-overs in a turn")
    identical_calls = number(
        forms.IntegerField, label="Identical calls in a row", help_text="With identical results."
    )
    cost = number(
        forms.FloatField,
        label="Ask before spending more than",
        help_text="US dollars in a session. A reply that is cut off has no price, and is not counted.",
    )

    def __init__(self, draft: Draft) -> None:
        spec = draft.spec
        super().__init__(
            draft, draft.team, spec.model_dump(exclude={"agents", "tools"}) | spec.limits.model_dump()
        )
        names = dict.fromkeys([spec.root, *spec.agents_by_name])
        self.fields["root"] = forms.ChoiceField(
            label="Who gets the first message?", choices=[(n, n) for n in names]
        )
        self.fields["compaction"] = CompactionField()
        callables = [
            name
            for agent in spec.agents
            for name in [*agent.tools, agent.tool, *delegates(spec, agent)]
            if name
        ]
        self.fields["guards"] = GuardsField(callables, label="Guards on every agent", help_text=SYNTAX)

    def put(self, document: Document, name: str, value: Any) -> None:
        set_or_drop(
            document.setdefault("limits", {}) if name in Limits.model_fields else document, name, value
        )
