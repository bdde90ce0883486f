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
from agents_app.models import Cancellation, Event, Session
from agents_app.runtime import database
from agents_app.runtime.sessions import commands, store
from agents_app.runtime.sessions.store import Log
from agents_app.runtime.teams import repository
from agents_app.runtime.worker import cancellations, heartbeats, leases, runner, waiting
from agents_app.runtime.worker.executor import Executor
from tests.support.programs import until
from tests.support.teams import agent, team


def row(session):
    return Session.objects.get(pk=session.pk)


def types(session):
    return [entry.event.type for entry in store.read(session.pk)]


def run(worker, session, text="Hello"):
    commands.send(session.pk, text)
    worker.advance(session.pk).result(60)
    return row(session)


def begin(worker, session, model):
    """A turn whose model never answers."""
    model.replies.append(model.NEVER)
    commands.send(session.pk, "Hello")
    turn = worker.advance(session.pk)
    until(lambda: not model.replies)
    return turn


def test_a_turn_ends_with_its_lease_given_up(worker, session):
    ended = run(worker, session)
    assert (ended.status, ended.lease_until, ended.summary["usage"]["model_calls"]) == ("idle", None, 1)


def test_the_sweeper_starts_a_turn_whose_wake_up_was_lost(worker, session):
    commands.send(session.pk, "Hello")
    worker.start()
    until(lambda: row(session).status == "idle")


def test_the_sweeper_finds_remote_jobs_to_cancel(worker, session, settings, monkeypatch):
    async def deliver(row):
        await database.awrite(row.delete)

    settings.SWEEP_INTERVAL = 0.02
    monkeypatch.setattr(cancellations, "_deliver", deliver)
    worker.start()
    for _ in range(2):  # The look that a worker takes as it starts can find only the first.
        Cancellation.objects.create(session=session.pk, version=session.version, agent="far")
        until(lambda: not Cancellation.objects.exists())


def test_two_workers_that_are_both_woken_run_each_turn_once(new_worker, session, model):
    both = [new_worker(), new_worker()]
    for text in "abc":
        commands.send(session.pk, text)
    for turn in [worker.advance(session.pk) for worker in both * 2]:
        turn.result(60)
    assert (row(session).status, model.calls, types(session).count("turn_ended")) == ("idle", 3, 3)


def test_a_full_worker_leaves_a_session_to_others(new_worker, version, session, model, settings):
    settings.WORKER_CAPACITY = 1
    full, second = new_worker(), commands.start(version)
    begin(full, session, model)
    assert run(full, second).lease_epoch == 0
    new_worker().advance(second.pk).result(60)
    assert row(second).status == "idle"


@pytest.mark.parametrize("finds", ["wake-up", "sweep"])
def test_sessions_with_queued_messages_take_turns_with_a_newcomer(
    worker, version, model, settings, client, finds
):
    settings.WORKER_CAPACITY = 1
    busy, newcomer = commands.start(version), commands.start(version)
    begin(worker, busy, model)
    for text in "abc":
        commands.send(busy.pk, text)
    commands.send(newcomer.pk, "Hello")
    if finds == "sweep":
        worker.start()
    else:
        worker.advance(newcomer.pk).result(60)
    until(lambda: newcomer.pk in worker._queued)
    described = [client.get(f"/api/v1/sessions/{each.pk}").json() for each in (busy, newcomer)]
    assert [(each["status"], each["queued"]) for each in described] == [("running", False), ("running", True)]
    commands.stop(busy.pk)
    worker.advance(busy.pk)
    until(lambda: row(busy).status == row(newcomer).status == "idle")
    turns = Event.objects.filter(type="turn_started").order_by("time").values_list("session", flat=True)
    assert list(turns)[:2] == [busy.pk, newcomer.pk]


