"""Checkpoints as commands and workers store and use them."""

import pytest

from agents_app.engine.commands import TooLate
from agents_app.engine.effects import ModelReply, RawCall
from agents_app.engine.log import fold
from agents_app.engine.log.partial import Omitted
from agents_app.engine.log.summary import summarise
from agents_app.models import Checkpoint, Session
from agents_app.runtime.sessions import cache, checkpoints, commands, store
from agents_app.runtime.teams import repository
from agents_app.runtime.worker import runner
from tests.support import session_pages
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, team

TURN = 7  # events


@pytest.fixture
def often(monkeypatch):
    monkeypatch.setattr(checkpoints, "EVENTS_APART", 2 * TURN)
    monkeypatch.setattr(checkpoints, "EVENTS_BEHIND", TURN)


def talk(worker, session, turns):
    for _ in range(turns):
        commands.send(session.pk, "Hello")
        worker.advance(session.pk).result(60)
    row = Session.objects.get(pk=session.pk)
    assert row.summary == summarise(fold.fold(store.read(session.pk)))
    assert row.status == "idle"


def stored():
    return list(Checkpoint.objects.order_by("seq").values_list("seq", flat=True))


def start_when_loaded(session):
    cache.forget(session.pk)
    with cache.borrow(session.pk) as log:
        assert log.state.seq == Session.objects.get(pk=session.pk).head
        return log.start


def test_a_short_session_has_none_until_a_result_is_large(worker, session, model, monkeypatch):
    talk(worker, session, 2)
    assert stored() == []
    monkeypatch.setattr(checkpoints, "SIZE_APART", 20_000)
    model.replies.append(ModelReply("Long. " * 4_000))
    talk(worker, session, 2)
    assert stored() == [1 + 3 * TURN]


def test_turns_go_on_from_the_latest_and_pages_keep_one_before_it(worker, session, often):
    talk(worker, session, 7)
    assert stored() == [1 + 4 * TURN, 1 + 6 * TURN]
    assert cache._sessions[session.pk].log.start == start_when_loaded(session) == 1 + 6 * TURN
    commands.delete(session.pk)
    assert stored() == []


def test_a_copied_log_gets_them_at_once(transactional_db, often):
    run = Simulation(document := team(agent("clerk")), lambda _: DONE)
    for _ in range(6):
        run.say("Hello")
    session_pages.store(document, run.log[:-1])
    assert stored() == [2 + 4 * TURN]  # after the message that begins the fifth turn


@pytest.mark.parametrize("harm", ["damage", "move", "upgrade", "fail"])
def test_one_that_cannot_be_trusted_is_ignored(worker, session, often, monkeypatch, harm):
    talk(worker, session, 2)
    if harm == "damage":
        Checkpoint.objects.update(data=bytes(Checkpoint.objects.get().data).replace(b"Hello", b"Hallo"))
    elif harm == "move":
        Checkpoint.objects.update(seq=TURN)
    elif harm == "upgrade":
        monkeypatch.setattr(checkpoints, "ENGINE_CHECKSUM", 1)
    else:
        monkeypatch.setattr("agents_app.engine.checkpoints.load", lambda _: 1 / 0)
    assert start_when_loaded(session) == 0
    talk(worker, session, 1)
    assert start_when_loaded(session) == (0 if harm == "fail" else 1 + 3 * TURN)


def test_a_turn_ends_although_its_checkpoint_cannot_be_made(worker, session, often, monkeypatch):
    monkeypatch.setattr("agents_app.engine.checkpoints.dump", lambda *_: 1 / 0)
    talk(worker, session, 2)
    assert stored() == []


@pytest.mark.parametrize("step", ["decide", "loop.build_effect", "loop.outcome_event"])
def test_a_runner_that_needs_what_was_omitted_reads_the_whole_log(
    worker, session, model, often, monkeypatch, step
):
    talk(worker, session, 2)
    owner, name = (runner.loop, step[5:]) if "." in step else (runner, step)
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda team, state, *rest: state.frames[1] and real(team, state, *rest))
    with pytest.raises(Omitted), cache.borrow(session.pk) as log:
        log.state.frames[1]

    talk(worker, session, 1)
    assert (model.calls, Session.objects.get(pk=session.pk).head) == (3, 1 + 3 * TURN)


def test_a_command_that_needs_what_was_omitted_reads_the_whole_log(worker, model, often):
    document = team(agent("lead", sub_agents=["aide"]), agent("aide", "task"), model="openai/unused")
    session = commands.start(repository.store(document))
    model.replies += [
        ModelReply(calls=(RawCall("", "aide", '{"request": "Go."}'),)),
        ModelReply(calls=(RawCall("", "finish_task", '{"result": "Gone."}'),)),
    ]
    talk(worker, session, 1)
    assert start_when_loaded(session) > 0
    with pytest.raises(TooLate, match="The task of aide has already ended"):
        commands.cancel_task(session.pk, 2)
