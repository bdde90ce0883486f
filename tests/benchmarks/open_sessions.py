"""Many open sessions on Redis and PostgreSQL with two workers, and what they cost the others. It needs Linux.

python -m tests.benchmarks.open_sessions [SESSIONS]

An open session is in the middle of a turn, and waits for an approval.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks import workload
from tests.benchmarks.workload import cpu_seconds, status, take_turn
from tests.support.cluster import Cluster
from tests.support.provider import ProviderStub
from tests.support.server import RemoteSession
from tests.support.teams import agent, team, workflow

ASKER = team(
    workflow("line", "sequential", "step"),
    agent("step", require_confirmation=True),
    name="Asker",
    model="openai/aide",
)
OPENED = 200  # through the API. The rest are copies of the rows of one of these.
RESUMED = 100
IDLE_SECONDS = 10


def open_session(web, team_id):
    session = workload.session_of(web, team_id)
    assert session.say("Go.")["status"] == "waiting"
    return session


def copy_session(postgres, original, copies):
    """Repeat the session's rows, in every table that has any, under new ids."""
    columns = postgres.ask(
        "SELECT table_name::text, array_agg(column_name::text) FROM information_schema.columns "
        "WHERE table_schema = 'public' AND is_identity = 'NO' AND is_generated = 'NEVER' GROUP BY table_name"
    )
    keys = {table: "session_id" for table, names in columns if "session_id" in names}
    for table, key in {"agents_app_session": "id", **keys}.items():
        others = ", ".join(f'"{name}"' for name in dict(columns)[table] if name != key)
        postgres.ask(
            f"INSERT INTO {table} ({key}, {others}) SELECT md5(copy::text)::uuid, {others} "
            f"FROM {table}, generate_series(1, %s) copy WHERE {key} = %s",
            copies,
            original.id,
        )
    postgres.ask("ANALYZE")


def timed(action, *arguments):
    started = time.monotonic()
    assert action(*arguments)
    return time.monotonic() - started


def report(web, workers, team_id):
    turn = median(timed(take_turn, workload.session_of(web, team_id)) for _ in range(15))
    print(f"  A turn of five model calls: {turn * 1000:.0f} ms")
    for name, path in {
        "The list": "/sessions/",
        "The inbox": "/inbox/",
        "The Overview": "/overview/",
    }.items():
        seconds = median(timed(lambda path: web.http.get(path).is_success, path) for _ in range(5))
        print(f"  {name}: {seconds * 1000:.0f} ms")
    processes = {"The web process": web, "One worker": workers[0], "The other": workers[1]}
    before = {name: cpu_seconds(process) for name, process in processes.items()}
    time.sleep(IDLE_SECONDS)
    for name, process in processes.items():
        share = (cpu_seconds(process) - before[name]) / IDLE_SECONDS
        memory, threads = status(process, "VmRSS") / 1024, status(process, "Threads")
        print(f"  {name} when idle: {share:.1%} of a core, {memory:.0f} MB, {threads} threads", flush=True)


def main(size="10000"):
    with tempfile.TemporaryDirectory() as folder, ProviderStub() as stub, Cluster(folder, stub) as cluster:
        workload.script(stub)
        [web], postgres = cluster.start(webs=1, workers=2), cluster.postgres
        asker_id, team_id = (web.api("/teams", document)["id"] for document in (ASKER, workload.TEAM))
        assert not workload.all_at_once([workload.session_of(web, team_id) for _ in range(10)])[1]  # warm-up
        print("With no open session")
        report(web, cluster.workers, team_id)

        count, started = min(OPENED, int(size) // 2), time.monotonic()
        with ThreadPoolExecutor(20) as pool:
            opened = list(pool.map(lambda _: open_session(web, asker_id), range(count)))
        print(f"Opening sessions through the API: {count / (time.monotonic() - started):.0f} a second")
        copy_session(postgres, opened[0], int(size) - count)
        waiting = postgres.ask("SELECT id FROM agents_app_session WHERE status = 'waiting' ORDER BY random()")
        print(f"With {len(waiting):,} open sessions")
        report(web, cluster.workers, team_id)
        [(stored, connections)] = postgres.ask(
            "SELECT pg_database_size(current_database()), numbackends FROM pg_stat_database "
            "WHERE datname = current_database()"
        )
        print(f"  PostgreSQL: {stored / 1e6:.0f} MB, {connections} connections")
        print(f"  Redis: {cluster.redis.ask('INFO', 'memory')['used_memory'] / 1e6:.1f} MB")

        def resume(row):
            return RemoteSession(web, row[0]).decide(approve=True)["status"] == "idle"

        seconds = median(timed(resume, waiting.pop()) for _ in range(15))
        print(f"  From an approval until its turn has ended: {seconds * 1000:.0f} ms")
        with ThreadPoolExecutor(RESUMED) as pool:
            seconds = timed(lambda: all(pool.map(resume, waiting[:RESUMED])))
        print(f"  The same for {len(waiting[:RESUMED])} sessions at once: {seconds:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
