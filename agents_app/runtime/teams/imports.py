"""Importing a team from an upload or from disk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from django.db import transaction

from agents_app.adapters.files import team_folders, teams
from agents_app.adapters.files.issues import FoundTeam, Refused
from agents_app.adapters.files.team_folders import TeamFolder
from agents_app.adapters.skills import embedded
from agents_app.engine import commands
from agents_app.engine.evals.cases import EvalFile
from agents_app.engine.issues import InvalidTeam, Issue, Place
from agents_app.engine.team.spec import SkillPin, TeamSpec
from agents_app.models import SkillVersion, Team, TeamVersion
from agents_app.runtime.evals import sets
from agents_app.runtime.skills import pins, registry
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
    eval_sets: Sequence[sets.Match] = ()  # of a folder, each as it compared before the import


@dataclass(frozen=True)
class ImportedVersion(Imported):
    version: TeamVersion
    checklist: Sequence[Issue] = ()
    skills: Sequence[SkillVersion] = ()  # those of a folder that became their skill's next version


@dataclass(frozen=True)
class Upload:
    """A team that has been read, and can be stored at least as a draft."""

    spec: TeamSpec
    issues: list[Issue]
    eval_sets: Sequence[EvalFile] = ()  # Only a folder has any.

    @property
    def has_errors(self) -> bool:
        return any(issue.is_error for issue in self.issues)

    def named(self, name: str) -> "Upload":
        return replace(self, spec=TeamSpec.model_validate({**self.spec.document(), "name": name}))

    def namesake(self) -> Team | None:
        return Team.objects.filter(name=self.spec.name).first()

    def replaced_in(self, team: Team) -> TeamSpec:
        """What would give way to the upload: the team's latest version, or for a draft, its draft."""
        latest = None if self.has_errors else team.latest_version()
        return latest.spec if latest else Draft(team).spec

    def differs_from(self, team: Team) -> bool:
        return not same(_by_hash(self.replaced_in(team)).document(), _by_hash(self.spec).document())

    def replaced_sets(self, team: Team) -> list[sets.Match]:
        """The team's eval sets whose cases would give way to the upload's."""
        return [each for each in sets.match(team, self.eval_sets) if each.stored and each.differs]


def read_upload(filename: str, data: bytes) -> Upload:
    """A team file, an ADK agent or a zip of a folder. Raises Refused if not even a draft can hold it."""
    folder = team_folders.from_upload(filename, data)
    found = folder.team() if folder else teams.from_upload(filename, data)
    report = pins.check(found.document)
    issues = found.locate(report.issues)
    if report.spec is None or len(report.spec.agents_by_name) < len(report.spec.agents):
        raise Refused(issues)
    return Upload(report.spec, issues, folder.eval_sets() if folder else ())


@transaction.atomic
def store(upload: Upload) -> Imported:
    """Store the next version of the upload's name or, if it has errors, the draft. Raises InvalidTeam."""
    imported = _store_draft(upload) if upload.has_errors else _store_version(upload)
    return replace(imported, eval_sets=_store_sets(imported.team, upload.eval_sets))


def import_path(path: Path) -> ImportedVersion:
    """Store a valid team from disk. Raises Refused, and then stores nothing."""
    return _import(read_path(path))


@transaction.atomic
def import_folder(folder: TeamFolder) -> ImportedVersion:
    """Store a folder's valid team, skills and eval sets. Raises Refused, and then stores nothing.

    A skill that this server has never had becomes the next version of its name. An old one stays old.
    """
    found, eval_sets = folder.team(), folder.eval_sets()
    spec, _ = found.check(pins.check)
    given = [embedded.read(pin) for pin in spec.skills if pin.files and pin.name in spec.used_skills]
    known = SkillVersion.objects.filter(skill__deleted=None)
    skills = [registry.store(skill).version for skill in given if not known.filter(hash=skill.hash).exists()]
    imported = _import(found)
    try:
        return replace(imported, skills=skills, eval_sets=_store_sets(imported.team, eval_sets))
    except InvalidTeam as error:
        raise Refused(error.issues) from None


def read_path(path: Path) -> FoundTeam:
    """Read a team file with the skills beside it, a team's folder or an ADK folder. Raises Refused."""
    if folder := team_folders.from_path(path):
        return folder.team()
    return embedded.embed_from_folder(teams.from_path(path), path.parent)


def _import(found: FoundTeam) -> ImportedVersion:
    spec, notes = found.check(pins.check)
    try:
        imported = _store_version(Upload(spec, notes))
    except InvalidTeam as error:
        raise Refused(found.locate(error.issues)) from None
    located = [replace(item.issue, place=found.place_of(item.path)) for item in checklist_of(spec).items]
    return replace(imported, checklist=located)


def _store_sets(team: Team, files: Sequence[EvalFile]) -> list[sets.Match]:
    """Sets that the files do not name are left alone. Raises InvalidTeam."""
    matches = sets.match(team, files)
    for each in matches:
        try:
            if each.stored is None:
                sets.create(team, each.file.name, each.file.cases)
            elif each.differs:
                sets.replace_cases(each.stored, each.file.cases)
        except commands.Refused as refusal:
            raise InvalidTeam([Issue.in_file(Place(each.file.name), str(refusal))]) from None
    return matches


def _store_draft(upload: Upload) -> Imported:
    team = upload.namesake()
    if team and not upload.differs_from(team):
        return Imported(team, None, False, upload.issues)
    spec = pins.store_embedded(upload.spec)
    catalog.adopt(spec)
    team = team or Team.objects.create(name=spec.name)
    with editing(team.pk) as draft:
        draft.replace(spec.document(), "import a draft")
    return Imported(draft.team, None, True, upload.issues)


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
