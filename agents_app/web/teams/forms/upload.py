"""What the import page sends: one file, or the YAML files of a folder."""

import io
import zipfile

from django import forms

from agents_app.adapters.files import adk
from agents_app.web.widgets.uploads import FolderField, FolderInput, ImportForm, UploadField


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
        """A name and its content. A folder is zipped, so that it is read exactly as a zip of it would be."""
        if file := self.cleaned_data["file"]:
            return file.name, file.read()
        files = self.cleaned_data["folder"].files
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for path, data in files.items():
                archive.writestr(zipfile.ZipInfo(path), data)
        return next(iter(files)).split("/")[0], packed.getvalue()
