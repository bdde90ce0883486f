"""The address and headers that an HTTP tool and an MCP server both have."""

from contextlib import suppress

from django import forms
from django.utils.text import capfirst

from agents_app.engine.team.checks.tools import check_header
from agents_app.models.secrets import UnreadableSecret, origin
from agents_app.models.tools import HoldsSecretHeaders
from agents_app.web.widgets import PairRowsField
from agents_app.web.widgets.text import LITERAL


def address_field(placeholder: str, help_text: str) -> forms.Field:
    widget = forms.TextInput(attrs={"placeholder": placeholder, **LITERAL, "inputmode": "url"})
    return forms.CharField(label="Address", max_length=2000, widget=widget, help_text=help_text)


class HeadersForm(forms.Form):
    headers = PairRowsField("header", help_text="Anyone who can open this page can read these.")
    secret_headers = PairRowsField(
        "secret header",
        is_secret=True,
        help_text="For keys, such as Authorization. Values are encrypted and never shown again. "
        "Changing the address's host or port clears them.",
    )

    def hold(self, row: HoldsSecretHeaders) -> None:
        """Show which of the secret headers in `initial` have a value in `row`."""
        self._saved: dict[str, str] = {}
        with suppress(UnreadableSecret):  # The page says so, and the values can be entered again.
            self._saved = row.secrets_for(self.initial.get("url", ""))
        self.initial["secret_headers"] = dict.fromkeys(self.initial.get("secret_headers", []), "")
        self.fields["secret_headers"].widget.saved = list(self._saved)
        self.lost_secrets = False

    def clean_secret_headers(self) -> dict[str, str]:
        typed: dict[str, str] = self.cleaned_data["secret_headers"]
        for name, value in typed.items():
            if fault := check_header(name, value):
                raise forms.ValidationError(capfirst(fault))
        return typed

    def seal_into(self, row: HoldsSecretHeaders) -> None:
        """A value that was left empty keeps the saved one, while the origin stays the same."""
        address, typed = self.cleaned_data["url"], self.cleaned_data["secret_headers"]
        saved = {name.lower(): value for name, value in self._saved.items()}
        kept = {n: saved[n.lower()] for n in typed if not typed[n] and n.lower() in saved}
        self.lost_secrets = bool(kept) and origin(address) != origin(self.initial["url"])
        entered = {name: value for name, value in typed.items() if value}
        row.keep_secrets(entered if self.lost_secrets else kept | entered, address)
