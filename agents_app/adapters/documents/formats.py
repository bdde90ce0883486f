"""What kind of file some bytes are, what is read from them, and why some cannot be read."""

import posixpath
import re
from dataclasses import dataclass
from typing import Literal

from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.files import references
from agents_app.engine.media import TYPES_BY_SUFFIX, MediaType

PDF = references.PDF
DOCX = references.DOCX
HTML = "text/html"
TEXT = "text/plain"
BINARY = "application/octet-stream"

# The pictures that models take. Providers refuse one that is labelled wrongly, so only its bytes count.
_PICTURE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}
PICTURES = frozenset(_PICTURE_SIGNATURES)

Code = Literal[
    "scanned",
    "locked",
    "damaged",
    "unsupported",
    "not_utf8",
    "too_many_pages",
    "too_large",
    "out_of_time",
    "out_of_memory",
]


class UnreadableDocument(UnreadableFile):
    """The message is for the user. It calls the file “it”, so put the file's name before it."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Limits:
    """What one file may take."""

    pages: int = 5000  # of a PDF, or between the page breaks of another file
    unpacked: int = 100_000_000  # bytes in a DOCX
    characters: int = 20_000_000
    seconds: float = 60  # of processor time, so that a busy server reads the same files as an idle one
    memory: int = 2**30  # bytes


@dataclass(frozen=True)
class Document:
    media_type: str
    pages: tuple[str, ...]  # A picture has none. A page of a PDF that has no text is empty.

    @property
    def is_picture(self) -> bool:
        return self.media_type in PICTURES

    @property
    def text(self) -> str:
        """All pages. Those of a text file add up to the file, and a PDF's have an empty line between them."""
        return ("\n\n" if self.media_type == PDF else "").join(self.pages)


def media_type(name: str, data: bytes) -> str:
    """A file's type, by its first bytes where they tell, and otherwise by its name. It parses nothing."""
    for picture, signature in _PICTURE_SIGNATURES.items():
        if re.match(signature, data):
            return picture
    if data.startswith(b"%PDF-"):
        return PDF
    named = type_by_name(name)
    if named in PICTURES:
        return BINARY
    if named:
        return named
    if data.startswith(b"PK\x03\x04") and b"word/document" in data:
        return DOCX
    return TEXT if looks_like_text(data) else BINARY


def type_by_name(name: str) -> str | None:
    return TYPES_BY_SUFFIX.get(posixpath.splitext(name.strip())[1].lower())


def looks_like_text(data: bytes) -> bool:
    return MediaType(TEXT).text_of(data[:4000]) is not None
