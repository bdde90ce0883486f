"""Exporting sessions as recordings, and importing them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from django.db import transaction
from django.utils.text import slugify

from agents_app.adapters.files.folders import Content
from agents_app.adapters.files.recordings import RecordingsZip, read_recording, write_recording, write_zip
from agents_app.engine.commands import TooLarge
from agents_app.engine.issues import InvalidTeam
from agents_app.engine.log.events import files_in
from agents_app.engine.replay.recordings import InvalidRecording, Recording
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import shorten
from agents_app.models import Session, Team, TeamVersion
from agents_app.runtime.sessions import commands, files, store
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import repository
from agents_app.runtime.teams.documents import same


def export(session: Session) -> str:
    """One JSON document with the log and its files, but no key or secret header. Raises Unreadable."""
    return b"".join(export_pieces(session)).decode()


def export_pieces(session: Session) -> Iterator[bytes]:
    """`export`, a piece at a time. Each file is read when it is reached, or raises Session.DoesNotExist."""
    spec = pins.embed_skills(session.version.spec)
    entries = store.read_all(session.pk)
    by_hash = {file.hash: file for file in files_in(entries)}
    contents = ((digest, files.content_of(file)) for digest, file in by_hash.items())
    return write_recording(Recording(session.title, spec, entries), contents)


def file_stem(session: Session) -> str:
    return slugify(session.title, allow_unicode=True)[:60] or "session"


def export_zip(session_ids: Iterable[UUID]) -> Iterator[bytes]:
    """Yield a zip with a recording of each session. A file in it names any that could not be exported."""
    left_out: list[str] = []

    @contextmanager
    def noting_failure(session_id: UUID) -> Iterator[None]:
        try:
            yield
        except Session.DoesNotExist:
            left_out.append(f"{session_id}: It was deleted during the export.\n")
        except store.Unreadable as error:
            left_out.append(f"{session_id}: {error}\n")

    def until_deleted(session_id: UUID, pieces: Iterator[bytes]) -> Iterator[bytes]:
        with noting_failure(session_id):
            yield from pieces

    def files() -> Iterator[tuple[str, Iterable[bytes]]]:
        for session_id in session_ids:
            with noting_failure(session_id):
                session = Session.objects.select_related("version").defer("state").get(pk=session_id)
                name = f"{file_stem(session)[:40]}-{session_id}.json"
                yield name, until_deleted(session_id, export_pieces(session))
        if left_out:
            yield "left-out.txt", ["".join(left_out).encode()]

    return write_zip(files())


def import_zip(archive: RecordingsZip) -> Iterator[tuple[str, Session | InvalidRecording]]:
    """Import each recording, and yield its name with its session or its error.

    An export lists the latest session first. Importing from the end lists them in that order again.
    """
    for name in reversed(archive.names):
        try:
            yield name, import_recording(archive.read(name))
        except InvalidRecording as error:
            yield name, error


def import_recording(source: Path | Content) -> Session:
    """Create a session that can be read and forked. Raises InvalidRecording, with nothing stored."""
    recording = read_recording(source)
    imported = store.Log(Session(title=shorten(recording.title, 200), source=Session.Source.IMPORTED))
    imported.copy(recording.entries)
    imported.encode()
    its_files = files.Prepared(tuple(files_in(recording.entries)), dict(recording.contents))
    with transaction.atomic():
        imported.session.version = _version(recording.spec)
        try:
            return commands.create(imported, files=its_files)
        except TooLarge as error:
            raise InvalidRecording(str(error)) from None


def _version(spec: TeamSpec) -> TeamVersion:
    """Find or store the recording's team. Being old, it never becomes an existing team's latest."""
    team = Team.objects.filter(name=spec.name).first()
    try:
        spec = pins.pin_all(spec)
        if team is None:
            return repository.store(spec.document())
        known = (version for version in team.history() if same(version.spec.document(), spec.document()))
        return next(known, None) or repository.snapshot(team, spec.document())
    except InvalidTeam as error:
        raise InvalidRecording(f"The recording's team cannot be stored. {error}") from None
