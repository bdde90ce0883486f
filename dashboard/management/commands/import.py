from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from agents_app.adapters.files.findings import Finding, Place
from agents_app.adapters.files.recordings import is_recording_file
from agents_app.runtime import recordings
from agents_app.runtime.imports import Refused, import_path
from dashboard.management.base import DatabaseCommand
from dashboard.management.output import print_findings, printable


class Command(DatabaseCommand):
    help = (
        "Imports teams and recorded sessions. A team whose name is taken becomes that team's next version, "
        "unless nothing differs."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "paths",
            nargs="+",
            metavar="PATH",
            help="a team file, an ADK agent folder, a zip of one, or a recording",
        )

    def handle(self, *args: Any, paths: list[str], **options: Any) -> None:
        if failed := [path for path in paths if not self.take_in(Path(path))]:
            raise CommandError(printable(f"Not imported: {', '.join(failed)}."))

    def take_in(self, path: Path) -> bool:
        if is_recording_file(path):
            return self.take_in_recording(path)
        try:
            imported = import_path(path)
        except Refused as refusal:
            print_findings(self, refusal.findings)
            return False
        print_findings(self, imported.notes)
        outcome = "was imported as" if imported.is_new else "does not differ from"
        self.stdout.write(
            printable(f"“{imported.version.spec.name}” {outcome} version {imported.version.number}.")
        )
        return True

    def take_in_recording(self, path: Path) -> bool:
        try:
            session = recordings.take_in(path)
        except recordings.InvalidRecording as error:
            print_findings(self, [Finding(Place(str(path)), str(error))])
            return False
        self.stdout.write(printable(f"“{session}” was imported as the session {session.pk}."))
        return True
