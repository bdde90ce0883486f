"""Routes that choose which version of a team new sessions get."""

from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router, Schema

from agents_app.api.rest.codec import Body
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.models import Team
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.teams import publishing

router = Router(tags=["Publishing"])


class Chosen(Body):
    version: int


class Published(Schema):
    id: int
    slug: str
    published: int | None


@router.post("/teams/{int:team_id}/publish", response={200: Published, **ERROR_RESPONSES})
def publish_team(request: HttpRequest, team_id: int, body: Chosen) -> dict[str, Any]:
    """New sessions get this version from now on. Those that have begun keep their own."""
    team = get_object_or_404(Team, pk=team_id)
    publishing.publish(publishing.numbered(team, body.version), caller_of(request))
    return {"id": team.pk, "slug": team.slug, "published": body.version}
