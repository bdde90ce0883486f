"""The forms that are submitted as a whole: import, and the builder's dialogs."""

import io
import zipfile
from typing import Any

from django import forms
from django.core.exceptions import ValidationError

from agents_app.adapters.files import adk, team_folders
from agents_app.engine.team.checks.tools import check_header
from agents_app.runtime.connections import check_model
from agents_app.runtime.teams import repository
from agents_app.web.teams.forms.fields import model_field
from agents_app.web.widgets.fields import LITERAL
from agents_app.web.widgets.uploads import FolderField, FolderInput, ImportForm, UploadField


class TeamFolderInput(FolderInput):
    def __init__(self) -> None:
        marks, advice = (
            (team_folders.TEAM_FILE, *adk.ROOT_FILES),
            "Agents written in Python cannot be imported.",
        )
        super().__init__(marks, (".yaml", ".yml"), advice)
        self.context |= {"whole": team_folders.SKILLS}


class TeamImportForm(ImportForm):
    file = UploadField(
        label="A file",
        help_text="A team as YAML or JSON, or a zip of a folder.",
        widget=forms.FileInput({"accept": ".yaml,.yml,.json,.zip"}),
    )
    folder = FolderField(
        label="Or an exported team’s folder, or a Google ADK agent folder",
        help_text="It holds team.yaml or root_agent.yaml. Only YAML files and a team’s skills are sent.",
        widget=TeamFolderInput(),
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