def test_stop_cancels_the_model_call_even_if_its_wake_up_goes_elsewhere(worker, session, model):
    turn = begin(worker, session, model)
    worker.start()
    commands.stop(session.pk)
    assert row(session).status == "stopped"
    turn.result(60)
    until(lambda: model.cancelled)
    assert (row(session).lease_until, run(worker, session).status) == (None, "idle")


def test_deleting_a_running_session_cancels_its_work_and_leaves_nothing(worker, session, model, caplog):
    turn = begin(worker, session, model)
    worker.start()
    commands.delete(session.pk)
    turn.result(60)
    until(lambda: model.cancelled)
    assert (Session.objects.count(), Event.objects.count()) == (0, 0)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


def test_a_worker_that_stops_hands_its_turn_to_the_next(new_worker, session, model):
    leaving = new_worker()
    begin(leaving, session, model)
    leaving.stop().result(60)
    new_worker().advance(session.pk).result(60)
    assert (row(session).status, types(session).count("worker_lost")) == ("idle", 1)


@pytest.mark.parametrize("error", [KeyError("secret"), asyncio.CancelledError()], ids=["raises", "cancels"])
def test_an_internal_error_in_a_call_fails_the_turn_and_retry_goes_on(worker, session, model, error):
    model.replies.append(error)
    failed = run(worker, session)
    assert (failed.status, failed.lease_until) == ("failed", None)
    assert "an internal error" in failed.summary["error"]
    assert "secret" not in failed.summary["error"]
    commands.retry(session.pk)
    worker.advance(session.pk).result(60)
    assert row(session).status == "idle"


@pytest.mark.parametrize(("owner", "name"), [(Executor, "load"), (runner, "decide")], ids=["load", "decide"])
def test_an_internal_error_before_any_call_fails_the_turn_and_retry_goes_on(worker, session, owner, name):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *_, **__: 1 / 0)
        assert "ZeroDivisionError" in run(worker, session).summary["error"]
    commands.retry(session.pk)
    worker.advance(session.pk).result(60)
    assert (row(session).status, types(session).count("model_replied")) == ("idle", 1)


@pytest.mark.parametrize("is_stored", [False, True], ids=["before the commit", "after the commit"])
def test_an_outage_as_a_reply_is_saved_neither_loses_nor_repeats_it(
    worker, session, model, monkeypatch, is_stored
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
    assert run(worker, session).status == "idle"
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
    short_leases, worker, session, model, monkeypatch
):
    beats = count_beats(monkeypatch)
    worker.start()
    begin(worker, session, model)
    locked, free = threading.Event(), threading.Event()

    def hold_the_row():
        Session.objects.update(title="Locked")
        locked.set()
        free.wait(60)

    with ThreadPoolExecutor() as pool:
        pool.submit(database.write, hold_the_row)
        locked.wait(60)
        worker.loop.call_soon_threadsafe(free.wait, 60)
        try:
            beats.clear()
            until(lambda: len(beats) > 30)  # more than a lease's worth
            until(lambda: not leases.unattended("another").exists(), 10)
        finally:
            free.set()


def test_a_wake_up_that_finds_the_row_locked_is_not_left_to_the_sweep(worker, session, monkeypatch):
    """PostgreSQL skips a locked row, so the claim finds nothing although the session is free."""
    claim, skips = leases.claim, [True, True]
    monkeypatch.setattr(leases, "claim", lambda *a, **k: None if skips and skips.pop() else claim(*a, **k))
    commands.send(session.pk, "Hello")
    worker.advance(session.pk).result(60)
    assert Session.objects.get().status == "idle"


def test_a_worker_whose_loop_hangs_loses_its_leases(short_leases, new_worker, session, model, monkeypatch):
    monkeypatch.setattr("agents_app.runtime.worker.worker.HUNG_AFTER", 0.2)
    hung, free = new_worker(), threading.Event()
    hung.start()
    begin(hung, session, model)
    hung.loop.call_soon_threadsafe(free.wait, 60)
    try:
        until(lambda: leases.unattended("another").exists())
        new_worker().advance(session.pk).result(60)
    finally:
        free.set()
    assert (row(session).status, types(session).count("worker_lost")) == ("idle", 1)


