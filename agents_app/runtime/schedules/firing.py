"""Starting the sessions of schedules that are due.

One transaction locks the schedule, stores the session and sets the next time. So each time starts one
session, however many workers look and whichever of them is killed.
"""

import logging
import time
from datetime import datetime
from functools import partial

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from agents_app.engine.commands import Refused, TooLate
from agents_app.models import Schedule, ScheduleRun, Session
from agents_app.runtime import database
from agents_app.runtime.schedules.commands import cron_of, existing
from agents_app.runtime.sessions import commands
from agents_app.runtime.sessions.pruning import IN_PROGRESS
from agents_app.runtime.teams import publishing

logger = logging.getLogger(__name__)

INTERVAL = 15.0  # seconds between looks; it divides a minute
MAX_RUNS = 20  # that are kept for each schedule
TAG = "scheduled"

RESTORED = "This time had passed when a backup was restored, and it may have run before that."


def seconds_to_next_look() -> float:
    """Cron's times are whole minutes, so looks that are aligned with the clock find each one on time."""
    return INTERVAL - time.time() % INTERVAL


def fire_due() -> None:
    """Fire each schedule that is due. One that missed many times fires once."""
    for schedule_id in list(_due(timezone.now()).order_by("next_time").values_list("pk", flat=True)):
        # A commit of its own: in a shared one, its reference to an earlier session could cause a deadlock.
        database.write(partial(_fire, schedule_id), is_large=True)


def run_now(schedule_id: int) -> Session:
    """Start a session as the schedule would, also while it is paused. Raises Refused."""

    def start() -> Session:
        schedule = _locking(existing()).get(pk=schedule_id)
        if earlier := _unfinished_session(schedule):
            raise TooLate(f"{_skip_reason(earlier)} A schedule runs one session at a time.")
        session = _start(schedule)
        _record(ScheduleRun(schedule=schedule, outcome=ScheduleRun.Outcome.STARTED, session=session))
        return session

    return database.write(start, is_large=True)


def skip_missed() -> None:
    """After a restore, pass over the times that are due, since the old installation may have run them."""
    for schedule in _due(now := timezone.now()):
        due, outcome = schedule.next_time, ScheduleRun.Outcome.SKIPPED
        _record(ScheduleRun(schedule=schedule, due=due, outcome=outcome, reason=RESTORED))
        schedule.next_time = _time_after(schedule, now)
        schedule.save(update_fields=["next_time"])


def _fire(schedule_id: int) -> None:
    now = timezone.now()
    if (schedule := _locking(_due(now), skip_locked=True).filter(pk=schedule_id).first()) is None:
        return  # Another worker came first.
    run = ScheduleRun(schedule=schedule, due=schedule.next_time, outcome=ScheduleRun.Outcome.FAILED)
    schedule.next_time = None  # It is paused if its next time cannot be worked out.
    try:
        with transaction.atomic():
            schedule.next_time = _time_after(schedule, now)
            if earlier := _unfinished_session(schedule):
                run.outcome, run.session = ScheduleRun.Outcome.SKIPPED, earlier
                run.reason = _skip_reason(earlier)
            else:
                run.session, run.outcome = _start(schedule), ScheduleRun.Outcome.STARTED
    except database.UNAVAILABLE:
        raise  # The schedule stays due.
    except Refused as refusal:
        run.reason = str(refusal)
    except Exception:
        # Left due, it would fail again at every look, and hold up the schedules after it.
        logger.exception("Schedule %s could not start a session.", schedule_id)
        run.reason = "Retinue had an internal error. The worker's log has the details."
    schedule.save(update_fields=["next_time"])
    _record(run)


def _due(now: datetime) -> QuerySet[Schedule]:
    return existing().filter(next_time__lte=now)


def _locking(schedules: QuerySet[Schedule], skip_locked: bool = False) -> QuerySet[Schedule]:
    return schedules.select_for_update(of=["self"], no_key=True, skip_locked=skip_locked)


def _time_after(schedule: Schedule, now: datetime) -> datetime | None:
    return next(iter(cron_of(schedule).times(now, 1)), None)


def _start(schedule: Schedule) -> Session:
    return commands.start(
        publishing.version_to_run(schedule.team),
        messages=[schedule.message],
        via="schedule",
        tags=[TAG],
        metadata={"schedule": cron_of(schedule).description, "schedule_id": schedule.pk},
    )


def _unfinished_session(schedule: Schedule) -> Session | None:
    own = Session.objects.filter(pk__in=schedule.runs.values("session"))
    return own.filter(IN_PROGRESS).only("status").first()


def _skip_reason(earlier: Session) -> str:
    if earlier.status == Session.Status.WAITING:
        return "An earlier session is waiting for an answer or an approval."
    return "An earlier session is still running."


def _record(run: ScheduleRun) -> None:
    runs = run.schedule.runs.all()
    last = runs.first()
    if last and run.reason and (last.reason, last.session_id) == (run.reason, run.session_id):
        runs.filter(pk=last.pk).update(count=F("count") + 1, due=run.due, created=run.created)
        return
    run.save()
    runs.filter(pk__in=list(runs.values_list("pk", flat=True)[MAX_RUNS:])).delete()
