from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from agents_app.adapters.files.teams import write_team
from agents_app.engine.problems import suggestion
from agents_app.engine.text import clean_text
from agents_app.models import Team, TeamVersion
from dashboard.management.base import DatabaseCommand
from dashboard.management.output import printable


class Command(DatabaseCommand):
    help = "Prints a team as YAML. It holds no keys and no secret headers."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="the team's name")
        parser.add_argument("--team-version", type=int, metavar="N", help="this version, not the latest")
        parser.add_argument("-o", "--output", metavar="FILE", help="write to this file")

    def handle(
        self, *args: Any, name: str, team_version: int | None, output: str | None, **options: Any
    ) -> None:
        text = write_team(_version(_team(clean_text(name).strip()), team_version).document)
        if output is None:
            self.stdout.write(text)
            return
        try:
            Path(output).write_text(text, encoding="utf-8")
        except OSError as error:
            raise CommandError(printable(f"{output} cannot be written: {error.strerror}.")) from None


def _team(name: str) -> Team:
    if team := Team.objects.filter(name=name).first():
        return team
    hint = suggestion(name, Team.objects.values_list("name", flat=True))
    raise CommandError(printable(f"There is no team named “{name}”.{hint}"))


def _version(team: Team, number: int | None) -> TeamVersion:
    latest = team.latest_version()
    if latest is None:
        raise CommandError(printable(f"“{team}” is only a draft so far. Save a version of it first."))
    version = latest if number is None else team.history().filter(number=number).first()
    if version is None:
        raise CommandError(printable(f"“{team}” has no version {number}. Its latest is {latest.number}."))
    return version
