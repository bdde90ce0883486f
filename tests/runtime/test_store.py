from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from agents_app.engine.commands import Refused
from agents_app.engine.log import events, fold
from agents_app.models import Event, Session
from agents_app.runtime import database
from agents_app.runtime.sessions import cache, commands, forks, store
from agents_app.runtime.sessions.store import Conflict, Log
from agents_app.runtime.worker import leases


def opened(session, *texts):
    fresh = Log(session)
    fresh.catch_up()
    fresh.record(events.MessageReceived(text=text) for text in texts)
    return fresh


def said(session):
    return [e.event.text for e in store.read(session.pk) if isinstance(e.event, events.MessageReceived)]


def test_of_two_appends_at_one_place_the_second_is_refused_and_can_try_again(session):
    first, second = opened(session, "First"), opened(session, "Second", "Third")
    database.write(first.save)
    with pytest.raises(Conflict):
        database.write(second.save)
    assert said(session) == ["First"]
    second.catch_up()
    second.record([events.MessageReceived(text="Again")])
    database.write(second.save)
    assert said(session) == [message.text for message in second.state.transcript] == ["First", "Again"]


def test_an_append_under_an_old_epoch_is_refused_though_the_head_has_not_moved(session):
    commands.send(session.pk, "Hello")
    old = database.write(lambda: leases.claim(session.pk, "frozen"))
    Session.objects.update(lease_until=None)
    new = database.write(lambda: leases.claim(session.pk, "next"))
    late = opened(session, "Late")
    with pytest.raises(Conflict):
        database.write(lambda: late.save(old))
    database.write(lambda: late.save(new))
    assert said(session) == ["Hello", "Late"]


def test_a_lease_is_not_given_up_past_a_message_that_its_worker_has_not_seen(session):
    unaware = opened(session)
    commands.send(session.pk, "Hello")
    with pytest.raises(Conflict):
        database.write(lambda: unaware.save(0, lease_until=None))


def test_the_row_says_what_the_log_says(session):
    commands.send(session.pk, "  A first\nmessage ")
    commands.send(session.pk, "A second")
    session.refresh_from_db()
    assert (session.head, session.status, session.title) == (3, "running", "A first message")


def test_values_read_back_as_they_were_given(version):
    state = {"z": 10**40, "a": {"é": [None, 1.5, "😀"], "b": "\\u0000"}}
    session = commands.start(version, {**state, "nul": "a\x00b"})
    for stored in (fold.fold(store.read(session.pk)).values, Session.objects.get().state):
        assert list(stored.items()) == [*state.items(), ("nul", "ab")]


def test_an_append_longer_than_a_batch_is_stored_whole(session, monkeypatch):
    monkeypatch.setattr(store, "BATCH_SIZE", 2)
    database.write(opened(session, *"abcde").save)
    assert said(session) == list("abcde")
    assert [entry.seq for entry in store.read(session.pk, after=2, until=4)] == [3, 4]


def test_an_append_is_encoded_before_its_transaction_and_a_large_one_is_known(session, monkeypatch):
    small, large = opened(session, "Hello"), opened(session, "a" * store.LARGE_APPEND, "b")
    assert (small.is_large, large.is_large) == (False, True)
    monkeypatch.setattr(store, "to_json", None)
    monkeypatch.setattr(store.codec, "serialise", None)
    database.write(large.save)
    assert said(session) == ["a" * store.LARGE_APPEND, "b"]


def test_the_state_column_is_written_only_when_a_value_has_changed(version):
    session = commands.start(version, {"big": "a" * store.LARGE_APPEND})
    changing = opened(session, "Hello")
    assert not changing.is_large
    changing.record([events.StateSet(changes={"small": 1}, source="given")])
    assert changing.is_large
    database.write(changing.save)
    assert list(Session.objects.get().state) == ["big", "small"]


def test_messages_sent_at_once_are_all_kept_without_gaps(session, woken):
    def send(number):
        commands.send(session.pk, str(number))
        connection.close()

    with ThreadPoolExecutor(8) as senders:
        list(senders.map(send, range(24)))
    assert sorted(map(int, said(session))) == list(range(24))
    assert [entry.seq for entry in store.read(session.pk)] == list(range(1, 26))
    assert woken == [session.pk] * 24


def test_a_refused_command_stores_nothing_and_wakes_nobody(session, woken):
    with pytest.raises(Refused):
        commands.send(session.pk, " ")
    commands.stop(session.pk)  # with nothing to stop
    assert (Event.objects.count(), woken) == (1, [])


def test_a_cached_log_reads_only_what_others_have_added(session, django_assert_num_queries):
    with cache.borrow(session.pk) as first:
        pass
    database.write(opened(session, "From elsewhere").save)
    with django_assert_num_queries(1), cache.borrow(session.pk) as second:
        assert second is first
        assert second.state.transcript[0].text == "From elsewhere"


def test_an_event_that_breaks_the_fold_does_not_spoil_the_cached_log(session):
    with pytest.raises(IndexError), cache.borrow(session.pk) as borrowed:
        borrowed.record([events.TurnStarted(message=1)])  # with no message queued
    database.write(opened(session, "Hello").save)
    with cache.borrow(session.pk) as borrowed:
        assert [message.text for message in borrowed.state.transcript] == ["Hello"]


def test_a_session_that_another_process_deleted_takes_no_command(session):
    commands.send(session.pk, "Hello")
    Session.objects.all().delete()
    with pytest.raises(Session.DoesNotExist):
        commands.send(session.pk, "Anyone?")


def test_a_fork_of_an_origin_that_has_just_been_deleted_is_refused(session, monkeypatch):
    commands.send(session.pk, "Hello")
    plan = forks.plan(session, 2, forks.Edit("text", "Goodbye"))
    monkeypatch.setattr(forks, "plan", lambda *_: plan)
    commands.delete(session.pk)
    with pytest.raises(Session.DoesNotExist):
        forks.fork(session, 2)
