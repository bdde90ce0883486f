"""The list, search and the inbox among many sessions, and a comparison of two long ones.

python -m tests.benchmarks.history [SESSIONS]
"""

from tests.benchmarks import seeding  # isort: skip  (It sets Django up.)

import sys
import time
from datetime import timedelta
from statistics import median
from urllib.parse import urlencode

from django.test import Client
from django.utils import timezone

from agents_app.engine.effects import ToolResult
from agents_app.models import Problem, Team
from agents_app.runtime.sessions.search_index import Indexer
from tests.support.histories import desk
from tests.support.session_pages import index_text, store
from tests.support.simulation import Simulation
from tests.support.teams import DONE, finish, say, use

SESSIONS, REPEATS = 100_000, 15
SESSIONS_PER_TURN = 70  # The compared sessions grow with the database, to 1,430 turns.
TEAM = desk()
TEAM["agents"][0]["include_contents"] = "none"  # or simulating a long session takes minutes


def booking(turns, answer="Done."):
    scripts = {
        "lead": [use("booker", request="Book"), say(answer)] * turns,
        "booker": [finish(result="ok")] * turns,
    }
    run = Simulation(TEAM, scripts)
    for number in range(turns):
        run.say(f"Trip {number}")
    return store(TEAM, run.log)


def queries(words, sessions):
    """`words` goes from the most common to the rarest."""
    large, small = (Team.objects.get(name=name).pk for name in ("Support", "Research"))
    month_ago = timezone.localdate() - timedelta(days=30)
    return {
        "List": {},
        "List, page 400": {"page": 400},
        "Large team": {"team": large},
        "Small team": {"team": small},
        "Oldest version": {"team": large, "version": 1},
        "Common status": {"status": "idle"},
        "Rare status": {"status": "failed"},
        "Origin that none has": {"source": "forked"},
        "Any problem": {"problem": "any"},
        "One kind of problem": {"problem": "tool_error"},
        "One cause": {"cause": Problem.objects.filter(kind="tool_error")[0].fingerprint, "team": large},
        "Common agent": {"agent": "desk"},
        "Rarer agent": {"agent": "refunds"},
        "Agent that never ran": {"agent": "nobody"},
        "Tag": {"tag": "escalated"},
        "One day": {"since": month_ago, "until": month_ago},
        "Before last month": {"until": month_ago},
        "Cost at least": {"min_cost": 0.03},
        "Cost at most": {"max_cost": 0.03},
        "Oldest first": {"sort": "oldest"},
        "By cost": {"sort": "cost"},
        "By duration, in a team": {"sort": "duration", "team": large},
        "As the Overview links": {"team": large, "source": "started", "since": month_ago, "problem": "any"},
        "As it links to an agent": {"team": large, "source": "started", "since": month_ago, "agent": "desk"},
        "Search, an id": {"q": f"R-{sessions // 2}"},
        "Search, a rare word": {"q": words[20_000]},
        "Search, a word in 1 of 25": {"q": words[400]},
        "Search, a word in 1 of 12": {"q": words[200]},
        "Search, a word in all": {"q": "the"},
        "Search, five common words": {"q": "refund the order please delivery"},
        "Search, common and rare": {"q": f"the {words[20_000]}"},
        "Search, Chinese": {"q": "退款"},
        "Search, in a small team": {"q": "refund", "team": small},
        "Search, by cost": {"q": "refund", "sort": "cost"},
    }


def milliseconds(client, path):
    """By the clock, and in processor time, which other programs on the machine disturb less."""
    start, used = time.perf_counter(), time.process_time()
    assert client.get(path).status_code == 200
    return (time.perf_counter() - start) * 1000, (time.process_time() - used) * 1000


def measure(name, path):
    client = Client(SERVER_NAME="localhost")
    first, *later = (milliseconds(client, path) for _ in range(REPEATS + 1))
    clock, processor = map(median, zip(*later, strict=True))
    print(f"{name:30} {clock:5.0f} ms, processor {processor:5.0f}, first {first[0]:5.0f}", flush=True)


def index_large_result(text):
    """Other sessions wait for one round at most."""
    run = Simulation(TEAM, {"lead": [use("look"), DONE]}, run_tool=lambda request: ToolResult(text))
    index_text()
    store(TEAM, run.say("Look").log)
    indexer, rounds, has_more = Indexer(), [], True
    while has_more:
        start = time.perf_counter()
        has_more = indexer.run_round()
        rounds.append(time.perf_counter() - start)
    print(
        f"Indexing {len(text) / 1e6:.1f} MB: {sum(rounds):.1f} s, longest round {max(rounds) * 1000:.0f} ms"
    )


def main(sessions):
    writer = seeding.seed(sessions)
    for name, query in queries(writer.words, sessions).items():
        measure(name, f"/sessions/?{urlencode(query)}")
    measure("API, list", "/api/v1/sessions")
    measure("API, search", "/api/v1/sessions?q=refund")
    measure("API, pending", "/api/v1/pending")
    measure("Inbox", "/inbox/")
    index_large_result(writer.text(15 * sessions)[: 100 * sessions])
    a, b = (booking(sessions // SESSIONS_PER_TURN + 2, answer) for answer in ("Done.", "Booked."))
    measure(f"Compare, {a.events.count():,} events each", f"/sessions/compare/?a={a.pk}&b={b.pk}")


if __name__ == "__main__":
    with seeding.scratch_database():
        main(int(sys.argv[1]) if sys.argv[1:] else SESSIONS)
