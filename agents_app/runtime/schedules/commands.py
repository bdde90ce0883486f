"""Making and changing schedules. A command raises Refused, with nothing stored."""

from datetime import datetime
from zoneinfo import ZoneInfo

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents_app.engine.commands import TooLarge, checked_text
from agents_app.models import Schedule, Team
from agents_app.runtime.schedules.cron import Cron
from agents_app.runtime.teams import publishing

MAX_SCHEDULES = 50  # of one team


def existing() -> QuerySet[Schedule]:
    """The schedules of the teams that are not deleted."""
    return Schedule.objects.filter(team__deleted=None)


def cron_of(schedule: Schedule) -> Cron:
    return Cron(schedule.cron, schedule.timezone)


def upcoming(schedule: Schedule, count: int) -> list[datetime]:
    """The next times, in the schedule's zone. The first is in the past while the schedule is overdue."""
    if (first := schedule.next_time) is None:
        return []
    later = cron_of(schedule).times(max(first, timezone.now()), count - 1)
    return [first.astimezone(ZoneInfo(schedule.timezone)), *later]


@transaction.atomic
def create(team: Team, cron: str, zone: str, message: str, is_paused: bool = False) -> Schedule:
    team = Team.objects.select_for_update(no_key=True).get(pk=team.pk)
    publishing.version_to_run(team)
    if team.schedules.count() >= MAX_SCHEDULES:
        raise TooLarge(f"A team may have {MAX_SCHEDULES} schedules. Delete one first.", "team")
    return _store(Schedule(team=team), cron, zone, message, is_paused)


@transaction.atomic
def change(
    schedule_id: int,
    cron: str | None = None,
    zone: str | None = None,
    message: str | None = None,
    is_paused: bool | None = None,
) -> Schedule:
    """What is None stays as it is. A schedule that is resumed does not make up for the times in between."""
    row = existing().select_for_update(of=["self"], no_key=True).get(pk=schedule_id)
    return _store(
        row,
        row.cron if cron is None else cron,
        row.timezone if zone is None else zone,
        row.message if message is None else message,
        row.is_paused if is_paused is None else is_paused,
    )


@transaction.atomic
def delete(schedule_id: int) -> None:
    """Delete a schedule. Its sessions stay."""
    existing().select_for_update(of=["self"]).get(pk=schedule_id).delete()


def _store(row: Schedule, line: str, zone: str, message: str, is_paused: bool) -> Schedule:
    cron = Cron.parse(line, zone, now := timezone.now())
    row.message = checked_text(message, "message")
    if is_paused:
        row.next_time = None
    elif row.is_paused or cron != cron_of(row):  # Otherwise a time that is already due would be lost.
        row.next_time = cron.times(now, 1)[0]
    row.cron, row.timezone = cron.line, cron.zone
    row.save()
    return row
