"""How long the session page takes to open and to seek, and a change to reach many watchers.

    python -m tests.benchmarks.session_page [--events 20000] [--watchers 200]

It runs `retinue serve` on SQLite in a scratch folder, on Linux. Times run until Chromium has drawn the page.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import tempfile
import time
from datetime import datetime
from pathlib import Path

import django
from websockets.asyncio.client import connect

from agents_app.engine import loop
from agents_app.engine.effects import ToolResult
from agents_app.engine.log import events
from tests.support.browser import chromium, tab
from tests.support.provider import ProviderStub
from tests.support.server import Server, provider_env
from tests.support.simulation import Simulation, as_outcome
from tests.support.teams import agent, call, calls, say, schema, team, tool, use

TEAM = team(
    agent("lead", sub_agents=["scout"], model="openai/lead"),
    agent("scout", "single_turn", tools=["look"], model="openai/scout"),
    tools=[tool("look", schema(city="string"))],
)
ERRANDS = calls(call("scout", request="Oslo"), call("scout", request="Rome"))
ANSWER = "Here is **what I found**, with a list:\n\n- Oslo: snow\n- Rome: sun\n\nTurn {}."

SEEK = """async (seq) => {
  const view = document.querySelector("session-view"), started = performance.now();
  view.navigate({ at: seq });
  while (view.at !== seq) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""


def simulate(least_events, result):
    """A log from the real engine. No request is built, since that would take most of the time."""
    run = Simulation(TEAM, {})
    while len(run.log) < least_events:
        run.send(f"Message {len(run.state.turns)}: what is the weather?")
        while run.state.in_flight:
            item = next(iter(run.state.in_flight.values()))
            if isinstance(item.event, events.ToolStarted):
                outcome = ToolResult(result)
            elif item.frame.previous_round:
                outcome = as_outcome(say(ANSWER.format(len(run.state.turns))))
            else:
                outcome = as_outcome(ERRANDS if item.frame.agent == "lead" else use("look", city="Oslo"))
            run.append([loop.outcome_event(run.team, run.state, item, outcome)]).settle()
    return run.log


def store_all(data_dir, logs):
    os.environ.update(DJANGO_SETTINGS_MODULE="dashboard.settings", RETINUE_DATA_DIR=str(data_dir))
    os.environ.update(DATABASE_URL="", REDIS_URL="", RETINUE_LOG_LEVEL="WARNING")
    django.setup()
    from django.db import transaction

    from tests.support.session_pages import index_text, store

    with transaction.atomic():
        ids = [store(TEAM, log).pk for log in logs]
    index_text()  # Otherwise the server would do this while it is being timed.
    return ids


def processor_ms(server):
    """What the server has used so far. Unlike elapsed time, it changes little on a busy machine."""
    user, system = Path(f"/proc/{server.process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) * 1000 / os.sysconf("SC_CLK_TCK")


def time_page(server, page, title, session_ids, head, select):
    """Each session is new to the server, so its first opening finds nothing in the cache."""

    def opening(session_id):
        started = time.perf_counter()
        page.goto(f"/sessions/{session_id}/?select={select}")
        page.evaluate("new Promise(requestAnimationFrame)")
        return (time.perf_counter() - started) * 1000

    print(title)
    for name, action, subjects in [
        ("first opening", opening, session_ids),
        ("opening again", opening, session_ids[-1:] * 3),
        ("seek", lambda seq: page.evaluate(SEEK, seq), random.Random(0).sample(range(1, head), 20)),
    ]:
        before, times = processor_ms(server), [action(subject) for subject in subjects]
        used = (processor_ms(server) - before) / len(times)
        elapsed = f"median {statistics.median(times):5.0f} ms, worst {max(times):5.0f} ms"
        print(f"  {name:14} {elapsed}; server processor time {used:4.0f} ms each")


async def time_watchers(server, count, turns=10):
    """From the time that an event is stamped with, just before its commit, until each socket has it."""
    session, arrivals = server.start_session(TEAM), [[] for _ in range(count)]
    await asyncio.to_thread(session.say, "Load LiteLLM first.")

    async def watch(heard):
        async with connect(f"ws://127.0.0.1:{server.port}/sessions/{session.id}/live/", proxy=None) as socket:
            await socket.send("")
            async for message in socket:
                heard.append((time.time(), message))

    tasks = [asyncio.create_task(watch(heard)) for heard in arrivals]
    while not all(arrivals):  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    first = len(session.events())
    for _ in range(turns):
        await asyncio.to_thread(session.say, "And now?")
    await asyncio.sleep(1)
    for task in tasks:
        task.cancel()

    delays, log = [], session.events()[first:]
    for heard in arrivals:
        heads = [(moment, json.loads(message)["head"]) for moment, message in heard]
        for event in log:
            arrived = next(moment for moment, head in heads if head >= event["seq"])
            delays.append((arrived - datetime.fromisoformat(event["time"]).timestamp()) * 1000)
    median, p95 = statistics.median(delays), statistics.quantiles(delays, n=20)[-1]
    print(f"{count} watchers, {len(log)} events\n  event to socket median {median:.0f} ms, p95 {p95:.0f} ms")


def thinking(first_reply):
    def reply(request):
        time.sleep(random.uniform(0.2, 0.5))
        return say(ANSWER) if request["messages"][-1]["role"] == "tool" else first_reply

    return reply


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=20_000)
    parser.add_argument("--watchers", type=int, default=200)
    options = parser.parse_args()

    long = simulate(options.events, {"sky": "snow", "celsius": -3})
    rows = [{"id": number, "name": f"Item {number}", "note": "x" * 52} for number in range(50_000)]
    large = simulate(2, rows)
    result = next(entry.seq for entry in large if isinstance(entry.event, events.CallFinished))
    with tempfile.TemporaryDirectory() as folder, ProviderStub() as provider:
        provider.scripts.update(lead=thinking(ERRANDS), scout=thinking(use("look", city="Oslo")))
        with Server(Path(folder), env=provider_env(provider)) as server:
            ids = store_all(server.data_dir, [simulate(2, "")] + [long] * 3 + [large] * 3)
            server.start_session(TEAM).say("Wait until the server has finished starting.")
            with chromium() as browser, tab(browser, server.url) as page:
                page.goto(f"/sessions/{ids[0]}/")
                time_page(server, page, f"{len(long):,} events", ids[1:4], len(long), "")
                size = len(json.dumps(rows)) / 1e6
                time_page(
                    server,
                    page,
                    f"Two tool results of {size:.1f} MB, one selected",
                    ids[4:],
                    len(large),
                    result,
                )
            for count in (1, options.watchers):
                asyncio.run(time_watchers(server, count))


if __name__ == "__main__":
    main()
