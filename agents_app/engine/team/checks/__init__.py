"""Checks whether a document is a team that can run. Every message names the agent or tool and the field.

`shape` reports a document that does not parse as a team. One that does gets the field checks here and in
`tools`, the checks in `references`, and `warnings`. Each kind of agent adds its own in `AgentKind.check`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from pydantic import ValidationError

from agents_app.engine.agents import kinds
from agents_app.engine.issues import InvalidTeam, Issue, field_issue, suggestion
from agents_app.engine.team.checks import references, shape, tools, warnings
from agents_app.engine.team.spec import AgentSpec, TeamSpec
from agents_app.engine.text import clean


@dataclass(frozen=True)
class Report:
    spec: TeamSpec | None  # None if the document does not parse as a team
    issues: list[Issue]

    @property
    def errors(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.is_error]

    @property
    def warnings(self) -> list[Issue]:
        return [issue for issue in self.issues if not issue.is_error]

    def valid_spec(self) -> TeamSpec:
        """Raises InvalidTeam if there is an error."""
        if self.spec is None or self.errors:
            raise InvalidTeam(self.issues)
        return self.spec


def parse(document: Any) -> Report:
    """Check only the document's shape."""
    document = clean(document)
    try:
        return Report(TeamSpec.model_validate(document), [])
    except ValidationError as error:
        return Report(None, shape.shape_issues(error, document))


def check(document: Any) -> Report:
    parsed = parse(document)
    if (spec := parsed.spec) is None:
        return parsed
    checks = (references.check_references, _check_fields, references.check_policy, warnings.check_warnings)
    return Report(spec, [issue for each in checks for issue in each(spec)])


@cache
def timezones() -> list[str]:
    return sorted(available_timezones())


def _check_fields(spec: TeamSpec) -> Iterator[Issue]:
    if spec.timezone and spec.timezone not in timezones():
        detail = f"there is no time zone “{spec.timezone}”.{suggestion(spec.timezone, timezones())}"
        yield Issue("unknown_timezone", ("timezone",), detail, subject="The team, timezone:")
    for agent in spec.agents:
        yield from _check_agent(spec, agent)
    for tool in spec.tools:
        for field, detail in tools.check_tool(tool):
            yield field_issue(spec, tool, field, detail, code="invalid_tool")


def _check_agent(spec: TeamSpec, agent: AgentSpec) -> Iterator[Issue]:
    kind = kinds.get(agent.kind)
    for field in agent.model_dump(exclude_defaults=True):
        if field not in kind.fields:
            detail = f"an agent of kind {agent.kind} has no use for this."
            yield field_issue(spec, agent, field, detail, code="unused_field")
    for field, detail in kind.check(spec, agent):
        yield field_issue(spec, agent, field, detail, code="invalid_for_kind")
    for field, schema, of_arguments in (
        ("input_schema", agent.input_schema, True),
        ("output_schema", agent.output_schema, agent.mode == "task"),
    ):
        if schema is not None and (error := tools.check_json_schema(schema, of_arguments=of_arguments)):
            yield field_issue(spec, agent, field, error, code="invalid_schema")
