"""The forms that filter the list of sessions and upload a recording."""

from typing import Any

from django import forms

from agents_app.adapters.files.recordings import MAX_BYTES
from agents_app.web.history import rows

STATUSES = {status: label for status, (label, _) in rows.STATUSES.items()}
SOURCES = {"started": "Started here", "forked": "Forks", "imported": "Recordings"}


class SessionFilterForm(forms.Form):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Search titles, or paste a session’s id"}),
    )
    team = forms.ChoiceField(required=False, error_messages={"invalid_choice": "There is no such team."})
    status = forms.ChoiceField(required=False, choices={"": "Any status", **STATUSES})
    source = forms.ChoiceField(label="Origin", required=False, choices={"": "Any origin", **SOURCES})

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.fields["team"].choices = [("", "All teams"), *rows.team_choices()]  # type: ignore[attr-defined]


class RecordingUploadForm(forms.Form):
    file = forms.FileField(
        label="Recording",
        help_text=f"A session’s JSON export, up to {MAX_BYTES / 1e6:g} MB.",
        widget=forms.FileInput({"accept": ".json,application/json"}),
    )
