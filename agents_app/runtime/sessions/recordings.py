"""Sessions as files."""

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
from agents_app.runtime.teams.drafts import same


def export(session: Session) -> str:
    """One JSON document. It holds all that was said, and no key or secret header. Raises Unreadable."""
    spec = pins.embed_skills(session.version.spec)
    return write_recording(Recording(session.title, spec, list(store.read(session.pk))))


def import_recording(source: Path | bytes) -> Session:
    """A new session that can be read and forked. Raises InvalidRecording, and then stores nothing."""
    recording = read_recording(source)
    imported = store.Log(Session(title=shorten(recording.title, 200), source=Session.Source.IMPORTED))
    imported.copy(recording.entries)
    imported.encode()
    with transaction.atomic():
        imported.session.version = _version(recording.spec)
        return commands.create(imported)


def _version(spec: TeamSpec) -> TeamVersion:
    """A recording is of the past, so it never becomes the latest version of a team that exists."""
    team = Team.objects.filter(name=spec.name).first()
    try:
        spec = pins.pin_all(spec)
        if team is None:
            return repository.publish(spec.document())
        known = (version for version in team.history() if same(version.spec.document(), spec.document()))
        return next(known, None) or repository.snapshot(team, spec.document())
    except InvalidTeam as error:
        raise InvalidRecording(f"The recording's team cannot be stored. {error}") from None
