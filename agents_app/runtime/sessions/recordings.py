"""Exporting a session as a recording, and importing one."""

from pathlib import Path

from django.db import transaction

from agents_app.adapters.files.recordings import read_recording, write_recording
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.replay.recordings import InvalidRecording, Recording
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import shorten
from agents_app.models import Session, Team, TeamVersion
from agents_app.runtime.sessions import commands, store
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.documents import same


def export(session: Session) -> str:
    """Return one JSON document with the whole log, but no key or secret header. Raises Unreadable."""
    spec = pins.embed_skills(session.version.spec)
    return write_recording(Recording(session.title, spec, list(store.read(session.pk))))


def import_recording(source: Path | bytes) -> Session:
    """Create a session that can be read and forked. Raises InvalidRecording, with nothing stored."""
    recording = read_recording(source)
    imported = store.Log(Session(title=shorten(recording.title, 200), source=Session.Source.IMPORTED))
    imported.copy(recording.entries)
    imported.encode()
    with transaction.atomic():
        imported.session.version = _version(recording.spec)
        return commands.create(imported)


def _version(spec: TeamSpec) -> TeamVersion:
    """Find or store the recording's team. Being old, it never becomes an existing team's latest."""
    team = Team.objects.filter(name=spec.name).first()
    try:
        spec = pins.pin_all(spec)
        if team is None:
            return repository.publish(spec.document())
        known = (version for version in team.history() if same(version.spec.document(), spec.document()))
        return next(known, None) or repository.snapshot(team, spec.document())
    except InvalidTeam as error:
        raise InvalidRecording(f"The recording's team cannot be stored. {error}") from None
