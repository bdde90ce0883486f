import asyncio
import sys
import threading
from types import SimpleNamespace

import pytest
from django.db import OperationalError

from agents_app.engine.effects import ModelReply
from agents_app.models import Event, Session
from agents_app.runtime import database, log, sessions, teams
from agents_app.runtime.log import Log
from agents_app.runtime.worker import runner
from agents_app.runtime.worker.performer import Performer
from tests.support.programs import until
from tests.support.teams import agent, team


def row(session):
    return Session.objects.get(pk=session.pk)


def types(session):
    return [entry.event.type for entry in log.read(session.pk)]


def run(host, session, text="Hello"):
    sessions.send(session.pk, text)
    host.advance(session.pk).result(60)
    return row(session)


def begin(host, session, model):
    """A turn whose model never answers."""
    model.replies.append(model.NEVER)
    sessions.send(session.pk, "Hello")
    turn = host.advance(session.pk)
    until(lambda: not model.replies)
    return turn


def test_a_turn_ends_with_its_lease_given_up(host, session):
    ended = run(host, session)
    assert (ended.status, ended.lease_until, ended.summary["usage"]["model_calls"]) == ("idle", None, 1)


def test_the_sweeper_starts_a_turn_whose_wake_up_was_lost(host, session):
    sessions.send(session.pk, "Hello")
    host.start()
    until(lambda: row(session).status == "idle")


def test_two_hosts_that_are_both_woken_run_each_turn_once(new_host, session, model):
    hosts = [new_host(), new_host()]
    for text in "abc":
        sessions.send(session.pk, text)
    for turn in [host.advance(session.pk) for host in hosts * 2]:
        turn.result(60)
    assert (row(session).status, model.calls, types(session).count("turn_ended")) == ("idle", 3, 3)


def test_a_full_host_leaves_a_session_to_others(new_host, version, session, model, settings):
    settings.WORKER_CAPACITY = 1
    full, second = new_host(), sessions.start(version)
    begin(full, session, model)
    assert run(full, second).lease_epoch == 0
    new_host().advance(second.pk).result(60)
    assert row(second).status == "idle"


def test_stop_cancels_the_model_call_even_if_its_wake_up_goes_elsewhere(host, session, model):
    turn = begin(host, session, model)
    host.start()
    sessions.stop(session.pk)
    assert row(session).status == "stopped"
    turn.result(60)
    until(lambda: model.cancelled)
    assert (row(session).lease_until, run(host, session).status) == (None, "idle")


def test_deleting_a_running_session_cancels_its_work_and_leaves_nothing(host, session, model, caplog):
    turn = begin(host, session, model)
    host.start()
    sessions.delete(session.pk)
    turn.result(60)
    until(lambda: model.cancelled)
    assert (Session.objects.count(), Event.objects.count()) == (0, 0)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_host_that_stops_hands_its_turn_to_the_next(new_host, session, model):
    leaving = new_host()
    begin(leaving, session, model)
    leaving.stop().result(60)
    new_host().advance(session.pk).result(60)
    assert (row(session).status, types(session).count("worker_lost")) == ("idle", 1)


@pytest.mark.parametrize("fault", [KeyError("secret"), asyncio.CancelledError()], ids=["raises", "cancels"])
def test_a_fault_of_ours_in_a_call_fails_the_turn_and_retry_goes_on(host, session, model, fault):
    model.replies.append(fault)
    failed = run(host, session)
    assert (failed.status, failed.lease_until) == ("failed", None)
    assert "a fault of its own" in failed.summary["error"]
    assert "secret" not in failed.summary["error"]
    sessions.retry(session.pk)
    host.advance(session.pk).result(60)
    assert row(session).status == "idle"


@pytest.mark.parametrize(("owner", "name"), [(Performer, "load"), (runner, "decide")], ids=["load", "decide"])
def test_a_fault_of_ours_before_any_call_fails_the_turn_and_retry_goes_on(host, session, owner, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *_: 1 / 0)
        assert "ZeroDivisionError" in run(host, session).summary["error"]
    sessions.retry(session.pk)
    host.advance(session.pk).result(60)
    assert (row(session).status, types(session).count("model_replied")) == ("idle", 1)


@pytest.mark.parametrize("is_stored", [False, True], ids=["before the commit", "after the commit"])
def test_an_outage_as_a_reply_is_saved_neither_loses_nor_repeats_it(
    host, session, model, monkeypatch, is_stored
):
    save, awrite, struck = Log.save, database.awrite, []

    def failing_save(self, *args, **columns):
        if "model_replied" in [entry.event.type for entry in self.unsaved] and not struck:
            struck.append("now" if is_stored else "over")
            if not is_stored:
                raise OperationalError("The server went away.")
            self._committed = lambda size: vars(self).pop("_committed")  # It never learns of the commit.
        save(self, *args, **columns)

    async def unacknowledged(*args):
        result = await awrite(*args)
        if struck == ["now"]:
            struck.append("over")
            raise OperationalError("The server went away.")
        return result

    monkeypatch.setattr(runner, "RECONNECT_DELAY", 0)
    monkeypatch.setattr(Log, "save", failing_save)
    monkeypatch.setattr(database, "awrite", unacknowledged)
    model.replies.append(ModelReply("Only once."))
    assert run(host, session).status == "idle"
    assert (struck[-1], model.calls, types(session).count("model_replied")) == ("over", 1, 1)


def test_a_tool_file_that_hangs_holds_up_only_the_sessions_that_need_it(
    host, session, settings, tmp_path, monkeypatch
):
    gate = SimpleNamespace(opened=threading.Event())
    monkeypatch.setitem(sys.modules, "gate", gate)
    monkeypatch.setattr(sys, "path", list(sys.path))
    settings.DATA_DIR = tmp_path
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "slow.py").write_text("import gate\ngate.opened.wait()\ndef slow(): pass")
    monkeypatch.setattr("agents_app.adapters.tools.discovery.IMPORT_SECONDS", 600)
    needy = team(
        agent("a", tools=["slow"]), tools=[{"name": "slow", "kind": "python"}], name="B", model="a/b"
    )
    version = teams.publish(needy)
    stuck = [sessions.start(version) for _ in range(6)]  # more than there are readers
    try:
        for each in stuck:
            sessions.send(each.pk, "Hello")
        turns = [host.advance(each.pk) for each in stuck]
        assert run(host, session).status == "idle"
        sessions.stop(stuck[0].pk)
        host.advance(stuck[0].pk)
        turns[0].result(60)
    finally:
        gate.opened.set()
    for turn in turns:
        turn.result(60)
    assert [row(each).status for each in stuck] == ["stopped"] + ["idle"] * 5
