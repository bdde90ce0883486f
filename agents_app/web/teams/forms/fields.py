"""Fields and widgets that only the builder uses."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.team.spec import NAME_PATTERN
from agents_app.engine.text import to_json
from agents_app.runtime.connections import model_choices
from agents_app.web.widgets.controls import TextOrJson
from agents_app.web.widgets.fields import LITERAL, PairRowsField


class NameField(forms.CharField):
    default_error_messages = {"required": "An agent needs a name."}
    widget = forms.TextInput(LITERAL)

    def validate(self, value: str) -> None:
        super().validate(value)
        if not re.fullmatch(NAME_PATTERN, value):
            raise ValidationError(
                "Use up to 64 letters (a–z), digits, _ or -. Models call the agent by this name."
            )


def number(kind: type[forms.IntegerField], **kwargs: Any) -> forms.Field:
    """A number in a text input. A number input submits "" for invalid text, which would clear the field."""
    return kind(required=False, widget=forms.TextInput({"inputmode": "decimal"}), **kwargs)


class Checklist(forms.CheckboxSelectMultiple):
    """Checkboxes for `items`, each of which has a `name`. `row` is the template that describes one."""

    template_name = "teams/widgets/checklist.html"

    def __init__(self, items: list[Any], row: str) -> None:
        super().__init__()
        self.context = {"items": items, "row": row}

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        return {"name": name, "ticked": value or [], **self.context}


def checklist(label: str, items: list[Any], row: str, help_text: str) -> forms.Field:
    return forms.MultipleChoiceField(
        label=label,
        help_text=help_text,
        required=False,
        choices=[(item.name, item.name) for item in items],
        widget=Checklist(items, row),
    )


class ModelPicker(forms.Widget):
    """The models that are ready to use, and a box for any other."""

    template_name = "teams/widgets/model.html"
    OTHER = "/"  # No connection and no model string has this name.

    def __init__(self, unset: str) -> None:
        super().__init__()
        self.unset = unset
        self.offered: list[tuple[str, str]] | None = None  # by default, the models that are ready

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        return data.get(f"{name}-other") if data.get(name) == self.OTHER else data.get(name)

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        choices = {"": self.unset, **dict(model_choices() if self.offered is None else self.offered)}
        if value and is_scripted(value):
            choices.setdefault(value, model_label(value))
        other = value if value and value not in choices else ""
        choices[self.OTHER] = "Another LiteLLM model…"
        picked = {"choices": choices, "chosen": self.OTHER if other else value or "", "other": other}
        return super().get_context(name, value, attrs) | picked


def model_field(unset: str, **kwargs: Any) -> forms.CharField:
    return forms.CharField(**{"required": False, "max_length": 200, "widget": ModelPicker(unset), **kwargs})


def model_label(model: str) -> str:
    return "scripted, not a real model" if is_scripted(model) else model


class ValuesField(PairRowsField):
    """Names with JSON values. A value that does not parse as JSON is taken as text."""

    def prepare_value(self, value: Any) -> Any:
        return (
            {name: as_row_text(item) for name, item in value.items()} if isinstance(value, Mapping) else value
        )

    def to_python(self, value: Any) -> dict[str, Any]:
        return {name: TextOrJson().read(text) for name, text in super().to_python(value).items()}


def as_row_text(value: Any) -> str:
    # A row is one line and loses the spaces at its ends, so such text is shown as JSON, in quotes.
    text = TextOrJson().write(value)
    return text if text.isprintable() and text == text.strip() else to_json(value)
