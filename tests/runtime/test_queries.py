"""How much a turn and an idle worker ask of the database. Raise a count only for a good reason."""

import asyncio
from collections import Counter

import pytest
from django.db.backends.utils import CursorWrapper

from agents_app.engine.effects import ModelReply, RawCall
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from tests.benchmarks import workload

ERRANDS = ModelReply(calls=tuple(RawCall(name, name, '{"request": "Look."}') for name in workload.AIDES))


@pytest.fixture
def queries(monkeypatch):
    """Counts the statements of every thread, by their first word."""
    counts, execute = Counter(), CursorWrapper._execute

    def counting(cursor, sql, *arguments):
        if not sql.startswith(("BEGIN", "SAVEPOINT", "RELEASE")):
            counts[sql.lstrip("(").split()[0]] += 1
        return execute(cursor, sql, *arguments)

    monkeypatch.setattr(CursorWrapper, "_execute", counting)
    return counts


def test_a_turn_of_five_model_calls(worker, model, queries):
    version = repository.store(workload.TEAM)
    queries.clear()
    session = commands.start(version)
    assert queries == {"SELECT": 2, "INSERT": 3, "UPDATE": 1}
    queries.clear()
    commands.send(session.pk, "Go.")
    assert queries == {"SELECT": 2, "INSERT": 1, "UPDATE": 2}
    queries.clear()
    model.replies.append(ERRANDS)
    worker.advance(session.pk).result(60)
    assert model.calls == 5
    # The three aides answer at once, so there are four appends. None of them reads anything but webhooks.
    assert queries == {"SELECT": 7, "INSERT": 8, "UPDATE": 5}


def test_the_sweep_of_an_idle_worker(worker, session, queries):
    asyncio.run_coroutine_threadsafe(worker._sweep(), worker.loop).result(60)
    assert queries == {"SELECT": 1}
