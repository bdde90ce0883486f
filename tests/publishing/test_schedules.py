from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from agents_app.engine.log.events import MessageReceived
from agents_app.models import Schedule, Session
from agents_app.runtime import database
from agents_app.runtime.schedules import commands as schedules
from agents_app.runtime.schedules import firing
from agents_app.runtime.schedules.cron import Cron
from agents_app.runtime.sessions import commands, store
from agents_app.runtime.teams import publishing, repository
from tests.support.programs import until
from tests.support.teams import agent, team

BODY = {"team": "desk", "cron": "0 9 * * 1-5", "timezone": "Europe/Oslo", "message": "Brief me."}


@pytest.fixture
def schedule(save):
    return schedules.create(save().team, "0 0 1 1 *", "", "Brief me.")


def make_due(schedule, **ago):
    Schedule.objects.filter(pk=schedule.pk).update(next_time=timezone.now() - timedelta(**ago))


def fire(schedule, **ago):
    make_due(schedule, **ago)
    firing.fire_due()
    schedule.refresh_from_db()
    return schedule.runs.first()


def times(line, after, count):
    found = Cron(line, "America/New_York").times(datetime.fromisoformat(after), count)
    return [time.strftime("%d %H:%M%z") for time in found]


def test_a_time_that_the_clock_skips_comes_right_after_the_jump():
    assert times("30 2 * * *", "2026-03-07T12:00Z", 2) == ["08 03:00-0400", "09 02:30-0400"]


def test_a_time_that_the_clock_repeats_comes_once():
    assert times("30 1 * * *", "2026-11-01T05:00Z", 2) == ["01 01:30-0400", "02 01:30-0500"]
    assert times("30 1 * * *", "2026-11-01T06:10Z", 1) == ["02 01:30-0500"]  # asked in the second pass
    assert times("@hourly", "2026-11-01T04:30Z", 2) == ["01 01:00-0400", "01 01:00-0500"]


def test_the_api_makes_changes_pauses_and_deletes_a_schedule(save, api, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: datetime(2026, 3, 27, 12, tzinfo=UTC))  # a Friday
    pk, _ = save().team_id, save(name="Other")
    made = api("POST /schedules", {**BODY, "cron": " 0  9 * * 1-5\n", "timezone": "europe/oslo "}, 201)
    assert made.items() >= {**BODY, "team": pk, "paused": False, "next": "2026-03-30T07:00:00Z"}.items()
    assert made["upcoming"][:2] == [made["next"], "2026-03-31T07:00:00Z"]
    assert [api(f"GET /schedules?team={each}")["items"] for each in (pk, "desk", "other")] == [
        [made],
        [made],
        [],
    ]
    path = f"/schedules/{made['id']}"
    assert api(f"PATCH {path}", {"paused": True})["next"] is None
    assert api(f"PATCH {path}", {"timezone": "UTC"})["paused"]
    assert api(f"PATCH {path}", {"paused": False})["next"] == "2026-03-30T09:00:00Z"
    session = api(f"POST {path}/run", {}, 201)["id"]
    api(f"POST {path}/run", {}, 409)
    assert [(run["session"], run["due"]) for run in api(f"GET {path}")["runs"]] == [(session, None)]
    api(f"DELETE {path}", status=204)
    api(f"GET {path}", status=404)
    assert Session.objects.count() == 1


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("cron", "every day", "five fields"),
        ("cron", "* * * * * *", "five fields"),
        ("cron", "61 * * * *", "Bad minute"),
        ("cron", "0 0 30 2 *", "Bad day-of-month"),
        ("cron", "0 0 */30 2 1#5", "never run"),
        ("cron", "* * * * Monday", "Bad day-of-week"),
        ("cron", "1," * 100 + "1 * * * *", "200 characters"),
        ("timezone", "Europe/Olso", "Europe/Oslo"),
        ("timezone", "../../etc", "no time zone"),
        ("message", " \n", "empty"),
        ("team", "nobody", "no team"),
        ("team", "draft", "only a draft"),
    ],
)
def test_bad_input_is_refused_with_its_cause(save, api, field, value, cause):
    save()
    repository.create(team(agent("clerk"), name="Draft"))
    (error,) = api("POST /schedules", {**BODY, field: value}, 422)["errors"]
    assert (error["path"], cause in error["message"]) == (field, True)
    assert not Schedule.objects.exists()


