"""`retinue restore` restores a backup."""

from argparse import ArgumentParser
from datetime import UTC
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from agents_app.models import Session
from agents_app.runtime import disk
from agents_app.runtime.backups import archives, errors
from agents_app.runtime.sessions import projections
from dashboard import doctor
from dashboard.management.base import DatabaseCommand, migrate, migration_lock
from dashboard.management.output import printable


class Command(DatabaseCommand):
    help = "Restores a backup, to SQLite or PostgreSQL. Stop the servers and workers first."
    migrates = False  # until the backup is in place

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a file that `retinue backup` wrote")
        parser.add_argument("--replace", action="store_true", help="lose what this installation holds")

    def handle(self, *args: Any, path: Path, replace: bool, **options: Any) -> None:
        projections.logger.disabled = True  # One line below stands for all the turns that are held.
        try:
            with migration_lock():  # A server that starts meanwhile waits for the restored data.
                manifest, held = archives.restore(path, replace)
        except errors.BackupError as error:
            raise CommandError(printable(f"{path} was not restored. {error}")) from None
        except OSError as error:
            cause = disk.FULL if disk.is_cause_of(error) else error
            raise CommandError(printable(f"{path} was not restored. {cause}")) from None
        migrate()
        self.stdout.write(
            f"Restored the backup of {manifest.made.astimezone(UTC):%Y-%m-%d %H:%M} UTC "
            f"(teams: {manifest.rows['team']:,}, sessions: {manifest.rows['session']:,})."
        )
        if held:
            self.stdout.write(
                f"Turns that were running or queued then are stopped, so that no tool runs twice (sessions: "
                f"{held:,}). They show as failed. Check what each went on to do before you press Retry."
            )
        if waiting := Session.objects.filter(pending_count__gt=0).count():
            self.stdout.write(
                f"Questions and approvals that were open then are open again (sessions: {waiting:,}). "
                "They may have been answered since, so check before you approve one."
            )
        for result in doctor.check_stored_keys():
            if result.remedy:
                self.stdout.write(printable(f"{result.text} {result.remedy}"), self.style.WARNING)
