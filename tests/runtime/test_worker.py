import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import OperationalError

from agents_app.engine import loop
from agents_app.engine.effects import ModelReply, RawCall
from agents_app.engine.log import events
from agents_app.models import Event, Session
from agents_app.runtime import database
from agents_app.runtime.sessions import commands, store
from agents_app.runtime.sessions.store import Log
from agents_app.runtime.teams import repository
from agents_app.runtime.worker import heartbeats, leases, runner, waiting, worker
from agents_app.runtime.worker.executor import Executor
from tests.support.programs import until
from tests.support.teams import agent, team


def row(session):
    return Session.objects.get(pk=session.pk)


def types(session):
    return [entry.event.type for entry in store.read(session.pk)]


def run(host, session, text="Hello"):
    commands.send(session.pk, text)
    host.advance(session.pk).result(60)
    return row(session)


def begin(host, session, model):
    """A turn whose model never answers."""
    model.replies.append(model.NEVER)
    commands.send(session.pk, "Hello")
    turn = host.advance(session.pk)
    until(lambda: not model.replies)
    return turn


def test_a_turn_ends_with_its_lease_given_up(host, session):
    ended = run(host, session)
    assert (ended.status, ended.lease_until, ended.summary["usage"]["model_calls"]) == ("idle", None, 1)


def test_the_sweeper_starts_a_turn_whose_wake_up_was_lost(host, session):
    commands.send(session.pk, "Hello")
    host.start()
    until(lambda: row(session).status == "idle")


def test_two_hosts_that_are_both_woken_run_each_turn_once(new_host, session, model):
    both = [new_host(), new_host()]
    for text in "abc":
        commands.send(session.pk, text)
    for turn in [host.advance(session.pk) for host in both * 2]:
        turn.result(60)
    assert (row(session).status, model.calls, types(session).count("turn_ended")) == ("idle", 3, 3)


def test_a_full_host_leaves_a_session_to_others(new_host, version, session, model, settings):
    settings.WORKER_CAPACITY = 1
    full, second = new_host(), commands.start(version)
    begin(full, session, model)
    assert run(full, second).lease_epoch == 0
    new_host().advance(second.pk).result(60)
    assert row(second).status == "idle"


def test_stop_cancels_the_model_call_even_if_its_wake_up_goes_elsewhere(host, session, model):
    turn = begin(host, session, model)
    host.start()
    commands.stop(session.pk)
    assert row(session).status == "stopped"
    turn.result(60)
    until(lambda: model.cancelled)
    assert (row(session).lease_until, run(host, session).status) == (None, "idle")


def test_deleting_a_running_session_cancels_its_work_and_leaves_nothing(host, session, model, caplog):
    turn = begin(host, session, model)
    host.start()
    commands.delete(session.pk)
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
    commands.retry(session.pk)
    host.advance(session.pk).result(60)
    assert row(session).status == "idle"


@pytest.mark.parametrize(("owner", "name"), [(Executor, "load"), (runner, "decide")], ids=["load", "decide"])
def test_a_fault_of_ours_before_any_call_fails_the_turn_and_retry_goes_on(host, session, owner, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *_: 1 / 0)
        assert "ZeroDivisionError" in run(host, session).summary["error"]
    commands.retry(session.pk)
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

    async def unacknowledged(*args, **options):
        result = await awrite(*args, **options)
        if struck == ["now"]:
            struck.append("over")
            raise OperationalError("The server went away.")
        return result

    monkeypatch.setattr(waiting, "RECONNECT_DELAY", 0)
    monkeypatch.setattr(Log, "save", failing_save)
    monkeypatch.setattr(database, "awrite", unacknowledged)
    model.replies.append(ModelReply("Only once."))
    assert run(host, session).status == "idle"
    assert (struck[-1], model.calls, types(session).count("model_replied")) == ("over", 1, 1)


