"""An agent's delegation policy, with the rule of each of its delegates."""

from typing import Any

from django import forms
from django.utils.datastructures import MultiValueDict

from agents_app.engine.policy.delegation_rules import REFUSAL
from agents_app.engine.team.spec import DISPATCH, Rule
from agents_app.web.teams.forms.fields import number
from agents_app.web.teams.forms.groups import Group, GroupsField
from agents_app.web.widgets.choices import cards
from agents_app.web.widgets.text import ProseField
from agents_app.web.words import MEMORIES, Term

STYLES = {
    "named": Term("a tool for each", "Each delegate is a tool, with its own arguments."),
    "dispatcher": Term("one tool for all", f"It calls {DISPATCH}(name, task). The roster is in its prompt."),
}


class Policy(Group):
    style = cards("How does it call its delegates?", STYLES)
    max_per_turn = number(forms.IntegerField, label="Most delegations in a turn", min_value=0, max_value=1000)
    refusal = ProseField(
        label="What it is told past that", widget=forms.Textarea({"rows": 1, "placeholder": REFUSAL})
    )


class Terms(Group):
    append = ProseField(label="Add to each request")
    max_steps = number(forms.IntegerField, label="Most model calls", min_value=1, max_value=1000)
    context = number(forms.IntegerField, label="Last messages shown to it", min_value=0, max_value=200)
    memory = forms.ChoiceField(label="It remembers", choices=list(MEMORIES.items()))
    required = forms.BooleanField(label="Must run before any answer", required=False)
    require_confirmation = forms.BooleanField(label="Ask me each time", required=False)
    deny = forms.BooleanField(label="Denied", required=False)


class DelegationField(GroupsField):
    template = "teams/widgets/delegation.html"

    def __init__(self, delegates: list[str], ruled: list[str]) -> None:
        """`ruled` have a rule now. One of them that is no delegate is shown until it is removed."""
        super().__init__(label="Delegation policy")
        self.delegates, self.ruled = delegates, ruled

    def stored_groups(self, value: Any) -> list[Group]:
        rules = value["rules"]
        names = dict.fromkeys([*self.delegates, *rules])
        return [_policy(initial=value), *(_terms(name, initial=rules.get(name)) for name in names)]

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        posted = data.getlist("delegation-delegate")
        names = dict.fromkeys([*self.delegates, *posted])
        return [_policy(data=data), *(_terms(name, data=data if name in posted else None) for name in names)]

    def assemble(self, groups: list[Group]) -> dict[str, Any]:
        policy, *terms = groups
        rules = {group.title: group.values() for group in terms if Rule(**group.values()) != Rule()}
        in_order = dict.fromkeys([*self.ruled, *rules])  # The prompt names required delegates in this order.
        return policy.values() | {"rules": {name: rules[name] for name in in_order if name in rules}}


def _policy(**source: Any) -> Group:
    return Policy("The policy", (), "delegation", **source)


def _terms(name: str, *, data: Any = None, initial: Any = None) -> Group:
    return Terms(name, ("rules", name), f"rule-{name}", data=data, initial=initial or Rule().model_dump())
