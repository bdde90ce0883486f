"""What is wrong with a team, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from agents_app.engine.team.spec import AgentSpec, BaseTool, TeamSpec

Path = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Issue:
    path: Path  # into the team's document: ("agents", 2, "mode")
    message: str
    severity: Literal["error", "warning"] = "error"

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def dotted_path(self) -> str:
        return ".".join(map(str, self.path))


class InvalidTeam(Exception):
    def __init__(self, problems: Iterable[Issue]) -> None:
        self.problems = [problem for problem in problems if problem.is_error]
        super().__init__(" ".join(problem.message for problem in self.problems))


def suggestion(typed: str, valid: Iterable[str]) -> str:
    """A sentence to append that names the likely word, or nothing."""
    words = {word.casefold(): word for word in valid}
    likely = get_close_matches(typed.casefold(), words, n=1)
    return f" Did you mean “{words[likely[0]]}”?" if likely else ""


def field_issue(
    spec: TeamSpec,
    culprit: AgentSpec | BaseTool,
    field: str,
    complaint: str,
    severity: Literal["error", "warning"] = "error",
) -> Issue:
    noun, group = ("agent", spec.agents) if isinstance(culprit, AgentSpec) else ("tool", spec.tools)
    # By identity: where a name is used twice, the two may be equal.
    index = next(index for index, item in enumerate(group) if item is culprit)
    message = f"{noun.capitalize()} “{culprit.name}”, {field}: {complaint}"
    return Issue((f"{noun}s", index, field), message, severity)
