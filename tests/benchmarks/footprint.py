"""What a server costs to start, to keep and to scale. It needs Linux, and for `workers` Redis and PostgreSQL.

python -m tests.benchmarks.footprint [start scripts idle memory waiting storage workers]
"""

import gzip
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.benchmarks import workload
from tests.benchmarks.workload import all_at_once, cpu_seconds, sessions, status, take_turn
from tests.support.cluster import Cluster
from tests.support.provider import ProviderStub
from tests.support.server import Server, provider_env
from tests.support.teams import agent, team, workflow


def start(server, stub):
    for case in ("on an empty data folder", "again"):
        server.kill()
        if case != "again":
            server.env["RETINUE_DATA_DIR"] = str(server.folder / "empty")
        began = time.monotonic()
        server.start()
        assert server.http.get("/teams/").is_success
        yield f"First page, {case}: {time.monotonic() - began:.1f} s"


def scripts(server, stub):
    files = list((Path(__file__).parents[2] / "static").rglob("*.js"))
    size = sum(len(gzip.compress(path.read_bytes())) for path in files)
    yield f"JavaScript, all {len(files)} files gzipped: {size / 1000:.0f} kB"


def idle(server, stub):
    take_turn(*sessions(server, 1))
    before = cpu_seconds(server)
    time.sleep(30)
    yield f"Idle: {(cpu_seconds(server) - before) / 30:.1%} of one core"


def memory(server, stub):
    readings = []
    for _ in range(4):
        for _ in range(5):
            many = sessions(server, 20)
            assert not any(all_at_once(many)[1] for _ in range(5))
        readings.append(f"{status(server, 'VmRSS') / 1024:.0f}")
    yield f"Memory after 500, 1,000, 1,500 and 2,000 turns: {', '.join(readings)} MB"


def waiting(server, stub):
    asker = team(
        workflow("line", "sequential", "step"), agent("step", require_confirmation=True), model="openai/x"
    )
    team_id, threads = server.api("/teams", asker)["id"], []
    for count in (10, 990):
        for _ in range(count):
            assert workload.session_of(server, team_id).say("Go.")["status"] == "waiting"
        time.sleep(1)
        threads.append(status(server, "Threads"))
    yield "Threads with 10 and with 1,000 waiting sessions: {} and {}".format(*threads)


def storage(server, stub):
    [session], sizes = sessions(server, 1), []
    for _ in range(3):
        assert all(take_turn(session) for _ in range(50))
        with closing(sqlite3.connect(server.data_dir / "retinue.sqlite3")) as database:
            [(size,)] = database.execute("SELECT sum(length(payload)) FROM agents_app_event")
        sizes.append(f"{size / 1000:.0f}")
    yield f"Events stored after 50, 100 and 150 turns of one session: {', '.join(sizes)} kB"


def workers(server, stub):
    server.kill()
    with Cluster(server.folder, stub) as cluster:
        [web] = cluster.start(webs=1)
        for count in (1, 2):
            cluster.keep_workers(count)
            time.sleep(10)  # for LiteLLM's import
            rounds = [all_at_once(sessions(web, 100)) for _ in range(4)][1:]
            assert not any(failed for _, failed in rounds)
            yield f"Throughput with {count} worker(s): {300 / sum(s for s, _ in rounds):.1f} turns/s"


def main(*names):
    for case in (start, scripts, idle, memory, waiting, storage, workers):
        if names and case.__name__ not in names:
            continue
        with tempfile.TemporaryDirectory() as folder, ProviderStub() as stub:
            workload.script(stub)
            with Server(folder, env=provider_env(stub)) as server:
                for line in case(server, stub):
                    print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
