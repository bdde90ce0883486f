"""The fields that only the forms of tools have."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.utils.text import capfirst
from pydantic import ValidationError

from agents_app.engine.team.checks.tools import check_header
from agents_app.engine.team.spec import Placement
from agents_app.web.widgets.controls import TextOrJson
from agents_app.web.widgets.fields import PairRowsField

LOCATIONS = {
    "query": "In the query",
    "header": "As a header",
    "field": "As a field of the body",
    "body": "As the whole body",
    "path": "In the address",
}
STYLES = {
    "repeat": "Plainly",
    "comma": "List as 1,2",
    "space": "List as 1 2",
    "pipe": "List as 1|2",
    "brackets": "As a[key]=1",
    "json": "As JSON",
}
_COLUMNS = ("parameter", "to", "name", "style")

Rows = list[dict[str, str]]


class SecretHeadersField(PairRowsField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__("secret header", is_secret=True, **kwargs)

    def validate(self, value: dict[str, str]) -> None:
        for name, text in value.items():
            if error := check_header(name, text):
                raise forms.ValidationError(capfirst(error))


class BindField(PairRowsField):
    """A tool's `bind`, as a row for each parameter."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__("bound argument", **kwargs)

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {name: TextOrJson().write(template) for name, template in value.items()}
        return value

    def clean(self, value: Any) -> dict[str, Any]:
        return {name: TextOrJson().read(text) for name, text in super().clean(value).items()}


class PlacementRows(forms.Widget):
    template_name = "tools/widgets/placements.html"
    use_fieldset = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Rows:
        columns = (data.getlist(f"{name}-{column}") for column in _COLUMNS)
        rows = (dict(zip(_COLUMNS, map(str.strip, row), strict=True)) for row in zip(*columns, strict=False))
        return [row for row in rows if row["parameter"] or row["name"]]

    def get_context(
        self, name: str, value: Mapping[str, Placement] | Rows | None, attrs: Any
    ) -> dict[str, Any]:
        if isinstance(value, Mapping):
            value = [{"parameter": parameter, **dict(place)} for parameter, place in value.items()]
        return super().get_context(name, None, attrs) | {
            "rows": value,
            "locations": LOCATIONS,
            "styles": STYLES,
        }


class PlacementsField(forms.Field):
    """An HTTP tool's `send`, as a row for each parameter."""

    widget = PlacementRows

    def to_python(self, value: Rows | None) -> dict[str, Placement]:
        placements: dict[str, Placement] = {}
        for row in value or []:
            if not (parameter := row["parameter"]):
                raise forms.ValidationError("Each row needs the name of a parameter.")
            if parameter in placements:
                raise forms.ValidationError(f"{parameter} is given twice.")
            try:
                placements[parameter] = Placement.model_validate({key: row[key] for key in _COLUMNS[1:]})
            except ValidationError as error:
                raise forms.ValidationError(f"{parameter}: {error.errors()[0]['msg']}.") from None
        return placements
