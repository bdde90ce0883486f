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
    """A group's JSON texts as one list. Parsing that is several times quicker than a row at a time."""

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
        sessions = (
            Session.objects.filter(version__team=team_id)
            .filter(
                created__range=(datetime.combine(first, time.min, UTC), datetime.combine(last, time.max, UTC))
            )
            .exclude(source=Session.Source.IMPORTED)
        )
        # Not TruncDate, which on SQLite calls into Python for every row.
        by_day = sessions.values_list(Cast("created", DateField())).annotate(
            sessions=Count("*"),
            failures=Count("failed_turns", filter=Q(failed_turns__gt=0)),
            all_shares=JSONList("shares"),
        )
        for started, count, failures, all_shares in by_day:
            sums = _by_agent(share for shares in all_shares for share in shares.items())
            days[started] = Day(started, count, failures, sum(share.known_cost for share in sums.values()))
            daily += sums.items()
        return cls(list(days.values()), _by_agent(daily))

    @property
    def total(self) -> StoredUsage:
        return _sum([StoredUsage(0, 0, 0, 0, 0, 0), *self.agents.values()])


def _by_agent(shares: Iterable[tuple[str, StoredUsage]]) -> dict[str, StoredUsage]:
    grouped = defaultdict(list)
    for agent, share in shares:
        grouped[agent].append(share)
    return {agent: _sum(group) for agent, group in grouped.items()}


def _sum(shares: Iterable[StoredUsage]) -> StoredUsage:
    return StoredUsage._make(map(sum, zip(*shares, strict=True)))