def test_a_team_has_a_limited_number_of_schedules(schedule, api, monkeypatch):
    monkeypatch.setattr(schedules, "MAX_SCHEDULES", 1)
    api("POST /schedules", BODY, 413)


def test_it_fires_once_after_downtime_on_the_published_version_and_as_nobody(schedule, save):
    schedules.change(schedule.pk, cron="0 * * * *")
    publishing.publish(published := schedule.team.latest_version())
    save("Newer")
    fire(schedule, days=3)
    session = Session.objects.get()
    assert timezone.now() < schedule.next_time <= timezone.now() + timedelta(hours=1)
    assert (session.version, session.owner, session.is_anonymous) == (published, None, True)
    (message,) = (each.event for each in store.read(session.pk) if isinstance(each.event, MessageReceived))
    assert (message.text, message.sender) == ("Brief me.", "schedule")


def test_it_skips_while_an_earlier_session_is_unfinished_and_says_so(schedule, client):
    first = fire(schedule, seconds=1).session
    skipped = [fire(schedule, seconds=1) for _ in range(firing.MAX_RUNS + 2)][-1]
    assert (skipped.outcome, skipped.count, skipped.session) == ("skipped", firing.MAX_RUNS + 2, first)
    Session.objects.update(status="waiting")
    fire(schedule, seconds=1)
    page = client.get(f"/teams/{schedule.team_id}/publish/").text
    assert ("Skipped 22 times" in page, "is waiting for an answer or an approval" in page) == (True, True)
    commands.stop(first.pk)
    assert fire(schedule, seconds=1).outcome == "started"
    assert Session.objects.count() == 2


def test_only_the_latest_runs_are_kept(schedule, monkeypatch):
    monkeypatch.setattr(firing, "MAX_RUNS", 2)
    sessions = []
    for _ in range(3):
        sessions.insert(0, fire(schedule, seconds=1).session)
        commands.stop(sessions[0].pk)
    assert [run.session for run in schedule.runs.all()] == sessions[:2]


def test_a_schedule_that_cannot_start_says_why_and_holds_up_no_other(schedule, client):
    other = schedules.create(schedule.team, "@yearly", "", "Hello")
    Schedule.objects.filter(pk=schedule.pk).update(message=" ")
    make_due(other, seconds=1)
    assert fire(schedule, seconds=2).outcome == "failed"
    assert (schedule.next_time > timezone.now(), other.runs.get().outcome) == (True, "started")
    page = client.get(f"/teams/{schedule.team_id}/publish/").text
    assert ("Could not start" in page, "The message is empty." in page) == (True, True)


def test_a_firing_that_is_cut_short_stores_nothing_and_stays_due(schedule, monkeypatch):
    def lose_the_database(run):
        raise OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(firing, "_record", lose_the_database)
        with pytest.raises(OperationalError):
            fire(schedule, seconds=1)
    assert not Session.objects.exists()
    firing.fire_due()
    assert Session.objects.count() == 1


def test_an_edit_of_the_message_keeps_a_time_that_is_due_and_a_pause_drops_it(schedule):
    make_due(schedule, seconds=1)
    assert schedules.change(schedule.pk, message="New").next_time < timezone.now()
    schedules.change(schedule.pk, is_paused=True)
    firing.fire_due()
    schedules.change(schedule.pk, is_paused=False)
    firing.fire_due()
    assert not Session.objects.exists()


def test_deleting_the_team_deletes_its_schedules(schedule):
    repository.delete(schedule.team)
    assert not Schedule.objects.exists()


def test_workers_that_look_together_start_one_session_and_run_it(lab, schedule):
    lab.models["m/a"] = lambda request: "All quiet."
    make_due(schedule, seconds=1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: database.connected()(firing.fire_due)(), range(4)))
    assert [run.outcome for run in schedule.runs.all()] == ["started"]
    commands.stop(Session.objects.get().pk)
    make_due(schedule, seconds=1)
    lab.new_worker(), lab.new_worker()
    until(lambda: Session.objects.filter(preview="All quiet.").exists())
    assert [run.outcome for run in schedule.runs.all()] == ["started", "started"]


def test_a_session_names_its_schedule_in_words_and_by_id(schedule):
    metadata = firing.run_now(schedule.pk).metadata
    assert metadata == {"schedule": "At 00:00 on January 1", "schedule_id": schedule.pk}
