"""The form for a connection, with fields that accept addresses, keys and numbers as users paste them."""

import re
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.http import QueryDict

from agents_app.adapters.llm.endpoints import DEFAULT_TIMEOUT, VARIABLE_PREFIXES
from agents_app.adapters.llm.providers import PROVIDERS
from agents_app.models import Connection, secrets
from agents_app.runtime.connections import key_address, teams_by_model
from agents_app.web.widgets.fields import LITERAL

# Only these are allowed. LiteLLM's other arguments could redirect a call or read the server's files.
PARAMETERS = ("temperature", "top_p", "max_tokens", "reasoning_effort", "seed")
PRICES = ("input_price", "output_price", "cache_read_price", "cache_write_price")
LIMITS = ("context_size", "timeout", "max_concurrent_calls", "fallback")
PRICE_NOTE = (
    "Without prices, LiteLLM’s are used where it has them. An empty cache price follows the input price, "
    "with the discount or surcharge that LiteLLM lists for the model."
)
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh")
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
                "Leave out any password and the part from “?” on: an address is not kept secret."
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


class ConnectionForm(forms.ModelForm[Connection]):
    """Once valid, `instance` holds every value, including the sealed key, and can be tested unsaved."""

    address = AddressField(max_length=500, required=False)
    key = KeyField(label="API key", max_length=8000, required=False)
    forget_key = forms.BooleanField(label="Remove the saved key", required=False)

    temperature = AmountField(min_value=0, max_value=2, required=False, help_text="From 0 to 2.")
    top_p = AmountField(label="Top p", min_value=0, max_value=1, required=False, help_text="From 0 to 1.")
    max_tokens = CountField(
        label="Longest reply",
        min_value=1,
        max_value=10**7,
        required=False,
        help_text="Tokens, with reasoning.",
    )
    reasoning_effort = forms.ChoiceField(
        choices=[("", "The model’s default"), *zip(EFFORTS, EFFORTS, strict=True)], required=False
    )
    seed = CountField(min_value=0, max_value=2**31 - 1, required=False)

    input_price = PriceField()
    output_price = PriceField()
    cache_read_price = PriceField()
    cache_write_price = PriceField()
    context_size = CountField(
        min_value=1000, max_value=10**8, required=False, help_text="Tokens. History is cut to fit."
    )
    timeout = CountField(
        label="Time-out",
        min_value=1,
        max_value=3600,
        required=False,
        help_text=f"Seconds of silence; {DEFAULT_TIMEOUT} if empty.",
    )
    max_concurrent_calls = CountField(
        label="Calls at once",
        min_value=1,
        max_value=10_000,
        required=False,
        help_text="The most that all sessions and workers together make; the others wait their turn.",
    )
    fallback = forms.ModelChoiceField(
        Connection.objects.none(),
        empty_label="None",
        required=False,
        help_text="Answers when this one fails.",
    )

    class Meta:
        model = Connection
        fields = ("name", "model", "address", *PRICES, *LIMITS)
        help_texts = {"name": "What teams call it."}
        error_messages = {"name": {"unique": "Another connection has this name."}}
        widgets = {"model": forms.TextInput(attrs={"list": "models", **LITERAL})}

    def __init__(self, connection: Connection, data: QueryDict | None = None) -> None:
        self.provider = PROVIDERS[connection.provider]
        super().__init__(data, instance=connection, initial=connection.parameters)
        self.had_key = bool(connection.sealed_key)
        self.key_origin = secrets.origin(key_address(connection))
        self.lost_key = False  # set when a change of address clears the saved key
        self.teams = teams_by_model().get(connection.name, []) if connection.pk else []
        self.fields["fallback"].queryset = Connection.objects.exclude(pk=connection.pk)  # type: ignore[attr-defined]
        if self.teams:
            # Saved versions refer to the connection by name, and they cannot be changed.
            self.fields["name"].disabled = True
            self.fields["name"].help_text = "It cannot be renamed while a team uses it."
        self._describe_provider()

    @property
    def sections(self) -> list[dict[str, Any]]:
        """The optional fields. A section is open if it holds anything."""
        groups = [
            ("Parameters", "Empty ones are left to the model.", PARAMETERS),
            ("Price, limits and fallback", PRICE_NOTE, PRICES + LIMITS),
        ]
        return [
            {
                "title": title,
                "note": note,
                "fields": [self[name] for name in names],
                "is_open": any(self[name].errors or self[name].value() not in (None, "") for name in names),
            }
            for title, note, names in groups
        ]

    def clean_name(self) -> str:
        name = " ".join(self.cleaned_data["name"].split())
        if "/" in name:
            raise forms.ValidationError("A name cannot have a slash, which marks a LiteLLM model string.")
        return name

    def clean_model(self) -> str:
        model: str = self.cleaned_data["model"]
        if "://" in model:
            raise forms.ValidationError("This is an address. Enter the model’s name here.")
        # This provider's model names have no slash, so a prefix means that a LiteLLM string was pasted.
        return model.removeprefix(f"{self.provider.route}/") if self.provider.families else model

    def clean_address(self) -> str:
        address: str = self.cleaned_data["address"]
        if not (address or self.provider.address):
            raise forms.ValidationError("Enter the address of the server’s API.")
        if address and self.provider.name == "ollama" and not urlsplit(address).path:
            address += "/v1"
        return "" if address == self.provider.address else address

    def clean(self) -> None:
        super().clean()
        values = self.cleaned_data
        for given, missing in [("input_price", "output_price"), ("output_price", "input_price")]:
            if values.get(given) is not None and values.get(missing, 0) is None:
                self.add_error(missing, "Give both prices or neither.")
        has_cache_price = any(
            values.get(name) is not None for name in ("cache_read_price", "cache_write_price")
        )
        if has_cache_price and values.get("input_price", 0) is None and values.get("output_price", 0) is None:
            self.add_error("input_price", "A cache price needs the input and output prices too.")
        if not self.errors:
            self.instance.parameters = {
                name: values[name] for name in PARAMETERS if values[name] not in (None, "")
            }
            self._update_key(values["address"] or self.provider.address)

    def _update_key(self, address: str) -> None:
        """A saved key is cleared when the origin changes, so that it is never sent to another host."""
        key, forget = self.cleaned_data["key"], self.cleaned_data["forget_key"]
        has_moved = secrets.origin(address) != self.key_origin
        self.lost_key = self.had_key and has_moved and not (key or forget)
        if key or forget or has_moved:
            self.instance.sealed_key = secrets.seal(key, address)

    def _describe_provider(self) -> None:
        provider, fields = self.provider, self.fields
        fields["address"].widget.attrs["placeholder"] = provider.address or "http://localhost:8080/v1"
        fields["address"].help_text = (
            "Leave it empty for the usual one." if provider.address else "It usually ends in /v1."
        )
        fields["model"].help_text = (
            "Its name at the provider." if provider.models else "As the server lists it."
        )
        if self.had_key:
            fields["key"].widget.attrs["placeholder"] = "Saved. Type to replace it."
            fields["address"].help_text += " Another host or port clears the saved key."
        if provider.key_variable:
            advice = f"With no key and no address, the one in {provider.key_variable} is used."
        else:
            advice = "" if provider.key_variables else "Only if the server asks for one."
        fields["key"].help_text = f"{advice} Stored encrypted and never shown again.".strip()


def preset(provider_name: str) -> Connection:
    """An unsaved connection with the provider's first model, under a name that is free."""
    provider = PROVIDERS[provider_name]
    taken = set(Connection.objects.values_list("name", flat=True))
    names = (provider.name if number == 1 else f"{provider.name} {number}" for number in count(1))
    name = next(name for name in names if name not in taken)
    return Connection(name=name, provider=provider.name, model=next(iter(provider.models), ""))
