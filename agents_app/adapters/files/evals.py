"""Reading an eval set from a path or an upload, and writing one as YAML.

A new kind of eval file is recognised in `_from_file`, and its reader gives a document of our own format.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

from agents_app.adapters.files import folders, reader, writer
from agents_app.adapters.files.issues import Refused, refusing_unreadable
from agents_app.adapters.files.text import read_bytes
from agents_app.engine import issues
from agents_app.engine.evals import cases
from agents_app.engine.evals.cases import EvalFile, InvalidEvals
from agents_app.engine.issues import Issue, Place

_TEXT_CHECKS = ("contains", "not_contains", "matches", "similar_to", "judge", "agrees_with", "state")


@dataclass(frozen=True)
class FoundEvals:
    """An eval document that was read from a file and has not been checked yet."""

    document: Any
    place_of: Callable[[issues.Path], Place]
    notes: list[Issue] = field(default_factory=list)  # what reading changed or left out

    def check(self) -> EvalFile:
        """Raises Refused."""
        try:
            return cases.parse_file(self.document)
        except InvalidEvals as error:
            raise Refused(self.locate(error.issues)) from None

    def locate(self, found: Iterable[Issue]) -> list[Issue]:
        """Give each issue its place, add the notes, and sort them by file and line."""
        located = [replace(issue, place=self.place_of(issue.path)) for issue in found]
        return sorted([*located, *self.notes], key=lambda issue: (issue.place.file, issue.place.line or 0))


def from_path(path: Path) -> FoundEvals:
    """Raises Refused."""
    with refusing_unreadable(str(path)):
        return _from_file(str(path), read_bytes(path), folders.on_disk(path.parent))


def from_upload(filename: str, data: bytes) -> FoundEvals:
    """Raises Refused."""
    with refusing_unreadable(filename):
        return _from_file(filename, data, folders.of_one_file(filename, data))


def write_evals(evals: EvalFile) -> str:
    return writer.write(evals.document())


def _from_file(label: str, data: bytes, folder: folders.Folder) -> FoundEvals:
    """`folder` holds the files that are beside this one."""
    file = reader.read(data, _field_type)
    document = file.document
    if isinstance(document, dict):
        document = {"name": PurePath(label).name.partition(".")[0] or "Evals", **document}
    return FoundEvals(document, lambda path: Place(label, file.line_of(path)))


def _field_type(path: issues.Path) -> type | None:
    """The type of a field. With it, `contains: 1.10` stays text and a bare `expect:` is left out."""
    match path:
        case ("cases", int(), "turns", int(), *rest):
            return _field_type(("cases", 0, *rest))
        case ("name",) | ("cases", int(), "name" | "message" | "simulated_user"):
            return str
        case ("cases", int(), "expect", int(), key) if key in _TEXT_CHECKS:
            return str
        case ("cases", int(), "tools", _, "error"):
            return str
        case ("cases", int(), "state" | "tools" | "expect" | "decisions" | "recorded"):
            return object
    return None
