"""Evals on a worker in this process, with models that are plain functions."""

import asyncio
import inspect
from collections import defaultdict

import pytest

from agents_app.adapters.tools import threads
from agents_app.engine.effects import ModelReply, Usage
from agents_app.engine.evals.cases import parse_case
from agents_app.models import Experiment
from agents_app.runtime import connections
from agents_app.runtime.evals import results, runs, sets
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository, server_checks
from agents_app.runtime.worker import scheduler
from agents_app.runtime.worker.worker import Worker
from tests.support.programs import until
from tests.support.simulation import as_outcome


def never(request):
    return asyncio.Event().wait()


def priced(text, cost):
    return ModelReply(text, usage=Usage(1, 1, 0, cost))


def last_text(request):
    """The latest message to a model, or the result of its latest call."""
    last = request.messages[-1]
    return last.calls[0].result if getattr(last, "calls", ()) else last.text


def has_called(request):
    return bool(getattr(request.messages[-1], "calls", ()))


class Lab:
    """`models` maps a model's name to a function from a request to text, a reply, or an awaitable of one."""

    def __init__(self):
        self.models, self.requests, self.workers = {}, defaultdict(list), []

    async def call(self, request, on_progress):
        self.requests[request.model].append(request)
        reply = self.models[request.model](request)
        reply = await reply if inspect.isawaitable(reply) else reply
        return as_outcome({"text": reply} if isinstance(reply, str) else reply)

    def new_worker(self):
        self.workers.append(worker := Worker())
        worker.start()
        return worker

    def close_workers(self):
        while self.workers:
            self.workers.pop().close()

    def eval_set(self, team, *cases):
        return sets.create(repository.publish(team).team, "Set", [parse_case(case) for case in cases])

    def start(self, eval_set, candidate=None, baseline=None, **options):
        run = runs.start(eval_set, candidate, baseline, runs.Options(**options))
        self.wake()
        return run

    def wake(self):
        for worker in self.workers or [self.new_worker()]:
            worker.start_attempts()

    def report(self, run):
        return results.report(results.existing().get(pk=run.pk))

    def finish(self, run):
        until(lambda: not Experiment.objects.get(pk=run.pk).is_running)
        return self.report(run)

    def run(self, eval_set, *sides, **options):
        return self.finish(self.start(eval_set, *sides, **options))

    def run_one(self, team, case, **options):
        return self.run(self.eval_set(team, case), **options).attempts[0]

    def settle(self, session):
        """Run a live session until it rests."""
        self.wake()
        self.workers[0].advance(session.pk)
        until(lambda: session.refresh_from_db() or session.status != "running")
        return session

    def say(self, session, text):
        commands.send(session.pk, text)
        return self.settle(session)


@pytest.fixture
def lab(transactional_db, monkeypatch):
    lab = Lab()
    monkeypatch.setattr(connections.Models, "call", lab.call)
    monkeypatch.setattr(
        connections, "check_model", lambda name: None if name in lab.models else "No such model."
    )
    monkeypatch.setattr(connections, "warm_up", lambda: threads.start(lambda: None))
    monkeypatch.setattr(server_checks, "lacks_price", lambda name: "unpriced" in name)
    monkeypatch.setattr(commands, "wake_worker", lambda session_id: None)
    monkeypatch.setattr(scheduler, "MAX_PAUSE", 0)
    yield lab
    lab.close_workers()
