"""`retinue export` writes out a team, a skill or a session."""

from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management import CommandError, CommandParser

from agents_app.adapters.skills import sources
from agents_app.engine.issues import suggestion
from agents_app.engine.text import clean_text
from agents_app.models import Session, Skill, Team, TeamVersion
from agents_app.runtime.sessions import recordings
from agents_app.runtime.skills import registry
from agents_app.runtime.skills.exports import team_file
from dashboard.management.base import DatabaseCommand
from dashboard.management.output import printable


class Command(DatabaseCommand):
    help = (
        "Prints a team as YAML with its skills, or a session as a recording; neither holds keys or secret "
        "headers. Writes a skill as a zip."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="a team's or a skill's name, or a session's id")
        parser.add_argument("--team-version", type=int, metavar="N", help="this version, not the latest")
        parser.add_argument("--skill", action="store_true", help="the skill, where a team has its name too")
        parser.add_argument(
            "-o", "--output", metavar="FILE", help="write to this file; a skill's is NAME.zip"
        )

    def handle(
        self, *args: Any, name: str, team_version: int | None, output: str | None, **options: Any
    ) -> None:
        name = clean_text(name).strip()
        if skill := _skill(name, options["skill"]):
            output = output or f"{skill.name}.zip"
            _write(output, sources.write_zip(registry.latest(skill)))
            self.stdout.write(printable(f"Version {skill.number} of the skill “{skill}” is in {output}."))
            return
        if session := _session(name):
            text = recordings.export(session)
        else:
            text = team_file(_version(_team(name), team_version).spec)
        if output is None:
            self.stdout.write(text)
        else:
            _write(output, text.encode())


def _write(output: str, data: bytes) -> None:
    try:
        Path(output).write_bytes(data)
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


def _team(name: str) -> Team:
    if team := Team.objects.filter(name=name).first():
        return team
    hint = suggestion(name, [*Team.objects.values_list("name", flat=True), *map(str, Skill.objects.all())])
    raise CommandError(printable(f"There is no team named “{name}”, and no such skill or session.{hint}"))


def _version(team: Team, number: int | None) -> TeamVersion:
    latest = team.latest_version()
    if latest is None:
        raise CommandError(printable(f"“{team}” is only a draft so far. Save a version of it first."))
    version = latest if number is None else team.history().filter(number=number).first()
    if version is None:
        raise CommandError(printable(f"“{team}” has no version {number}. Its latest is {latest.number}."))
    return version
