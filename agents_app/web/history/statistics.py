"""A team's sessions added up by day and by agent."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Self

from django.db.models import Aggregate, Count, DateField, Q
from django.db.models.functions import Cast

from agents_app.engine.log.summary import StoredUsage
from agents_app.models import Session


class JSONList(Aggregate):
    """Joins a group's JSON texts into one list, which parses several times faster than row by row."""

    function = "STRING_AGG"
    template = "('[' || %(function)s(%(expressions)s, ',') || ']')"

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, function="GROUP_CONCAT", **context)


@dataclass(frozen=True)
class Day:
    date: date
    sessions: int = 0
    failures: int = 0  # sessions in which a turn failed
    cost: float = 0


@dataclass(frozen=True)
class Statistics:
    days: list[Day]
    agents: dict[str, StoredUsage]

    @classmethod
    def of(cls, team_id: int, first: date, last: date) -> Self:
        """Each session counts on the day that it began, in UTC. Recordings ran elsewhere and do not count."""
        days = {day: Day(day) for day in (first + timedelta(n) for n in range((last - first).days + 1))}
        daily: list[tuple[str, StoredUsage]] = []
        period = datetime.combine(first, time.min, UTC), datetime.combine(last, time.max, UTC)
        sessions = Session.objects.filter(version__team=team_id, created__range=period)
        sessions = sessions.exclude(source=Session.Source.IMPORTED)
        # Cast is used because TruncDate, on SQLite, calls into Python for every row.
        by_day = sessions.values_list(Cast("created", DateField())).annotate(
            sessions=Count("*"),
            failures=Count("failed_turns", filter=Q(failed_turns__gt=0)),
            usages=JSONList("shares"),
        )
        for started, count, failures, usages in by_day:
            sums = _by_agent(item for by_agent in usages for item in by_agent.items())
            days[started] = Day(started, count, failures, sum(usage.known_cost for usage in sums.values()))
            daily += sums.items()
        return cls(list(days.values()), _by_agent(daily))

    @property
    def total(self) -> StoredUsage:
        return _sum([StoredUsage(0, 0, 0, 0, 0, 0), *self.agents.values()])


def _by_agent(usages: Iterable[tuple[str, StoredUsage]]) -> dict[str, StoredUsage]:
    grouped = defaultdict(list)
    for agent, usage in usages:
        grouped[agent].append(usage)
    return {agent: _sum(group) for agent, group in grouped.items()}


def _sum(usages: Iterable[StoredUsage]) -> StoredUsage:
    return StoredUsage._make(map(sum, zip(*usages, strict=True)))
