"""Routes that choose which version of a team new sessions get."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router, Schema
from pydantic import BaseModel, Field

from agents_app.api.rest.codec import Body
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.api.rest.teams import Publishing, publishing_of
from agents_app.models import Team
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.teams import publishing

router = Router(tags=["Publishing"])

MAX_LISTED = 200


class Chosen(Body):
    version: int


class Rollback(Body):
    version: int | None = Field(
        None, description="The version that you expect to go back to. With it, the request is safe to repeat."
    )


class Publication(Schema):
    version: int | None = Field(description="null where the team was unpublished.")
    is_rollback: bool
    by: str = Field(description="Empty on a server without accounts.")
    created: datetime


class Publications(BaseModel):
    items: list[Publication]


@router.post("/teams/{int:team_id}/publish", response={200: Publishing, **ERROR_RESPONSES})
def publish_team(request: HttpRequest, team_id: int, body: Chosen) -> dict[str, Any]:
    """New sessions get this version from now on. It is refused if it has not passed a required eval set."""
    team = get_object_or_404(Team, pk=team_id)
    return publishing_of(publishing.publish(publishing.numbered(team, body.version), caller_of(request)))


@router.delete("/teams/{int:team_id}/publish", response={200: Publishing, **ERROR_RESPONSES})
def unpublish_team(request: HttpRequest, team_id: int) -> dict[str, Any]:
    """The protocols and the chat page stop offering the team, and new sessions get its latest version."""
    return publishing_of(publishing.unpublish(get_object_or_404(Team, pk=team_id), caller_of(request)))


@router.post("/teams/{int:team_id}/rollback", response={200: Publishing, **ERROR_RESPONSES})
def roll_back_team(request: HttpRequest, team_id: int, body: Rollback) -> dict[str, Any]:
    """Publishes the version that was published before. It need not pass the required eval set again."""
    team = get_object_or_404(Team, pk=team_id)
    return publishing_of(publishing.roll_back(team, body.version, caller_of(request)))


@router.get("/teams/{int:team_id}/publications", response={200: Publications, **ERROR_RESPONSES})
def list_publications(request: HttpRequest, team_id: int) -> dict[str, Any]:
    """The latest 200 changes of the published version, newest first."""
    rows = get_object_or_404(Team, pk=team_id).publications.all()[:MAX_LISTED]
    listed = rows.values("version__number", "is_rollback", "by", "created")
    return {"items": [{**row, "version": row["version__number"]} for row in listed]}
