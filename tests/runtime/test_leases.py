from datetime import timedelta

import pytest
from django.db.models.functions import Now

from agents_app.models import Session, Worker
from agents_app.runtime import database, sessions
from agents_app.runtime.worker import leases, presence


@pytest.fixture
def running(session):
    sessions.send(session.pk, "Hello")
    return session.pk


def claim(session_id, owner):
    return database.write(lambda: leases.claim(session_id, owner))


def run_out():
    Session.objects.update(lease_until=Now() - timedelta(seconds=1))


def test_a_session_without_work_is_not_leased(session):
    assert (leases.unattended(10), claim(session.pk, "one")) == ([], None)


def test_a_lease_keeps_others_out_until_it_runs_out(running):
    assert (leases.unattended(10), claim(running, "one")) == ([running], 1)
    assert (leases.unattended(10), claim(running, "two")) == ([], None)
    run_out()
    assert (leases.unattended(10), claim(running, "two")) == ([running], 2)


def test_only_its_owner_renews_a_lease_and_never_one_that_was_given_up(running):
    claim(running, "one")
    run_out()
    database.write(lambda: leases.renew([running], "two"))
    assert leases.unattended(10) == [running]
    database.write(lambda: leases.renew([running], "one"))
    assert leases.unattended(10) == []
    Session.objects.update(lease_until=None)
    database.write(lambda: leases.renew([running], "one"))
    assert leases.unattended(10) == [running]


def test_the_session_that_has_waited_longest_comes_first(version, running):
    later = sessions.start(version).pk
    sessions.send(later, "Hello")
    assert (leases.unattended(1), leases.unattended(5, only=later)) == ([running], [later])


def test_a_recording_that_ends_in_mid_turn_is_never_leased(running):
    Session.objects.update(source=Session.Source.IMPORTED)
    assert (leases.unattended(10), claim(running, "one")) == ([], None)


def test_a_worker_counts_until_it_leaves_or_falls_silent(db, settings):
    settings.REDIS_URL = "redis://unused"
    for name in ("leaving", "killed", "alive", "alive"):
        presence.beat(name)
    assert presence.count() == 3
    Worker.objects.filter(name="killed").update(seen=Now() - timedelta(hours=2))
    assert presence.count() == 2
    presence.leave("leaving")
    assert [worker.name for worker in Worker.objects.all()] == ["alive"]
