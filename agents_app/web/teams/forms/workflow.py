"""The builder's fields for workflows and tool steps."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.engine.team.state_keys import known_paths
from agents_app.runtime.teams.documents import Document
from agents_app.web.teams.forms.base import set_or_drop
from agents_app.web.teams.forms.fields import ValuesField, as_row_text, number
from agents_app.web.teams.forms.suggestions import PLACEHOLDER_PICKER, ListName, list_hint, picker
from agents_app.web.widgets.controls import TextOrJson
from agents_app.web.widgets.fields import PairRowsField

RUN_NOTHING = "/"  # No agent has this name.


class CasesField(PairRowsField):
    def __init__(self, steps: list[str], **kwargs: Any) -> None:
        super().__init__("case", **kwargs)
        self.widget.options = steps
        self.widget.name_attrs = picker("values")
        # A redraw leaves rows as they are typed, unless their id changes. It must when the steps do.
        self.widget.attrs["id"] = "-".join(["id_cases", *steps])

    def validate(self, value: dict[str, str]) -> None:
        for case, step in value.items():
            if not step:
                raise ValidationError(f"Choose the step for “{case}”.")


class UntilWidget(forms.MultiWidget):
    template_name = "teams/widgets/until.html"

    def __init__(self) -> None:
        key = {"aria-label": "State key", "placeholder": "A state key", **picker("paths")}
        equals = {"aria-label": "Value that ends the loop", "placeholder": "A value", **picker("values")}
        super().__init__({"key": forms.TextInput(key), "equals": forms.TextInput(equals)})

    def decompress(self, value: Document | None) -> list[str]:
        return [value["key"], as_row_text(value["equals"])] if value else ["", ""]


class UntilField(forms.Field):
    widget = UntilWidget

    def to_python(self, value: Any) -> Document | None:
        key, equals = ((text or "").strip() for text in value)
        if key and not equals:
            raise ValidationError(f"Give the value of “{key}” that ends the loop.")
        if equals and not key:
            raise ValidationError("Give the state key to test.")
        return {"key": key, "equals": TextOrJson().read(equals)} if key else None


def fields(spec: TeamSpec, agent: AgentSpec) -> dict[str, forms.Field]:
    arguments = ValuesField("parameter", help_text="Type { in a value to fill it from state.")
    arguments.widget.value_attrs = PLACEHOLDER_PICKER
    items = _path("Which list does it work through?", "lists", "A path to a list in state")
    if agent.kind == "for_each":
        items.help_text = list_hint(known_paths(spec, agent), agent.output_key)
    return {
        "max_iterations": number(forms.IntegerField, label="Most rounds in a turn"),
        "until": UntilField(
            label="End sooner when",
            required=False,
            help_text="It is tested after each round. A step with the exit_loop tool can end the loop too.",
        ),
        "result": _path("What does it answer with?", "paths", "The answer of its last step"),
        "items": items,
        "concurrency": number(forms.IntegerField, label="Items at a time"),
        "max_items": number(
            forms.IntegerField, label="Most items", help_text="A longer list fails before any item starts."
        ),
        "state_key": _path("Which state key picks the step?", "paths", "A state key, or a path into one"),
        "cases": CasesField(
            agent.members,
            label="Which step runs in which case?",
            help_text="A case is named by the value that the state key then has.",
        ),
        "default": forms.ChoiceField(
            label="For anything else",
            required=False,
            choices=[
                *((name, f"Run {name}") for name in agent.members),
                (RUN_NOTHING, "Run nothing"),
                ("", _failure_label(spec, agent)),
            ],
        ),
        "arguments": arguments,
    }


def initial(agent: AgentSpec) -> Document:
    """The values that these fields show differently from the team file."""
    default = agent.default or (RUN_NOTHING if agent.skip_unmatched else "")
    return {"default": default, "sub_agents": agent.members}


def tested_path(agent: AgentSpec, unapplied: Document) -> str:
    """The path that a switch or a loop looks at. A loop's counts before a value has been given for it."""
    if kept := unapplied.get("until"):
        return "".join(kept["typed"].get("until_key", ())).strip()
    return agent.until.key if agent.until else agent.state_key


def put_branches(entry: Document, agent: AgentSpec, name: str, value: Any) -> None:
    """Store a switch's `cases` or `default`. A step that neither names any longer stays one of its steps."""
    if name == "default":
        entry["skip_unmatched"] = value == RUN_NOTHING
    set_or_drop(entry, name, None if value == RUN_NOTHING else value)
    kept = {*agent.sub_agents, *entry.get("cases", {}).values(), entry.get("default")}
    if not kept.issuperset(agent.members):
        entry["sub_agents"] = agent.members


def put_steps(entry: Document, agent: AgentSpec, ticked: list[str]) -> None:
    """Store `sub_agents`, in their present order. A switch loses the cases of a step that is unticked."""
    entry["sub_agents"] = [name for name in dict.fromkeys([*agent.members, *ticked]) if name in ticked]
    entry["cases"] = {case: step for case, step in agent.cases.items() if step in ticked}
    set_or_drop(entry, "default", agent.default if agent.default in ticked else None)


def _path(label: str, suggests: ListName, placeholder: str) -> forms.CharField:
    widget = forms.TextInput({"placeholder": placeholder, **picker(suggests)})
    return forms.CharField(label=label, required=False, widget=widget)


def _failure_label(spec: TeamSpec, agent: AgentSpec) -> str:
    """A failure rises through workflows until it reaches a for_each, a delegate's caller or the turn."""
    for _ in spec.agents:  # A draft may have a cycle.
        if (caller := spec.callers.get(agent.name)) is None:
            break
        if caller.kind == "for_each":
            return "Fail the item"
        if not caller.is_workflow and (agent.is_delegate or agent.name in caller.agent_tools):
            return f"Fail, and tell {caller.name}"
        agent = caller
    return "Fail the turn"
