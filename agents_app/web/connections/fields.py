"""Fields that take an address, a key and a number as people paste them."""

import re
from typing import Any
from urllib.parse import urlsplit

from django import forms

from agents_app.adapters.llm.endpoints import VARIABLE_PREFIXES
from agents_app.web.widgets.text import LITERAL

# LiteLLM adds the last part of the path itself, and documentation shows addresses both with it and without.
_CALL_PATH = re.compile(r"(/chat/completions|/v1/messages)?/*$")


class AddressField(forms.CharField):
    widget = forms.TextInput(attrs={"inputmode": "url", **LITERAL})

    def clean(self, value: Any) -> str:
        address = _CALL_PATH.sub("", super().clean(value), count=1)
        if not address:
            return ""
        try:
            parts = urlsplit(address)
            is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_url = False
        if not is_url or not address.isprintable() or re.search(r"[\s\\]", address):
            raise forms.ValidationError(
                "Enter an address such as http://localhost:8080/v1 or https://host/v1."
            )
        if "@" in parts.netloc or "?" in address or "#" in address:
            raise forms.ValidationError(
                "Leave out any password and all from “?” on: an address is not kept secret, as the key is."
            )
        return address


class CountField(forms.IntegerField):
    # A browser sends a number input that it cannot read as an empty one, and what was typed would be lost.
    widget = forms.TextInput(attrs={"inputmode": "numeric"})

    def to_python(self, value: Any) -> int | None:
        return super().to_python(value and re.sub(r"[, ](?=\d{3}\b)", "", value.strip()))


class AmountField(forms.FloatField):
    widget = forms.TextInput(attrs={"inputmode": "decimal"})
    default_error_messages = {"invalid": "Enter a number, such as 0.5."}

    def to_python(self, value: Any) -> Any:
        return super().to_python(value and value.strip().removeprefix("$"))


class PriceField(AmountField):
    def __init__(self) -> None:
        super().__init__(min_value=0, max_value=10**6, required=False, help_text="$ per million tokens.")


class KeyField(forms.CharField):
    # No page ever holds the key. A form with errors is morphed in place, so what was typed here stays.
    widget = forms.PasswordInput(attrs={"autocomplete": "new-password"})

    def clean(self, value: Any) -> str:
        key: str = super().clean(value).strip("\"'\ufeff\u200b").removeprefix("Bearer ").strip()
        if key.startswith(VARIABLE_PREFIXES):
            raise forms.ValidationError("A key cannot name a variable. Enter the key itself.")
        if not re.fullmatch(r"[!-~]*", key):
            raise forms.ValidationError("This has a space or a character that no key has. Copy it again.")
        return key
