"""How long recovery takes, on a real cluster. Run it with `python -m tests.benchmarks.recovery [ROUNDS]`.

Each figure runs from the blow to the moment at which the provider stub, or the database, sees the remedy.
"""

import signal
import statistics
import sys
import tempfile
import time

from tests.support.cluster import Cluster, Payment
from tests.support.programs import until
from tests.support.provider import ProviderStub
from tests.support.server import Server, provider_env

PROMISES = {"killed": 10, "terminated": 2, "terminated_in_a_tool": 2, "stopped": 1}  # seconds


def seconds_until(condition):
    start = time.monotonic()
    until(condition)
    return time.monotonic() - start


def warm_pair(cluster, web):
    """Two workers that have imported LiteLLM, as those of a cluster that has run for a while have."""
    cluster.keep_workers(2)
    served = set()
    while len(served) < 2:
        payment = Payment(web, cluster.provider).begin()
        web.http.get(f"/api/v1{payment.session.path}?wait=300", timeout=None)
        payment.assert_paid_once()
        served.add(cluster.lease(payment.session)[0])


def resumed_after(number, cluster, web):
    held = Payment(web, cluster.provider, "answer").begin()
    worker = cluster.worker_of(held.session)
    worker.signal(number)
    seconds = seconds_until(lambda: held.model_calls == 3)
    worker.process.wait()
    held.release()
    held.assert_paid_once()
    return seconds


def killed(cluster, web):
    """kill -9 of a worker, until another calls the model again"""
    return resumed_after(signal.SIGKILL, cluster, web)


def terminated(cluster, web):
    """SIGTERM of a worker, until another calls the model again"""
    return resumed_after(signal.SIGTERM, cluster, web)


def terminated_in_a_tool(cluster, web):
    """SIGTERM while a tool hangs, until another worker has the session"""
    held = Payment(web, cluster.provider, "tool").begin()
    worker = cluster.worker_of(held.session)
    worker.signal(signal.SIGTERM)
    seconds = seconds_until(lambda: cluster.lease(held.session)[1] == 2)
    worker.process.wait()
    held.release()
    return seconds


def stopped(cluster, web):
    """Stop, until the worker has dropped its calls and its lease"""
    held = Payment(web, cluster.provider, "answer").begin()
    query = "SELECT 1 FROM agents_app_session WHERE id = %s AND lease_until IS NULL"
    start = time.monotonic()
    web.api(f"{held.session.path}/stop", {})
    until(lambda: cluster.postgres.ask(query, held.session.id))
    held.release()
    return time.monotonic() - start


def postgresql_restarted(cluster, web):
    """PostgreSQL back after 10 s, until a turn that was under way has ended"""
    held = Payment(web, cluster.provider, "answer").begin()
    cluster.postgres.stop()
    held.release()
    time.sleep(10)
    cluster.postgres.start()
    query = "SELECT 1 FROM agents_app_session WHERE id = %s AND status = 'idle'"
    seconds = seconds_until(lambda: cluster.postgres.ask(query, held.session.id))
    until(web.is_ready)
    held.assert_paid_once()
    return seconds


def serve_killed(server, provider):
    """kill -9 of `retinue serve`, started again at once, until it calls the model again"""
    held = Payment(server, provider, "answer").begin()
    server.kill()
    start = time.monotonic()
    server.start()
    until(lambda: held.model_calls == 3)
    held.release()
    return time.monotonic() - start


def serve_terminated(server, provider):
    """SIGTERM of `retinue serve`, until it has exited"""
    held = Payment(server, provider, "answer").begin()
    server.signal(signal.SIGTERM)
    seconds = seconds_until(lambda: server.process.poll() is not None)
    held.release()
    server.start()
    return seconds


def report(measure, samples):
    promise = PROMISES.get(measure.__name__)
    verdict = "" if promise is None else f" ({'within' if max(samples) <= promise else 'OVER'} {promise} s)"
    figures = f"median {statistics.median(samples):5.2f} s, worst {max(samples):5.2f} s"
    sys.stdout.write(f"{figures}  {measure.__doc__}{verdict}\n")
    sys.stdout.flush()


def main(rounds=3):
    with tempfile.TemporaryDirectory() as folder, ProviderStub() as provider:
        with Cluster(folder, provider) as cluster:
            [web] = cluster.start(webs=1, workers=2)
            for measure in (stopped, postgresql_restarted, killed, terminated, terminated_in_a_tool):
                samples = []
                for _ in range(rounds):
                    warm_pair(cluster, web)
                    samples.append(measure(cluster, web))
                report(measure, samples)
        with Server(folder, env=provider_env(provider)) as server:
            for measure in (serve_terminated, serve_killed):
                report(measure, [measure(server, provider) for _ in range(rounds)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
