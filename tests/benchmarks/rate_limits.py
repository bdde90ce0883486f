"""100 sessions on a provider that allows ten calls at once: python -m tests.benchmarks.rate_limits

Each session takes one turn of two model calls, and each call takes half a second. With no refusal and no
idle moment, that is ten seconds.
"""

import tempfile
import threading
import time

from tests.benchmarks import workload
from tests.support.cluster import Cluster
from tests.support.provider import ProviderStub
from tests.support.server import Server, provider_env
from tests.support.teams import DONE, agent, team, tool, use

SESSIONS, ALLOWED, SECONDS = 100, 10, 0.5


def measure(label, server, provider, cap=None):
    name, slots, refusals = provider.fresh("narrow"), threading.Semaphore(ALLOWED), []

    def reply(request):
        if not slots.acquire(blocking=False):
            refusals.append(request)
            return {"status": 429, "text": "Too many calls at once."}
        time.sleep(SECONDS)
        slots.release()
        return DONE if request["messages"][-1]["role"] == "tool" else use("look")

    provider.scripts[name] = reply
    server.http.get("/models/new/compatible/")
    fields = {"name": name, "model": name, "address": provider.url, "max_concurrent_calls": cap or ""}
    token = {"X-CSRFToken": server.http.cookies["csrftoken"]}
    server.http.post("/models/new/compatible/", data=fields, headers=token)
    document = team(agent("clerk", tools=["look"]), tools=[tool("look")], name=name, model=name)
    team_id = server.api("/teams", document)["id"]
    assert workload.take_turn(workload.session_of(server, team_id))
    seconds, failed = workload.all_at_once([workload.session_of(server, team_id) for _ in range(SESSIONS)])
    print(f"{label}: {seconds:.1f} s, {failed} sessions failed, {len(refusals)} calls refused", flush=True)


def main():
    with tempfile.TemporaryDirectory() as folder, ProviderStub() as provider:
        with Server(folder, env=provider_env(provider)) as server:
            measure("One process", server, provider)
            measure("One process, capped", server, provider, ALLOWED)
        with Cluster(folder, provider) as cluster:
            [web] = cluster.start(webs=1, workers=2)
            measure("Two workers", web, provider)
            measure("Two workers, capped", web, provider, ALLOWED)


if __name__ == "__main__":
    main()
