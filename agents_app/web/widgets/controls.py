"""For each kind of JSON value, a form control, and how the value is written into it and read back."""

import json
import math
from typing import Any

from django import forms

from agents_app.engine.team.spec import Schema
from agents_app.engine.text import as_text, clean_text, from_json, to_json
from agents_app.web.widgets.fields import JsonField


class Control:
    """The base control, which takes text as it is typed."""

    hint = ""

    def widget(self) -> forms.Widget:
        return forms.Textarea(attrs={"rows": 1})

    def write(self, value: Any) -> str:
        return as_text(value)

    def read(self, text: str) -> Any:
        """Raises ValidationError."""
        return clean_text(text)


class Choice(Control):
    def __init__(self, values: list[Any]) -> None:
        self.values = {to_json(value): value for value in values}

    def widget(self) -> forms.Widget:
        labels = {"true": "Yes", "false": "No"}
        choices = [(key, labels.get(key, as_text(value))) for key, value in self.values.items()]
        return forms.Select(choices=[("", "Not given"), *choices])

    def write(self, value: Any) -> str:
        return to_json(value) if to_json(value) in self.values else ""

    def read(self, text: str) -> Any:
        if text not in self.values:
            raise forms.ValidationError("Choose one of these.")
        return self.values[text]


class Number(Control):
    def widget(self) -> forms.Widget:
        # Not type="number", which submits nothing for what it cannot read.
        return forms.TextInput(attrs={"autocomplete": "off"})

    def read(self, text: str) -> Any:
        try:
            return int(text)
        except ValueError:
            pass
        try:
            if math.isfinite(number := float(text)):
                return int(number) if number.is_integer() and abs(number) < 2**53 else number
        except ValueError:
            pass
        raise forms.ValidationError(f"“{text.strip()}” is not a number. Write it like 1200 or 2.5.")


class Lines(Control):
    hint = "One on each line."

    def __init__(self, item: Control) -> None:
        self.item = item

    def write(self, value: Any) -> str:
        return "\n".join(map(self.item.write, value)) if isinstance(value, list) else as_text(value)

    def read(self, text: str) -> Any:
        return [self.item.read(line.strip()) for line in text.split("\n") if line.strip()]


class TextOrJson(Control):
    hint = "Text, or JSON such as 3 or true."

    def write(self, value: Any) -> str:
        return value if isinstance(value, str) and self.read(value) == value else to_json(value)

    def read(self, text: str) -> Any:
        try:
            return from_json(text)
        except ValueError:
            return clean_text(text)


class Json(Control):
    hint = "As JSON."

    def widget(self) -> forms.Widget:
        return forms.Textarea(attrs={"rows": 3, "class": "code", "spellcheck": "false"})

    def write(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, indent=2)

    def read(self, text: str) -> Any:
        return JsonField().clean(text)


def types_of(options: list[Schema]) -> set[str]:
    declared = (option.get("type", []) for option in options)
    return {name for names in declared for name in ([names] if isinstance(names, str) else names)}


def control_for(options: list[Schema], value: Any) -> Control:
    """`options` are a schema and its alternatives. `value` is what the control must be able to show."""
    types = types_of(options) - {"null"}
    typed = [option for option in options if types_of([option]) - {"null"} or "enum" in option]
    if typed and all("enum" in option for option in typed):
        return Choice([choice for option in typed for choice in option["enum"] if choice is not None])
    if types == {"boolean"}:
        return Choice([True, False])
    if types == {"string"}:
        return Control()
    if types and types <= {"integer", "number"}:
        return Number()
    if types == {"array"} and len(typed) == 1 and (lines := _lines(typed[0].get("items"), value)):
        return lines
    return Json() if types and types <= {"array", "object"} else TextOrJson()


def _lines(items: Any, value: Any) -> Lines | None:
    """One item on each line, if the items are strings or numbers and each fits on a line unchanged."""
    types = types_of([items]) if isinstance(items, dict) else set()
    texts = map(as_text, value if isinstance(value, list) else [])
    if not all(text.strip().splitlines() == [text] for text in texts):
        return None
    if types == {"string"}:
        return Lines(Control())
    return Lines(Number()) if types in ({"integer"}, {"number"}) else None
