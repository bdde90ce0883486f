"""The forms that filter the list of sessions and upload a recording."""

import re
from typing import Any

from django import forms
from django.db.models import Q, QuerySet

from agents_app.adapters.files.recordings import MAX_BYTES
from agents_app.models import Session
from agents_app.web.history import rows

STATUSES = {status: label for status, (label, _) in rows.STATUSES.items()}
SOURCES = {"started": "Started here", "forked": "Forks", "imported": "Recordings"}
SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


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

    def sessions(self) -> QuerySet[Session]:
        if not self.is_valid():
            return Session.objects.none()
        chosen = self.cleaned_data
        exact = {"version__team": chosen["team"], "status": chosen["status"], "source": chosen["source"]}
        found = Session.objects.filter(_search(chosen["q"]), **{k: v for k, v in exact.items() if v})
        # A recording keeps the status that it was exported with, but nothing runs or waits in it.
        return found.runnable() if chosen["status"] else found


def _search(query: str) -> Q:
    if found := SESSION_ID.search(query):
        return Q(pk=found[0])
    # SQLite's LIKE ignores the case of ASCII letters only. Its regular expressions handle all, but slowly.
    return Q(
        *(
            Q(title__icontains=word) if word.isascii() else Q(title__iregex=re.escape(word))
            for word in query.split()
        )
    )


class RecordingUploadForm(forms.Form):
    file = forms.FileField(
        label="Recording",
        help_text=f"A session’s JSON export, up to {MAX_BYTES / 1e6:g} MB.",
        widget=forms.FileInput({"accept": ".json,application/json"}),
    )
