"""The list, the inbox and the charts with 10,000 sessions, and a comparison of two long ones.

python -m tests.benchmarks.history
"""

import os
import random
import sys
import time
import uuid
from copy import copy
from datetime import timedelta
from statistics import median

import django

os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", RETINUE_LOG_LEVEL="WARNING")
django.setup()

from django.db import connection  # noqa: E402
from django.test import Client  # noqa: E402
from django.utils import timezone  # noqa: E402

from agents_app.models import Session  # noqa: E402
from tests.support.histories import desk  # noqa: E402
from tests.support.session_pages import store  # noqa: E402
from tests.support.simulation import Simulation  # noqa: E402
from tests.support.teams import finish, say, use  # noqa: E402

SESSIONS, TURNS, REPEATS = 10_000, 1_430, 15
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


def fill():
    """All of one team and of the last 30 days, which is the most that a chart can be asked to add up."""
    waiting = Simulation(TEAM, {"lead": [use("booker", request="Book")], "booker": [say("When?")]}).say("Go")
    models = list(
        Session.objects.filter(pk__in=[booking(1).pk, store(TEAM, waiting.log).pk]).order_by("status")
    )
    chance, rows = random.Random(1), []
    for number in range(SESSIONS):
        rows.append(row := copy(models[number % 20 == 0]))
        row.pk, row.title = (
            uuid.uuid4(),
            f"Plan trip {number} to {chance.choice(['Tokyo', 'Zürich', 'Lisbon'])}",
        )
    Session.objects.bulk_create(rows)
    for start in range(0, SESSIONS, 100):
        then = timezone.now() - timedelta(days=29 * start / SESSIONS)
        Session.objects.filter(pk__in=[row.pk for row in rows[start : start + 100]]).update(
            created=then, updated=then
        )
    return models[0].version.team_id


def milliseconds(client, path):
    """By the clock, and in processor time, which other programs on the machine disturb less."""
    start, used = time.perf_counter(), time.process_time()
    assert client.get(path).status_code == 200
    return (time.perf_counter() - start) * 1000, (time.process_time() - used) * 1000


def main():
    team, a, b = fill(), booking(TURNS), booking(TURNS, "Booked.")
    client = Client(SERVER_NAME="localhost")
    for name, path in {
        "List": "/sessions/",
        "List, last page": "/sessions/?page=400",
        "List, by team and status": f"/sessions/?team={team}&status=idle",
        "Search": "/sessions/?q=trip+tokyo",
        "Search outside ASCII": "/sessions/?q=ZÜRICH",
        "Inbox, 500 waiting": "/inbox/",
        "Charts": f"/sessions/charts/?team={team}",
        f"Compare, {a.events.count():,} events each": f"/sessions/compare/?a={a.pk}&b={b.pk}",
    }.items():
        first, *later = (milliseconds(client, path) for _ in range(REPEATS + 1))
        clock, processor = map(median, zip(*later, strict=True))
        sys.stdout.write(f"{name:30} {clock:5.0f} ms, processor {processor:5.0f}, first {first[0]:5.0f}\n")


if __name__ == "__main__":
    own_database = connection.settings_dict["NAME"]
    connection.creation.create_test_db(verbosity=0)
    try:
        main()
    finally:
        connection.creation.destroy_test_db(own_database, verbosity=0)
