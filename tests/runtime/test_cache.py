"""The cache of sessions, which commands, the runner and pages share."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from agents_app.engine.log import events
from agents_app.engine.trace.spans import Trace
from agents_app.runtime.sessions import cache, commands


def head_for_pages(session):
    with cache.read(session) as loaded:
        return loaded.latest.seq


def test_a_page_reads_while_the_log_is_lent_and_sees_only_committed_events(session):
    with cache.borrow(session.pk) as log:
        log.record([events.MessageReceived(text="Not saved")])
        assert head_for_pages(session) == 1
    with cache.borrow(session.pk) as log:
        assert log.state.seq == 1


def test_a_command_does_not_wait_for_a_page(session):
    with ThreadPoolExecutor(1) as pool, cache.read(session):
        pool.submit(commands.send, session.pk, "Hello").result(30)
    assert head_for_pages(session) == 2


def test_a_log_reuses_the_entries_that_a_page_has_decoded(session):
    commands.send(session.pk, "Hello")
    cache.forget(session.pk)
    with cache.read(session) as loaded:
        decoded = loaded.entries[1].event
    commands.send(session.pk, "Again")
    with cache.borrow(session.pk) as log:
        assert [message.text for message in log.state.transcript] == ["Hello", "Again"]
        assert log.state.transcript[0].text is decoded.text


def test_nothing_is_traced_until_a_page_reads_the_session(session):
    commands.send(session.pk, "Hello")
    loaded = cache._sessions[session.pk]
    assert (loaded.entries, loaded.latest.seq) == ([], 0)


def test_a_trace_that_failed_halfway_is_not_kept(session, monkeypatch):
    commands.send(session.pk, "Hello")
    advance = Trace.advance

    def fail(trace, seq):
        advance(trace, seq).state.transcript.clear()
        raise RuntimeError

    with monkeypatch.context() as patched:
        patched.setattr(Trace, "advance", fail)
        with pytest.raises(RuntimeError):
            head_for_pages(session)
    with cache.read(session) as loaded:
        assert [message.text for message in loaded.latest.state.transcript] == ["Hello"]


def test_a_deleted_session_is_forgotten(session):
    head_for_pages(session)
    commands.delete(session.pk)
    assert session.pk not in cache._sessions


def test_a_session_over_the_budget_is_kept_until_others_need_the_room(session, version, monkeypatch):
    monkeypatch.setattr(cache, "BYTES_PER_SESSION", 2 * cache.MAX_BYTES)
    with cache.read(session) as loaded, cache.borrow(session.pk) as log:
        pass
    commands.send(session.pk, "Hello")
    with cache.read(session) as again, cache.borrow(session.pk) as same:
        assert (again, same) == (loaded, log)

    commands.start(version)
    assert session.pk not in cache._sessions
