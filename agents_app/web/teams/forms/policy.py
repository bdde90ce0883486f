"""The fields for an agent's delegation policy, guards and hooks. Each is a GroupsField."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.datastructures import MultiValueDict

from agents_app.engine.policy.delegation_rules import REFUSAL
from agents_app.engine.team.spec import DISPATCH, AgentSpec, Rule, TeamSpec
from agents_app.engine.text import counted
from agents_app.runtime.teams import edits
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.tools.catalog import python_functions
from agents_app.web.labels import HOOK_POINTS, MEMORIES, Term
from agents_app.web.teams.forms.base import set_or_drop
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
    context = number(forms.IntegerField, label="Last messages shown", min_value=0, max_value=200)
    memory = forms.ChoiceField(label="It remembers", choices=list(MEMORIES.items()))
    required = forms.BooleanField(label="Must run before any answer", required=False)
    require_confirmation = forms.BooleanField(label="Ask me each time", required=False)
    deny = forms.BooleanField(label="Denied", required=False)


class RuleField(GroupsField):
    """The rule that each of an agent's callers has for it. It is stored with the caller."""

    template = "teams/widgets/rule.html"

    def __init__(self, spec: TeamSpec, agent: AgentSpec) -> None:
        super().__init__(label="Rules for delegating to it")
        self.agent = agent
        self.rules = {each.name: each.delegation.rule(agent.name) for each in delegators(spec, agent)}

    def stored_groups(self, value: Any) -> list[Group]:
        return [self._group(caller) for caller in self.rules]

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        posted = data.getlist("rule-caller")
        callers = dict.fromkeys([*self.rules, *posted])
        return [self._group(caller, data if caller in posted else None) for caller in callers]

    def assemble(self, groups: list[Group]) -> dict[str, dict[str, Any]]:
        return {group.title: group.values() for group in groups if group.title in self.rules}

    def _group(self, caller: str, data: Any = None) -> Group:
        rule = self.rules.get(caller, Rule())
        group = RuleGroup(caller, (caller,), f"rule-{caller}", data=data, initial=rule.model_dump())
        if self.agent.kind != "llm" and not rule.max_steps:
            del group.fields["max_steps"]  # Only an agent with a model makes model calls of its own.
        return group


class DelegationField(GroupsField):
    """How an agent delegates. Its rules are listed here, and edited in the form of each delegate."""

    template = "teams/widgets/delegation.html"

    def __init__(self, agent: AgentSpec, urls: dict[str, str]) -> None:
        """`urls` leads to each delegate's rule. A former delegate's rule is listed until it is removed."""
        super().__init__(label="Delegation policy")
        self.rules = agent.delegation.rules
        self.former = [name for name in self.rules if name not in urls]
        self.delegates = [
            (name, url, " · ".join(rule_summary(agent.delegation.rule(name)))) for name, url in urls.items()
        ]

    def stored_groups(self, value: Any) -> list[Group]:
        return [_policy_group(initial=value), *map(_former_rule_group, self.former)]

    def typed_groups(self, data: MultiValueDict[str, str]) -> list[Group]:
        kept = [name for name in self.former if name in data.getlist("delegation-former")]
        return [_policy_group(data=data), *(_former_rule_group(name, data) for name in kept)]

    def assemble(self, groups: list[Group]) -> dict[str, Any]:
        policy, *kept = groups
        removed = set(self.former).difference(group.title for group in kept)
        rules = {name: rule.model_dump() for name, rule in self.rules.items() if name not in removed}
        return policy.values() | {"rules": rules}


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


def delegators(spec: TeamSpec, agent: AgentSpec) -> list[AgentSpec]:
    """The agents that can delegate to `agent`, and so may have a rule for it."""
    parent = spec.parents.get(agent.name) if agent.is_delegate else None
    return [
        other
        for other in spec.agents
        if other.kind == "llm" and (other is parent or agent.name in other.agent_tools)
    ]


def put_rules(document: Document, delegate: str, by_caller: dict[str, dict[str, Any]]) -> None:
    """A rule keeps its position, because the prompt names required delegates in that order."""
    for caller, values in by_caller.items():
        rules = edits.entry(document, caller).setdefault("delegation", {}).setdefault("rules", {})
        set_or_drop(rules, delegate, None if Rule(**values) == Rule() else values)


def rule_summary(rule: Rule) -> list[str]:
    parts = {
        "denied": rule.deny,
        "required": rule.required,
        "needs approval": rule.require_confirmation,
        f"at most {counted(rule.max_steps or 0, 'model call')}": rule.max_steps,
        f"sees {counted(rule.context, 'message')}": rule.context,
        "remembers": rule.memory != "none",
        "adds a text": rule.append,
    }
    return [text for text, applies in parts.items() if applies]


def _policy_group(**source: Any) -> Group:
    return PolicyGroup("The policy", (), "delegation", **source)


def _former_rule_group(name: str, data: Any = None) -> Group:
    return Group(name, ("rules", name), f"former-{name}", data=data)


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
                choices=[("", "None"), *((n, n if n in offered else f"{n} (missing)") for n in names)],
                help_text=hooks[chosen].description.partition("\n")[0] if chosen in offered else "",
            )
    return group
