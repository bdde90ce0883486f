"""`retinue backup` writes the installation to a zip."""

from argparse import ArgumentParser
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from agents_app.runtime.backups import archives, errors
from dashboard.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Writes the database, mcp.json, tools/ and the secret key to one zip. The server may keep running."
    migrates = False  # The backup that precedes an upgrade must hold the data as it was.

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "path", nargs="?", type=Path, default=Path(), help="a new file, or a folder; default: ."
        )
        parser.add_argument(
            "--no-secret-key", action="store_true", help="leave out the key that decrypts the stored keys"
        )

    def handle(self, *args: Any, path: Path, no_secret_key: bool, **options: Any) -> None:
        if path.is_dir():
            path /= f"retinue-{datetime.now(UTC):%Y%m%d-%H%M%S}.zip"
        elif not path.suffix:  # Otherwise a nightly job would write one file of that name, then always fail.
            raise CommandError(f"{path} is not a folder. Make it first, or name a new file ending in .zip.")
        if path.exists():
            raise CommandError(f"{path} exists. Name a new file, or a folder.")
        try:
            manifest = archives.write(path, with_secret_key=not no_secret_key)
        except errors.BackupError as error:
            raise CommandError(str(error)) from None
        except OSError as error:
            raise CommandError(f"{path} was not written: {error}") from None
        rows, size = manifest.rows, path.stat().st_size / 1e6
        self.stdout.write(
            f"Wrote {path} ({size:,.1f} MB; teams: {rows['team']:,}, sessions: {rows['session']:,})."
        )
        if not no_secret_key:
            self.stdout.write("Whoever has it can read every session and every stored key.")
