"""Reading an eval set from a path or an upload, and writing one as YAML.

A new kind of eval file is recognised in `from_folder`, and its reader gives a document of our own format.
"""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from agents_app.adapters.files import adk_evals, eval_tables, folders, reader, writer
from agents_app.adapters.files.issues import FoundEvals, Refused, refusing_unreadable
from agents_app.adapters.files.text import MAX_BYTES, UnreadableFile, has_more_json_values, read_bytes
from agents_app.engine import issues
from agents_app.engine.evals.cases import EvalFile
from agents_app.engine.files.references import MAX_FILE_SIZE
from agents_app.engine.issues import Issue, Place
from agents_app.engine.text import to_json

_TOO_LARGE = "# This may be more than Retinue reads from one file. If so, split the cases over several."
_TEXT_CHECKS = ("contains", "not_contains", "matches", "similar_to", "judge", "agrees_with", "state")


def from_path(path: Path) -> FoundEvals:
    """Raises Refused."""
    with refusing_unreadable(str(path)):
        return from_folder(str(path), read_bytes(path), folders.on_disk(path.parent, MAX_FILE_SIZE))


def from_upload(filename: str, data: bytes, beside: Mapping[str, bytes] | None = None) -> FoundEvals:
    """`beside` holds files that came with it, such as ADK's test_config.json. Raises Refused."""
    with refusing_unreadable(filename):
        return from_folder(filename, data, folders.of_uploads({**(beside or {}), filename: data}))


def is_eval_file(path: Path) -> bool:
    """Whether a file is meant to hold cases and not a team. One that cannot be read has neither."""
    if is_table(path.name):
        return True
    try:
        document = reader.read(read_bytes(path)).document
    except UnreadableFile:
        return False
    if isinstance(document, dict) and ("agents" in document or "root" in document):
        return False
    return adk_evals.is_eval_file(document) or (isinstance(document, dict) and "cases" in document)


def is_table(filename: str) -> bool:
    return filename.lower().endswith(eval_tables.SUFFIXES)


def name_from(filename: str) -> str:
    """The name of a set whose file gives it none."""
    return PurePath(filename).name.partition(".")[0][:200] or "Evals"


def write_evals(evals: EvalFile) -> str:
    text = writer.write(document := evals.document())
    return f"{_TOO_LARGE}\n{text}" if is_too_large(document, text) else text


def is_too_large(document: dict[str, Any], text: str) -> bool:
    """Whether the reader might refuse `text`, which is the document as YAML."""
    # An object's member is a key and a value to the reader.
    return len(text.encode()) > MAX_BYTES or has_more_json_values(to_json(document), reader.MAX_VALUES // 2)


def from_folder(label: str, data: bytes, folder: folders.Folder) -> FoundEvals:
    """`folder` holds the files that are beside this one. Raises UnreadableFile and Refused."""
    name = name_from(label)
    if is_table(label):
        return eval_tables.convert(label, eval_tables.read(data), name)
    file = reader.read(data, _field_type)
    document = file.document
    if adk_evals.is_eval_file(document):
        return adk_evals.convert(label, file, name, folder)
    if isinstance(document, dict):
        document = {"name": name, **document}
    unread = [
        Issue.in_file(Place(label, file.line_of(path)), message)
        for path, message in _read_paths(document, folder)
    ]
    if unread:
        raise Refused(unread)
    return FoundEvals(document, lambda path: Place(label, file.line_of(path)))


def _read_paths(document: Any, folder: folders.Folder) -> Iterator[tuple[issues.Path, str]]:
    """Put each file's bytes in place of its path. Yield the place of each that cannot be read, and why."""
    encoded = cache(lambda path: b64encode(folder.read(folders.resolve_inside("", path))).decode())
    for place, files in file_lists(document, ()):
        for position, file in enumerate(files):
            fields = dict(file) if isinstance(file, dict) else {"path": file}
            if not isinstance(path := fields.pop("path", None), str):
                continue
            try:
                files[position] = {"name": path, **fields, "data": encoded(path)}
            except UnreadableFile as error:
                yield (*place, position), f"The file “{path}” cannot be read. {error.message}"


def file_lists(part: Any, place: issues.Path) -> Iterator[tuple[issues.Path, list[Any]]]:
    """The `files` of each case, turn, stand-in and recorded call, in a document that is not checked yet."""
    if not isinstance(part, dict):
        return
    if isinstance(part.get("files"), list):
        yield (*place, "files"), part["files"]
    for name in ("cases", "turns", "tools", "recorded"):
        inner = part.get(name)
        children = (
            enumerate(inner) if isinstance(inner, list) else inner.items() if isinstance(inner, dict) else ()
        )
        for key, child in children:
            yield from file_lists(child, (*place, name, key))


def _field_type(path: issues.Path) -> type | None:
    """The type of a field. With it, `contains: 1.10` stays text and a bare `expect:` is left out."""
    match path:
        case ("cases", int(), "turns", int(), *rest):
            return _field_type(("cases", 0, *rest))
        case ("name",) | ("cases", int(), "name" | "message" | "simulated_user"):
            return str
        case ("cases", int(), "expect", int(), key) if key in _TEXT_CHECKS:
            return str
        case ("cases", int(), "tools", _, "error") | ("cases", int(), "files", int(), _):
            return str
        case ("cases", int(), "state" | "tools" | "files" | "expect" | "decisions" | "recorded"):
            return object
    return None
