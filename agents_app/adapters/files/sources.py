"""Telling what a path or an upload holds. A new kind of import is recognised here."""

import posixpath
from pathlib import Path

from agents_app.adapters.files import adk, folders
from agents_app.adapters.files.findings import FoundTeam, Place, blaming
from agents_app.adapters.files.teams import read_team
from agents_app.adapters.files.text import UnreadableFile, read_bytes, refuse_past


def from_path(path: Path) -> FoundTeam:
    """Raises Refused."""
    with blaming(str(path)):
        if not path.is_dir():
            data = read_bytes(path, folders.MAX_ZIP_BYTES)
            return _from_file(str(path), data, folders.on_disk(path.parent), path.name)
        for name in adk.ROOT_FILES:
            if (path / name).exists():
                return adk.convert(folders.on_disk(path), name)
        raise UnreadableFile(_no_root_file("folder"))


def from_upload(filename: str, data: bytes) -> FoundTeam:
    """Raises Refused."""
    with blaming(filename):
        return _from_file(filename, data, folders.of_one_file(filename, data), filename)


def _from_file(label: str, data: bytes, folder: folders.Folder, name: str) -> FoundTeam:
    if folders.is_zip(data):
        return _from_zip(data)
    file = read_team(data)
    if adk.is_config(file.document):
        return adk.convert(folder, name)
    return FoundTeam(file.document, lambda path: Place(label, file.line_of(path)))


def _from_zip(data: bytes) -> FoundTeam:
    refuse_past(folders.MAX_ZIP_BYTES, len(data))
    archive = folders.Zip(data)
    roots = archive.outermost(*adk.ROOT_FILES)
    if not roots:
        raise UnreadableFile(_no_root_file("zip"))
    if len(roots) > 1:
        raise UnreadableFile(
            f"The zip holds several teams, such as {roots[0]} and {roots[1]}. Zip one at a time."
        )
    prefix, name = posixpath.split(roots[0])
    return adk.convert(archive.folder(prefix), name)


def _no_root_file(container: str) -> str:
    return (
        f"The {container} has no {adk.ROOT_FILES[0]}, so it is not an ADK agent folder in YAML. "
        "Give a team file by itself; agents written in Python cannot be imported."
    )
