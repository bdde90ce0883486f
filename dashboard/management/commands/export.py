from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.management import CommandError, CommandParser

from agents_app.adapters.files.teams import write_team
from agents_app.engine.problems import suggestion
from agents_app.engine.text import clean_text
from agents_app.models import Session, Team, TeamVersion
from agents_app.runtime import recordings
from dashboard.management.base import DatabaseCommand
from dashboard.management.output import printable


class Command(DatabaseCommand):
    help = "Prints a team as YAML, or a session as a recording. Neither holds keys or secret headers."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="a team's name or a session's id")
        parser.add_argument("--team-version", type=int, metavar="N", help="this version, not the latest")
        parser.add_argument("-o", "--output", metavar="FILE", help="write to this file")

    def handle(
        self, *args: Any, name: str, team_version: int | None, output: str | None, **options: Any
    ) -> None:
        name = clean_text(name).strip()
        if session := _session(name):
            text = recordings.export(session)
        else:
            text = write_team(_version(_team(name), team_version).document)
        if output is None:
            self.stdout.write(text)
            return
        try:
            Path(output).write_text(text, encoding="utf-8")
        except OSError as error:
            raise CommandError(printable(f"{output} cannot be written: {error.strerror}.")) from None


def _session(name: str) -> Session | None:
    try:
        return Session.objects.filter(pk=UUID(name)).first()
    except ValueError:
        return None


def _team(name: str) -> Team:
    if team := Team.objects.filter(name=name).first():
        return team
    hint = suggestion(name, Team.objects.values_list("name", flat=True))
    raise CommandError(printable(f"There is no team named “{name}”, and no session with that id.{hint}"))


def _version(team: Team, number: int | None) -> TeamVersion:
    latest = team.latest_version()
    if latest is None:
        raise CommandError(printable(f"“{team}” is only a draft so far. Save a version of it first."))
    version = latest if number is None else team.history().filter(number=number).first()
    if version is None:
        raise CommandError(printable(f"“{team}” has no version {number}. Its latest is {latest.number}."))
    return version
