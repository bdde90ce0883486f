"""Controls that Django does not have."""

import re
from collections.abc import Mapping
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from agents_app.adapters.scripted import is_scripted
from agents_app.engine.spec import NAME_PATTERN
from agents_app.engine.text import from_json, to_json
from agents_app.runtime.connections import model_choices
from agents_app.web.words import Term

Pairs = list[tuple[str, str]]


class NameField(forms.CharField):
    default_error_messages = {"required": "An agent needs a name."}
    widget = forms.TextInput(attrs={"spellcheck": "false", "autocapitalize": "off"})

    def validate(self, value: str) -> None:
        super().validate(value)
        if not re.fullmatch(NAME_PATTERN, value):
            raise ValidationError(
                "Use up to 64 letters (a–z), digits, _ or -. Models call the agent by this name."
            )


class ProseField(forms.CharField):
    """Text of several lines, kept as typed but for the CRLF that browsers send."""

    def __init__(self, *, rows: int = 1, **kwargs: Any) -> None:
        kwargs.setdefault("widget", forms.Textarea(attrs={"rows": rows}))
        super().__init__(required=False, strip=False, **kwargs)

    def to_python(self, value: Any) -> str:
        return str(super().to_python(value)).replace("\r\n", "\n")


class Cards(forms.RadioSelect):
    """Choices as cards, in plain words and optionally as a team file spells them."""

    template_name = "teams/widgets/cards.html"

    def __init__(self, terms: Mapping[str, Term], shows_values: bool) -> None:
        super().__init__()
        self.context = {"terms": terms, "shows_values": shows_values}

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        return {"name": name, "chosen": value or "", **self.context}


def cards(
    label: str, terms: Mapping[str, Term], *, shows_values: bool = True, **kwargs: Any
) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label, choices=[(key, key) for key in terms], widget=Cards(terms, shows_values), **kwargs
    )


class Checklist(forms.CheckboxSelectMultiple):
    """Things to tick. Each has a `name`, and `row` is the template that describes it."""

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

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Any:
        return data.get(f"{name}-other") if data.get(name) == self.OTHER else data.get(name)

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        choices = {"": self.unset, **dict(model_choices())}
        if value and is_scripted(value):
            choices[value] = model_label(value)
        other = value if value and value not in choices else ""
        choices[self.OTHER] = "Another LiteLLM model…"
        picked = {"choices": choices, "chosen": self.OTHER if other else value or "", "other": other}
        return super().get_context(name, value, attrs) | picked


def model_field(unset: str, **kwargs: Any) -> forms.CharField:
    return forms.CharField(**{"required": False, "max_length": 200, "widget": ModelPicker(unset), **kwargs})


def model_label(model: str) -> str:
    return "scripted, not a real model" if is_scripted(model) else model


class PairsInput(forms.Widget):
    template_name = "teams/widgets/pairs.html"
    use_fieldset = True

    def __init__(self, key_label: str, value_label: str, options: list[str] | None) -> None:
        super().__init__()
        self.context = {"key_label": key_label, "value_label": value_label, "options": options}

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Pairs:
        return list(zip(data.getlist(f"{name}-key"), data.getlist(f"{name}-value"), strict=False))

    def get_context(self, name: str, value: Pairs, attrs: dict[str, Any] | None) -> dict[str, Any]:
        return {"name": name, "pairs": [*filter(any, value)] or [("", "")], **self.context}


class PairsField(forms.Field):
    """A mapping, as rows. A value is one of `options` or, without those, JSON if it reads so, else text."""

    def __init__(
        self, key_label: str, value_label: str, options: list[str] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(required=False, widget=PairsInput(key_label, value_label, options), **kwargs)
        self.key_label = key_label.lower()
        self.has_options = options is not None

    def prepare_value(self, value: Mapping[str, Any] | Pairs | None) -> Pairs:
        if isinstance(value, Mapping):
            return [(key, item if self.has_options else _written(item)) for key, item in value.items()]
        return value or []

    def to_python(self, value: Any) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for typed_key, text in filter(any, value):
            if not (key := typed_key.strip()):
                raise ValidationError(f"“{text}” has no {self.key_label}.")
            if key in mapping:
                raise ValidationError(f"“{key}” is there twice.")
            if self.has_options and not text:
                raise ValidationError(f"Choose what happens for “{key}”.")
            mapping[key] = text if self.has_options else _read(text)
        return mapping


def _read(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError:
        return text


def _written(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isprintable() and _read(value) == value
    return str(value) if is_plain else to_json(value)
