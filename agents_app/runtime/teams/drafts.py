"""A team's draft, which is stored as a Team row and Agent rows, and read and written as a document.

A draft may break a team's rules. Input that cannot be stored at all, such as YAML that does not parse, is
kept as typed in the row's `unapplied` field until the user corrects it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from django.db import transaction

from agents_app.adapters.files.teams import read_team
from agents_app.adapters.files.text import UnreadableFile
from agents_app.engine.issues import InvalidTeam, Issue, Path
from agents_app.engine.team.checks import Report, parse
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean_text, to_json
from agents_app.models import Agent, DraftStep, Team, TeamVersion
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import changes, history
from agents_app.runtime.teams.documents import Document, same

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

    @cached_property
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

    @property
    def step_to_undo(self) -> DraftStep | None:
        return history.to_undo(self.team)

    @property
    def step_to_redo(self) -> DraftStep | None:
        return history.to_redo(self.team)

    def equals(self, version: TeamVersion | None) -> bool:
        """Whether the draft is the same as the version, and has no unapplied input."""
        if version is None or self.team.unapplied or any(agent.unapplied for agent in self.agents):
            return False
        return same(self.document(), version.spec.document())

    def store(
        self, document: Any, label: str = "change the team", *, merge_key: str = "", source: str | None = None
    ) -> None:
        """Make `document` the draft, errors and all, as a step that can be undone.

        Every change to a draft comes through here, including what the caller has put in a row's `unapplied`
        or `shelved`. `label` follows “Undo:”. Consecutive changes with the same `merge_key` make one step.
        `source` is the YAML as it was typed. Raises InvalidTeam only if rows cannot hold the document.
        """
        spec, stored = storable(document, self.team), Draft(Team.objects.get(pk=self.team.pk))
        before, document = stored._snapshot(), spec.document()
        if source is not None:
            self.team.source = source
        elif self.team.source and not self.has_broken_source and not same(stored.document(), document):
            self.team.source = ""
        self._write(spec, self._rows_for(before.document, document), stored.agents)
        if stored.agents:  # A new team has nothing to go back to.
            history.record(self.team, before, self._snapshot(), label, merge_key)

    def replace(self, document: Any, label: str) -> None:
        """Store a whole new document, and forget what was typed but not applied. Raises InvalidTeam."""
        self.team.unapplied = {}
        for row in self.agents:
            row.unapplied = {}
        self.store(document, label, source="")

    def store_source(self, text: str) -> None:
        """Replace the draft with YAML text. Text that cannot be applied is kept for the user to correct."""
        store = partial(
            self.store, label="edit the YAML", merge_key=SOURCE, source=(text := clean_text(text))
        )
        self.team.unapplied.pop(SOURCE, None)
        try:
            store(read_team(text).document)
        except (UnreadableFile, InvalidTeam):
            self.team.unapplied[SOURCE] = {"message": "The YAML has a mistake, so it has not been applied."}
            store(self.document())

    def merge_source(self, text: str, base: str) -> None:
        """Apply what differs between two YAML texts to a draft that has changed since it was `base`.

        Raises UnreadableFile or InvalidTeam, and stores nothing, if `text` cannot be applied.
        """
        mine = storable(read_team(text := clean_text(text)).document, self.team).document()
        try:
            original = storable(read_team(base).document, self.team).document()
        except (UnreadableFile, InvalidTeam):
            original = None
        merged = changes.merge(original, mine, self.document())
        self.team.unapplied.pop(SOURCE, None)
        self.store(merged, "save the YAML over other changes", source=text if same(merged, mine) else "")

    def discard_source(self) -> None:
        self.team.unapplied.pop(SOURCE, None)
        self.store(self.document(), "go back to the last valid YAML", source="")

    def undo(self) -> str | None:
        """Take back the last step and return its label, or None if there is none."""
        return self._swap(self.step_to_undo)

    def redo(self) -> str | None:
        return self._swap(self.step_to_redo)

    def _swap(self, step: DraftStep | None) -> str | None:
        if step is None:
            return None
        wanted = history.swap(step, self._snapshot())
        document, source = wanted.document, wanted.source
        if is_name_taken(document["name"], self.team):
            document = {**document, "name": self.team.name}
            source = source if SOURCE in wanted.unapplied else ""
        known = Agent.with_removed.in_bulk([row["id"] for row in wanted.rows])
        rows = [known[row["id"]] for row in wanted.rows]
        for row, kept in zip(rows, wanted.rows, strict=True):
            row.shelved, row.unapplied = kept["shelved"], kept["unapplied"]
        self.team.source, self.team.unapplied = source, wanted.unapplied
        self._write(TeamSpec.model_validate(document), rows, self.agents, keeps_unapplied=True)
        return step.label

    def _snapshot(self) -> history.Snapshot:
        document = _fields(self.team, TEAM_COLUMNS)
        document["agents"] = [_fields(agent, AGENT_COLUMNS) for agent in self.agents]
        rows = [{"id": row.pk, "shelved": row.shelved, "unapplied": row.unapplied} for row in self.agents]
        return history.Snapshot(document, self.team.source, self.team.unapplied, rows)

    def _rows_for(self, before: Document, after: Document) -> list[Agent]:
        """A row for each agent of `after`. One that was renamed, or removed and put back, keeps its own."""
        rows = {row.name: row for row in self.agents}
        names = [agent["name"] for agent in after["agents"]]
        if rows.keys() - names and names - rows.keys():
            for old, new in changes.renames(before, after).items():
                if old in rows and new not in rows:
                    rows[new] = rows.pop(old)
        removed = Agent.with_removed.filter(team=self.team, name__in=names - rows.keys())
        for row in removed.exclude(removed_at=None).order_by("removed_at"):
            row.shelved, row.unapplied = {}, {}
            rows[row.name] = row
        return [rows.get(name) or Agent(team=self.team) for name in names]

    def _write(
        self, spec: TeamSpec, rows: list[Agent], stored: list[Agent], *, keeps_unapplied: bool = False
    ) -> None:
        """Save the rows that differ from `stored`, at a new revision, so that other tabs notice."""
        self.spec, self.agents, fields = spec, rows, spec.document()
        self.__dict__.pop("report", None)
        self.team.revision += 1
        for position, (row, entry) in enumerate(zip(rows, fields.pop("agents"), strict=True)):
            _fill(row, AGENT_COLUMNS, entry, keeps_unapplied)
            row.position, row.removed_at = position, None
        # Renamed rows step aside too, since another row may be about to take their name.
        names = {row.pk: row.name for row in rows}
        leaving = [row.pk for row in stored if names.get(row.pk) != row.name]
        Agent.objects.filter(pk__in=leaving).update(removed_at=self.team.revision)
        unchanged = {row.pk: _columns(row) for row in stored}
        for row in rows:
            if unchanged.get(row.pk) != _columns(row):
                row.save()
        _fill(self.team, TEAM_COLUMNS, fields, keeps_unapplied)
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
    report = parse(document)
    if report.spec is None:
        raise InvalidTeam(report.issues)
    spec, issues = report.spec, []
    if is_name_taken(spec.name, team):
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


def is_name_taken(name: str, team: Team) -> bool:
    return Team.objects.filter(name=name).exclude(pk=team.pk).exists()


def _columns(row: Agent) -> str:
    return to_json([getattr(row, field.attname) for field in row._meta.concrete_fields])


def _fields(row: Team | Agent, columns: tuple[str, ...]) -> Document:
    return {**row.settings, **{column: value for column in columns if (value := getattr(row, column))}}


def _fill(row: Team | Agent, columns: tuple[str, ...], fields: Document, keeps_unapplied: bool) -> None:
    """Set a row from its part of a document. A field's new value replaces what was typed there in vain."""
    before = _fields(row, columns)
    for column in columns:
        setattr(row, column, fields.get(column, row._meta.get_field(column).get_default()))  # type: ignore[union-attr]
    row.settings = {field: value for field, value in fields.items() if field not in columns}
    after = _fields(row, columns)
    row.unapplied = {
        field: kept
        for field, kept in row.unapplied.items()
        if keeps_unapplied or same(before.get(field), after.get(field))
    }
