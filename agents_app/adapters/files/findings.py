"""What reading a team brought to light, each with its place."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.issues import Issue, Path
from agents_app.engine.team.checks import Report, check
from agents_app.engine.team.spec import TeamSpec


@dataclass(frozen=True, slots=True)
class Place:
    file: str = ""
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Finding:
    place: Place
    message: str
    severity: Literal["error", "warning", "note"] = "error"

    def __str__(self) -> str:
        """In the form of a compiler's messages, which editors and CI turn into links."""
        return f"{self.place}: {self.severity}: {self.message}"


class Refused(Exception):
    """Nothing was taken from the files, for these reasons."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__("\n".join(map(str, self.findings)))


@dataclass(frozen=True)
class FoundTeam:
    """A team as files gave it, not yet checked."""

    document: Any
    place_of: Callable[[Path], Place]
    notes: list[Finding] = field(default_factory=list)  # what was changed or left out on the way

    def check(self, checker: Callable[[Any], Report] = check) -> tuple[TeamSpec, list[Finding]]:
        """The team, with the warnings and notes. Raises Refused if there is an error."""
        report = checker(self.document)
        findings = self.locate(report.problems)
        if report.errors:
            raise Refused(findings)
        return report.valid_spec(), findings

    def locate(self, problems: Iterable[Issue]) -> list[Finding]:
        findings = [Finding(self.place_of(each.path), each.message, each.severity) for each in problems]
        return sorted([*findings, *self.notes], key=lambda each: (each.place.file, each.place.line or 0))


@contextmanager
def refusing_unreadable(file: str) -> Iterator[None]:
    """Turns a fault in reading into a refusal that names the file."""
    try:
        yield
    except UnreadableFile as error:
        raise Refused([Finding(Place(file, error.line), error.message)]) from None
    except OSError as error:
        raise Refused([Finding(Place(file), f"{error.strerror}.")]) from None
