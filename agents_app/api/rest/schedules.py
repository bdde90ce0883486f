"""Routes for schedules, which start a team's sessions at the times of a cron line."""

from datetime import UTC, datetime
from typing import Any, Literal
from uuid import UUID

from django.http import HttpRequest
from ninja import Router, Schema, Status
from pydantic import BaseModel, Field

from agents_app.api.rest import sessions
from agents_app.api.rest.codec import EMPTY_BODY, Body, IdOrSlug
from agents_app.api.rest.errors import ERROR_RESPONSES
from agents_app.models import Schedule, Team
from agents_app.runtime.accounts.identity import caller_of
from agents_app.runtime.schedules import commands, firing
from agents_app.runtime.teams import publishing

router = Router(tags=["Schedules"])

UPCOMING = 5


class NewSchedule(Body):
    team: IdOrSlug = Field(description="A team's id or its slug.")
    cron: str = Field(description="Five fields, as in `0 9 * * 1-5`, or a shorthand such as `@daily`.")
    timezone: str | None = Field(None, description="Such as Europe/Oslo. By default, UTC.")
    message: str = Field(description="The first message of each session.")
    paused: bool = False


class ScheduleChanges(Body):
    cron: str | None = None
    timezone: str | None = None
    message: str | None = None
    paused: bool | None = None


class ScheduleOut(Schema):
    id: int
    team: int
    cron: str
    timezone: str
    message: str
    paused: bool
    next: datetime | None = Field(description="null while it is paused.")
    upcoming: list[datetime] = Field(description="The next five times, beginning with `next`.")


class ScheduleRunOut(Schema):
    created: datetime
    due: datetime | None = Field(description="null if it was run by hand.")
    outcome: Literal["started", "skipped", "failed"]
    session: UUID | None = Field(description="The one that it started, or the one that made it skip.")
    reason: str = Field(description="Why it started no session.")
    count: int = Field(description="How many times in a row it started none for that reason.")


class ScheduleWithRuns(ScheduleOut):
    runs: list[ScheduleRunOut] = Field(description="The latest, newest first.")


class Schedules(BaseModel):
    items: list[ScheduleOut]


@router.get("/schedules", response={200: Schedules, **ERROR_RESPONSES})
def list_schedules(request: HttpRequest, team: str = "") -> dict[str, Any]:
    """Every schedule, oldest first, or those of the team with this id or slug."""
    found = commands.existing()
    if team:
        is_id = team.isdecimal() and len(team) < 20
        found = found.filter(team=publishing.find(Team.objects.all(), int(team) if is_id else team))
    return {"items": [_describe(each) for each in found]}


@router.post("/schedules", response={201: ScheduleOut, **ERROR_RESPONSES})
def create_schedule(request: HttpRequest, body: NewSchedule) -> Status[Any]:
    """Each session gets the version that is published at that time, or else the latest."""
    team = publishing.find(Team.objects.all(), body.team)
    schedule = commands.create(team, body.cron, body.timezone or "", body.message, body.paused)
    return Status(201, _describe(schedule))


@router.get("/schedules/{int:schedule}", response={200: ScheduleWithRuns, **ERROR_RESPONSES})
def get_schedule(request: HttpRequest, schedule: int) -> dict[str, Any]:
    found = commands.existing().get(pk=schedule)
    return {**_describe(found), "runs": list(found.runs.values(*ScheduleRunOut.model_fields))}


@router.patch("/schedules/{int:schedule}", response={200: ScheduleOut, **ERROR_RESPONSES})
def change_schedule(request: HttpRequest, schedule: int, body: ScheduleChanges) -> dict[str, Any]:
    """Changes, pauses or resumes it. A field that is left out stays as it is."""
    return _describe(commands.change(schedule, body.cron, body.timezone, body.message, body.paused))


@router.delete("/schedules/{int:schedule}", response={204: None, **ERROR_RESPONSES})
def delete_schedule(request: HttpRequest, schedule: int) -> Status[None]:
    """Its sessions stay."""
    commands.delete(schedule)
    return Status(204, None)


@router.post(
    "/schedules/{int:schedule}/run",
    response={201: sessions.SessionOut, **ERROR_RESPONSES},
    exclude_unset=True,
    openapi_extra=EMPTY_BODY,
)
def run_schedule(request: HttpRequest, schedule: int) -> Status[Any]:
    """Starts a session now, and leaves the next time as it is. 409 while an earlier one is unfinished."""
    return Status(201, sessions.describe(firing.run_now(schedule), caller_of(request)))


def _describe(schedule: Schedule) -> dict[str, Any]:
    upcoming = [time.astimezone(UTC) for time in commands.upcoming(schedule, UPCOMING)]
    return {
        "id": schedule.pk,
        "team": schedule.team_id,
        "cron": schedule.cron,
        "timezone": schedule.timezone,
        "message": schedule.message,
        "paused": schedule.is_paused,
        "next": next(iter(upcoming), None),
        "upcoming": upcoming,
    }
