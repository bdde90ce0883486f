"""Importing a team from an upload or from disk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from django.db import transaction

from agents_app.adapters.files import teams
from agents_app.adapters.files.issues import FoundTeam, Refused
from agents_app.adapters.skills import embedded
from agents_app.engine.issues import InvalidTeam, Issue
from agents_app.engine.team.spec import SkillPin, TeamSpec
from agents_app.models import Team, TeamVersion
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.checklist import checklist_of
from agents_app.runtime.teams.documents import same
from agents_app.runtime.teams.drafts import Draft, editing
from agents_app.runtime.tools import catalog


@dataclass(frozen=True)
class Imported:
    team: Team
    version: TeamVersion | None  # None if the team has errors, and so became a draft
    is_new: bool  # False if the team was the same already
    notes: list[Issue]  # errors and warnings, and what was changed or left out


@dataclass(frozen=True)
class ImportedVersion(Imported):
    version: TeamVersion
    checklist: Sequence[Issue] = ()


@dataclass(frozen=True)
class Upload:
    """A team that has been read, and can be stored at least as a draft."""

    spec: TeamSpec
    issues: list[Issue]

    @property
    def has_errors(self) -> bool:
        return any(issue.is_error for issue in self.issues)

    def named(self, name: str) -> "Upload":
        return Upload(TeamSpec.model_validate({**self.spec.document(), "name": name}), self.issues)

    def namesake(self) -> Team | None:
        return Team.objects.filter(name=self.spec.name).first()

    def replaced_in(self, team: Team) -> TeamSpec:
        """What would give way to the upload: the team's latest version, or for a draft, its draft."""
        latest = None if self.has_errors else team.latest_version()
        return latest.spec if latest else Draft(team).spec

    def differs_from(self, team: Team) -> bool:
        return not same(_by_hash(self.replaced_in(team)).document(), _by_hash(self.spec).document())


def read_upload(filename: str, data: bytes) -> Upload:
    """A team file, an ADK agent or a zip of an ADK folder. Raises Refused if not even a draft can hold it."""
    found = teams.from_upload(filename, data)
    report = pins.check(found.document)
    issues = found.locate(report.issues)
    if report.spec is None or len(report.spec.agents_by_name) < len(report.spec.agents):
        raise Refused(issues)
    return Upload(report.spec, issues)


@transaction.atomic
def store(upload: Upload) -> Imported:
    """Store the next version of the upload's name or, if it has errors, the draft. Raises InvalidTeam."""
    if not upload.has_errors:
        return _store_version(upload)
    team = upload.namesake()
    if team and not upload.differs_from(team):
        return Imported(team, None, False, upload.issues)
    spec = pins.store_embedded(upload.spec)
    catalog.adopt(spec)
    team = team or Team.objects.create(name=spec.name)
    with editing(team.pk) as draft:
        draft.replace(spec.document(), "import a draft")
    return Imported(draft.team, None, True, upload.issues)


def import_path(path: Path) -> ImportedVersion:
    """Store a valid team from disk. Raises Refused, and then stores nothing."""
    found = read_path(path)
    spec, notes = found.check(pins.check)
    try:
        imported = _store_version(Upload(spec, notes))
    except InvalidTeam as error:
        raise Refused(found.locate(error.issues)) from None
    located = [replace(item.issue, place=found.place_of(item.path)) for item in checklist_of(spec).items]
    return replace(imported, checklist=located)


def read_path(path: Path) -> FoundTeam:
    """Read a team file, with the skills in the folder beside it, or an ADK folder. Raises Refused."""
    return embedded.embed_from_folder(teams.from_path(path), path.parent)


@transaction.atomic
def _store_version(upload: Upload) -> ImportedVersion:
    team = upload.namesake()
    before = team and team.latest_version()
    version = repository.store(upload.spec.document())
    return ImportedVersion(version.team, version, version != before, upload.issues)


def _by_hash(spec: TeamSpec) -> TeamSpec:
    """The team with each skill as a saved version would pin it, so that two teams can be compared."""
    skills = pins.resolve(spec).skills
    return pins.with_pins(spec, [SkillPin(name=name, hash=skills[name].hash) for name in sorted(skills)])
