"""Reading files from a folder on disk, a zip or a single upload, without letting a path leave it."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agents_app.adapters.files.text import MAX_BYTES, MissingFile, UnreadableFile, read_bytes

MAX_ZIP_BYTES = 20_000_000

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


@dataclass(frozen=True)
class Folder:
    label: str  # the prefix of a file's name in messages
    read: Callable[[str], bytes]  # takes a name from `resolve_inside`; raises UnreadableFile


def resolve_inside(referrer: str, path: str) -> str:
    """Resolve `path`, which is relative to the file `referrer`, to a name in the folder."""
    path = path.strip().replace("\\", "/")
    name = posixpath.normpath(posixpath.join(posixpath.dirname(referrer), path))
    if name.startswith("/") or name.split("/")[0] == ".." or path[1:2] == ":":
        raise UnreadableFile("It is outside the folder.")
    return name


def on_disk(folder: Path, limit: int = MAX_BYTES) -> Folder:
    def read(name: str) -> bytes:
        path = folder / name
        try:
            is_file = path.is_file()
        except OSError as error:
            raise UnreadableFile(f"{error.strerror}.") from None
        if not is_file:
            raise MissingFile("There is no such file.")
        if not path.resolve().is_relative_to(folder.resolve()):
            raise UnreadableFile("It links to a file outside the folder.")
        return read_bytes(path, limit)

    return Folder("" if folder == Path() else f"{folder}/", read)


def of_uploads(files: Mapping[str, bytes]) -> Folder:
    def read(name: str) -> bytes:
        if name not in files:
            raise MissingFile("Only one file was given. Zip the whole folder and import that.")
        return files[name]

    return Folder("", read)


def is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def member_name(member: zipfile.ZipInfo) -> str:
    if not member.flag_bits & 0x800:  # macOS writes UTF-8 without saying so.
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


class Zip:
    """A zip in memory. Members are read on demand, and nothing is unpacked to disk."""

    def __init__(self, data: bytes) -> None:
        try:
            self.archive = zipfile.ZipFile(io.BytesIO(data))
        except ZIP_ERRORS as error:
            raise UnreadableFile(f"The zip is damaged: {error}.") from None
        # Some Windows programs write backslashes.
        self.members = {
            posixpath.normpath(member_name(member).replace("\\", "/")): member
            for member in self.archive.infolist()
        }

    def outermost(self, *filenames: str) -> list[str]:
        """The least deeply nested members that have one of these file names."""
        found = [name for name in self.members if posixpath.basename(name) in filenames]
        depth = min((name.count("/") for name in found), default=0)
        return [name for name in found if name.count("/") == depth]

    def folder(self, prefix: str) -> Folder:
        return Folder(f"{prefix}/" if prefix else "", lambda name: self._read(posixpath.join(prefix, name)))

    def _read(self, name: str) -> bytes:
        if name not in self.members:
            raise MissingFile("There is no such file in the zip.")
        return self.unpack(self.members[name], MAX_BYTES)

    def unpack(self, member: zipfile.ZipInfo, limit: int) -> bytes:
        """Unpack at most `limit` + 1 bytes, so that callers can see an overrun. Raises UnreadableFile."""
        if member.flag_bits & 1:
            raise UnreadableFile("It is protected by a password. Zip the folder without one.")
        # The other methods unpack a whole block at once, however little is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableFile("It is packed in an unusual way. Zip the folder with the default method.")
        try:
            with self.archive.open(member) as file:
                return file.read(limit + 1)
        except ZIP_ERRORS as error:
            raise UnreadableFile(f"The zip is damaged: {error}.") from None
