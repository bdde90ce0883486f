"""The form of a webhook's settings."""

from typing import Any

from django import forms
from django.db.models import Q
from django.utils.html import format_html

from agents_app.models import Team, Webhook
from agents_app.web.widgets.fields import LITERAL

EVENTS = [
    (event.value, format_html('<code>{}</code> <span class="small soft">{}</span>', event.value, event.label))
    for event in Webhook.Event
]


class WebhookForm(forms.ModelForm[Webhook]):
    events = forms.MultipleChoiceField(
        choices=EVENTS,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": "Choose one or more."},
    )

    class Meta:
        model = Webhook
        fields = ["url", "team", "events", "is_enabled"]
        labels = {"url": "Address", "is_enabled": "Send deliveries"}
        help_texts = {
            "url": "Each event is posted here as signed JSON. Redirects are not followed.",
            "is_enabled": "While this is off, events are not kept for later.",
        }
        widgets = {
            "url": forms.TextInput(
                {"placeholder": "https://example.com/hooks", "inputmode": "url", **LITERAL}
            )
        }

    def __init__(self, data: Any, **kwargs: Any) -> None:
        super().__init__(data, use_required_attribute=False, **kwargs)
        team = self.fields["team"]
        assert isinstance(team, forms.ModelChoiceField)
        # Without its own team, were that deleted, saving the form would make it hear of every team.
        team.queryset = Team._base_manager.filter(Q(deleted=None) | Q(pk=self.instance.team_id)).order_by(
            "name"
        )
        team.empty_label = "Every team"