@pytest.fixture
def short_leases(monkeypatch, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    monkeypatch.setattr(heartbeats, "INTERVAL", 0.02)
    monkeypatch.setattr(heartbeats, "LIFETIME", timedelta(seconds=0.5))


def count_beats(monkeypatch):
    beats, beat = [], heartbeats.beat
    monkeypatch.setattr(heartbeats, "beat", lambda name: beats.append(beat(name)))
    return beats


def test_a_lease_is_renewed_while_the_loop_and_the_writer_are_both_held_up(
    short_leases, host, session, model, monkeypatch
):
    beats = count_beats(monkeypatch)
    host.start()
    begin(host, session, model)
    locked, free = threading.Event(), threading.Event()

    def hold_the_row():
        Session.objects.update(title="Locked")
        locked.set()
        free.wait(60)

    with ThreadPoolExecutor() as pool:
        pool.submit(database.write, hold_the_row)
        locked.wait(60)
        host.loop.call_soon_threadsafe(free.wait, 60)
        try:
            beats.clear()
            until(lambda: len(beats) > 30)  # more than a lease's worth
            until(lambda: not leases.unattended("another").exists(), 10)
        finally:
            free.set()


def test_a_worker_whose_loop_hangs_loses_its_leases(short_leases, new_host, session, model, monkeypatch):
    monkeypatch.setattr(worker, "HUNG_AFTER", 0.2)
    hung, free = new_host(), threading.Event()
    hung.start()
    begin(hung, session, model)
    hung.loop.call_soon_threadsafe(free.wait, 60)
    try:
        until(lambda: leases.unattended("another").exists())
        new_host().advance(session.pk).result(60)
    finally:
        free.set()
    assert (row(session).status, types(session).count("worker_lost")) == ("idle", 1)


def test_a_loop_that_is_late_but_moves_from_task_to_task_is_not_hung(host, monkeypatch):
    monkeypatch.setattr(worker, "HUNG_AFTER", 60)

    async def look_after_a_long_wait(times):
        seen = []
        for _ in range(times):
            host._last_progress -= 100
            seen.append(host._is_hung())
        return seen

    def in_new_task(times):
        return asyncio.run_coroutine_threadsafe(look_after_a_long_wait(times), host.loop).result(60)

    assert (in_new_task(1), in_new_task(2)) == ([False], [False, True])


@pytest.mark.parametrize(
    ("owner", "name"),
    [(loop, "report"), (loop, "effect"), (runner, "decide"), (Log, "_row"), (store, "read_with_sizes")],
    ids=["cleaning", "copying", "deciding", "encoding", "reading"],
)
def test_slow_work_in_one_session_holds_up_no_other(host, version, session, monkeypatch, owner, name):
    original, other = getattr(owner, name), commands.start(version)
    entered, free = threading.Event(), threading.Event()

    def slow_at_first(*args):
        if not entered.is_set():
            entered.set()
            free.wait(120)
        return original(*args)

    commands.send(session.pk, "Hello")
    monkeypatch.setattr(owner, name, slow_at_first)
    slow = host.advance(session.pk)
    try:
        entered.wait(60)
        assert (run(host, other).status, slow.done()) == ("idle", False)
    finally:
        free.set()
    slow.result(60)
    assert row(session).status == "idle"


def many_calls(count):
    arguments = (f'{{"key": "k{number}", "value": {number}}}' for number in range(count))
    return ModelReply("", tuple(RawCall(f"id{n}", "set_state", each) for n, each in enumerate(arguments)))


@pytest.mark.parametrize(("bound", "value"), [("EVENTS_PER_PASS", 3), ("SECONDS_PER_PASS", -1)])
def test_a_long_run_of_decisions_is_committed_in_parts_and_loses_none(
    host, session, model, monkeypatch, bound, value
):
    decided, save = [], Log.save

    def counting_save(self, *args, **columns):
        decided.append(sum(entry.event.type == "tool_started" for entry in self.unsaved))
        save(self, *args, **columns)

    monkeypatch.setattr(runner, bound, value)
    monkeypatch.setattr(Log, "save", counting_save)
    model.replies.append(many_calls(12))
    ended = run(host, session)
    assert (ended.status, len(ended.state), sum(decided)) == ("idle", 12, 12)
    assert max(decided) <= 3


def test_stop_gets_through_a_turn_that_never_stops_deciding(host, session, monkeypatch):
    def endless(team, state):
        return events.StateSet(changes={"count": state.seq}, source="given")

    monkeypatch.setattr(runner, "decide", endless)
    commands.send(session.pk, "Hello")
    turn = host.advance(session.pk)
    until(lambda: row(session).head > 2 * runner.EVENTS_PER_PASS)
    commands.stop(session.pk)
    turn.result(60)
    assert (row(session).status, row(session).lease_until) == ("stopped", None)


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
    version = repository.publish(needy)
    stuck = [commands.start(version) for _ in range(6)]  # more than there are readers
    try:
        for each in stuck:
            commands.send(each.pk, "Hello")
        turns = [host.advance(each.pk) for each in stuck]
        assert run(host, session).status == "idle"
        commands.stop(stuck[0].pk)
        host.advance(stuck[0].pk)
        turns[0].result(60)
    finally:
        gate.opened.set()
    for turn in turns:
        turn.result(60)
    assert [row(each).status for each in stuck] == ["stopped"] + ["idle"] * 5
