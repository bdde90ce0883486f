"""The fields for checks and for stand-ins, which cases, “Add to evals” and “Find the cause” share.

    expect = ChecksField(label="Checks")        # cleans to a list of documents, for `cases.parse_checks`
    tools = StandInsField(label="Stand-ins")    # cleans to a case's `tools`, as a document

Render each with `as_field_group`, and include evals/forms/row_templates.html once, with `editor` set to a
`RowEditor`. That brings the script, the styles and the names to offer.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django import forms

from agents_app.engine.evals import cases, checks
from agents_app.engine.files.references import MAX_RESULT_FILES
from agents_app.engine.team import placeholders, state_keys
from agents_app.engine.team.spec import TeamSpec
from agents_app.web.evals.forms.files import FilesField
from agents_app.web.evals.forms.rows import Document, Kind, RowsField, RowType, TextField, ValueField
from agents_app.web.teams.forms.fields import ValuesField
from agents_app.web.widgets.fields import LITERAL


def name_field(label: str, offers: str) -> forms.CharField:
    """`offers` is a key of `RowEditor.names`. Any name is accepted, since another version may have it."""
    attrs = {"list": f"known-{offers}", "placeholder": label, "autocomplete": "off", **LITERAL}
    return forms.CharField(label=label, widget=forms.TextInput(attrs))


def values_field(label: str, noun: str, offers: str, **kwargs: Any) -> ValuesField:
    field = ValuesField(noun, label=label, **kwargs)
    field.widget.name_attrs = {"list": f"known-{offers}"}
    return field


def text_field(label: str, example: str = "", *, is_code: bool = False, **kwargs: Any) -> TextField:
    field = TextField(label=label, is_code=is_code, **{"required": True, **kwargs})
    field.widget.attrs["placeholder"] = example or label
    return field


def _value(label: str, **kwargs: Any) -> ValueField:
    field = ValueField(label=label, **kwargs)
    field.widget.attrs["placeholder"] = "Text, a number or JSON"
    return field


def _amount(label: str, example: str, *, required: bool = True, **kwargs: Any) -> forms.FloatField:
    widget = forms.NumberInput({"placeholder": example})
    return forms.FloatField(label=label, min_value=0, required=required, widget=widget, **kwargs)


def _arguments(label: str) -> ValuesField:
    return values_field(label, "argument", "arguments")


def _averaged() -> forms.BooleanField:
    return forms.BooleanField(label="Score the mean of the case’s turns", required=False)


class NamesField(RowsField):
    """Cleans to a list of names."""

    def as_documents(self, initial: Any) -> Iterable[Document]:
        return [{"name": name} for name in initial]

    def to_python(self, value: Any) -> list[str]:
        return [document["name"] for document in super().to_python(value)]


STEPS = RowType("step", {"step": Kind("Step", {"name": name_field("Tool or agent", "callees")})})
CALLS = RowType(
    "call",
    {"call": Kind("Call", {"calls": name_field("Tool", "callees"), "with": _arguments("With exactly")})},
)

_ANSWER, _JUDGE, _WORK, _LIMITS = "The answer", "A judge model", "Calls and state", "Limits"
_MATCHES = {
    "exact": "Exactly these, in this order",
    "in_order": "These in this order, and perhaps others",
    "any_order": "These in any order, and perhaps others",
}

CHECKS = RowType(
    "check",
    {
        "contains": Kind("Contains", {"contains": text_field("Text", "Text, such as 30 days")}, _ANSWER),
        "not_contains": Kind("Does not contain", {"not_contains": text_field("Text")}, _ANSWER),
        "equals": Kind("Equals", {"equals": _value("Answer", required=True)}, _ANSWER),
        "matches": Kind(
            "Matches a pattern", {"matches": text_field("Pattern", r"\b\d+ days\b", is_code=True)}, _ANSWER
        ),
        "similar_to": Kind(
            "Has similar words to",
            {
                "similar_to": text_field("Reference answer"),
                "at_least": _amount("Lowest score, from 0 to 1", "0.8", required=False, max_value=1),
                "averaged": _averaged(),
            },
            _ANSWER,
        ),
        "judge": Kind(
            "Judge: a criterion",
            {"judge": text_field("Criterion", "A criterion, such as: Declines politely.")},
            _JUDGE,
        ),
        "agrees_with": Kind("Judge: agrees with", {"agrees_with": text_field("Reference answer")}, _JUDGE),
        "calls": Kind("Calls", {"calls": name_field("Tool", "tools"), "with": _arguments("With")}, _WORK),
        "never_calls": Kind(
            "Never calls", {"never_calls": name_field("Tool", "tools"), "with": _arguments("With")}, _WORK
        ),
        "delegates_to": Kind("Delegates to", {"delegates_to": name_field("Agent", "agents")}, _WORK),
        "order": Kind(
            "Goes in this order",
            {"order": NamesField(STEPS, label="Tools and agents", required=True, initial=["", ""])},
            _WORK,
        ),
        "trajectory": Kind(
            "Makes these calls",
            {
                "trajectory": RowsField(CALLS, label="Calls"),
                "match": forms.ChoiceField(label="Calls that pass", choices=_MATCHES),
                "ignore_arguments": forms.BooleanField(label="Ignore the arguments", required=False),
                "at_least": _amount("Lowest score, from 0 to 1", "1", required=False, max_value=1),
                "averaged": _averaged(),
            },
            _WORK,
            is_skipped_if_blank=False,
        ),
        "state": Kind(
            "Leaves in the state",
            {"state": name_field("State key", "keys"), "equals": _value("Value", required=True)},
            _WORK,
        ),
        "max_model_calls": Kind(
            "Model calls, at most", {"max_model_calls": _amount("Model calls", "6", step_size=1)}, _LIMITS
        ),
        "max_cost": Kind("US dollars, at most", {"max_cost": _amount("US dollars", "0.05")}, _LIMITS),
        "max_seconds": Kind("Seconds, at most", {"max_seconds": _amount("Seconds", "30")}, _LIMITS),
    },
    checks.kind_of,
    lambda document: cases.parse_checks([document]),
)


def _stand_in(label: str, name: str, outcome: forms.Field) -> Kind:
    tool = name_field("Tool or remote member", "stand-ins")
    state = values_field("It also writes", "state key", "keys")
    return Kind(label, {"tool": tool, name: outcome, "state": state, "files": FilesField(MAX_RESULT_FILES)})


def _kind_of_stand_in(document: Document) -> str:
    """A row holds one line, so a result with deeper parts or with unusual names is edited as JSON."""
    match document:
        case {"error": _}:
            return "error"
        case {"result": dict(fields)} if fields and all(map(str.isidentifier, fields)):
            return "result" if any(isinstance(each, dict | list) for each in fields.values()) else "fields"
    return "result"


STAND_INS = RowType(
    "stand-in",
    {
        "result": _stand_in("A tool gives a value", "result", _value("Result")),
        "fields": _stand_in("A tool gives fields", "result", ValuesField("field", label="Result")),
        "error": _stand_in("A tool fails", "error", text_field("Error")),
    },
    _kind_of_stand_in,
    lambda document: cases.parse_case({"message": "Any.", "recorded": [document]}),
)


class ChecksField(RowsField):
    """It starts with one blank check, which is left out if it stays blank."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(CHECKS, at_most=cases.MAX_CHECKS, **{"initial": [{}], **kwargs})


