from typing import Any

from django import forms

from agents_app.engine.text import clean_text

# For a box that takes a name, an address or a pattern, which a browser must not correct.
LITERAL = {"spellcheck": "false", "autocapitalize": "off"}


class ProseField(forms.CharField):
    """Text of several lines, kept as typed but for the CRLF that browsers send."""

    def __init__(self, *, rows: int = 1, is_code: bool = False, **kwargs: Any) -> None:
        widget = forms.Textarea({"rows": rows, **({"class": "code", **LITERAL} if is_code else {})})
        super().__init__(**{"widget": widget, "required": False, "strip": False, **kwargs})

    def to_python(self, value: Any) -> str:
        return clean_text(str(super().to_python(value)).replace("\r\n", "\n"))
