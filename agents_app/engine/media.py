"""What a Content-Type says about the bytes that it labels."""

import mimetypes
import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Literal, Self
from urllib.parse import unquote

from w3lib.encoding import html_to_unicode

from agents_app.engine.files.references import DOCX

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"

_NEVER_TEXT = ("audio/", "image/", "video/", "application/pdf")
# Python's own table, without the machine's, so that every server gives the same answer.
TYPES_BY_SUFFIX = mimetypes.MimeTypes().types_map[True] | {
    ".docx": DOCX,
    ".md": "text/markdown",
    ".markdown": "text/markdown",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    ".webp": "image/webp",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_SUFFIXES = {name: suffix for suffix, name in reversed(TYPES_BY_SUFFIX.items())}  # Each type's first wins.

BodyFormat = Literal["json", "form", "multipart", "text"]


@dataclass(frozen=True)
class MediaType:
    name: str = ""  # in lower case, and empty where none was given
    charset: str | None = None

    @classmethod
    def parse(cls, content_type: str) -> Self:
        header = Message()
        header["Content-Type"] = content_type
        return cls(content_type.partition(";")[0].strip().lower(), header.get_content_charset())

    @property
    def body_format(self) -> BodyFormat:
        """How an HTTP tool's arguments are written under this type."""
        if not self.name or "json" in self.name:
            return "json"
        return "form" if self.name == FORM else "multipart" if self.name == MULTIPART else "text"

    @property
    def is_html(self) -> bool:
        return self.name in ("text/html", "application/xhtml+xml")

    @property
    def may_hold_json(self) -> bool:
        """Whether the type is so general that JSON does not contradict it."""
        return self.name in ("text/plain", "application/octet-stream")

    def file_name(self, address: str, default: str) -> str:
        """A name for bytes of this type: the end of their address, with a suffix if it has none."""
        name = unquote(re.split("[?#]", address)[0].rpartition("/")[2]) or default
        suffix = _SUFFIXES.get(self.name, "")
        return name if re.search(r"\.[A-Za-z]\w{0,9}$", name) else name + suffix

    def decode(self, data: bytes) -> str:
        """Decode as a browser does: by the byte-order mark, the charset or, in HTML, a <meta> tag."""
        charset = self.charset or (None if self.is_html else "utf-8")
        return html_to_unicode(charset and f"{self.name}; charset={charset}", data)[1]

    def text_of(self, data: bytes) -> str | None:
        """None if the bytes are not text."""
        if self.name.startswith(_NEVER_TEXT) and not self.name.endswith("+xml"):
            return None
        text = self.decode(data)
        is_labelled = self.charset or self.name.startswith("text/") or self.name.endswith(("json", "xml"))
        start = text[:1000]
        is_garbled = not is_labelled and start.count("\ufffd") > len(start) / 5
        return None if "\x00" in start or is_garbled else text


def content_type_in(headers: Mapping[str, str]) -> str | None:
    return next((value.strip() for name, value in headers.items() if name.lower() == "content-type"), None)
