"""Errors, warnings and notes about a team or a file, in one form for the builder, the API and the CLI."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, Self

from agents_app.engine.team.spec import AgentSpec, BaseTool, TeamSpec

Path = tuple[str | int, ...]  # into a team's document: ("agents", 2, "mode")
Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True, slots=True)
class Place:
    """A file, and a line in it if one is known."""

    file: str = ""
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Issue:
    """One error, warning or note.

    The message has two parts, so that a form can show `detail` alone beside the field that `path` names.
    """

    code: str  # the rule that was broken, such as "unknown_agent"
    path: Path
    detail: str  # "there is no agent named “aide”."
    severity: Severity = "error"
    subject: str = ""  # "Agent “lead”, sub_agents:", or empty if the detail is the whole message
    place: Place = Place()  # set when the issue was found in a file

    @classmethod
    def in_file(cls, place: Place, message: str, severity: Severity = "error") -> Self:
        """An issue with a file itself, and not with a field of the team in it."""
        return cls("file", (), message, severity, place=place)

    @property
    def message(self) -> str:
        return f"{self.subject} {self.detail}" if self.subject else self.detail

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def dotted_path(self) -> str:
        return ".".join(map(str, self.path))

    def __str__(self) -> str:
        """Formatted like a compiler's message, which editors and CI turn into a link."""
        return f"{self.place}: {self.severity}: {self.message}"


class InvalidTeam(Exception):
    """A team has errors, which `issues` holds. Warnings are left out."""

    def __init__(self, issues: Iterable[Issue]) -> None:
        self.issues = [issue for issue in issues if issue.is_error]
        super().__init__(" ".join(issue.message for issue in self.issues))


def field_issue(
    spec: TeamSpec,
    owner: AgentSpec | BaseTool,
    field: str,
    detail: str,
    severity: Severity = "error",
    *,
    code: str = "invalid",
) -> Issue:
    """An issue with one field of an agent or a tool."""
    noun, group = ("agent", spec.agents) if isinstance(owner, AgentSpec) else ("tool", spec.tools)
    # Compared by identity, because two entries that share a name may be equal.
    index = next(index for index, item in enumerate(group) if item is owner)
    subject = f"{noun.capitalize()} “{owner.name}”, {field}:"
    return Issue(code, (f"{noun}s", index, field), detail, severity, subject)


def suggestion(typed: str, valid: Iterable[str]) -> str:
    """A “Did you mean …?” sentence to append to a message, or "" if no valid word is close."""
    words = {word.casefold(): word for word in valid}
    likely = get_close_matches(typed.casefold(), words, n=1)
    return f" Did you mean “{words[likely[0]]}”?" if likely else ""
