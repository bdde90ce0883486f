"""Whether a document is a team that can work. Every message names the agent or tool and the field."""

from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from agents_app.engine.issues import InvalidTeam, Issue
from agents_app.engine.team.checks import fields, references, shape, warnings
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean


@dataclass(frozen=True)
class Report:
    spec: TeamSpec | None  # None if the document does not even have a team's shape
    issues: list[Issue]

    @property
    def errors(self) -> list[Issue]:
        return [problem for problem in self.issues if problem.is_error]

    @property
    def warnings(self) -> list[Issue]:
        return [problem for problem in self.issues if not problem.is_error]

    def valid_spec(self) -> TeamSpec:
        if self.spec is None or self.errors:
            raise InvalidTeam(self.issues)
        return self.spec


def check(document: Any) -> Report:
    document = clean(document)
    try:
        spec = TeamSpec.model_validate(document)
    except ValidationError as error:
        return Report(None, shape.shape_issues(error, document))
    checks = (
        references.check_references,
        fields.problems,
        references.check_policy,
        warnings.check_warnings,
    )
    return Report(spec, [issue for each in checks for issue in each(spec)])
