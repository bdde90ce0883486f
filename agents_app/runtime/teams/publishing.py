"""Which version of a team new sessions get, and the slug that programs call the team by.

A command raises Refused, with nothing stored.
"""

from django.db import transaction

from agents_app.engine.commands import Refused
from agents_app.engine.text import shorten
from agents_app.models import Person, Team, TeamVersion
from agents_app.models.teams import TeamQuerySet
from agents_app.runtime.accounts import identity


def find(teams: TeamQuerySet, id_or_slug: int | str) -> Team:
    """The one of `teams` that a request's `team` field names."""
    if (team := teams.identified_by(id_or_slug).first()) is None:
        wanted = f"id {id_or_slug}" if isinstance(id_or_slug, int) else f"slug “{shorten(id_or_slug, 80)}”"
        raise Refused(f"There is no team with the {wanted}.", "team")
    return team


def version_to_run(team: Team, number: int | None = None) -> TeamVersion:
    """The version for a new session: the one with this number, else the published one, else the latest."""
    if number is not None:
        return numbered(team, number)
    if (version := team.running_version()) is None:
        raise Refused(f"“{team}” is only a draft. Save a version first.", "team")
    return version


def numbered(team: Team, number: int) -> TeamVersion:
    if (version := team.history().filter(number=number).first()) is None:
        raise Refused(f"“{team}” has no version {number}.", "version")
    return version


@transaction.atomic
def publish(version: TeamVersion, by: Person | None = None) -> None:
    """Give this version to the team's new sessions. Those that have begun keep their own."""
    team = Team.objects.select_for_update(no_key=True).get(pk=version.team_id)
    if team.published_id != version.pk:
        Team.objects.filter(pk=team.pk).update(published=version)
        team.publications.create(version=version, by=identity.name_of(by))
