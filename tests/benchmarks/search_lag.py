"""How soon after its end a turn is found, on an idle and on a busy server.

python -m tests.benchmarks.search_lag [SESSIONS]
"""

import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks import workload
from tests.support.provider import ProviderStub
from tests.support.server import Server, provider_env
from tests.support.teams import agent, say, team

SESSIONS, SAMPLES = 100, 10


def lag(session, provider):
    """The seconds from the turn's end to the start of the first search that finds its answer."""
    word = uuid.uuid4().hex
    provider.scripts["probe"] = [say(word)]
    session.say("Say something new.")
    ended = asked = time.monotonic()
    while not session.server.api(f"/sessions?q={word}")["items"]:
        time.sleep(0.05)
        asked = time.monotonic()
    return asked - ended


def report(name, session, provider):
    lags = [lag(session, provider) for _ in range(SAMPLES)]
    print(f"{name}: {median(lags):.2f} s, and {max(lags):.2f} s at worst", flush=True)


def main(count):
    is_over = threading.Event()

    def keep_busy(session):
        while not is_over.is_set():
            workload.take_turn(session)

    with (
        tempfile.TemporaryDirectory() as folder,
        ProviderStub() as provider,
        Server(folder, env=provider_env(provider)) as server,
        ThreadPoolExecutor(count) as pool,
    ):
        workload.script(provider, delay=1)
        probe = server.start_session(team(agent("clerk"), name="Probe", model="openai/probe"))
        report("Idle", probe, provider)
        for session in workload.sessions(server, count):
            pool.submit(keep_busy, session)
        try:
            report(f"Beside {count} sessions that take turns without a pause", probe, provider)
        finally:
            is_over.set()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else SESSIONS)
