"""A draft's problems, sorted to the agents and fields at fault."""

import re
from dataclasses import dataclass

from django.utils.text import capfirst

from agents_app.engine.issues import Issue, Path
from agents_app.models import Agent
from agents_app.runtime.teams.drafts import Draft
from agents_app.runtime.teams.server_checks import check_on_server

_SUBJECT = re.compile(r"^(?:Agent “.*?”|The team)(?:, \w+: |: “[\w.]+” )")
_GUARD = re.compile(r"^(?:The team, )?guard \d+, \w+: ")


@dataclass(frozen=True)
class Remark:
    agent: Agent | None  # None for the team itself and for its tools
    field: str
    text: str
    is_error: bool
    within: Path = ()  # the part of the field that it is about

    @property
    def tone(self) -> str:
        return "bad" if self.is_error else "wait"

    @property
    def summary(self) -> str:
        """For where the field is not in sight."""
        if self.text.startswith("Guard "):
            return self.text
        return f"{capfirst(self.field.replace('_', ' '))}: {self.text[:1].lower()}{self.text[1:]}"


def of(draft: Draft) -> list[Remark]:
    """Errors first."""
    remarks = [_remark(draft, problem) for problem in (*draft.problems(), *check_on_server(draft.spec))]
    return sorted(remarks, key=lambda remark: not remark.is_error)


def plain(problem: Issue) -> str:
    """The message without the agent and the field, which its place on the page already gives."""
    return capfirst(_GUARD.sub("", _SUBJECT.sub("", problem.message)).removeprefix("is not valid: "))


def _remark(draft: Draft, problem: Issue) -> Remark:
    match problem.path:
        case ("agents", int(index), field, *_):
            return Remark(draft.agents[index], str(field), plain(problem), problem.is_error, problem.path[3:])
        case ("limits", str(limit)):  # Each has a field of its own.
            return Remark(None, limit, plain(problem), problem.is_error)
    return Remark(None, str(problem.path[0]), plain(problem), problem.is_error, problem.path[1:])
