import asyncio

import pytest

from agents_app.engine.effects import ModelReply
from agents_app.runtime.connections import Models
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from agents_app.runtime.worker.worker import Worker
from tests.support.teams import agent, team


@pytest.fixture
def woken(monkeypatch):
    """The sessions that were sent a wake-up. None is delivered."""
    sent = []
    monkeypatch.setattr(commands, "wake_worker", sent.append)
    return sent


@pytest.fixture
def version(transactional_db, woken):
    return repository.store(team(agent("clerk", tools=["set_state"]), model="openai/unused"))


@pytest.fixture
def session(version):
    return commands.start(version)


class Model:
    """Gives its `replies` in order, then "Done.". A reply may be an exception to raise, or NEVER."""

    NEVER = object()

    def __init__(self):
        self.replies, self.calls, self.cancelled = [], 0, 0

    async def call(self, request, on_progress):
        reply = self.replies.pop(0) if self.replies else ModelReply("Done.")
        self.calls += 1
        if isinstance(reply, BaseException):
            raise reply
        if reply is self.NEVER:
            try:
                await asyncio.Event().wait()
            finally:
                self.cancelled += 1
        return reply


@pytest.fixture
def model(monkeypatch):
    fake = Model()
    monkeypatch.setattr(Models, "call", fake.call)
    return fake


@pytest.fixture
def new_worker(version, model):
    """Makes workers that do nothing until they are started or told to advance."""
    workers = []

    def make(**options):
        workers.append(Worker(**options))
        return workers[-1]

    yield make
    for worker in workers:
        worker.close()


@pytest.fixture
def worker(new_worker):
    return new_worker()
