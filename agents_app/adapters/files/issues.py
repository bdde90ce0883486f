"""Issues found while reading files, each located at its file and line."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.evals import cases
from agents_app.engine.evals.cases import EvalFile, InvalidEvals
from agents_app.engine.issues import Issue, Path, Place
from agents_app.engine.team.checks import Report, check
from agents_app.engine.team.spec import TeamSpec


class Refused(Exception):
    """Nothing was taken from the files. `issues` says why."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self.issues = list(issues)
        super().__init__("\n".join(map(str, self.issues)))

    @classmethod
    def at(cls, place: Place, message: str) -> Self:
        return cls([Issue.in_file(place, message)])


@dataclass(frozen=True)
class _Found:
    """A document that was read from files and has not been checked yet."""

    document: Any
    place_of: Callable[[Path], Place]
    notes: list[Issue] = field(default_factory=list)  # what reading changed or left out

    def locate(self, issues: Iterable[Issue]) -> list[Issue]:
        """Give each issue its place, add the notes, and sort them by file and line."""
        located = [replace(issue, place=self.place_of(issue.path)) for issue in issues]
        return sorted([*located, *self.notes], key=lambda issue: (issue.place.file, issue.place.line or 0))


class FoundTeam(_Found):
    def check(self, checker: Callable[[Any], Report] = check) -> tuple[TeamSpec, list[Issue]]:
        """Return the team with its warnings and notes. Raises Refused if it has an error."""
        report = checker(self.document)
        issues = self.locate(report.issues)
        if report.errors:
            raise Refused(issues)
        return report.valid_spec(), issues


class FoundEvals(_Found):
    def check(self) -> EvalFile:
        """Raises Refused."""
        try:
            return cases.parse_file(self.document)
        except InvalidEvals as error:
            raise Refused(self.locate(error.issues)) from None


@contextmanager
def refusing_unreadable(file: str) -> Iterator[None]:
    """Turn an error in reading `file` into a Refused that names the file."""
    try:
        yield
    except UnreadableFile as error:
        raise Refused.at(Place(file, error.line), error.message) from None
    except OSError as error:
        raise Refused.at(Place(file), f"{error.strerror}.") from None
