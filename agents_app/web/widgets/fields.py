"""General form fields: multi-line text, choices as cards, name-value rows, JSON and JSON Schema."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from django import forms
from django.forms.utils import flatatt
from django.utils.text import capfirst

from agents_app.engine.team.checks.tools import check_json_schema
from agents_app.engine.team.spec import Schema
from agents_app.engine.text import clean_text, from_json, without_repeats
from agents_app.web.labels import Term

# Attributes for an input that takes a name, an address or a pattern, which a browser must not autocorrect.
LITERAL = {"spellcheck": "false", "autocapitalize": "off"}
Pairs = list[tuple[str, str]]


class ProseField(forms.CharField):
    """Multi-line text, kept as typed except that the CRLF which browsers send becomes LF."""

    def __init__(self, *, rows: int = 1, is_code: bool = False, **kwargs: Any) -> None:
        widget = forms.Textarea({"rows": rows, **({"class": "code", **LITERAL} if is_code else {})})
        super().__init__(**{"widget": widget, "required": False, "strip": False, **kwargs})

    def to_python(self, value: Any) -> str:
        return clean_text(str(super().to_python(value)).replace("\r\n", "\n"))


class Cards(forms.RadioSelect):
    """Radio buttons as cards. With `shows_values`, each also shows its value as a team file spells it."""

    template_name = "widgets/cards.html"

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


class PairRows(forms.Widget):
    template_name = "widgets/pair_rows.html"
    use_fieldset = True

    def __init__(self, noun: str, *, is_secret: bool) -> None:
        super().__init__()
        self.noun = noun
        self.is_secret = is_secret
        self.saved: Collection[str] = ()  # the names whose secret values the server holds
        self.options: Collection[str] | None = None  # if set, each value is chosen from these
        self.name_attrs: Mapping[str, str] = {}
        self.value_attrs: Mapping[str, str] = {}

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Pairs:
        rows = zip(data.getlist(f"{name}-name"), data.getlist(f"{name}-value"), strict=False)
        return [(key.strip(), value.strip()) for key, value in rows if key.strip() or value.strip()]

    def get_context(self, name: str, value: Mapping[str, str] | Pairs | None, attrs: Any) -> dict[str, Any]:
        pairs = value.items() if isinstance(value, Mapping) else value or []
        shown = {"pairs": pairs, "noun": self.noun, "is_secret": self.is_secret, "saved": self.saved}
        inputs = {
            "options": self.options,
            "name_attrs": flatatt({"spellcheck": "false", **self.name_attrs}),
            "value_attrs": flatatt({"spellcheck": "false", **self.value_attrs}),
        }
        return super().get_context(name, None, attrs) | shown | inputs


class PairRowsField(forms.Field):
    """Names with text values, as rows. It cleans to a dict. Secret values are never rendered."""

    def __init__(self, noun: str, *, is_secret: bool = False, **kwargs: Any) -> None:
        super().__init__(required=False, widget=PairRows(noun, is_secret=is_secret), **kwargs)
        self.noun = noun

    def to_python(self, value: Pairs | None) -> dict[str, str]:
        mapping: dict[str, str] = {}
        for name, text in value or []:
            if not name:
                raise forms.ValidationError(f"Each {self.noun} needs a name.")
            if name in mapping:
                raise forms.ValidationError(f"{name} is given twice.")
            mapping[name] = text
        return mapping


class JsonField(forms.CharField):
    """JSON as indented text. It cleans to the value, or to None if it is empty."""

    widget = forms.Textarea(attrs={"rows": 6, "spellcheck": "false", "class": "code"})

    def prepare_value(self, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return value
        return json.dumps(value, ensure_ascii=False, indent=2)

    def clean(self, value: Any) -> Any:
        text = super().clean(value).lstrip("\ufeff")
        if not text:
            return None
        try:
            parsed = from_json(text)
            json.loads(text, object_pairs_hook=without_repeats)
        except json.JSONDecodeError as error:
            place = f"Line {error.lineno}, column {error.colno}"
            raise forms.ValidationError(f"{place} is not valid JSON: {error.msg}.") from None
        except ValueError as error:
            raise forms.ValidationError(f"This cannot be read: {error}.") from None
        return parsed


class SchemaEditor(forms.Textarea):
    """Submits JSON Schema as text. In the browser, schema-editor.js lets rows write that text."""

    template_name = "widgets/schema_editor.html"
    use_fieldset = True

    def __init__(self, attrs: dict[str, Any] | None = None) -> None:
        defaults = {"rows": 10, "spellcheck": "false", "class": "code", "aria-label": "JSON Schema"}
        super().__init__({**defaults, **(attrs or {})})

    def use_required_attribute(self, initial: Any) -> bool:
        return False  # The text is hidden behind the rows, where a browser cannot point at it.


class SchemaField(JsonField):
    """Cleans to a valid JSON Schema, or to None if it has no fields.

    With `of_arguments` it must describe an object. The widget brings its own script and styles.
    """

    widget = SchemaEditor  # type: ignore[assignment]

    def __init__(self, *, of_arguments: bool = False, required: bool = False, **kwargs: Any) -> None:
        super().__init__(required=required, **kwargs)
        self.of_arguments = of_arguments

    def clean(self, value: Any) -> Schema | None:
        schema = super().clean(value)
        if schema is None:
            return None
        if not isinstance(schema, dict):
            raise forms.ValidationError('A JSON Schema is an object, such as {"type": "object"}.')
        if error := check_json_schema(schema, of_arguments=self.of_arguments):
            raise forms.ValidationError(capfirst(error))
        if "" in schema.get("properties", {}):
            raise forms.ValidationError("Each field needs a name.")
        return schema
