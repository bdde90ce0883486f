"""All of an installation in one zip, which restores to SQLite or PostgreSQL, in this release or a later one.

backup.json       the manifest
tables/NAME.jsonl a row on each line
files/            the operator's mcp.json and tools/
"""

import os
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
from agents_app.runtime import sessions
from agents_app.runtime.backups import files, tables
from agents_app.runtime.backups.errors import BackupError

__all__ = ["BackupError", "Manifest", "restore", "stop_running", "write"]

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


def restore(path: Path, replace: bool = False) -> Manifest:
    """Leaves the database as old as the backup, to be migrated. After a BackupError it is as it was."""
    if tables.has_live_workers():
        raise BackupError("A worker is running, and would repeat tool calls. Stop all of them first.")
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = Manifest.model_validate_json(archive.read(MANIFEST))
            if not tables.are_known(manifest.migrations):
                raise BackupError(
                    f"It is from Retinue {manifest.release}. Upgrade to that release or a later one."
                )
            wanted = files.read(archive)
            if not replace and (in_the_way := [*tables.in_use(), *files.in_the_way(wanted)]):
                raise BackupError(
                    f"This installation has its own {', '.join(in_the_way)}. Add --replace to lose them."
                )
            with tables.loading(archive, manifest.migrations, manifest.rows, manifest.secret_key):
                files.write(wanted)
    except IsADirectoryError:
        raise BackupError("It is a folder. Name the zip itself.") from None
    except RuntimeError as error:  # zipfile's word for a password, or a compression that it lacks
        raise BackupError(f"It cannot be unpacked: {error}. Use the zip as it was written.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValidationError) as error:
        cause = "its manifest cannot be read" if isinstance(error, ValidationError) else str(error).strip('"')
        raise BackupError(f"It is damaged, or not a backup of Retinue: {cause}.") from None
    return manifest


def stop_running() -> int:
    """These went on after the backup was made, so resuming them could run a tool a second time."""
    running = Session.objects.filter(status=Session.Status.RUNNING).exclude(source=Session.Source.IMPORTED)
    ids = list(running.values_list("pk", flat=True))
    for session_id in ids:
        sessions.stop(session_id)
    return len(ids)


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
