"""Reading a file as text, however an editor saved it, and measuring JSON before it is parsed."""

import json
import re
from itertools import accumulate
from pathlib import Path

MAX_BYTES = 2_000_000

JSON_STRING = r'"(?:[^"\\]++|\\.)*+"?'  # An unclosed string matches too, which keeps a search linear.

_JSON_STRINGS = re.compile(JSON_STRING, re.DOTALL)
_BRACKETS = re.compile(r"[\[\]{}]")
_FENCED = re.compile(r"(\s*)```\w*[ \t]*(\n.*\n)```\s*", re.DOTALL)


class UnreadableFile(Exception):
    """A file cannot be read. The message is for the user."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


class MissingFile(UnreadableFile):
    pass


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Read a file without ever loading more than `limit`. Raises UnreadableFile."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UnreadableFile(f"{error.strerror}.") from None
    check_size(limit, len(data))
    return data


def check_size(limit: int, size: int) -> None:
    if size > limit:
        raise UnreadableFile(f"The file is larger than the limit of {limit / 1e6:g} MB.")


def decode(data: bytes | str, limit: int = MAX_BYTES) -> str:
    """Decode UTF-8, -16 or -32 to text with no byte-order mark and \\n line ends. Raises UnreadableFile."""
    check_size(limit, len(data))
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        # Older encodings cannot be told apart, and a wrong guess would silently garble instructions.
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise UnreadableFile("This is not UTF-8 text. Save the file as UTF-8 and try again.", line) from None
    # Some Windows programs end a file with Ctrl-Z.
    return re.sub(r"\r\r?\n|\r", "\n", text.lstrip("\ufeff").rstrip("\x1a"))


def unfenced(text: str) -> str:
    """Remove the Markdown fence from a file that was copied from a chat. Lines keep their numbers."""
    return fenced[1] + fenced[2] if (fenced := _FENCED.fullmatch(text)) else text


def has_more_json_values(text: str, limit: int) -> bool:
    """Count list items and object members, to within one for each empty list or object.

    Call this before parsing: as Python objects, `[],[],…` takes twenty times the size of its text.
    """
    return _separators(text) > limit and _separators(_JSON_STRINGS.sub("", text)) > limit


def json_depth(text: str) -> int:
    brackets = _BRACKETS.findall(_JSON_STRINGS.sub("", text))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)


def _separators(text: str) -> int:
    return sum(map(text.count, ",[{"))
