"""Bytes as editors really save them, turned into text."""

import codecs
import re
from pathlib import Path

MAX_BYTES = 2_000_000

# UTF-32 comes first, since its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FENCED = re.compile(r"(\s*)```\w*[ \t]*(\n.*\n)```\s*", re.DOTALL)


class UnreadableFile(Exception):
    """Why a file cannot be read."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """A file's content, without ever loading more than the limit."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UnreadableFile(f"{error.strerror}.") from None
    refuse_past(limit, len(data))
    return data


def refuse_past(limit: int, size: int) -> None:
    if size > limit:
        raise UnreadableFile(f"The file is larger than the limit of {limit / 1e6:g} MB.")


def decode(data: bytes | str, limit: int = MAX_BYTES) -> str:
    """Text with no byte-order mark and with \\n at each line's end. Raises UnreadableFile."""
    refuse_past(limit, len(data))
    text = data if isinstance(data, str) else _decode(data)
    # Some Windows programs end a file with Ctrl-Z.
    return re.sub(r"\r\r?\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


def unfenced(text: str) -> str:
    """A file as it was copied from a chat or a README. Its lines keep their numbers."""
    return fenced[1] + fenced[2] if (fenced := _FENCED.fullmatch(text)) else text


def _decode(data: bytes) -> str:
    encoding = _encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        # Older encodings cannot be told apart, and a wrong guess would garble instructions unseen.
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UnreadableFile("This is not UTF-8 text. Save the file as UTF-8 and try again.", line) from None


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte of its first character, which is ASCII in our formats.
    if data[:2].count(0) == 1:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"
