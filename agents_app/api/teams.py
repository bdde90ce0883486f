from typing import Any

from django.http import HttpRequest
from ninja import Body, Router, Schema, Status

from agents_app.api.errors import REFUSALS
from agents_app.runtime import teams

router = Router(tags=["Teams"])


class Saved(Schema):
    id: int
    version: int


@router.post("/teams", response={201: Saved, **REFUSALS})
def save_team(request: HttpRequest, team: Body[dict[str, Any]]) -> Status[Any]:
    """Stores a team file as the next version of its name, unless nothing differs."""
    version = teams.publish(team)
    return Status(201, {"id": version.team_id, "version": version.number})
