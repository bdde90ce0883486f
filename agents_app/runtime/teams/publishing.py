"""Which version of a team new sessions get, and the slug that programs call the team by.

A command raises Refused, with nothing stored.
"""

from django.db import IntegrityError, transaction

from agents_app.engine.commands import Forbidden, Refused, TooLate, Unknown
from agents_app.engine.text import shorten
from agents_app.models import LOCAL, Caller, Team, TeamVersion, slugs
from agents_app.models.teams import TeamQuerySet
from agents_app.runtime.evals import requirement


def find(teams: TeamQuerySet, id_or_slug: int | str) -> Team:
    """The one of `teams` that a request's `team` field names."""
    if (team := teams.identified_by(id_or_slug).first()) is None:
        wanted = f"id {id_or_slug}" if isinstance(id_or_slug, int) else f"slug “{shorten(id_or_slug, 80)}”"
        raise Refused(f"There is no team with the {wanted}.", "team")
    return team


def version_for(caller: Caller, id_or_slug: int | str, number: int | None = None) -> TeamVersion:
    """The version that a caller's new session gets. A restricted caller runs only what is deployed."""
    if not caller.is_restricted:
        return version_to_run(find(Team.objects.all(), id_or_slug), number)
    try:
        team = find(Team.objects.visible_to(caller), id_or_slug)
    except Refused as refusal:  # in the same words whether the team is missing or closed to the caller
        raise Unknown(str(refusal), refusal.field) from None
    if number is not None:
        raise Forbidden("A run-only token cannot choose a version. Leave it out.", "version")
    return version_to_run(team)


def version_to_run(team: Team, number: int | None = None) -> TeamVersion:
    """The version for a new session: the one with this number, else the published one, else the latest."""
    if number is not None:
        return numbered(team, number)
    if (version := team.running_version()) is None:
        raise Refused(f"“{team}” is only a draft. Save a version first.", "team")
    return version


def numbered(team: Team, number: int, field: str = "version") -> TeamVersion:
    if (version := team.history().filter(number=number).first()) is None:
        raise Refused(f"“{team}” has no version {number}.", field)
    return version


def caveat(version: TeamVersion) -> str:
    """A sentence for whoever has just saved a version that new sessions will not get, or else ""."""
    published = version.team.published
    if published is None or published == version:
        return ""
    return f"New sessions keep {published.label} until {version.label} is published."


@transaction.atomic
def publish(version: TeamVersion, by: Caller = LOCAL) -> Team:
    """Give this version to the team's new sessions. Those that have begun keep their own."""
    team = _locked(version.team)
    if team.required_evals and team.published_id != version.pk:
        found = requirement.check(team.required_evals, version)
        if not found.is_met:
            lead = f"A version must pass “{team.required_evals}” before it is published."
            raise Refused(f"{lead} {found.reason}", "version")
    return _change(team, version, by)


@transaction.atomic
def unpublish(team: Team, by: Caller = LOCAL) -> Team:
    return _change(_locked(team), None, by)


@transaction.atomic
def roll_back(team: Team, expected: int | None = None, by: Caller = LOCAL) -> Team:
    """Publish `previous` again, with no eval: a way back must not wait for a model that may be the trouble.

    `expected` is that version's number as the user saw it, so that a double click goes back only once.
    """
    team = _locked(team)
    if team.published and team.published.number == expected:
        return team
    if (version := previous(team)) is None:
        raise TooLate(f"No earlier version of “{team}” was published, so there is none to roll back to.")
    if expected not in (None, version.number):
        raise TooLate(f"Rolling back leads to {version.label} now, and not to v{expected}.", "version")
    return _change(team, version, by, is_rollback=True)


def previous(team: Team) -> TeamVersion | None:
    """The version that was published before this one. Each rollback goes one further back, as Undo does."""
    stack: list[int | None] = []
    for version_id, is_rollback in team.publications.order_by("pk").values_list("version", "is_rollback"):
        if is_rollback:
            while stack[-1] != version_id:
                stack.pop()
        else:
            stack.append(version_id)
    earlier = next((each for each in reversed(stack) if each not in (None, team.published_id)), None)
    return team.versions.get(pk=earlier) if earlier else None


def set_slug(team: Team, slug: str) -> None:
    slug = slug.strip().lower()
    if not slugs.PATTERN.fullmatch(slug):
        rule = f"A slug has up to {slugs.MAX_LENGTH} characters: a letter, then letters, digits, - and _."
        raise Refused(f"{rule} All must be ASCII, as in support-desk.", "slug")
    try:
        with transaction.atomic():
            Team.objects.filter(pk=team.pk).update(slug=slug)
    except IntegrityError:
        raise Refused(f"Another team already has the slug “{slug}”.", "slug") from None
    team.slug = slug


def require_evals(team: Team, set_id: int | None) -> None:
    """Make each version pass this set before it is published, or with None lift that."""
    eval_set = None if set_id is None else team.eval_sets.filter(pk=set_id).first()
    if set_id is not None and eval_set is None:
        raise Refused(f"“{team}” has no eval set with the id {set_id}.", "required_evals")
    Team.objects.filter(pk=team.pk).update(required_evals=eval_set)
    team.required_evals = eval_set


def _locked(team: Team) -> Team:
    return Team.objects.select_for_update(no_key=True).get(pk=team.pk)


def _change(team: Team, version: TeamVersion | None, by: Caller, is_rollback: bool = False) -> Team:
    if team.published != version:
        team.published = version
        team.save(update_fields=["published"])
        team.publications.create(version=version, by=by.name, is_rollback=is_rollback)
    return team
