"""The forms that put an agent somewhere in a team: adding one, and moving one."""

import re
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from agents_app.engine.agents import kinds
from agents_app.engine.team.checks.tools import check_url
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.engine.team.state_keys import known_paths
from agents_app.engine.text import clean
from agents_app.runtime.teams import edits, positions
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.teams.positions import Destination, Slot
from agents_app.web import labels
from agents_app.web.labels import Term
from agents_app.web.teams.choices import ToolChoices
from agents_app.web.teams.forms.fields import NameField
from agents_app.web.teams.forms.suggestions import list_hint
from agents_app.web.widgets.fields import LITERAL, cards

STEP_ROLES = {
    mode: Term(f"agent that {labels.STEP_MODES[mode].label}", labels.STEP_MODES[mode].summary)
    for mode in ("chat", "single_turn", "task")
}
# The kinds that are not here are offered in the registry's words.
KIND_LABELS = {
    "tool": "tool step",
    "switch": "picks one (switch)",
    "loop": "repeats (loop)",
    "a2a": "remote agent (A2A)",
    "managed": "remote agent (hosted)",
}
WORKFLOW_NAMES = {"sequential": "steps", "parallel": "lanes", "loop": "repeat", "switch": "route"}
# The setting without which a kind cannot run. Only the chosen kind's is shown, by builder-dialogs.css.
FIRST_SETTINGS = {
    "switch": "state_key",
    "for_each": "items",
    "tool": "tool",
    "a2a": "url",
    "managed": "agent_id",
}


def describe(spec: TeamSpec, slot: Slot) -> str:
    """A slot in the words of a menu."""
    if slot.where == "beside":
        noun = "branch" if spec.parents[slot.anchor].kind == "switch" else "lane"
        return f"As the {noun} before that of {slot.anchor}"
    if slot.where != "inside":
        return f"{slot.where.capitalize()} {slot.anchor}"
    match spec.agents_by_name[slot.anchor].kind:
        case "llm":
            return f"Under {slot.anchor}"
        case "switch":
            return f"As a branch of {slot.anchor}"
        case "parallel":
            return f"As a lane of {slot.anchor}"
        case _:
            return f"As a step of {slot.anchor}"


class SpacedNameField(NameField):
    def to_python(self, value: Any) -> str:
        return re.sub(r"\s+", "_", super().to_python(value) or "")

    def validate(self, value: str) -> None:
        if value:
            super().validate(value)


class PlacingForm(forms.Form):
    """Asks for the case if the slot is among a switch's branches."""

    switch: AgentSpec | None = None
    usual_focus = "slot"

    def focus(self) -> None:
        """Put the cursor in the first field that needs attention."""
        name = next((name for name in self.fields if name in self.errors), self.usual_focus)
        self.fields[name].widget.attrs["autofocus"] = True

    def ask_for_case(self, target: Destination) -> None:
        self.switch = target.parent if target.needs_case else None
        if not self.switch:
            return
        self.fields["case"] = forms.CharField(
            label=f"It runs when {self.switch.state_key or 'the state key'} is",
            required=False,
            max_length=200,
            widget=forms.TextInput({"list": "known-cases", **LITERAL}),
        )
        if not self.switch.default:
            self.fields["is_default"] = forms.BooleanField(label="It runs for anything else", required=False)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        data.update(clean(data))
        if self.switch and "case" in data:
            taken = {case.casefold(): step for case, step in self.switch.cases.items()}
            if data["case"] and data.get("is_default"):
                self.add_error("case", "Enter a case or tick “anything else”, but not both.")
            elif not (data["case"] or data.get("is_default")):
                self.add_error("case", "Enter the value that leads to this branch.")
            elif step := taken.get(data["case"].casefold()):
                self.add_error("case", f"“{data['case']}” already leads to {step}.")
        return self.cleaned_data

    @property
    def chosen_case(self) -> str | None:
        """Empty for any other value, and None outside a switch."""
        return self.cleaned_data.get("case")