def test_a_loop_that_is_late_but_moves_from_task_to_task_is_not_hung(worker, monkeypatch):
    monkeypatch.setattr("agents_app.runtime.worker.worker.HUNG_AFTER", 60)

    async def look_after_a_long_wait(times):
        seen = []
        for _ in range(times):
            worker._last_progress -= 100
            seen.append(worker._is_hung())
        return seen

    def in_new_task(times):
        return asyncio.run_coroutine_threadsafe(look_after_a_long_wait(times), worker.loop).result(60)

    assert (in_new_task(1), in_new_task(2)) == ([False], [False, True])


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (loop, "outcome_event"),
        (loop, "build_effect"),
        (runner, "decide"),
        (Log, "_row"),
        (store, "read_with_sizes"),
    ],
    ids=["cleaning", "copying", "deciding", "encoding", "reading"],
)
def test_slow_work_in_one_session_holds_up_no_other(worker, version, session, monkeypatch, owner, name):
    original, other = getattr(owner, name), commands.start(version)
    entered, free = threading.Event(), threading.Event()

    def slow_at_first(*args):
        if not entered.is_set():
            entered.set()
            free.wait(120)
        return original(*args)

    commands.send(session.pk, "Hello")
    monkeypatch.setattr(owner, name, slow_at_first)
    slow = worker.advance(session.pk)
    try:
        entered.wait(60)
        assert (run(worker, other).status, slow.done()) == ("idle", False)
    finally:
        free.set()
    slow.result(60)
    assert row(session).status == "idle"


def many_calls(count):
    arguments = (f'{{"key": "k{number}", "value": {number}}}' for number in range(count))
    return ModelReply("", tuple(RawCall(f"id{n}", "set_state", each) for n, each in enumerate(arguments)))


@pytest.mark.parametrize(("bound", "value"), [("EVENTS_PER_PASS", 3), ("SECONDS_PER_PASS", -1)])
def test_a_long_run_of_decisions_is_committed_in_parts_and_loses_none(
    worker, session, model, monkeypatch, bound, value
):
    decided, save = [], Log.save

    def counting_save(self, *args, **columns):
        decided.append(sum(entry.event.type == "tool_started" for entry in self.unsaved))
        save(self, *args, **columns)

    monkeypatch.setattr(runner, bound, value)
    monkeypatch.setattr(Log, "save", counting_save)
    model.replies.append(many_calls(12))
    ended = run(worker, session)
    assert (ended.status, len(ended.state), sum(decided)) == ("idle", 12, 12)
    assert max(decided) <= 3


def test_stop_gets_through_a_turn_that_never_stops_deciding(worker, session, monkeypatch):
    def endless(team, state):
        return events.StateSet(changes={"count": state.seq}, source="given")

    monkeypatch.setattr(runner, "decide", endless)
    commands.send(session.pk, "Hello")
    turn = worker.advance(session.pk)
    until(lambda: row(session).head > 2 * runner.EVENTS_PER_PASS)
    commands.stop(session.pk)
    turn.result(60)
    assert (row(session).status, row(session).lease_until) == ("stopped", None)


def test_a_tool_file_that_hangs_holds_up_only_the_sessions_that_need_it(
    worker, session, settings, tmp_path, monkeypatch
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
    version = repository.store(needy)
    stuck = [commands.start(version) for _ in range(6)]  # more than there are readers
    try:
        for each in stuck:
            commands.send(each.pk, "Hello")
        turns = [worker.advance(each.pk) for each in stuck]
        assert run(worker, session).status == "idle"
        commands.stop(stuck[0].pk)
        worker.advance(stuck[0].pk)
        turns[0].result(60)
    finally:
        gate.opened.set()
    for turn in turns:
        turn.result(60)
    assert [row(each).status for each in stuck] == ["stopped"] + ["idle"] * 5
