from argparse import ArgumentParser
from datetime import UTC
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from agents_app.runtime import backups
from dashboard import diagnosis
from dashboard.management.base import DatabaseCommand, migrate
from dashboard.management.output import printable


class Command(DatabaseCommand):
    help = "Restores a backup, to SQLite or PostgreSQL. Stop the servers and workers first."
    migrates = False  # until the backup is in place

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a file that `retinue backup` wrote")
        parser.add_argument("--replace", action="store_true", help="lose what this installation holds")

    def handle(self, *args: Any, path: Path, replace: bool, **options: Any) -> None:
        try:
            manifest = backups.restore(path, replace)
        except backups.BackupError as error:
            raise CommandError(printable(f"{path} was not restored. {error}")) from None
        except OSError as error:
            raise CommandError(str(error)) from None
        migrate()
        self.stdout.write(
            f"Restored the backup of {manifest.made.astimezone(UTC):%Y-%m-%d %H:%M} UTC "
            f"(teams: {manifest.rows['team']:,}, sessions: {manifest.rows['session']:,})."
        )
        if stopped := backups.stop_running():
            self.stdout.write(
                f"Turns that were running then are stopped, so that no tool runs twice: {stopped:,}."
            )
        for finding in diagnosis.stored_keys():
            if finding.remedy:
                self.stdout.write(printable(f"{finding.text} {finding.remedy}"), self.style.WARNING)
