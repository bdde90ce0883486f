from collections.abc import Collection, Mapping
from typing import Any

from django import forms

Pairs = list[tuple[str, str]]


class PairRows(forms.Widget):
    template_name = "widgets/pair_rows.html"
    use_fieldset = True

    def __init__(self, noun: str, *, is_secret: bool) -> None:
        super().__init__()
        self.noun = noun
        self.is_secret = is_secret
        self.saved: Collection[str] = ()  # the names whose secret values the server holds
        self.options: Collection[str] | None = None  # the values to choose from, where they are not typed

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Pairs:
        rows = zip(data.getlist(f"{name}-name"), data.getlist(f"{name}-value"), strict=False)
        return [(key.strip(), value.strip()) for key, value in rows if key.strip() or value.strip()]

    def get_context(self, name: str, value: Mapping[str, str] | Pairs | None, attrs: Any) -> dict[str, Any]:
        pairs = value.items() if isinstance(value, Mapping) else value or []
        shown = {"pairs": pairs, "noun": self.noun, "is_secret": self.is_secret, "saved": self.saved}
        return super().get_context(name, None, attrs) | shown | {"options": self.options}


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
