"""Importing a team from an upload or from disk."""

from dataclasses import dataclass
from pathlib import Path

from django.db import transaction

from agents_app.adapters.files import teams
from agents_app.adapters.files.issues import FoundTeam, Refused
from agents_app.adapters.skills import embedded
from agents_app.engine.issues import InvalidTeam, Issue
from agents_app.models import Team, TeamVersion
from agents_app.runtime.skills import pins
from agents_app.runtime.teams.repository import publish


@dataclass(frozen=True)
class Imported:
    version: TeamVersion
    is_new: bool  # False if the team's latest version was the same already
    notes: list[Issue]  # warnings, and what was changed or left out


def import_upload(filename: str, data: bytes) -> Imported:
    """A team file, an ADK agent or a zip of an ADK folder. Raises Refused, and then stores nothing."""
    return _store(teams.from_upload(filename, data))


def import_path(path: Path) -> Imported:
    """Like `import_upload`, from disk. An ADK folder need not be zipped."""
    return _store(read_path(path))


def read_path(path: Path) -> FoundTeam:
    """Read a team, with the skills in the folder beside it. Raises Refused."""
    return embedded.embed_from_folder(teams.from_path(path), path.parent)


def _store(found: FoundTeam) -> Imported:
    spec, notes = found.check(pins.check)
    with transaction.atomic():
        team = Team.objects.filter(name=spec.name).first()
        before = team and team.latest_version()
        try:
            version = publish(found.document)
        except InvalidTeam as error:
            raise Refused(found.locate(error.issues)) from None
    return Imported(version, version != before, notes)
