"""What the Tools page's views do differently inside the builder's tool picker, which shows the same forms."""

from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse
from django.utils.text import get_text_list
from django_htmx.http import trigger_client_event

from agents_app.runtime.tools.team_copies import Outdated

HEADER = "Tool-Picker"
MAX_NAMED_TEAMS = 3


def is_inside(request: HttpRequest) -> bool:
    return HEADER in request.headers


def saved(names: Sequence[str]) -> HttpResponse:
    """Tell the picker which tools to give to its agent."""
    return trigger_client_event(HttpResponse(status=204), "tools-saved", {"names": list(names)})


def describe(outdated: Sequence[Outdated]) -> str:
    """A sentence that says which teams' saved versions a change has not reached."""
    names = [each.team.name for each in outdated if each.affects_sessions]
    if not names:
        return ""
    if len(names) > MAX_NAMED_TEAMS:
        names[MAX_NAMED_TEAMS - 1 :] = [f"{len(names) - MAX_NAMED_TEAMS + 1} other teams"]
    listed = get_text_list(list(names), "and")
    until = "you update them on the tool’s page"
    if any(each.team.published_id for each in outdated if each.affects_sessions):
        until += " and publish the new version"
    return f"New sessions of {listed} still use the old definition, until {until}."
