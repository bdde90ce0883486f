"""A choice of one, where each option needs a sentence."""

from collections.abc import Mapping
from typing import Any

from django import forms

from agents_app.web.words import Term


class Cards(forms.RadioSelect):
    """Choices as cards, in plain words and optionally as a team file spells them."""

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
