"""Writing a backup and restoring one, to SQLite or PostgreSQL, in this release or a later one.

A backup is a zip file that holds:

    backup.json        the manifest
    tables/NAME.jsonl  one row on each line
    files/             the operator's mcp.json and tools/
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

from agents_app.models import Experiment, Session
from agents_app.runtime.backups import files, tables
from agents_app.runtime.backups.errors import BackupError
from agents_app.runtime.evals import experiments
from agents_app.runtime.schedules import firing
from agents_app.runtime.sessions import cache, commands
from agents_app.runtime.sessions.pruning import IN_PROGRESS
from agents_app.runtime.sessions.store import Unreadable
from agents_app.runtime.worker import heartbeats

MANIFEST = "backup.json"


HELD_REASON = (
    "This session was restored from a backup made before this turn had ended, and the turn may have run "
    "tools since. Check what was done, then press Retry or send a new message."
)


class Manifest(BaseModel):
    backup: Literal[1] = 1
    release: str
    made: AwareDatetime
    migrations: list[str]  # the migrations that were applied to the rows
    rows: dict[str, int]  # by table
    secret_key: str | None  # the key that the stored secrets are encrypted with


def write(path: Path, with_secret_key: bool = True) -> Manifest:
    """Write a backup. The file appears only once it is complete, and only its owner may read it."""
    with _atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED) as archive:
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
    """Return the manifest and the number of sessions held. A BackupError leaves the database unchanged."""
    _refuse_while_in_use()
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read(MANIFEST))
            if not tables.are_known(manifest.migrations):
                raise BackupError(
                    f"It is from Retinue {manifest.release}. Upgrade to that release or a later one."
                )
            wanted = files.read(archive)
            if not replace and (conflicts := [*tables.in_use(), *files.conflicts(wanted)]):
                raise BackupError(
                    f"This installation has its own {', '.join(conflicts)}. Add --replace to lose them."
                )
            with tables.loading(archive, manifest.migrations, manifest.rows, manifest.secret_key):
                held = hold_turns()  # In the same transaction, so that no worker ever finds them running.
                firing.skip_missed()
                files.write(wanted)
    except IsADirectoryError:
        raise BackupError("It is a folder. Name the zip itself.") from None
    except RuntimeError as error:  # zipfile raises this for a password or an unsupported compression.
        raise BackupError(f"It cannot be unpacked: {error}. Use the zip as it was written.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError) as error:
        cause = "its manifest cannot be read" if isinstance(error, ValidationError) else str(error).strip('"')
        raise BackupError(f"It is damaged, or not a backup of Retinue: {cause}.") from None
    return manifest, held


def hold_turns() -> int:
    """Fail every turn that would run by itself, including queued ones. Return the number of sessions.

    The installation kept running after the backup was made, so whatever a restored session was about to do
    may already have been done.
    """
    for experiment_id in list(Experiment.objects.filter(status="running").values_list("pk", flat=True)):
        experiments.cancel(experiment_id, Experiment.Cause.RESTORED)  # It may have been paid for since.
    held = 0
    for session_id in list(Session.objects.filter(IN_PROGRESS).values_list("pk", flat=True)):
        cache.forget(session_id)
        try:
            with cache.borrow(session_id) as log:
                # Answering a waiting session would also start the messages that are queued behind it.
                if log.state.status != "running" and not log.state.queue:
                    continue
            commands.abort(session_id, HELD_REASON)
        except Unreadable as error:
            # Do not set it aside, or a later release would resume it without being asked.
            commands.show_as_failed(Session.objects.filter(pk=session_id), str(error), is_set_aside=False)
        held += 1
    return held


def _refuse_while_in_use() -> None:
    """Wait before refusing, because a process that was killed seems alive until its heartbeat expires."""
    deadline = time.monotonic() + heartbeats.LIFETIME.total_seconds() + heartbeats.INTERVAL
    while names := tables.live_processes():
        if time.monotonic() > deadline:
            raise BackupError(
                f"Retinue is running on this data ({', '.join(names)}), and would go on with sessions that "
                "the restore replaces. Stop every `retinue serve`, `worker` and `run` first."
            )
        time.sleep(0.1)


@contextmanager
def _atomic_write(path: Path) -> Iterator[Path]:
    with NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
        temporary = Path(file.name)
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
