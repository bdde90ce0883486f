"""A team's draft, which is stored as a Team row and Agent rows, and read and written as a document.

A draft may break a team's rules. Input that cannot be stored at all, such as YAML that does not parse, is
kept as typed in the row's `unapplied` field until the user corrects it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from django.db import transaction

from agents_app.adapters.files.teams import read_team
from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.issues import InvalidTeam, Issue, Path
from agents_app.engine.team.checks import Report, check
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean_text, to_json
from agents_app.models import Agent, RemoteKey, Team, TeamVersion
from agents_app.runtime.skills import pins

Document = dict[str, Any]

TEAM_COLUMNS = ("name", "description", "root", "model")
AGENT_COLUMNS = ("name", "title", "kind", "mode", "description", "model", "instruction")
SOURCE = "source"  # the key in Team.unapplied for YAML that could not be applied


class StaleDraft(Exception):
    """The draft has changed since the revision that the caller saw."""

    def __init__(self, revision: int) -> None:
        super().__init__(f"The draft is at revision {revision}.")
        self.revision = revision


class Draft:
    def __init__(self, team: Team) -> None:
        self.team = team
        self.agents = list(team.agents.all())

    @cached_property
    def spec(self) -> TeamSpec:
        agents = [_fields(agent, AGENT_COLUMNS) for agent in self.agents]
        return TeamSpec.model_validate({**_fields(self.team, TEAM_COLUMNS), "agents": agents})

    def document(self) -> Document:
        return self.spec.document()

    @property
    def report(self) -> Report:
        return pins.check(self.document())

    def agent(self, name: str) -> Agent | None:
        return next((agent for agent in self.agents if agent.name == name), None)

    def issues(self) -> list[Issue]:
        """Input that could not be applied, followed by the issues of the document."""
        owners: list[tuple[Path, Team | Agent]] = [((), self.team)]
        owners += [(("agents", index), agent) for index, agent in enumerate(self.agents)]
        unapplied = [
            Issue("unapplied", (*path, field), kept["message"])
            for path, owner in owners
            for field, kept in owner.unapplied.items()
        ]
        return [*unapplied, *self.report.issues]

    @property
    def has_broken_source(self) -> bool:
        """Whether the YAML that was last typed could not become the draft."""
        return SOURCE in self.team.unapplied

    def equals(self, version: TeamVersion | None) -> bool:
        """Whether the draft is the same as the version, and has no unapplied input."""
        if version is None or self.team.unapplied or any(agent.unapplied for agent in self.agents):
            return False
        return same(self.document(), version.spec.document())

    def store(self, document: Any, *, source: str = "") -> None:
        """Make `document` the draft, errors and all. Raises InvalidTeam only if rows cannot hold it."""
        self.spec = storable(document, self.team)
        addresses = {agent.settings.get("url") for agent in self.agents}
        fields = self.document()
        rows = {agent.name: agent for agent in self.agents}
        self.agents = [rows.pop(agent.name, Agent(team=self.team)) for agent in self.spec.agents]
        self.team.agents.filter(pk__in=[gone.pk for gone in rows.values()]).delete()
        for position, (agent, entry) in enumerate(zip(self.agents, fields.pop("agents"), strict=True)):
            if _fill(agent, AGENT_COLUMNS, entry) or agent.position != position:
                agent.position = position
                agent.save()
        for address in filter(None, addresses - {agent.url for agent in self.spec.agents}):
            RemoteKey.release(address)
        _fill(self.team, TEAM_COLUMNS, fields)
        if not self.has_broken_source:
            self.team.source = source
        self.touch()

    def reset(self, document: Any) -> None:
        """Store `document` and forget what was typed but not applied."""
        self.team.agents.update(unapplied={})
        self.team.unapplied = {}
        for agent in self.agents:
            agent.unapplied = {}
        self.store(document)

    def store_source(self, text: str) -> None:
        """Replace the draft with YAML text. Text that cannot be applied is kept for the user to correct."""
        text = clean_text(text)
        self.team.unapplied.pop(SOURCE, None)
        try:
            self.store(read_team(text).document, source=text)
        except (UnreadableFile, InvalidTeam):
            self.team.source = text
            self.team.unapplied[SOURCE] = {"message": "The YAML has a mistake, so it has not been applied."}
            self.touch()

    def discard_source(self) -> None:
        self.team.unapplied.pop(SOURCE, None)
        self.team.source = ""
        self.touch()

    def touch(self) -> None:
        """Save the team at a new revision, so that other open tabs notice the change."""
        self.team.revision += 1
        self.team.save()


@contextmanager
def editing(team_id: int, revision: int | None = None) -> Iterator[Draft]:
    """Lock a draft for a change. Raises StaleDraft if it is no longer at `revision`."""
    with transaction.atomic():
        team = Team.objects.select_for_update().get(pk=team_id)
        if revision is not None and revision != team.revision:
            raise StaleDraft(team.revision)
        yield Draft(team)


def storable(document: Any, team: Team) -> TeamSpec:
    """Parse a document that rows can hold: well-formed, with unique names. Raises InvalidTeam."""
    report = check(document)
    if report.spec is None:
        raise InvalidTeam(report.issues)
    spec, issues = report.spec, []
    if Team.objects.filter(name=spec.name).exclude(pk=team.pk).exists():
        issues.append(Issue("name_taken", ("name",), f"Another team is already named “{spec.name}”."))
    names = [agent.name for agent in spec.agents]
    for index, name in enumerate(names):
        if name in names[:index]:
            issues.append(
                Issue("name_taken", ("agents", index, "name"), f"Another agent is already named “{name}”.")
            )
    if issues:
        raise InvalidTeam(issues)
    return spec


def same(one: Any, other: Any) -> bool:
    """Compare as JSON. `==` would ignore the order of a schema's fields, and treat true as 1."""
    return to_json(one) == to_json(other)


def _fields(row: Team | Agent, columns: tuple[str, ...]) -> Document:
    return {**row.settings, **{column: value for column in columns if (value := getattr(row, column))}}


def _fill(row: Team | Agent, columns: tuple[str, ...], fields: Document) -> bool:
    """Set a row from its part of a document, and say whether that changed it."""
    before = _fields(row, columns)
    for column in columns:
        setattr(row, column, fields.get(column, row._meta.get_field(column).get_default()))  # type: ignore[union-attr]
    row.settings = {field: value for field, value in fields.items() if field not in columns}
    after = _fields(row, columns)
    changed = {field for field in before | after if not same(before.get(field), after.get(field))}
    row.unapplied = {field: kept for field, kept in row.unapplied.items() if field not in changed}
    return bool(changed)
