"""What a large eval run costs the server, and a live session: python -m tests.benchmarks.evals [CASES]

The model answers at once, so the run is held back by nothing but Retinue. It needs Linux.
"""

import sys
import tempfile
import time
from statistics import median, quantiles

from tests.benchmarks import workload
from tests.benchmarks.neighbours import timed_turn
from tests.support.provider import ProviderStub
from tests.support.server import Server, provider_env
from tests.support.teams import agent, say, schema, team, tool, use

PAUSE = 0.5  # seconds between live turns
TURNS_ALONE = 20  # before the run, and again after it, in case the machine has become busier
DESK = team(
    agent("desk", tools=["refund"]),
    tools=[tool("refund", schema(order="integer"), kind="python", require_confirmation=True)],
    name="Desk",
    model="openai/instant",
)


def case(number):
    expect = [{"contains": "30 days"}, {"calls": "refund"}]
    return {"message": f"Refund order {number}.", "tools": {"refund": {"result": "R-1"}}, "expect": expect}


def live_turn(server, team_id):
    """Each turn has a new session, since a longer history would be slower by itself."""
    time.sleep(PAUSE)
    return timed_turn(workload.session_of(server, team_id))


def main(size=1000):
    with tempfile.TemporaryDirectory() as folder, ProviderStub() as stub:
        workload.script(stub)
        stub.scripts["instant"] = lambda body: (
            say("It takes 30 days.") if body["messages"][-1]["role"] == "tool" else use("refund", order=1)
        )
        with Server(folder, env=provider_env(stub)) as server:
            live, desk = (server.api("/teams", each)["id"] for each in (workload.TEAM, DESK))
            # Enough sessions to fill the cache of logs, whose growth would be taken for the run's.
            for _ in range(min(5, size // 200 + 1)):
                workload.all_at_once(workload.sessions(server, 20))
            alone = [live_turn(server, live) for _ in range(min(TURNS_ALONE, size // 5))]
            cases = [case(number) for number in range(size)]
            path = (
                f"/evals/{server.api('/evals', {'team': desk, 'name': 'Large', 'cases': cases})['id']}/runs"
            )
            memory, beside = [workload.status(server, "VmRSS")], []
            began = time.monotonic()
            server.api(path, {})
            while len(memory) < 5:
                beside.append(live_turn(server, live))
                [run] = server.api(path)["items"]
                if run["finished"] >= size * len(memory) / 4:
                    memory.append(workload.status(server, "VmRSS"))
            seconds = time.monotonic() - began
            alone += [live_turn(server, live) for _ in range(len(alone))]
    assert run["passed"] == size, run
    print(f"{size:,} cases, beside a live turn every {PAUSE} s: {seconds:.0f} s")
    print(f"Memory before, and after each quarter: {', '.join(f'{each / 1024:.0f}' for each in memory)} MB")
    for name, measure in (("median", median), ("90th percentile", lambda times: quantiles(times, n=10)[-1])):
        before, during = measure(alone), measure(beside)
        print(f"A live turn, {name}: {before:.3f} s alone, {during:.3f} s meanwhile (×{during / before:.2f})")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
