"""All of an installation in one zip, which restores to SQLite or PostgreSQL, in this release or a later one.

backup.json       the manifest
tables/NAME.jsonl a row on each line
files/            the operator's mcp.json and tools/
"""

import os
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal

from django.conf import settings
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, ValidationError

from agents_app.models import Session
from agents_app.runtime.backups import files, tables
from agents_app.runtime.backups.errors import BackupError
from agents_app.runtime.sessions import cache, commands
from agents_app.runtime.sessions.pruning import IN_PROGRESS
from agents_app.runtime.sessions.store import Unreadable
from agents_app.runtime.worker import heartbeats

MANIFEST = "backup.json"


class Manifest(BaseModel):
    backup: Literal[1] = 1
    release: str
    made: AwareDatetime
    migrations: list[str]  # that the rows have been through
    rows: dict[str, int]  # by table
    secret_key: str | None  # that the stored keys are encrypted with


def write(path: Path, with_secret_key: bool = True) -> Manifest:
    """The file appears only once it is whole, and only its owner may read it."""
    with _replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        migrations, rows = tables.dump(archive)
        files.dump(archive)
        manifest = Manifest(
            release=version("retinue"),
            made=timezone.now(),
            migrations=migrations,
            rows=rows,
            secret_key=settings.SECRET_KEY if with_secret_key else None,
        )
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def restore(path: Path, replace: bool = False) -> tuple[Manifest, int]:
    """Returns the manifest and how many sessions are held. After a BackupError the database is as it was."""
    _refuse_while_in_use()
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read(MANIFEST))
            if not tables.are_known(manifest.migrations):
                raise BackupError(
                    f"It is from Retinue {manifest.release}. Upgrade to that release or a later one."
                )
            wanted = files.read(archive)
            if not replace and (in_the_way := [*tables.in_use(), *files.conflicts(wanted)]):
                raise BackupError(
                    f"This installation has its own {', '.join(in_the_way)}. Add --replace to lose them."
                )
            with tables.loading(archive, manifest.migrations, manifest.rows, manifest.secret_key):
                held = hold_turns()  # In the same transaction, so that no worker ever finds them running.
                files.write(wanted)
    except IsADirectoryError:
        raise BackupError("It is a folder. Name the zip itself.") from None
    except RuntimeError as error:  # zipfile's word for a password, or a compression that it lacks
        raise BackupError(f"It cannot be unpacked: {error}. Use the zip as it was written.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError) as error:
        cause = "its manifest cannot be read" if isinstance(error, ValidationError) else str(error).strip('"')
        raise BackupError(f"It is damaged, or not a backup of Retinue: {cause}.") from None
    return manifest, held


def _refuse_while_in_use() -> None:
    """A process that was killed a moment ago still seems alive, until its last heartbeat runs out."""
    deadline = time.monotonic() + heartbeats.LIFETIME.total_seconds() + heartbeats.INTERVAL
    while names := tables.live_processes():
        if time.monotonic() > deadline:
            raise BackupError(
                f"Retinue is running on this data ({', '.join(names)}), and would go on with sessions that "
                "the restore replaces. Stop every `retinue serve`, `worker` and `run` first."
            )
        time.sleep(0.1)


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        draft = Path(file.name)
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


HELD_REASON = (
    "This session was restored from a backup made before this turn had ended, and the turn may have run "
    "tools since. Check what was done, then press Retry or send a new message."
)


def hold_turns() -> int:
    """Fail every turn that would run without a person's word, queued ones too. Returns how many sessions."""
    held = 0
    for session_id in list(Session.objects.filter(IN_PROGRESS).values_list("pk", flat=True)):
        cache.forget(session_id)
        try:
            with cache.borrow(session_id) as log:
                # Answering a waiting session would also set off the messages that are queued behind it.
                if log.state.status != "running" and not log.state.queue:
                    continue
            commands.abort(session_id, HELD_REASON)
        except Unreadable as error:
            # Not set aside, or a later release would take it up unasked.
            commands.show_as_failed(Session.objects.filter(pk=session_id), str(error), is_set_aside=False)
        held += 1
    return held
