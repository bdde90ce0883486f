"""Evals on a worker in this process, with models that are plain functions."""

import asyncio
import inspect
import json
import re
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
from agents_app.runtime.worker import pacing
from agents_app.runtime.worker.worker import Worker
from tests.support.programs import until
from tests.support.simulation import as_outcome
from tests.support.teams import agent, say, schema, team, tool, use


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


def record_returns(server, provider, name):
    """A team, its id, and 40 of its sessions on the model openai/NAME-old, which knows the limit of 30 days.

    openai/NAME-new is wrong 34 times. It is right 6 times, in other words or with other calls.
    openai/NAME-judge tells them apart.
    """

    def desk(is_new):
        def reply(body):
            number = int(re.search(r"order (\d+)", json.dumps(body["messages"]))[1])
            if body["messages"][-1]["role"] != "tool":
                return use("get_order", order=number + 100 * (is_new and number >= 36))
            is_wrong = is_new and number < 34
            return say("You have 90 days." if is_wrong else "It is 30 days." + " Sorry!" * is_new)

        return reply

    def judge(body):
        answer = json.loads(body["messages"][-1]["content"].partition("\n\n")[2])["answer"]
        return say(json.dumps({"reason": answer, "verdict": "pass" if "30 days" in answer else "fail"}))

    provider.scripts.update({f"{name}-old": desk(False), f"{name}-new": desk(True), f"{name}-judge": judge})
    provider.tools[name] = {"result": {"days": 45}}
    get_order = tool("get_order", schema(order="integer"), kind="http", url=f"{provider.url}/tools/{name}")
    document = team(
        agent("desk", tools=["get_order"]), tools=[get_order], name=name, model=f"openai/{name}-old"
    )
    team_id = server.api("/teams", document)["id"]
    sessions = [server.start_session(document) for _ in range(40)]
    for number, session in enumerate(sessions):
        session.send(f"Can I return order {number}?")
    for session in sessions:
        session.settle()
    return document, team_id, sessions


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
        return sets.create(repository.store(team).team, "Set", [parse_case(case) for case in cases])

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
    monkeypatch.setattr(pacing, "MAX_PAUSE", 0)
    yield lab
    lab.close_workers()
