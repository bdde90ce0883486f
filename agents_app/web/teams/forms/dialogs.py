"""The forms that are submitted as a whole: new team, import, and the builder's dialogs."""

import io
import zipfile
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import QueryDict

from agents_app.adapters.files import adk
from agents_app.engine.team.checks.tools import check_header
from agents_app.engine.text import clean_text
from agents_app.models import Team
from agents_app.runtime.connections import check_model
from agents_app.runtime.teams import edits, examples, repository
from agents_app.runtime.teams.documents import Document
from agents_app.runtime.teams.server_checks import ready_model
from agents_app.web import labels
from agents_app.web.teams.forms.fields import model_field
from agents_app.web.widgets.fields import LITERAL, cards
from agents_app.web.widgets.uploads import FolderField, FolderInput, ImportForm, UploadField

BLANK = "blank"


class NewTeamForm(forms.Form):
    name = forms.CharField(max_length=200, required=False, widget=forms.TextInput({"autofocus": True}))

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data)
        self.examples = {example["name"]: example for example in examples.documents()}
        starts = {BLANK: labels.Term("Nothing", "One lead agent, to which you add the rest.")}
        starts |= {
            name: labels.Term(name, team.get("description", "")) for name, team in self.examples.items()
        }
        self.fields["start"] = cards("Start from", starts, shows_values=False, initial=BLANK)

    def clean_name(self) -> str:
        name = clean_text(self.cleaned_data["name"])
        if Team.objects.filter(name=name).exists():
            raise ValidationError(f"There is already a team named “{name}”.")
        return name

    def document(self) -> Document:
        model = ready_model() or ""
        start = self.examples.get(self.cleaned_data["start"]) or edits.blank("New team", model)
        return {**start, "name": self.cleaned_data["name"] or repository.free_name(start["name"])}


class TeamImportForm(ImportForm):
    file = UploadField(
        label="A file",
        help_text="A team as YAML or JSON, or a zip of a Google ADK agent folder.",
        widget=forms.FileInput({"accept": ".yaml,.yml,.json,.zip"}),
    )
    folder = FolderField(
        label="Or a Google ADK agent folder",
        help_text="The folder that holds root_agent.yaml. Only its YAML files are sent.",
        widget=FolderInput(adk.ROOT_FILES, (".yaml", ".yml"), "Agents written in Python cannot be imported."),
    )

    def upload(self) -> tuple[str, bytes]:
        """The upload's name and bytes. A folder is zipped, so that it is read exactly as a zip would be."""
        if file := self.cleaned_data["file"]:
            return file.name, file.read()
        files = self.cleaned_data["folder"].files
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for path, data in files.items():
                archive.writestr(zipfile.ZipInfo(path), data)
        return next(iter(files)).split("/")[0], packed.getvalue()


class ModelForm(forms.Form):
    model = model_field("Choose a model", required=True, error_messages={"required": "Choose a model."})

    def clean_model(self) -> str:
        model: str = self.cleaned_data["model"]
        if error := check_model(model):
            raise ValidationError(error)
        return model


class NoteForm(forms.Form):
    note = forms.CharField(
        required=False,
        max_length=repository.MAX_NOTE,
        error_messages={"max_length": "A note can have at most %(limit_value)d characters."},
    )


class KeyForm(forms.Form):
    key = forms.CharField(
        max_length=8000,
        widget=forms.PasswordInput({"autofocus": True, "autocomplete": "new-password"}),
        error_messages={"required": "Enter the key."},
    )
    header = forms.CharField(
        label="Send it in the header",
        required=False,
        max_length=100,
        widget=forms.TextInput({"placeholder": "X-API-Key", **LITERAL}),
        help_text="Leave this empty to send it as a bearer token.",
    )

    def clean_key(self) -> Any:
        if check_header("key", self.cleaned_data["key"]):
            raise ValidationError("A key is one line of ASCII text.")
        return self.cleaned_data["key"]

    def clean_header(self) -> Any:
        if (header := self.cleaned_data["header"]) and (error := check_header(header)):
            raise ValidationError(f"That cannot be used: {error}")
        return header
