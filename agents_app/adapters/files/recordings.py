"""Reading and writing a recorded session as a JSON file, and several as a zip of such files."""

import json
import posixpath
import re
import time
import zipfile
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pydantic_core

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
from agents_app.engine.text import clean, from_json, to_json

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


def read_recording(source: Path | folders.Content) -> Recording:
    """Raises InvalidRecording."""
    try:
        document = _document(source)
    except UnreadableFile as error:
        raise InvalidRecording(error.message) from None
    except json.JSONDecodeError as error:
        raise InvalidRecording(f"This is not valid JSON, at line {error.lineno}: {error.msg}.") from None
    except ValueError as error:
        raise InvalidRecording(f"This is not valid JSON: {error}.") from None
    return recordings.parse(document)


def _document(source: Path | folders.Content) -> Any:
    """Raises UnreadableFile and ValueError."""
    if isinstance(source, Path):
        data = read_bytes(source, MAX_BYTES)
    else:
        check_size(MAX_BYTES, folders.size_of(source))
        data = folders.rewound(source).read()
    # A file that is as we wrote it is parsed from its bytes. As text it takes up to four times their size.
    if not has_more_json_values(data.decode("latin-1"), MAX_VALUES):
        with suppress(ValueError):
            return clean(pydantic_core.from_json(data, allow_inf_nan=False, cache_strings="keys"), -WRAPPING)
    if has_more_json_values(text := decode(data, MAX_BYTES), MAX_VALUES):
        raise InvalidRecording(f"The file holds more than the limit of {MAX_VALUES:,} values.")
    return from_json(unfenced(text).strip(), wrapping=WRAPPING)


def write_recording(recording: Recording, contents: Iterable[tuple[str, bytes]] = ()) -> Iterator[bytes]:
    """Yield one event or file a line, so that a recording in version control has a readable diff.

    `contents` are more files by hash, each of which need be in memory only while it is written.
    """
    document = replace(recording, contents={}).document()
    events = document.pop("events")
    head = "".join(f"{to_json(key)}: {to_json(value)},\n" for key, value in document.items())
    yield f'{{\n{head}"events": [\n'.encode()
    for position, event in enumerate(events):
        yield (b",\n" if position else b"") + to_json(event).encode()
    yield b"\n]"
    has_files = False
    for digest, data in chain(recording.contents.items(), contents):
        yield (b",\n" if has_files else b',\n"files": {\n') + f'"{digest}": "'.encode()
        yield from map(b64encode, folders.in_pieces(data))
        yield b'"'
        has_files = True
    yield b"\n}}\n" if has_files else b"}\n"


def is_recordings_zip(path: Path) -> bool:
    """Whether the file is a zip whose first JSON file starts like a recording."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open(_json_files(archive.namelist())[0]) as file:
            return _starts_like_a_recording(file)
    except (*folders.ZIP_ERRORS, IndexError):
        return False


class RecordingsZip:
    """The recordings in a zip, each of which is unpacked when it is read. Raises InvalidRecording."""

    def __init__(self, content: folders.Content, limit: int | None = None) -> None:
        try:
            if limit:
                check_size(limit, folders.size_of(content))
            self._zip = folders.Zip(content)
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


def write_zip(files: Iterable[tuple[str, Iterable[bytes]]]) -> Iterator[bytes]:
    """Yield a zip of these names and contents, piece by piece."""
    now = time.localtime()[:6]
    return folders.write_zip((zipfile.ZipInfo(name, now), pieces) for name, pieces in files)


def _json_files(names: Iterable[str]) -> list[str]:
    """macOS adds a hidden file, with the same ending, for each one that it zips."""
    return [n for n in names if n.lower().endswith(".json") and not posixpath.basename(n).startswith(".")]


def _starts_like_a_recording(file: IO[bytes]) -> bool:
    return bool(_OPENING.match(file.read(1024).replace(b"\x00", b"")))
