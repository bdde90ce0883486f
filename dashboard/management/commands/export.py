"""`retinue export` writes out a team, a skill or a session."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management import CommandError, CommandParser

from agents_app.adapters.files import team_folders
from agents_app.adapters.files.issues import Refused
from agents_app.adapters.skills import sources
from agents_app.engine.issues import suggestion
from agents_app.engine.text import clean_text, counted, join_names
from agents_app.models import Session, Skill, Team, TeamVersion
from agents_app.runtime.sessions import recordings
from agents_app.runtime.skills import registry
from agents_app.runtime.skills.exports import team_file
from agents_app.runtime.teams import exports
from dashboard.management.base import DatabaseCommand
from dashboard.management.output import print_issues, printable


class Command(DatabaseCommand):
    help = (
        "Prints a team as YAML with its skills, or a session as a recording; neither holds keys or secret "
        "headers. Writes a skill as a zip, or with --folder a team and its skills and evals as small files."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "name", metavar="NAME", help="a team's name or slug, a skill's name, or a session's id"
        )
        parser.add_argument("--team-version", type=int, metavar="N", help="this version, not the latest")
        parser.add_argument("--skill", action="store_true", help="the skill, where a team has its name too")
        parser.add_argument(
            "-o", "--output", metavar="FILE", help="write to this file; a skill's is NAME.zip"
        )
        parser.add_argument(
            "--folder",
            nargs="?",
            const="",
            metavar="FOLDER",
            help="write a team, its skills and its evals into this folder; by default it has the team's slug",
        )
        parser.add_argument(
            "--replace", action="store_true", help="with --folder, also replace files that no export wrote"
        )

    def handle(
        self, *args: Any, name: str, team_version: int | None, output: str | None, **options: Any
    ) -> None:
        name = clean_text(name).strip()
        if options["folder"] is not None:
            if options["skill"] or (options["folder"] and output):
                raise CommandError("--folder exports a team to one folder. Leave out --skill and -o.")
            version = _version(_team(name, "."), team_version)
            self.write_folder(
                version, Path(options["folder"] or output or version.team.slug), options["replace"]
            )
            return
        if skill := _skill(name, options["skill"]):
            output = output or f"{skill.name}.zip"
            _write(output, sources.write_zip(registry.latest(skill)))
            self.stdout.write(printable(f"Version {skill.number} of the skill “{skill}” is in {output}."))
            return
        if (session := _session(name)) and output is not None:
            _write(output, recordings.export_pieces(session))
            return
        if session:
            text = recordings.export(session)
        else:
            text = team_file(_version(_team(name, ", and no such skill or session."), team_version).spec)
        if output is None:
            self.stdout.write(text)
        else:
            _write(output, [text.encode()])

    def write_folder(self, version: TeamVersion, folder: Path, replace_own: bool) -> None:
        try:
            set_names = set(version.team.eval_sets.values_list("name", flat=True))
            written = team_folders.write(folder, exports.folder_files(version), set_names, replace_own)
        except Refused as refusal:
            print_issues(self, refusal.issues, to_stderr=True)
            raise CommandError(printable(f"“{version.team}” was not exported to {folder}.")) from None
        changes = f"{counted(len(written.changed), 'file')} written, {len(written.removed):,} removed"
        self.stdout.write(
            printable(f"Version {version.number} of “{version.team}” is in {folder}: {changes}.")
        )
        if written.own:
            self.stdout.write(printable(f"An import also reads your own {join_names(written.own)}."))


def _write(output: str, pieces: Iterable[bytes]) -> None:
    try:
        with Path(output).open("wb") as file:
            file.writelines(pieces)
    except OSError as error:
        raise CommandError(printable(f"{output} cannot be written: {error.strerror}.")) from None


def _skill(name: str, is_wanted: bool) -> Skill | None:
    skill = Skill.objects.filter(name=name).first()
    if is_wanted and skill is None:
        hint = suggestion(name, Skill.objects.values_list("name", flat=True))
        raise CommandError(printable(f"There is no skill named “{name}”.{hint}"))
    return skill if is_wanted or not Team.objects.filter(name=name).exists() else None


def _session(name: str) -> Session | None:
    try:
        return Session.objects.filter(pk=UUID(name)).first()
    except ValueError:
        return None


def _team(name: str, ending: str) -> Team:
    if team := Team.objects.filter(name=name).first() or Team.objects.identified_by(name).first():
        return team
    hint = suggestion(name, [*Team.objects.values_list("name", flat=True), *map(str, Skill.objects.all())])
    raise CommandError(printable(f"There is no team named “{name}”{ending}{hint}"))


def _version(team: Team, number: int | None) -> TeamVersion:
    latest = team.latest_version()
    if latest is None:
        raise CommandError(printable(f"“{team}” is only a draft so far. Save a version of it first."))
    version = latest if number is None else team.history().filter(number=number).first()
    if version is None:
        raise CommandError(printable(f"“{team}” has no version {number}. Its latest is {latest.number}."))
    return version
