"""A form for a tool's arguments, built from their JSON Schema."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from django import forms

from agents_app.engine.team import schemas
from agents_app.engine.team.spec import Schema
from agents_app.engine.text import as_text, shorten, with_full_stop
from agents_app.web.widgets.controls import Control, Json, Lines, control_for, types_of

Path = tuple[str, ...]

MAX_FIELD_DEPTH = 3  # An object nested further, as a recursive one is, is edited as JSON.


class ArgumentsForm(forms.Form):
    """Render it with {{ form }} inside a <form>. Once it is valid, `arguments` fits the schema.

        form = ArgumentsForm(tool.parameters, request.POST, arguments=proposed, prefix=approval.id)

    `arguments` fills the fields. Pass it with the POST too, so that unedited values are kept exactly.
    """

    template_name = "widgets/arguments.html"
    use_required_attribute = False

    def __init__(
        self,
        schema: Schema,
        data: Mapping[str, Any] | None = None,
        *,
        arguments: Mapping[str, Any] | None = None,
        prefix: str = "argument",
    ) -> None:
        super().__init__(data, prefix=prefix)
        self.schema = schema
        self.arguments = deepcopy(dict(arguments or {}))
        self._slots = {slot.name: slot for slot in _slots(schema, schema, self.arguments)}
        self.fields.update({name: slot.field() for name, slot in self._slots.items()})

    def clean(self) -> None:
        for name, text in list(self.cleaned_data.items()):
            try:
                self._slots[name].apply(_unix_lines(text), self.arguments)
            except forms.ValidationError as error:
                self.add_error(name, error)
        if self.errors:
            return
        for path, message in schemas.validation_errors(self.schema, self.arguments):
            field = next((n for n, slot in self._slots.items() if path[: len(slot.path)] == slot.path), None)
            where = "" if field or not path else f"{'.'.join(map(str, path))}: "
            self.add_error(field, shorten(f"{where}{message}.", 400))


@dataclass(frozen=True)
class _Slot:
    """One form field, and the path of its value in the arguments. An empty path stands for all of them."""

    path: Path
    control: Control
    shown: str
    is_given: bool = False
    is_required: bool = False
    options: tuple[Schema, ...] = ()

    @property
    def name(self) -> str:
        return "/".join(quote(part, safe="") for part in self.path) or "*"

    def field(self) -> forms.Field:
        notes = {key: value for option in reversed(self.options) for key, value in option.items()}
        optional = "" if self.is_required else "Optional."
        if optional and notes.get("default") not in (None, ""):
            optional = f"Optional; the default is {shorten(as_text(notes['default']), 60)}."
        description = with_full_stop(shorten(str(notes.get("description", "")), 400))
        return forms.CharField(
            label=" › ".join(self.path) or "Arguments",
            help_text=" ".join(filter(None, [description, self.control.hint, optional])),
            widget=self.control.widget(),
            initial=self.shown,
            required=False,
            strip=False,
        )

    def apply(self, text: str, arguments: dict[str, Any]) -> None:
        """Write the submitted text into `arguments`, unless it was not edited."""
        if text == _unix_lines(self.shown) and (self.is_given or not self.is_required):
            return
        if not self.path:
            whole = self.control.read(text) if text.strip() else {}
            if not isinstance(whole, dict):
                raise forms.ValidationError('The arguments are an object, such as {"city": "Kyoto"}.')
            arguments.clear()
            arguments.update(whole)
        elif text.strip():
            _put(arguments, self.path, self.control.read(text))
        elif not self.is_required:
            _drop(arguments, self.path)
        elif "null" in types_of(list(self.options)):
            _put(arguments, self.path, None)
        elif isinstance(self.control, Lines):
            _put(arguments, self.path, [])
        else:
            raise forms.ValidationError("This argument is required.")


def _slots(
    root: Schema, schema: Schema, values: dict[str, Any], path: Path = (), *, is_needed: bool = True
) -> Iterator[_Slot]:
    if not path and ("properties" not in schema or schema.keys() & {"anyOf", "oneOf", "allOf", "$ref"}):
        yield _Slot((), Json(), Json().write(values) if values else "")
        return
    properties, required = schema["properties"], schema.get("required", [])
    for name in dict.fromkeys([*properties, *required, *values]):
        options = schemas.alternatives(properties.get(name, {}), root)
        here, value, is_required = (*path, name), values.get(name), is_needed and name in required
        objects = [option for option in options if "properties" in option]
        is_group = len(objects) == 1 and objects[0]["properties"] and types_of(options) <= {"object", "null"}
        if is_group and len(here) < MAX_FIELD_DEPTH and isinstance(value, dict | None):
            yield from _slots(root, objects[0], value or {}, here, is_needed=is_required)
        else:
            control = control_for(options, value)
            shown = "" if value is None else control.write(value)
            yield _Slot(here, control, shown, name in values, is_required, tuple(options))


def _put(arguments: dict[str, Any], path: Path, value: Any) -> None:
    for name in path[:-1]:
        arguments[name] = arguments.get(name) or {}
        arguments = arguments[name]
    arguments[path[-1]] = value


def _drop(arguments: dict[str, Any], path: Path) -> None:
    """Remove a value, and any object that this leaves empty."""
    name, *rest = path
    if rest and arguments.get(name):
        _drop(arguments[name], tuple(rest))
    if not (rest and arguments.get(name)):
        arguments.pop(name, None)


def _unix_lines(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)
