"""Reading a team from a path or an upload, and writing one as YAML.

The source is a team file, an ADK folder or a zip of one. A new kind of import is recognised in `_from_file`.
"""

import posixpath
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from agents_app.adapters.files import adk, folders, reader, writer
from agents_app.adapters.files.issues import FoundTeam, refusing_unreadable
from agents_app.adapters.files.text import UnreadableFile, check_size, read_bytes
from agents_app.engine import issues
from agents_app.engine.issues import Place
from agents_app.engine.team.checks.shape import TOOL_KINDS
from agents_app.engine.team.spec import AgentSpec, TeamSpec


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
        return _from_file(filename, data, folders.of_uploads({filename: data}), filename)


def read_team(data: bytes | str) -> reader.Source:
    """Read YAML or JSON, without checking that it is a valid team. Raises UnreadableFile."""
    return reader.read(data, _field_type)


def write_team(document: Any) -> str:
    return writer.write(document)


def json_schema() -> dict[str, Any]:
    """The team file's JSON Schema, for editors."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **TeamSpec.model_json_schema(),
        "title": "Retinue team",
    }


def _field_type(path: issues.Path) -> type | None:
    """The type of a team file's field. With it, `name: 1.10` stays text and a bare `tools:` is left out."""
    models: list[type[BaseModel]]
    match path:
        case (str(name),):
            models = [TeamSpec]
        case ("agents", int(), str(name)):
            models = [AgentSpec]
        case ("tools", int(), str(name)):
            models = list(TOOL_KINDS.values())
        case ("agents", int(), "sub_agents" | "agent_tools" | "tools" | "skills" | "cases", _):
            return str
        case ("skills", int(), "name" | "hash"):
            return str
        case ("tools", int(), "headers", _):
            return str
        case _:
            return None
    for model in models:
        if field := model.model_fields.get(name):
            return str if field.annotation is str else object
    return None


def _from_file(label: str, data: bytes, folder: folders.Folder, name: str) -> FoundTeam:
    if folders.is_zip(data):
        return _from_zip(data)
    file = read_team(data)
    if adk.is_config(name, file.document):
        return adk.convert(folder, name)
    return FoundTeam(file.document, lambda path: Place(label, file.line_of(path)))


def _from_zip(data: bytes) -> FoundTeam:
    check_size(folders.MAX_ZIP_BYTES, len(data))
    archive = folders.Zip(data)
    prefix, name = posixpath.split(_only_root(archive.outermost(*adk.ROOT_FILES), "zip"))
    return adk.convert(archive.folder(prefix), name)


def _root_files(folder: Path, below: str) -> list[str]:
    found = (path for name in adk.ROOT_FILES for path in folder.glob(below + name))
    return sorted(path.relative_to(folder).as_posix() for path in found)


def _only_root(roots: list[str], container: str) -> str:
    if not roots:
        raise UnreadableFile(
            f"The {container} has no {adk.ROOT_FILES[0]}, so it is not an ADK agent folder in YAML, and no "
            "team.yaml. Give any other team file by itself; agents written in Python cannot be imported."
        )
    if len(roots) > 1:
        raise UnreadableFile(
            f"The {container} holds several teams, such as {roots[0]} and {roots[1]}. Import one at a time."
        )
    return roots[0]
