"""The forms of the Publish tab. The runtime checks their values, because the API shares its rules."""

from django import forms

from agents_app.models import slugs
from agents_app.runtime.schedules import cron
from agents_app.web.widgets.fields import LITERAL, ProseField


class SlugForm(forms.Form):
    slug = forms.CharField(
        widget=forms.TextInput({"maxlength": slugs.MAX_LENGTH, "autocomplete": "off", **LITERAL}),
        help_text="The name that programs call the team by. After a change, the old one stops working.",
    )


class ScheduleForm(forms.Form):
    cron = forms.CharField(
        label="Cron line",
        max_length=cron.MAX_LENGTH,
        widget=forms.TextInput({"class": "cron", "autofocus": True, **LITERAL}),
        help_text="Minute, hour, day of the month, month and weekday.",
    )
    timezone = forms.CharField(
        label="Time zone",
        required=False,
        widget=forms.TextInput({"list": "zones", "placeholder": "UTC", **LITERAL}),
    )
    message = ProseField(rows=3, required=True, help_text="Each session begins with this message.")
