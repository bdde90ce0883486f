"""Logs that this release cannot read: an event of a later release, or a damaged one."""

import pytest
from django.db.models import F
from django.utils import timezone

from agents_app.engine.log import events
from agents_app.models import Event, Session
from agents_app.runtime.sessions import cache, commands, pruning
from tests.support.programs import until

UNREADABLE = {
    "later type": ("mood_changed", '{"mood": "calm"}', "only a later release"),
    "later value": ("state_set", '{"changes": {}, "source": "oracle"}', "cannot be read"),
    "not JSON": ("state_set", '{"changes": ', "cannot be read"),
    "out of place": ("task_cancelled", '{"frame": 9}', "cannot be read"),
}


@pytest.fixture(autouse=True)
def no_grace(monkeypatch, settings):
    monkeypatch.setattr("agents_app.runtime.worker.worker.UPGRADE_GRACE", 0)
    settings.SWEEP_INTERVAL = 0.02


def spoil(session, type_name, payload, words=""):
    """A message, and then the event. It is the third."""
    commands.send(session.pk, "Hello")
    Event.objects.create(session=session, seq=3, time=timezone.now(), type=type_name, payload=payload)
    Session.objects.filter(pk=session.pk).update(head=F("head") + 1)
    return words


def upgrade():
    """As if this release had learnt to read the event."""
    payload = '{"changes": {"mood": "calm"}, "source": "given"}'
    Event.objects.filter(seq=3).update(type=events.StateSet.type, payload=payload)


def row(session):
    return Session.objects.get(pk=session.pk)


@pytest.mark.parametrize("kind", UNREADABLE)
def test_it_shows_as_failed_and_every_door_says_why(worker, session, client, kind):
    words, page, api = (
        spoil(session, *UNREADABLE[kind]),
        f"/sessions/{session.pk}",
        f"/api/v1/sessions/{session.pk}",
    )
    stored = list(Event.objects.values())
    worker.advance(session.pk).result(60)
    told = client.get(api).json()
    assert (told["status"], "Event 3" in told["error"], words in told["error"]) == ("failed", True, True)

    def post(path, body):
        return client.post(f"{api}/{path}", body, content_type="application/json")

    answers = [post("stop", {}), post("retry", {}), post("messages", {"text": "Hi"})]
    answers += [client.get(f"{api}/messages"), client.post(f"{page}/stop/")]
    paths = [f"{page}/", f"{page}/picture/", f"/sessions/compare/?a={session.pk}&b={session.pk}"]
    if kind != "out of place":  # That one can still be listed and exported.
        paths += [f"{api}/events", f"{api}/export", f"{page}/export/"]
        answers.append(post("forks", {"at": 2}))
    answers += [client.get(path, headers={"Accept": "text/html"}) for path in paths]
    assert {(each.status_code, words in each.text) for each in answers} == {(409, True)}
    assert client.get("/sessions/").status_code == 200
    assert list(Event.objects.values()) == stored
    assert (client.delete(api).status_code, Event.objects.count()) == (204, 0)


def test_the_commands_say_why_and_neither_lose_it_nor_revive_it(worker, session, command, tmp_path):
    words = spoil(session, *UNREADABLE["later type"])
    worker.advance(session.pk).result(60)
    assert words in command("export", session.pk, fails=True)
    assert "No worker could read the logs" in command("doctor")
    assert pruning.prune(Session.objects.all()) == 0
    command("backup", tmp_path / "all.zip")
    command("restore", tmp_path / "all.zip", "--replace")
    assert (Event.objects.count(), row(session).status, row(session).is_set_aside) == (3, "failed", False)


def test_a_worker_tries_it_once_and_the_first_that_can_read_it_goes_on(new_worker, version, session):
    spoil(session, *UNREADABLE["later type"])
    new_worker().start()
    until(lambda: row(session).is_set_aside)
    other = commands.start(version)
    commands.send(other.pk, "Hello")
    until(lambda: row(other).status == "idle")  # So the sweeper has come by again.
    assert row(session).lease_epoch == 1
    upgrade()
    new_worker().start()
    until(lambda: row(session).status == "idle")
    assert (row(session).is_set_aside, row(session).summary["error"]) == (False, None)


def test_beside_a_newer_worker_it_never_shows_as_failed(new_worker, session, monkeypatch):
    monkeypatch.setattr("agents_app.runtime.worker.worker.UPGRADE_GRACE", 600)
    spoil(session, *UNREADABLE["later type"])
    older = new_worker()
    older.advance(session.pk)
    until(lambda: (row(session).lease_epoch, row(session).lease_until) == (1, None))
    assert row(session).status == "running"
    upgrade()
    new_worker().advance(session.pk).result(60)
    older.stop().result(60)
    assert row(session).status == "idle"


def test_an_event_that_arrives_in_mid_turn_sets_the_session_aside_too(worker, session, model):
    model.replies.append(model.NEVER)
    commands.send(session.pk, "Hello")
    worker.start()
    until(lambda: model.calls)
    head = row(session).head + 1
    Event.objects.create(session=session, seq=head, time=timezone.now(), type="mood_changed", payload="{}")
    Session.objects.update(head=head)
    until(lambda: row(session).status == "failed")
    assert row(session).is_set_aside


def test_a_log_that_lacks_its_last_event_is_named(worker, session):
    commands.send(session.pk, "Hello")
    Session.objects.update(head=3)
    cache.forget(session.pk)
    worker.advance(session.pk).result(60)
    assert "Event 3 of this session is missing" in row(session).summary["error"]
