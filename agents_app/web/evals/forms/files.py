"""The field for the files of a case's message or stand-in."""

from base64 import b64encode
from contextlib import suppress
from typing import Any

from django import forms
from pydantic import ValidationError

from agents_app.engine.commands import TooLarge
from agents_app.engine.evals.cases import ResultFile
from agents_app.engine.files.references import MAX_MESSAGE_FILES
from agents_app.engine.text import to_json
from agents_app.runtime import blobs
from agents_app.runtime.sessions.files import check_limits
from agents_app.web.evals.files import urls_of
from agents_app.web.widgets.files import KeptFile, attach_files


class FilesInput(forms.Widget):
    """The attach control. A file that the case already has is a hidden input, which holds its JSON.

    A browser cannot be given back an upload, so a form with an error holds new files in the same way.
    """

    template_name = "widgets/attach_files.html"
    needs_multipart_form = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[dict[str, Any]]:
        kept = []
        for text in data.getlist(name):
            with suppress(ValidationError):  # The page wrote these, and nobody types in them.
                kept.append(ResultFile.model_validate_json(text).model_dump(exclude_defaults=True))
        for upload in files.getlist(name) if files else ():
            kept.append({"name": upload.name, "data": b64encode(upload.open().read()).decode()})
        return kept

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        kept = [
            KeptFile(file["name"], size, to_json(file), True, urls_of(file["name"], file["hash"]))
            if "hash" in file
            else KeptFile(file["name"], size, to_json(file), is_stored=False)
            for file, size in zip(value or (), _sizes(value or []), strict=True)
        ]
        return attach_files("", ".form-row", name, kept) | {"is_field": True}


class FilesField(forms.Field):
    """Cleans to a list of `CaseFile` documents."""

    widget = FilesInput

    def __init__(self, max_files: int = MAX_MESSAGE_FILES) -> None:
        super().__init__(required=False, template_name="evals/forms/files.html")
        self.max_files = max_files

    def validate(self, value: list[dict[str, Any]]) -> None:
        try:
            check_limits(list(zip((f["name"] for f in value), _sizes(value), strict=True)), self.max_files)
        except TooLarge as error:
            raise forms.ValidationError(str(error)) from None


def _sizes(files: list[dict[str, Any]]) -> list[int]:
    stored = blobs.sizes_of(file["hash"] for file in files if "hash" in file)
    return [
        stored.get(file.get("hash", ""), len(file.get("data", "").rstrip("=")) * 3 // 4) for file in files
    ]
