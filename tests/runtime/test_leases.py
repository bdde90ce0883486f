import os
import time
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.db.models.functions import Now

from agents_app.models import Session, Worker
from agents_app.runtime import database
from agents_app.runtime.sessions import commands
from agents_app.runtime.worker import heartbeats, leases
from tests.support.programs import until


@pytest.fixture(autouse=True)
def own_data_folder(settings, tmp_path):
    settings.DATA_DIR = tmp_path


@pytest.fixture
def running(session):
    commands.send(session.pk, "Hello")
    return session.pk


def claim(session_id, owner, **options):
    return database.write(lambda: leases.claim(session_id, owner, **options))


def unattended(owner=""):
    return [session.pk for session in leases.unattended(owner)]


def run_out():
    Session.objects.update(lease_until=Now() - timedelta(seconds=1))


def fall_silent(name, seconds):
    if connection.vendor == "postgresql":
        Worker.objects.filter(name=name).update(seen=Now() - timedelta(seconds=seconds))
    else:
        os.utime(heartbeats._folder() / name, (0, time.time() - seconds))


def test_a_session_without_work_is_not_leased(session):
    assert (unattended(), claim(session.pk, "one")) == ([], None)


def test_a_lease_keeps_others_out_until_it_runs_out(running):
    assert (unattended(), claim(running, "one")) == ([running], 1)
    assert (unattended(), claim(running, "two")) == ([], None)
    run_out()
    assert (unattended(), claim(running, "two")) == ([running], 2)


def test_a_lease_lasts_while_its_own_worker_is_alive(running):
    claim(running, "one")
    run_out()
    heartbeats.beat("two")
    assert unattended() == [running]
    heartbeats.beat("one")
    assert (unattended(), claim(running, "two")) == ([], None)
    fall_silent("one", 6)
    assert claim(running, "two") == 2


def test_a_lease_that_was_given_up_is_free_though_its_worker_is_alive(running):
    heartbeats.beat("one")
    leases.give_up(running, claim(running, "one"))
    assert claim(running, "two") == 2


def test_a_live_worker_takes_up_again_a_session_that_it_dropped(running):
    claim(running, "one")
    heartbeats.beat("one")
    run_out()
    assert (unattended("one"), claim(running, "one")) == ([running], 2)


def test_a_worker_whose_own_heartbeat_was_interrupted_takes_over_nothing_at_first(running, monkeypatch):
    def refuse(name):
        raise OperationalError("The server went away.")

    claim(running, "one")
    run_out()
    assert claim(running, "two", may_take_over=False) is None

    clock, heartbeat = [0], heartbeats.Heartbeat("two")
    monkeypatch.setattr(heartbeats, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    steadiness = []
    for clock[0] in range(11):
        monkeypatch.setattr(heartbeats, "beat", refuse if 1 <= clock[0] <= 6 else lambda name: None)
        heartbeat._beat()
        steadiness.append(heartbeat.is_steady)
    assert steadiness == [True] * 3 + [False] * 7 + [True]


def test_the_session_that_has_waited_longest_comes_first(version, running):
    later = commands.start(version).pk
    commands.send(later, "Hello")
    assert unattended() == [running, later]


def test_a_recording_that_ends_in_mid_turn_is_never_leased(running):
    Session.objects.update(source=Session.Source.IMPORTED)
    assert (unattended(), claim(running, "one")) == ([], None)


def test_a_worker_counts_until_it_leaves_or_falls_silent(db, settings):
    settings.REDIS_URL = "redis://unused"
    for name in ("leaving", "killed", "alive", "alive", "serve@web"):
        heartbeats.beat(name)
    assert heartbeats.count() == 3
    fall_silent("killed", 7200)
    assert heartbeats.count() == 2
    heartbeats.remove("leaving")
    kept = [worker.name for worker in Worker.objects.all()] or [path.name for path, _ in heartbeats._files()]
    assert sorted(kept) == ["alive", "serve@web"]


def test_a_process_is_alive_from_its_first_heartbeat_until_it_stops(transactional_db):
    heartbeat = heartbeats.Heartbeat("one")
    heartbeat.start()
    until(lambda: list(heartbeats.alive()) == ["one"])
    heartbeat.stop()
    until(lambda: not heartbeats.alive())
