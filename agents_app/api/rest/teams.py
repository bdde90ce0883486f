"""Routes for teams and their versions. A team is sent and returned in the shape of a team file."""

from datetime import datetime
from typing import Annotated, Any

from django.db import transaction
from django.db.models import F
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Body, Router, Schema, Status
from pydantic import BaseModel, Field

from agents_app.adapters.files.teams import json_schema
from agents_app.api.rest import codec
from agents_app.api.rest.errors import ERROR_RESPONSES, Error
from agents_app.engine import commands
from agents_app.models import Team, TeamVersion
from agents_app.runtime.skills import exports, pins
from agents_app.runtime.teams import publishing, repository
from agents_app.runtime.teams.server_checks import check_on_server

router = Router(tags=["Teams"])

Note = Annotated[str, Field(max_length=repository.MAX_NOTE, description="A note on the new version.")]


class Saved(Schema):
    id: int
    version: int
    warnings: list[Error]


class Publishing(Schema):
    id: int
    slug: str
    published: int | None = Field(description="The version that new sessions get; null if it is the latest.")
    required_evals: int | None = Field(description="The eval set that a version must pass to be published.")


class Listed(Publishing):
    name: str
    description: str
    version: int | None = Field(description="The latest; null for a team that is only a draft.")


class Teams(BaseModel):
    items: list[Listed]


class Version(Schema):
    version: int
    created: datetime
    note: str = Field(description="Empty if it has none.")


class Versions(BaseModel):
    items: list[Version]


class Settings(codec.Body):
    slug: str | None = Field(None, description="Programs that call the team by the old one stop working.")
    required_evals: int | None = Field(None, description="The id of one of its eval sets; null for none.")


class Stored(Version, Publishing):
    team: dict[str, Any] = Field(description="The team file, which POST and PUT take back as it is.")


@router.get("/teams", response=Teams)
def list_teams(request: HttpRequest) -> dict[str, Any]:
    """Every team, by name."""
    items = [
        {
            **publishing_of(team),
            "name": team.name,
            "description": team.description,
            "version": latest and latest.number,
        }
        for team, latest in repository.with_latest(Team.objects.select_related("published").order_by("name"))
    ]
    return {"items": items}


@router.post("/teams", response={201: Saved, **ERROR_RESPONSES})
def save_team(request: HttpRequest, team: Body[dict[str, Any]], note: Note = "") -> Status[Any]:
    """Stores a team file as the next version of its name, unless nothing differs."""
    return Status(201, _saved(repository.store(team, note)))


@router.get("/teams/schema", response=dict[str, Any])
def get_team_schema(request: HttpRequest) -> dict[str, Any]:
    """The JSON Schema of a team file, for editors."""
    return json_schema()


@router.get("/teams/{int:team_id}", response={200: Stored, **ERROR_RESPONSES})
def get_team(request: HttpRequest, team_id: int) -> dict[str, Any]:
    """The latest version."""
    team = get_object_or_404(Team, pk=team_id)
    if (version := team.latest_version()) is None:
        raise commands.Unknown(f"“{team.name}” is only a draft. Save a version first.")
    return _stored(version)


@router.put("/teams/{int:team_id}", response={200: Saved, **ERROR_RESPONSES})
def update_team(
    request: HttpRequest, team_id: int, team: Body[dict[str, Any]], note: Note = ""
) -> dict[str, Any]:
    """Stores a team file as this team's next version, unless nothing differs. Another name renames it."""
    return _saved(repository.update(get_object_or_404(Team, pk=team_id), team, note))


@router.patch("/teams/{int:team_id}", response={200: Publishing, **ERROR_RESPONSES})
@transaction.atomic
def change_team_settings(request: HttpRequest, team_id: int, body: Settings) -> dict[str, Any]:
    """Changes what is in no team file. A field that is left out stays as it is."""
    team = get_object_or_404(Team, pk=team_id)
    if body.slug is not None:
        publishing.set_slug(team, body.slug)
    if "required_evals" in body.model_fields_set:
        publishing.require_evals(team, body.required_evals)
    return publishing_of(team)


@router.get("/teams/{int:team_id}/versions", response={200: Versions, **ERROR_RESPONSES})
def list_versions(request: HttpRequest, team_id: int) -> dict[str, Any]:
    """Newest first."""
    history = get_object_or_404(Team, pk=team_id).history()
    return {"items": list(history.values("created", "note", version=F("number")))}


@router.get("/teams/{int:team_id}/versions/{int:number}", response={200: Stored, **ERROR_RESPONSES})
def get_version(request: HttpRequest, team_id: int, number: int) -> dict[str, Any]:
    return _stored(get_object_or_404(get_object_or_404(Team, pk=team_id).history(), number=number))


def publishing_of(team: Team) -> dict[str, Any]:
    return {
        "id": team.pk,
        "slug": team.slug,
        "published": team.published and team.published.number,
        "required_evals": team.required_evals_id,
    }


def _saved(version: TeamVersion) -> dict[str, Any]:
    found = [*pins.check(version.document).warnings, *check_on_server(version.spec)]
    warnings = [{"path": issue.dotted_path, "message": issue.message} for issue in found]
    return {"id": version.team_id, "version": version.number, "warnings": warnings}


def _stored(version: TeamVersion) -> dict[str, Any]:
    return {
        **publishing_of(version.team),
        "version": version.number,
        "created": version.created,
        "note": version.note,
        "team": exports.team_document(version.spec),
    }
