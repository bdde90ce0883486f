"""Reading files from a folder on disk, a zip or an upload without letting a path leave it, and zipping."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from agents_app.adapters.files.text import MAX_BYTES, MissingFile, UnreadableFile, read_bytes

MAX_ZIP_BYTES = 20_000_000
PIECE_BYTES = 300_000  # a multiple of three, so that the pieces' Base64 can be joined

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)

Content = bytes | IO[bytes]  # A large upload is a temporary file, and need not be read into memory.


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


def rewound(content: Content) -> IO[bytes]:
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    file.seek(0)
    return file


def size_of(content: Content) -> int:
    return rewound(content).seek(0, io.SEEK_END)


def is_zip(content: Content) -> bool:
    return rewound(content).read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def member_name(member: zipfile.ZipInfo) -> str:
    if not member.flag_bits & 0x800:  # macOS writes UTF-8 without saying so.
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


class Zip:
    """A zip whose members are read on demand. Nothing is unpacked to disk."""

    def __init__(self, content: Content) -> None:
        try:
            self.archive = zipfile.ZipFile(rewound(content))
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
                unpacked = io.BytesIO()  # One `read` of it all would hold the packed bytes too.
                while piece := file.read(min(PIECE_BYTES, limit + 1 - unpacked.tell())):
                    unpacked.write(piece)
                return unpacked.getvalue()
        except ZIP_ERRORS as error:
            raise UnreadableFile(f"The zip is damaged: {error}.") from None


def write_zip(members: Iterable[tuple[zipfile.ZipInfo, Iterable[bytes]]]) -> Iterator[bytes]:
    """Yield a zip piece by piece, as the pieces of its members come."""
    with zipfile.ZipFile(pipe := _Pipe(), "w") as archive:
        for member, pieces in members:
            member.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(member, "w") as file:
                for piece in pieces:
                    file.write(piece)
                    yield pipe.take()
    yield pipe.take()


def in_pieces(data: bytes) -> Iterator[bytes]:
    return (data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES))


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
