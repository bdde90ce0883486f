"""Telling what a path or an upload holds. A new kind of import is recognised here."""

import posixpath
from pathlib import Path

from agents_app.adapters.files import adk, folders
from agents_app.adapters.files.findings import FoundTeam, refusing_unreadable
from agents_app.adapters.files.teams import read_team
from agents_app.adapters.files.text import UnreadableFile, read_bytes, refuse_past
from agents_app.engine.issues import Place


def from_path(path: Path) -> FoundTeam:
    """Raises Refused."""
    with refusing_unreadable(str(path)):
        if not path.is_dir():
            data = read_bytes(path, folders.MAX_ZIP_BYTES)
            return _from_file(str(path), data, folders.on_disk(path.parent), path.name)
        # ADK's own commands are run on the folder above an agent's.
        roots = _root_files(path, "") or _root_files(path, "*/")
        root = path / _only_root(roots, "folder")
        return adk.convert(folders.on_disk(root.parent), root.name)


def from_upload(filename: str, data: bytes) -> FoundTeam:
    """Raises Refused."""
    with refusing_unreadable(filename):
        return _from_file(filename, data, folders.of_one_file(filename, data), filename)


def _from_file(label: str, data: bytes, folder: folders.Folder, name: str) -> FoundTeam:
    if folders.is_zip(data):
        return _from_zip(data)
    file = read_team(data)
    if adk.is_config(name, file.document):
        return adk.convert(folder, name)
    return FoundTeam(file.document, lambda path: Place(label, file.line_of(path)))


def _from_zip(data: bytes) -> FoundTeam:
    refuse_past(folders.MAX_ZIP_BYTES, len(data))
    archive = folders.Zip(data)
    prefix, name = posixpath.split(_only_root(archive.outermost(*adk.ROOT_FILES), "zip"))
    return adk.convert(archive.folder(prefix), name)


def _root_files(folder: Path, below: str) -> list[str]:
    found = (path for name in adk.ROOT_FILES for path in folder.glob(below + name))
    return sorted(path.relative_to(folder).as_posix() for path in found)


def _only_root(roots: list[str], container: str) -> str:
    if not roots:
        raise UnreadableFile(
            f"The {container} has no {adk.ROOT_FILES[0]}, so it is not an ADK agent folder in YAML. "
            "Give a team file by itself; agents written in Python cannot be imported."
        )
    if len(roots) > 1:
        raise UnreadableFile(
            f"The {container} holds several teams, such as {roots[0]} and {roots[1]}. Import one at a time."
        )
    return roots[0]
