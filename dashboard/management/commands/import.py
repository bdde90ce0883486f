"""`retinue import` imports teams, skills and recordings."""

import math
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from agents_app.adapters.files import team_folders
from agents_app.adapters.files.issues import Refused
from agents_app.adapters.files.recordings import RecordingsZip, is_recording_file, is_recordings_zip
from agents_app.adapters.skills import sources as skill_sources
from agents_app.engine.issues import Place
from agents_app.engine.replay.recordings import InvalidRecording
from agents_app.models import Session
from agents_app.runtime.sessions import recordings
from agents_app.runtime.skills import pins
from agents_app.runtime.skills.imports import Report, check_documents, import_beside_team, import_tree
from agents_app.runtime.teams import publishing
from agents_app.runtime.teams.imports import ImportedVersion, import_folder, import_path
from dashboard.management.base import DatabaseCommand
from dashboard.management.output import print_issues, printable


class Command(DatabaseCommand):
    help = (
        "Imports teams, skills and recorded sessions. A team or skill whose name is taken becomes "
        "its next version, unless nothing differs."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "paths",
            nargs="+",
            metavar="PATH",
            help="a team file or folder, an ADK folder, a SKILL.md, a folder of skills, a recording or a zip",
        )

    def handle(self, *args: Any, paths: list[str], **options: Any) -> None:
        if failed := [path for path in paths if not self.import_any(Path(path))]:
            raise CommandError(printable(f"Not imported: {', '.join(failed)}."))

    def import_any(self, path: Path) -> bool:
        try:
            if folder := team_folders.from_path(path):
                return self.import_team_folder(path, folder)
            if is_recording_file(path):
                return self.import_recording(path)
            if is_recordings_zip(path):
                return self.import_recordings(path)
            if skill_sources.holds_skills(path):
                return self.report_skills(import_tree(skill_sources.from_path(path), wait=math.inf))
            return self.report_team(import_path(path))
        except Refused as refusal:
            print_issues(self, refusal.issues)
            return False

    def import_team_folder(self, path: Path, folder: team_folders.TeamFolder) -> bool:
        """The folder's other skills come first, because the team may pin one of them."""
        has_all_skills = not skill_sources.holds_skills(path) or self.report_skills(
            import_beside_team(skill_sources.from_path(path), folder.team_skills())
        )
        return self.report_team(import_folder(folder)) and has_all_skills

    def report_team(self, imported: ImportedVersion) -> bool:
        print_issues(self, [*imported.notes, *imported.checklist])
        for used in pins.load(imported.version.spec).values():
            print_issues(self, list(check_documents(used, wait=math.inf)))
        self.report(f"“{imported.version.spec.name}”", imported.is_new, imported.version.number)
        for skill in imported.skills:
            self.report(f"The skill “{skill.skill}”", True, skill.number)
        lines = [*(each.outcome for each in imported.eval_sets), publishing.caveat(imported.version)]
        for line in filter(None, lines):
            self.stdout.write(printable(line))
        return True

    def report_skills(self, report: Report) -> bool:
        for imported in report.skills:
            print_issues(self, imported.warnings)
            self.report(f"The skill “{imported.version.skill}”", imported.is_new, imported.version.number)
        print_issues(self, report.issues)
        return not report.has_errors

    def report(self, subject: str, is_new: bool, number: int | None) -> None:
        outcome = "was imported as" if is_new else "does not differ from"
        self.stdout.write(printable(f"{subject} {outcome} version {number}."))

    def import_recording(self, path: Path) -> bool:
        try:
            session = recordings.import_recording(path)
        except InvalidRecording as error:
            raise Refused.at(Place(str(path)), str(error)) from None
        self.report_session(session)
        return True

    def import_recordings(self, path: Path) -> bool:
        is_whole = True
        for name, outcome in recordings.import_zip(RecordingsZip(path.read_bytes())):
            if isinstance(outcome, Session):
                self.report_session(outcome)
            else:
                print_issues(self, Refused.at(Place(f"{path}/{name}"), str(outcome)).issues)
                is_whole = False
        return is_whole

    def report_session(self, session: Session) -> None:
        self.stdout.write(printable(f"“{session}” was imported as the session {session.pk}."))
