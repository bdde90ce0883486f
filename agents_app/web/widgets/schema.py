import json
from typing import Any

from django import forms

from agents_app.engine.team.checks.tools import check_json_schema
from agents_app.engine.team.spec import Schema
from agents_app.engine.text import from_json, without_repeats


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
        if fault := check_json_schema(schema, of_arguments=self.of_arguments):
            raise forms.ValidationError(fault[0].upper() + fault[1:])
        if "" in schema.get("properties", {}):
            raise forms.ValidationError("Each field needs a name.")
        return schema
