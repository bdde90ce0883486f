"""Reading and writing a recorded session as a JSON file, and several as a zip of such files."""

import io
import json
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from agents_app.adapters.files import folders
from agents_app.adapters.files.text import (
    UnreadableFile,
    check_size,
    decode,
    has_more_json_values,
    read_bytes,
    unfenced,
)
from agents_app.engine.replay import recordings
from agents_app.engine.replay.recordings import InvalidRecording, Recording
from agents_app.engine.text import from_json, to_json

MAX_BYTES = 100_000_000
MAX_VALUES = 6_000_000
WRAPPING = 16  # levels of the file's own structure, which do not count towards a value's depth

# Any of these keys can come first, since a formatter may have sorted them. No team file starts with one.
_OPENING = re.compile(rb'\W*(?:json\s*)?\{\s*"(recording|events|title)"')


def is_recording_file(path: Path) -> bool:
    """Whether the file starts like a recording. Only its first bytes are read, so its size is no limit."""
    try:
        with path.open("rb") as file:
            return _starts_like_a_recording(file)
    except OSError:
        return False


def read_recording(source: Path | bytes) -> Recording:
    """Raises InvalidRecording."""
    try:
        text = decode(read_bytes(source, MAX_BYTES) if isinstance(source, Path) else source, MAX_BYTES)
        if has_more_json_values(text, MAX_VALUES):
            raise InvalidRecording(f"The file holds more than the limit of {MAX_VALUES:,} values.")
        document = from_json(unfenced(text).strip(), wrapping=WRAPPING)
    except UnreadableFile as error:
        raise InvalidRecording(error.message) from None
    except json.JSONDecodeError as error:
        raise InvalidRecording(f"This is not valid JSON, at line {error.lineno}: {error.msg}.") from None
    except ValueError as error:
        raise InvalidRecording(f"This is not valid JSON: {error}.") from None
    return recordings.parse(document)


def write_recording(recording: Recording) -> str:
    """Write one event or file a line, so that a recording in version control has a readable diff."""
    document = recording.document()
    lines = ",\n".join(map(to_json, document.pop("events")))
    files = ",\n".join(f'"{digest}": "{data}"' for digest, data in document.pop("files", {}).items())
    tail = f',\n"files": {{\n{files}\n}}' if files else ""
    head = "".join(f"{to_json(key)}: {to_json(value)},\n" for key, value in document.items())
    return f'{{\n{head}"events": [\n{lines}\n]{tail}}}\n'


def is_recordings_zip(path: Path) -> bool:
    """Whether the file is a zip whose first JSON file starts like a recording."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_json_files(archive.namelist())[0]) as file:
            return _starts_like_a_recording(file)
    except (*folders.ZIP_ERRORS, IndexError):
        return False


class RecordingsZip:
    """The recordings in a zip, each of which is unpacked when it is read. Raises InvalidRecording."""

    def __init__(self, data: bytes, limit: int | None = None) -> None:
        try:
            check_size(limit or len(data), len(data))
            self._zip = folders.Zip(data)
        except UnreadableFile as error:
            raise InvalidRecording(error.message) from None
        self.names = _json_files(self._zip.members)
        if not self.names:
            raise InvalidRecording("The zip holds no recording. Each must be a file that ends in .json.")
        self.unpacked_size = sum(self._zip.members[name].file_size for name in self.names)

    def read(self, name: str) -> bytes:
        try:
            return self._zip.unpack(self._zip.members[name], MAX_BYTES)
        except UnreadableFile as error:
            raise InvalidRecording(error.message) from None


def write_zip(files: Iterable[tuple[str, str]]) -> Iterator[bytes]:
    """Yield a zip of these names and texts piece by piece, with only one file in memory at a time."""
    with zipfile.ZipFile(pipe := _Pipe(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files:
            archive.writestr(name, text)
            yield pipe.take()
    yield pipe.take()


class _Pipe(io.RawIOBase):
    """A file that cannot seek, so that `zipfile` never goes back to what has already been sent."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def write(self, data: Any) -> int:
        self._written.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        taken, self._written = b"".join(self._written), []
        return taken


def _json_files(names: Iterable[str]) -> list[str]:
    """macOS adds a hidden file, with the same ending, for each one that it zips."""
    return [n for n in names if n.lower().endswith(".json") and not posixpath.basename(n).startswith(".")]


def _starts_like_a_recording(file: IO[bytes]) -> bool:
    return bool(_OPENING.match(file.read(1024).replace(b"\x00", b"")))
