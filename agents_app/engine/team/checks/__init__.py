"""Whether a document is a team that can work. Every message names the agent or tool and the field."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from agents_app.engine.issues import InvalidTeam, Problem
from agents_app.engine.team.checks import advice, fields, remote, shape, structure, supervision
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean


@dataclass(frozen=True)
class Report:
    spec: TeamSpec | None  # None if the document does not even have a team's shape
    problems: list[Problem]

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.is_error]

    @property
    def warnings(self) -> list[Problem]:
        return [problem for problem in self.problems if not problem.is_error]

    def valid_spec(self) -> TeamSpec:
        if self.spec is None or self.errors:
            raise InvalidTeam(self.problems)
        return self.spec


def check(document: Any) -> Report:
    document = clean(document)
    try:
        spec = TeamSpec.model_validate(document)
    except ValidationError as error:
        return Report(None, shape.problems(error, document))
    checkers = (structure, fields, remote, supervision, advice)
    return Report(spec, [problem for checker in checkers for problem in checker.problems(spec)])
