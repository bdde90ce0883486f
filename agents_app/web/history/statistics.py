"""A team's sessions added up by day and by agent."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Self

from django.db.models import DateField
from django.db.models.functions import Cast

from agents_app.engine.summary import Share
from agents_app.models import Session

COST = Share._fields.index("known_cost")


@dataclass
class Day:
    date: date
    sessions: int = 0
    failures: int = 0  # sessions in which a turn failed
    cost: float = 0


@dataclass(frozen=True)
class Statistics:
    days: list[Day]
    agents: dict[str, Share]

    @classmethod
    def of(cls, team_id: int, first: date, last: date) -> Self:
        """Each session counts on the day that it began, in UTC. Recordings ran elsewhere and do not count."""
        days = {day: Day(day) for day in (first + timedelta(n) for n in range((last - first).days + 1))}
        by_agent = defaultdict(list)
        sessions = (
            Session.objects.filter(version__team=team_id)
            .filter(
                created__range=(datetime.combine(first, time.min, UTC), datetime.combine(last, time.max, UTC))
            )
            .exclude(source=Session.Source.IMPORTED)
        )
        # Not TruncDate, which on SQLite calls into Python for every row.
        for started, failed, shares in sessions.values_list(
            Cast("created", DateField()), "failed_turns", "shares"
        ):
            day = days[started]
            day.sessions += 1
            day.failures += failed > 0
            for agent, share in shares.items():
                day.cost += share[COST]
                by_agent[agent].append(share)
        return cls(list(days.values()), {agent: _sum(shares) for agent, shares in by_agent.items()})

    @property
    def total(self) -> Share:
        return _sum([Share(0, 0, 0, 0, 0, 0), *self.agents.values()])


def _sum(shares: Iterable[Share]) -> Share:
    return Share._make(map(sum, zip(*shares, strict=True)))
