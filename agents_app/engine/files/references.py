"""The reference to a file that events carry, a file's name, and the limits on files."""

import binascii
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Literal

from agents_app.engine.text import clean_text

MAX_FILE_SIZE = 20_000_000
MAX_MESSAGE_SIZE = 50_000_000  # of all the files of one message or one result
MAX_MESSAGE_FILES = 20
MAX_RESULT_FILES = 100
MAX_SESSION_SIZE = 200_000_000  # Equal contents count once.
MAX_SESSION_FILES = 1_000
MAX_NAME_LENGTH = 200  # in bytes of UTF-8, so that a numbered name still fits every file system

PDF = "application/pdf"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"

# attached: by the user. written: a tool or an agent made it. fetched: it was part of a server's response.
Origin = Literal["attached", "written", "fetched"]

# Control characters, line breaks, and the marks that reverse the direction of text and so disguise a suffix.
_NOT_IN_A_NAME = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SUFFIX = re.compile(r"(?<=.)(\.tar)?\.\w{1,10}$")


@dataclass(frozen=True)
class NewFile:
    """A file's bytes on their way into a session. Its name may be anything."""

    name: str
    data: bytes = field(repr=False)
    origin: Origin = "attached"


@dataclass(frozen=True, kw_only=True)
class File:
    """One version of a file. Its bytes are stored outside the log, under their hash.

    The other fields are all that the engine needs to know of those bytes, so it never reads them.
    """

    name: str
    hash: str  # SHA-256
    size: int
    type: str
    origin: Origin = "attached"
    is_picture: bool = False  # in a format that models take
    pages: int = 0  # of text
    excerpt: str = ""  # the first pages, which a model is sent with the message
    excerpt_pages: int = 0
    # Why it has no text, although it is no picture. The sentence calls the file “it”.
    error_code: str | None = None
    error: str = ""
    matches: tuple[str, ...] = ()  # the patterns of the team's guards that match anywhere in its text
    is_withheld: bool = False  # An output guard matches it, so the user is not given it.

    @property
    def key(self) -> tuple[str, str]:
        return self.name, self.hash


def clean_name(name: str) -> str:
    """A name that is one part of a path on any system, and that reads as what it is."""
    name = _NOT_IN_A_NAME.sub("", unicodedata.normalize("NFC", clean_text(name)))
    name = re.split(r"[/\\]", name.rstrip("/\\ "))[-1].strip().rstrip(". ") or "file"
    stem, suffix = _split(name)
    return stem.encode()[: MAX_NAME_LENGTH - len(suffix.encode())].decode(errors="ignore") + suffix


def is_clean(name: str) -> bool:
    """Whether `clean_name` and `with_own_names` could have given this name, its length aside."""
    return bool(name.strip(". ")) and not (_NOT_IN_A_NAME.search(name) or "/" in name or "\\" in name)


def with_own_names(files: Iterable[File], is_free: Callable[[File], bool]) -> tuple[File, ...]:
    """Number each file whose name is not free, as in “report (2).md”. A file given twice is kept once."""
    named: dict[str, File] = {}
    for file in files:
        stem, suffix = _split(file.name)
        names = chain([file.name], (f"{stem} ({number}){suffix}" for number in count(2)))
        options = (replace(file, name=name) for name in names)
        chosen = next(o for o in options if named.get(o.name, o).hash == o.hash and is_free(o))
        named[chosen.name] = chosen
    return tuple(named.values())


def find(files: Mapping[str, File], name: str) -> File | None:
    """The file that a model or a tool means by a name, which may have a folder before it."""
    return files.get(name) or files.get(clean_name(name))


def is_named_in(text: str, file: File) -> bool:
    name = re.escape(file.name)
    return file.name in text and bool(re.search(rf"(?a)(?<![\w.-]){name}(?![\w-]|\.\w)", text))


def from_base64(text: str) -> bytes:
    """Raises ValueError. Line breaks are allowed, because the `base64` command writes them."""
    for space in " \t\r\n":
        text = text.replace(space, "")
    return binascii.a2b_base64(text, strict_mode=True)  # `b64decode` would first copy the text.


def size_text(size: int) -> str:
    """As in "12 bytes", "3.4 kB" or "20 MB"."""
    if size < 1000:
        return "1 byte" if size == 1 else f"{size} bytes"
    return f"{size / 1e3:.3g} kB" if size < 999_500 else f"{size / 1e6:.3g} MB"


def _split(name: str) -> tuple[str, str]:
    start = found.start() if (found := _SUFFIX.search(name, max(0, len(name) - 20))) else len(name)
    return name[:start], name[start:]
