"""What a turn, a first opening and a seek cost as a session grows old or its results grow large.

    python -m tests.benchmarks.long_sessions [--events 200000] [--megabytes 500]

Each session is stored as a worker would have stored it, on SQLite in a scratch folder, and is measured in a
process that has never seen it. Figures are processor time. The model is a function that answers at once.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import django

from agents_app.engine import loop
from agents_app.engine.effects import AssistantMessage, ToolResult
from agents_app.engine.log import events
from tests.support.simulation import as_outcome
from tests.support.teams import agent, call, calls, say, schema, team, tool, use

SHORT = 2_000  # events
RESULT_MEGABYTES = 5
# The conversation outgrows this context within the shortest session, so that every request has the same size.
CONTEXT_SIZE = 4_000
TEAM = team(
    agent("lead", sub_agents=["scout"]),
    agent("scout", "single_turn", tools=["look"]),
    tools=[tool("look", schema(city="string"), result="Snow.")],
    model="small",
    compaction={"keep_turns": 2},
)
CHAT_TEAM = team(agent("clerk"), name="Chat", model="small")  # Each turn is one model call.
ERRANDS = calls(call("scout", request="Oslo"), call("scout", request="Rome"))
ANSWER = say("Here is **what I found**, with a list:\n\n- Oslo: snow\n- Rome: sun")


def reply(agent, purpose, has_result):
    if purpose == "summary" or has_result or agent == "clerk":
        return as_outcome(ANSWER)
    return as_outcome(ERRANDS if agent == "lead" else use("look", city="Oslo"))


def set_up(folder):
    os.environ.update(DJANGO_SETTINGS_MODULE="dashboard.settings", RETINUE_DATA_DIR=folder)
    os.environ.update(DATABASE_URL="", REDIS_URL="", RETINUE_LOG_LEVEL="WARNING")
    django.setup()
    from agents_app.runtime.connections import Models
    from agents_app.runtime.sessions import commands

    async def answer(self, request, on_progress):
        return reply(request.agent, request.purpose, isinstance(request.messages[-1], AssistantMessage))

    Models.call, commands.wake_worker = answer, lambda _: None


def build(least_events, megabytes=0, is_chat=False):
    """Decide each turn with the engine alone, and append it in one commit."""
    from django.db import transaction

    from agents_app.runtime.sessions import cache, commands
    from agents_app.runtime.teams import repository
    from agents_app.runtime.worker.executor import Executor

    version = repository.store(CHAT_TEAM if is_chat else TEAM)
    session, sender = (
        commands.start(version, end_user="ann" if is_chat else None),
        "end_user" if is_chat else "staff",
    )
    resolved, head, results = Executor.load(session.version.spec).team, 0, megabytes // RESULT_MEGABYTES
    while head < least_events or results > 0:
        # The large results come last, where the page shows them.
        is_large = megabytes and head >= least_events - 12 * results
        result = ToolResult("A row of data. " * (RESULT_MEGABYTES * 10**6 // 15) if is_large else "Snow.")
        with cache.borrow(session.pk) as log, transaction.atomic():
            state = log.state
            text = f"Message {len(state.turns)}: what is the weather?"
            log.record([events.MessageReceived(text=text, sender=sender)])
            log.record(iter(lambda state=state: loop.decide(resolved, state), None))
            while work := next(iter(state.in_flight.values()), None):
                if isinstance(work.event, events.ToolStarted):
                    outcome, results = result, results - bool(is_large)
                else:
                    outcome = reply(work.frame.agent, work.event.purpose, work.frame.previous_round)
                log.record([loop.outcome_event(resolved, state, work, outcome)])
                log.record(iter(lambda state=state: loop.decide(resolved, state), None))
            log.save()
            head = state.seq
    return str(session.pk), head


def timed(action, *arguments):
    started = time.process_time()
    action(*arguments)
    return (time.process_time() - started) * 1000


def measure(folder, warm_up, session_id, head):
    """Runs in a process of its own. Another session first makes it import its code and compile templates."""
    set_up(folder)
    from uuid import UUID

    from django.test import Client

    from agents_app.models import Session
    from agents_app.runtime.sessions import cache, checkpoints, commands
    from agents_app.runtime.worker.worker import Worker

    client, worker = Client(headers={"host": "localhost"}), Worker()

    def page(session, query=""):
        assert client.get(f"/sessions/{session}/{query}").status_code == 200

    def turn(session):
        commands.send(UUID(session), "And now?", via="api")
        worker.advance(UUID(session)).result()

    def cold(action):
        cache.forget(UUID(session_id))
        return timed(action, session_id)

    page(warm_up), turn(warm_up)
    # The first use folds the events since the last checkpoint, so the rounds go on until past the next one.
    rounds = []
    while (latest := Session.objects.get(pk=session_id).head) < head + checkpoints.EVENTS_APART:
        opening, seek = cold(page), timed(page, session_id, f"?at={latest - 50}")
        rounds.append((opening, seek, cold(turn), timed(turn, session_id)))
    means = map(statistics.mean, zip(*rounds, strict=True))
    figures = dict(zip(("opening", "recent seek", "first turn", "later turn"), means, strict=True))
    assert Session.objects.get(pk=session_id).status == "idle"
    # Not getrusage, whose peak starts at the size of the process that started this one.
    figures["peak MB"] = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000
    figures["far seek"] = timed(page, session_id, f"?at={head // 4}")
    worker.close()
    print(json.dumps(figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure(*options.measure)
        return

    with tempfile.TemporaryDirectory() as folder:
        set_up(folder)
        from django.core.management import call_command

        from agents_app.models import Connection

        call_command("migrate", verbosity=0)
        Connection.objects.create(name="small", model="openai/unused", context_size=CONTEXT_SIZE)
        (warm_up, _), first = build(SHORT), {}
        for title, sizes in [
            (f"{SHORT:,} events", [SHORT]),
            (f"{options.events:,} events", [options.events]),
            (f"{options.megabytes} MB of results", [SHORT, options.megabytes]),
            (f"{SHORT:,} events of chat", [SHORT, 0, True]),
            (f"{options.events:,} events of chat", [options.events, 0, True]),
        ]:
            arguments = json.dumps([folder, warm_up, *build(*sizes)])
            output = subprocess.check_output([sys.executable, "-m", __spec__.name, "--measure", arguments])
            figures = json.loads(output.splitlines()[-1])
            first = figures if title.startswith(f"{SHORT:,} events") else first
            print(title)
            for name, value in figures.items():
                unit = "" if name == "peak MB" else "ms"
                print(f"  {name:12} {value:7,.0f} {unit:2}  {value / first[name]:5.2f} times", flush=True)


if __name__ == "__main__":
    main()
