"""The fields for an agent's delegation policy, guards and hooks. Each is a GroupsField."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.datastructures import MultiValueDict

from agents_app.engine.policy.delegation_rules import REFUSAL
from agents_app.engine.team.spec import DISPATCH, Rule
from agents_app.runtime.tools.catalog import python_functions
from agents_app.web.labels import HOOK_POINTS, MEMORIES, Term
from agents_app.web.teams.forms.fields import number
from agents_app.web.teams.forms.groups import Group, GroupsField
from agents_app.web.widgets.fields import LITERAL, ProseField, cards

STYLES = {
    "named": Term("a tool for each", "Each delegate is a tool, with its own arguments."),
    "dispatcher": Term("one tool for all", f"It calls {DISPATCH}(name, task). The roster is in its prompt."),
}
PLACES = {"input": "What it is sent", "output": "What it says", "tool": "The arguments of its calls"}
ACTIONS = {"block": "Block it", "redact": "Redact the match", "confirm": "Ask me"}
SYNTAX = "A pattern is a regular expression in RE2 syntax, found anywhere in the text. (?i) ignores case."


class PolicyGroup(Group):
    style = cards("How does it call its delegates?", STYLES)
    max_per_turn = number(forms.IntegerField, label="Most delegations in a turn", min_value=0, max_value=1000)
    refusal = ProseField(
        label="What it is told over that limit", widget=forms.Textarea({"rows": 1, "placeholder": REFUSAL})
    )


class RuleGroup(Group):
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
        """`ruled` names the agents with a rule. A former delegate's rule is shown until it is removed."""
        super().__init__(label="Delegation policy")
        self.delegates, self.ruled = delegates, ruled

    def stored_groups(self, value: Any) -> list[Group]:
        rules = value["rules"]
        names = dict.fromkeys([*self.delegates, *rules])
        return [_policy_group(initial=value), *(_rule_group(name, initial=rules.get(name)) for name in names)]

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        posted = data.getlist("delegation-delegate")
        names = dict.fromkeys([*self.delegates, *posted])
        return [
            _policy_group(data=data),
            *(_rule_group(name, data=data if name in posted else None) for name in names),
        ]

    def assemble(self, groups: list[Group]) -> dict[str, Any]:
        policy, *rule_groups = groups
        rules = {group.title: group.values() for group in rule_groups if Rule(**group.values()) != Rule()}
        in_order = dict.fromkeys([*self.ruled, *rules])  # The prompt names required delegates in this order.
        return policy.values() | {"rules": {name: rules[name] for name in in_order if name in rules}}


class GuardGroup(Group):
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
        # A pasted line break is invisible, and would keep the guard from matching.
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
        names = [f"guards-{name}" for name in GuardGroup.base_fields]
        rows = zip(*map(data.getlist, names), strict=False)
        return [self._row(index, data=dict(zip(names, row, strict=True))) for index, row in enumerate(rows)]

    def assemble(self, groups: list[Group]) -> list[dict[str, Any]]:
        return [group.values() for group in groups]

    def _row(self, index: int, **source: Any) -> Group:
        row = GuardGroup(f"Guard {index + 1}", (index,), "guards", **source)
        names = dict.fromkeys(filter(None, [*self.callables, row["tool"].value()]))
        row.fields["tool"].widget.choices = [("", "Any"), *((name, name) for name in names)]
        return row


class HooksField(GroupsField):
    template = "teams/widgets/hooks.html"

    def stored_groups(self, value: Any) -> list[Group]:
        return [_hooks_group(initial=value)]

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        return [_hooks_group(data=data)]

    def assemble(self, groups: list[Group]) -> dict[str, Any]:
        return groups[0].values()


def _policy_group(**source: Any) -> Group:
    return PolicyGroup("The policy", (), "delegation", **source)


def _rule_group(name: str, *, data: Any = None, initial: Any = None) -> Group:
    return RuleGroup(name, ("rules", name), f"rule-{name}", data=data, initial=initial or Rule().model_dump())


def _hooks_group(**source: Any) -> Group:
    """A select for each hook point that has a choice. A chosen hook that this server lacks stays listed."""
    group, hooks = Group("Hooks", (), "hooks", **source), python_functions().hooks
    for point, label in HOOK_POINTS.items():
        chosen = group.data.get(group.add_prefix(point)) or group.initial.get(point)
        offered = sorted(name for name, hook in hooks.items() if hook.point == point)
        if names := dict.fromkeys(filter(None, [*offered, chosen])):
            group.fields[point] = forms.ChoiceField(
                label=label,
                required=False,
                choices=[("", "None"), *((name, name) for name in names)],
                help_text=hooks[chosen].description.partition("\n")[0] if chosen in offered else "",
            )
    return group
