"""`retinue check` checks team files and eval files, or the installation."""

from pathlib import Path
from typing import Any

from django.core.management import CommandError
from django.core.management.commands import check
from django.db import DatabaseError, connection

from agents_app.adapters.files import evals, team_folders
from agents_app.adapters.files.issues import Refused
from agents_app.engine.evals.cases import EvalFile
from agents_app.engine.evals.warnings import check_cases
from agents_app.engine.team.checks import Report
from agents_app.engine.team.checks import check as check_team
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import counted
from agents_app.runtime.skills import pins
from agents_app.runtime.teams.checklist import checklist_of
from agents_app.runtime.teams.imports import read_path
from dashboard.management.base import explain_database_errors, has_migrations_to_run, migrate
from dashboard.management.output import print_issues, printable


class Command(check.Command):
    help = (
        "Checks the team files, ADK agent folders and eval files that are given as arguments, and prints "
        "each problem with its line, and what a team lacks on this server. "
        "Without any, runs Django's checks of the installation."
    )

    def handle(self, *paths: Any, **options: Any) -> None:
        if not paths:
            super().handle(**options)
            return
        eval_files = [path for path in paths if evals.is_eval_file(Path(path))]
        teams = {path: self.check_team(Path(path)) for path in paths if path not in eval_files}
        only_team = next(iter(teams.values())) if len(teams) == 1 else None
        failed = [path for path, spec in teams.items() if spec is None]
        failed += [path for path in eval_files if not self.check_evals(Path(path), only_team)]
        failed += [path for path, spec in teams.items() if spec and not self.check_folder(Path(path))]
        if failed:
            raise CommandError(printable(f"There are errors in {', '.join(failed)}."))

    def check_team(self, path: Path) -> TeamSpec | None:
        try:
            spec, issues = read_path(path).check(_check_on_this_server)
        except Refused as refusal:
            print_issues(self, refusal.issues)
            return None
        print_issues(self, issues)
        size = f"{counted(len(spec.agents), 'agent')}, {counted(len(spec.tools), 'tool')}"
        self.stdout.write(printable(f"{path}: “{spec.name}” is valid ({size})."))
        return spec

    def check_folder(self, path: Path) -> bool:
        """Check the eval sets that an import would read, if `path` is a team's folder."""
        try:
            folder = team_folders.from_path(path)
            files = folder.eval_sets() if folder else []
        except Refused as refusal:
            print_issues(self, refusal.issues)
            return False
        for file in files:
            self.report_evals(path, file)
        return True

    def report_evals(self, path: Path, file: EvalFile) -> None:
        self.stdout.write(printable(f"{path}: “{file.name}” is valid ({counted(len(file.cases), 'case')})."))

    def check_evals(self, path: Path, spec: TeamSpec | None) -> bool:
        try:
            file = (found := evals.from_path(path)).check()
        except Refused as refusal:
            print_issues(self, refusal.issues)
            return False
        print_issues(self, found.locate(check_cases(file.cases, spec)))
        self.report_evals(path, file)
        return True


def _check_on_this_server(document: Any) -> Report:
    """Add the checklist of a valid team. A machine with no installation, such as a CI job's, has none."""
    report = _check_with_skills(document)
    if report.errors or not _is_installed():
        return report
    return Report(
        report.spec, [*report.issues, *(item.issue for item in checklist_of(report.valid_spec()).items)]
    )


def _is_installed() -> bool:
    """Whether there is an up-to-date database. None is created or migrated."""
    if connection.vendor == "sqlite" and not (
        connection.is_in_memory_db() or Path(connection.settings_dict["NAME"]).exists()  # type: ignore[attr-defined]
    ):
        return False
    try:
        return not has_migrations_to_run()
    except DatabaseError:
        return False


def _check_with_skills(document: Any) -> Report:
    """The database is created only for a team that has skills, which may be the registry's."""
    report = check_team(document)
    if not (report.spec and (report.spec.used_skills or report.spec.skills)):
        return report
    with explain_database_errors():
        migrate()
        return pins.check(document)
