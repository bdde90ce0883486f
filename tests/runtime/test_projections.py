import json
from random import Random

import pytest

from agents_app.engine.effects import ModelReply, RawCall
from agents_app.engine.log import events
from agents_app.models import Session, SharedValue
from agents_app.runtime.sessions import commands, forks, recordings, store
from agents_app.runtime.teams import repository
from tests.support.teams import agent, team


@pytest.fixture
def turn(worker, model):
    """Runs a turn in which the model sets these keys, and returns the state."""

    def run(session, changes=None):
        for key, value in (changes or {}).items():
            arguments = json.dumps({"key": key, "value": value})
            model.replies.append(ModelReply("", (RawCall("", "set_state", arguments),)))
        commands.send(session.pk, "Hello")
        worker.advance(session.pk).result(60)
        return Session.objects.get(pk=session.pk).state

    return run


def test_shared_keys_reach_the_teams_next_session_and_no_other_team(version, session, turn):
    turn(session, {"user:rate": "2", "user:name": "Ada", "own": "1", "temp:draft": "1"})
    assert commands.start(version).state == {"user:rate": "2", "user:name": "Ada"}
    assert commands.start(repository.store(team(agent("clerk"), name="Other"))).state == {}


def test_an_open_session_learns_of_a_new_value_at_its_next_turn_and_logs_it(version, session, turn):
    commands.start(version, {"app:rate": 2, "app:nothing": None})
    assert turn(session) == turn(session) == {"app:rate": 2, "app:nothing": None}
    learnt = [entry.event for entry in store.read(session.pk) if isinstance(entry.event, events.StateSet)]
    assert learnt == [events.StateSet(changes={"app:rate": 2, "app:nothing": None}, source="shared")]


def test_the_last_write_wins_and_a_teams_default_is_no_write(version, turn):
    version = repository.store({**version.document, "state": {"user:rate": "0"}})
    first, second = commands.start(version), commands.start(version)
    turn(first, {"user:rate": "1"})
    turn(second, {"user:rate": "2"})
    assert commands.start(version).state == turn(first) == {"user:rate": "2"}


def test_forks_and_recordings_neither_write_nor_read_shared_values(version, session, turn):
    turn(session, {"user:rate": "1"})
    recording = recordings.export(session).encode()
    fork = forks.fork(session, Session.objects.get().head)
    turn(session, {"user:rate": "2"})
    recordings.import_recording(recording)
    assert turn(fork, {"user:own": "3"}) == {"user:rate": "1", "user:own": "3"}
    assert list(SharedValue.objects.values_list("key", "value")) == [("user:rate", "2")]


def test_a_key_too_long_for_an_index_is_shared_like_any_other(version):
    key = "app:" + Random(1).randbytes(5_000).hex()
    for value in (1, 2):
        commands.start(version, {key: value})
    assert commands.start(version).state == {key: 2}
