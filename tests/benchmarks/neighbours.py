"""What sessions with large results cost the others, on two workers: python -m tests.benchmarks.neighbours

Four sessions each fetch three results of 5 MB. Meanwhile 20 payments are in flight, and one more session
takes ordinary turns. A payment that ends as a question about an unknown outcome has lost its lease.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks import workload
from tests.benchmarks.recovery import warm_pair
from tests.support.cluster import Cluster, Payment
from tests.support.provider import ProviderStub
from tests.support.teams import agent, call, calls, say, team, tool

FETCHERS, FETCHES, PAYMENTS = 4, 3, 20
# Many small values, which take far longer to clean and encode than one long text.
ROWS = [{"id": number, "tags": ["a", "b"], "at": [1, 2]} for number in range(100_000)]


def fetchers(web, provider):
    def reply(request):
        is_done = request["messages"][-1]["role"] == "tool"
        return say("Fetched.") if is_done else calls(*(call("rows", page=n) for n in range(FETCHES)))

    provider.scripts["fetcher"], provider.tools["rows"] = reply, {"result": ROWS}
    paged = {"type": "object", "properties": {"page": {"type": "integer"}}}
    rows = tool("rows", paged, kind="http", method="GET", url=f"{provider.url}/tools/rows", timeout=300)
    document = team(agent("reader", tools=["rows"]), tools=[rows], name="Reader", model="openai/fetcher")
    return [web.start_session(document) for _ in range(FETCHERS)]


def timed_turn(session):
    start = time.monotonic()
    assert workload.take_turn(session)
    return time.monotonic() - start


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        ProviderStub() as provider,
        Cluster(folder, provider) as cluster,
        ThreadPoolExecutor(FETCHERS) as pool,
    ):
        [web] = cluster.start(webs=1, workers=2)
        warm_pair(cluster, web)
        workload.script(provider)
        [ordinary], large = workload.sessions(web, 1), fetchers(web, provider)
        alone = median(timed_turn(ordinary) for _ in range(5))
        payments = [Payment(web, provider, "tool", timeout=300).begin() for _ in range(PAYMENTS)]
        fetching, beside = [pool.submit(timed_turn, session) for session in large], []
        while not all(each.done() for each in fetching):
            beside.append(timed_turn(ordinary))
        for payment in payments:
            payment.release()
        lost = sum(bool(payment.session.settle()["pending"]) for payment in payments)
        print(f"Payments that lost their lease: {lost} of {PAYMENTS}")
        print(f"The slowest session with large results: {max(each.result() for each in fetching):.1f} s")
        print(f"An ordinary turn: {alone:.2f} s alone; beside them {median(beside):.2f} s, ", end="")
        print(f"and {max(beside):.2f} s at worst")


if __name__ == "__main__":
    main()
