"""The form and fields for uploading one file or one folder to import."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.files.uploadedfile import UploadedFile

from agents_app.adapters.files.folders import MAX_ZIP_BYTES
from agents_app.adapters.skills.trees import IGNORED_NAMES
from agents_app.engine.skills.package import Files
from agents_app.engine.text import clean_text

MAX_PATH_LENGTH = 4096


@dataclass(frozen=True)
class Folder:
    files: Files  # by path, which starts with the folder's own name
    unsent: list[str]  # the files and folders that the browser did not send


class FolderInput(forms.FileInput):
    """folder-input.js joins a folder into one upload: Django takes only 100 files, and drops their paths.

    The script sends only the folders that hold a file named in `marks`. If `suffixes` are given, it sends
    only the files that end in one of them, and all in the subfolder that the context names as `whole`.
    """

    template_name = "widgets/folder_input.html"

    def __init__(
        self,
        marks: Collection[str],
        suffixes: Collection[str] = (),
        advice: str = "",
        limit: int = MAX_ZIP_BYTES,
    ) -> None:
        super().__init__({"webkitdirectory": True})
        self.context = {"marks": marks, "suffixes": suffixes, "advice": advice, "limit": limit}

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        return super().get_context(name, value, attrs) | self.context | {"clutter": sorted(IGNORED_NAMES)}


class UploadField(forms.FileField):
    def __init__(self, limit: int = MAX_ZIP_BYTES, **kwargs: Any) -> None:
        super().__init__(required=False, **kwargs)
        self.limit = limit

    def validate(self, value: "UploadedFile[bytes] | None") -> None:
        if value and (value.size or 0) > self.limit:
            raise ValidationError(f"That is more than {self.limit // 10**6} MB, the limit for an import.")


class FolderField(UploadField):
    def clean(self, data: Any, initial: Any = None) -> Folder | None:
        """The upload is a line of JSON with each path and size, and then the files."""
        if not (upload := super().clean(data, initial)):
            return None
        try:
            listing = json.loads(upload.readline())
            spans = {_path(path): _skip(upload, size) for path, size in listing["files"]}
            files = Files.on_demand(spans, lambda path: _read(upload, *spans[path]))
            folder = Folder(files, [_path(path) for path in listing["unsent"]])
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            raise ValidationError("The upload is damaged. Try again.") from None
        return folder if files else None


class ImportForm(forms.Form):
    """A subclass declares `file`, an UploadField, and `folder`, a FolderField."""

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["file"]) == bool(self.cleaned_data["folder"]):
            raise ValidationError("Choose one file or one folder.")


def _path(given: object) -> str:
    if not isinstance(given, str) or not 0 < len(given) <= MAX_PATH_LENGTH:
        raise ValueError(given)
    return clean_text(given)


def _skip(upload: "UploadedFile[bytes]", size: int) -> tuple[int, int]:
    """Move past the next file, and return where it starts and its size."""
    start = upload.tell()
    if not 0 <= size <= (upload.size or 0) - start:
        raise ValueError(size)
    upload.seek(start + size)
    return start, size


def _read(upload: "UploadedFile[bytes]", start: int, size: int) -> bytes:
    upload.seek(start)
    data: bytes = upload.read(size)
    return data
