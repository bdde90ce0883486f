"""The Overview among many sessions, first as they are seeded and then in a harder shape.

python -m tests.benchmarks.overview [SESSIONS]
"""

from tests.benchmarks import seeding  # isort: skip  (It sets Django up.)

import sys
from copy import copy
from itertools import islice

from django.db import connection, transaction
from django.db.models import F

from agents_app.models import AgentFigures, Problem, SessionFigures, Team
from tests.benchmarks.history import SESSIONS, measure

MORE_AGENTS, TEAMS = 3, 50
FIGURES = (SessionFigures, AgentFigures, Problem)


def give_end_users(count):
    """Give each session one of this many end users, in no order, as hashes come."""
    SessionFigures.objects.update(user=F("pk") % count * 2_654_435_761 % 2**32)


def give_all_to(team):
    """Make every session one team's, with three more agents at work in each."""
    for model in FIGURES:
        model.objects.update(team=team)
    leads = AgentFigures.objects.filter(agent="desk", pk__lte=AgentFigures.objects.latest("pk").pk)
    rows = (_renamed(row, f"aide_{n}") for row in leads.iterator() for n in range(MORE_AGENTS))
    while batch := list(islice(rows, seeding.BATCH_SIZE)):
        AgentFigures.objects.bulk_create(batch)


def _renamed(row, agent):
    row = copy(row)
    row.pk, row.agent = None, agent
    return row


def spread_over_teams():
    first = min(Team.objects.create(name=f"Team {n}", root="desk").pk for n in range(TEAMS))
    for model in FIGURES:
        model.objects.update(team=first + F("started") / 60 % TEAMS)


def reshape(change, *arguments):
    with transaction.atomic():
        change(*arguments)
    with connection.cursor() as cursor:  # as autovacuum and SQLite's own checkpoints do
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "PRAGMA wal_checkpoint")


def main(sessions):
    seeding.seed(sessions)
    reshape(give_end_users, sessions // 2 or 1)
    team = Team.objects.get(name="Support").pk
    for period in ("24h", "14d", "90d"):
        measure(f"All teams, {period}", f"/overview/?period={period}")
        measure(f"The largest team, {period}", f"/teams/{team}/overview/?period={period}")
    measure("Now alone", "/overview/now/")
    reshape(give_all_to, team)
    measure("One team has all, 90d", f"/teams/{team}/overview/?period=90d")
    reshape(spread_over_teams)
    measure(f"{TEAMS} teams, 90d", "/overview/?period=90d")


if __name__ == "__main__":
    with seeding.scratch_database():
        main(int(sys.argv[1]) if sys.argv[1:] else SESSIONS)
