"""The route that deletes an end user."""

from django.http import HttpRequest
from ninja import P, QueryEx, Router, Schema

from agents_app.api.rest.codec import check_parameters
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.engine.commands import Refused
from agents_app.engine.text import clean_text, shorten
from agents_app.models import Person, Team
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.sessions.end_users import EndUser

router = Router(tags=["Sessions"])


class Deleted(Schema):
    sessions: int
    state_keys: int
    memories: int


@router.delete("/end-users", response={200: Deleted, **ERROR_RESPONSES})
def delete_end_user(
    request: HttpRequest,
    user: QueryEx[str, P(description="The end user's id.")],
    team: QueryEx[
        int | None, P(description="The id of a team, even a deleted one. By default, every team.")
    ] = None,
    owner: QueryEx[str | None, P(description="The account whose end user it is. By default, yours.")] = None,
) -> dict[str, int]:
    """Deletes their sessions, with the forks of those, and their `user:` state and memory."""
    check_parameters(request, "user", "team", "owner")
    caller = caller_of(request)
    person = caller.person if owner is None else _account(clean_text(owner))
    end_user = EndUser(user, person, None if team is None else _team(team))
    return end_user.delete(caller)._asdict()


def _team(team_id: int) -> Team:
    if (team := Team._base_manager.filter(pk=team_id).first()) is None:
        raise Refused(f"There is no team with the id {team_id}.", "team")
    return team


def _account(name: str) -> Person:
    if (person := Person.objects.filter(username__iexact=name).first()) is None:
        raise Refused(f"There is no account named “{shorten(name, 100)}”.", "owner")
    return person
