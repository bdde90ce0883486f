"""What the import page sends: one file, or the YAML files of a folder."""

import io
import zipfile
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile

from agents_app.runtime.teams.imports import MAX_UPLOAD_BYTES

Files = dict[str, "UploadedFile[bytes]"]


class FolderInput(forms.Widget):
    """Django drops the folders from an upload's name, so folder-input.js sends each path beside its file."""

    template_name = "teams/widgets/folder.html"
    needs_multipart_form = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Files:
        return dict(zip(data.getlist(f"{name}-path"), files.getlist(name), strict=False))


class ImportForm(forms.Form):
    file = forms.FileField(
        label="A file",
        required=False,
        help_text="A team as YAML or JSON, or a zip of a Google ADK agent folder.",
        widget=forms.FileInput({"accept": ".yaml,.yml,.json,.zip"}),
    )
    folder = forms.Field(
        label="Or a Google ADK agent folder",
        required=False,
        help_text="The folder that holds root_agent.yaml. Only its YAML files are sent.",
        widget=FolderInput,
    )

    def clean(self) -> None:
        if self.errors:
            return
        file, folder = self.cleaned_data["file"], self.cleaned_data["folder"]
        if bool(file) == bool(folder):
            raise ValidationError("Choose one file or one folder.")
        if sum(each.size for each in ([file] if file else folder.values())) > MAX_UPLOAD_BYTES:
            raise ValidationError(
                f"That is more than {MAX_UPLOAD_BYTES // 10**6} MB, the most for an import."
            )

    def upload(self) -> tuple[str, bytes]:
        """A name and its content. A folder is zipped, so that it is read exactly as a zip of it would be."""
        if file := self.cleaned_data["file"]:
            return file.name, file.read()
        folder: Files = self.cleaned_data["folder"]
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for path, member in folder.items():
                archive.writestr(zipfile.ZipInfo(path), member.read())
        return next(iter(folder)).split("/")[0], packed.getvalue()