class AddForm(PlacingForm):
    name = SpacedNameField(required=False, widget=forms.TextInput(LITERAL))
    state_key = forms.CharField(
        label="Which state key picks the branch?",
        required=False,
        max_length=200,
        widget=forms.TextInput({"list": "known-paths", **LITERAL}),
    )
    items = forms.CharField(
        label="Which list does it work through?",
        required=False,
        max_length=200,
        widget=forms.TextInput({"list": "known-lists", **LITERAL}),
    )
    url = forms.CharField(
        label="Its address", required=False, max_length=500, widget=forms.TextInput(LITERAL)
    )
    agent_id = forms.CharField(
        label="The provider’s id for it", required=False, max_length=200, widget=forms.TextInput(LITERAL)
    )

    def __init__(self, draft: Draft, slot: Slot, data: QueryDict | None, initial: Document) -> None:
        self.spec, self.document = draft.spec, draft.document()
        self.target = positions.destination(self.spec, slot)
        roles = self._roles()
        if initial.get("role") not in roles:
            initial = {**initial, "role": next(iter(roles))}
        super().__init__(data, auto_id="add_%s", initial={**initial, "slot": str(slot)})
        self.known = known_paths(self.spec, self.target.holder or self.spec.agents_by_name[slot.anchor])
        self.fields["items"].help_text = list_hint(self.known)
        places = dict.fromkeys([*positions.slots(self.spec), slot])
        self.fields["slot"] = forms.ChoiceField(
            label="Where", required=False, choices=[(str(each), describe(self.spec, each)) for each in places]
        )
        self.fields["role"] = cards("What is it?", roles, shows_values=False)
        if caller := self.target.caller:
            self.fields["description"] = forms.CharField(
                label=f"When should {caller.name} use it?", required=False
            )
        else:
            tools = [(name, name) for name in ToolChoices(draft).offered("tool")]
            self.fields["tool"] = forms.ChoiceField(
                label="Which tool does it run?", required=False, choices=[("", "Choose it later"), *tools]
            )
        self.ask_for_case(self.target)
        self.usual_focus = (
            "slot" if "name" in initial else "name"
        )  # A name comes along with a change of place.

    @property
    def first_settings(self) -> list[tuple[str, forms.BoundField]]:
        return [(kind, self[field]) for kind, field in FIRST_SETTINGS.items() if field in self.fields]

    @property
    def known_cases(self) -> list[str]:
        """The values that the switch's key can have, and that lead nowhere yet."""
        if not self.switch or not (path := self.known.get(self.switch.state_key)):
            return []
        return [value for value in path.choices if value not in self.switch.cases]

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if name and (error := edits.check_name(self.document, name)):
            raise ValidationError(error)
        return name

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        role = data.get("role")
        if data.get("name") == "" and role:
            if role in (*WORKFLOW_NAMES, "for_each"):
                data["name"] = edits.free_name(self.document, WORKFLOW_NAMES.get(role, role))
            else:
                self.add_error("name", "Give it a name.")
        elif role == "tool" and data.get("tool") and data.get("name") == data["tool"]:
            self.add_error("name", "A step cannot have the name of its tool. Choose another name.")
        if role == "a2a" and data.get("url") and (error := check_url(data["url"])):
            self.add_error("url", f"That cannot be used: {error}")
        return data

    def entry(self) -> Document:
        """The new agent, as a team file would have it."""
        data, role = self.cleaned_data, self.cleaned_data["role"]
        agent = {field: data.get(field) for field in ("name", "description", FIRST_SETTINGS.get(role, ""))}
        if role in labels.MODES:
            agent["mode"] = None if role == "chat" else role
        else:
            agent["kind"] = role
            if self.target.caller and (self.target.is_called or not kinds.get(role).default_mode):
                agent["mode"] = "single_turn"
        return {field: value for field, value in agent.items() if value}

    def _roles(self) -> dict[str, Term]:
        """What fits the slot, the likeliest first."""
        caller, parent = self.target.caller, self.target.parent
        roles = dict(labels.MODES if caller else STEP_ROLES)
        if self.target.is_called:
            del roles["task"], roles["chat"]
        elif (caller and caller.mode == "single_turn") or (parent and parent.kind == "for_each"):
            del roles["chat"]
        for name, kind in sorted(kinds.by_name().items(), key=lambda item: item[1].is_remote):
            if name != "llm" and not (caller and name == "tool"):
                roles[name] = Term(KIND_LABELS.get(name, kind.label), kind.summary)
        return roles


class MoveForm(PlacingForm):
    TOP = "/"  # No slot is written like this.

    def __init__(self, spec: TeamSpec, name: str, targets: list[Slot], data: QueryDict | None) -> None:
        super().__init__(data, auto_id="move_%s")
        self.targets = {str(slot): slot for slot in targets}
        places = [(text, describe(spec, slot)) for text, slot in self.targets.items()]
        agent = spec.agents_by_name[name]
        if name != spec.root and agent.kind != "tool" and not agent.is_remote:
            places.append((self.TOP, "To the top, as the team’s lead"))
        owner = spec.parents.get(name)
        self.needed_by = owner if owner and positions.is_needed_by(owner, name) else None
        self.has_places = bool(places)
        self.fields["slot"] = forms.ChoiceField(
            label="Where to?",
            choices=places,
            error_messages={"invalid_choice": f"{name} cannot go there. Choose one of these places."},
        )
        if data and (slot := self.targets.get(data.get("slot", ""))):
            if (target := positions.destination(spec, slot)).parent is not owner:  # A branch keeps its case.
                self.ask_for_case(target)
            self.usual_focus = "case" if self.switch else "slot"