class StandInsField(RowsField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(STAND_INS, **kwargs)

    def as_documents(self, initial: Any) -> Iterable[Document]:
        return [{"tool": name, **stand_in} for name, stand_in in dict(initial).items()]

    def to_python(self, value: Any) -> dict[str, Document]:
        by_name: dict[str, Document] = {}
        for document in super().to_python(value):
            if (name := document.pop("tool")) in by_name:
                raise forms.ValidationError(f"{name} has two stand-ins. Remove one.")
            by_name[name] = document
        return by_name


@dataclass(frozen=True)
class RowEditor:
    """What evals/forms/row_templates.html needs: the kinds of row that can be added, and names to offer."""

    specs: Iterable[TeamSpec]
    types: tuple[RowType, ...] = (CHECKS, STEPS, CALLS, STAND_INS)

    def names(self) -> dict[str, list[str]]:
        tools, agents, remote, keys, arguments = (set[str]() for _ in range(5))
        for spec in self.specs:
            tools |= {name for agent in spec.agents for name in (*agent.tools, agent.tool) if name}
            agents |= spec.agents_by_name.keys()
            remote |= {agent.name for agent in spec.agents if agent.is_remote}
            keys |= state_keys.paths_inside(spec, ()).keys() - placeholders.BUILT_IN.keys()
            for tool in spec.tools:
                arguments |= {*(getattr(tool, "parameters", None) or {}).get("properties", ())}
        found = {"tools": tools, "agents": agents, "callees": tools | agents, "stand-ins": tools | remote}
        return {name: sorted(each) for name, each in (found | {"keys": keys, "arguments": arguments}).items()}
