"""Adding up a period's sessions: by hour or day, by version or team, and by agent."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

from django.db.models import Aggregate, Count, Sum, TextField
from django.db.models.expressions import RawSQL

from agents_app.models import AgentFigures, Problem, SessionFigures
from agents_app.runtime.overview.periods import Period

_USAGE = ("model_calls", "tokens", "cost", "unpriced")
_OF_SESSIONS = (*_USAGE, "input_tokens", "cached_tokens")
_OF_AGENTS = (*_USAGE, "runs", "model_seconds", "tool_seconds")

# A team's agents, found by stepping from each name to the next in the index. Given these, the database seeks
# to the period under each name. Without them it reads the team's whole history.
_AGENT_NAMES = """
    WITH RECURSIVE names (name) AS (
        SELECT MIN(agent) FROM agents_app_agentfigures WHERE team = %s
        UNION ALL
        SELECT (SELECT MIN(agent) FROM agents_app_agentfigures WHERE team = %s AND agent > name)
        FROM names WHERE name IS NOT NULL
    ) SELECT name FROM names
"""


class JoinedByCommas(Aggregate):
    function = "STRING_AGG"
    template = "%(function)s(%(expressions)s, ',')"
    output_field = TextField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(compiler, connection, function="GROUP_CONCAT", **context)


@dataclass(frozen=True)
class Totals:
    """The figures of some sessions, or of one agent in them."""

    sessions: int = 0
    with_problem: int = 0  # sessions
    model_calls: int = 0
    tokens: int = 0
    cost: float = 0  # of the calls whose price is known
    unpriced: int = 0  # sessions with a call whose price is not known
    times: str | None = None  # see `pack_times`

    input_tokens: int = 0  # These two are for sessions only.
    cached_tokens: int = 0

    runs: int = 0  # These three are for agents only.
    model_seconds: float = 0
    tool_seconds: float = 0

    @classmethod
    def of_sessions(cls, parts: Sequence[dict[str, Any]]) -> Self:
        sums = {
            name: sum(part[name] for part in parts) for name in ("sessions", "with_problem", *_OF_SESSIONS)
        }
        return cls(**sums, times=",".join(part["times"] for part in parts if part["times"]))

    @property
    def problem_share(self) -> float:
        return min(1, self.with_problem / self.sessions) if self.sessions else 0

    @property
    def median(self) -> float | None:
        return self.percentile(50)

    @property
    def p95(self) -> float | None:
        return self.percentile(95)

    def percentile(self, percent: float) -> float | None:
        """Interpolated between the two nearest times, as spreadsheets do. None if there are no times."""
        if not self.times:
            return None
        values, ranks = self._distribution
        rank, fraction = divmod((ranks[-1] - 1) * percent / 100, 1)
        lower, upper = (values[bisect_right(ranks, min(each, ranks[-1] - 1))] for each in (rank, rank + 1))
        return lower + (upper - lower) * fraction

    @cached_property
    def _distribution(self) -> tuple[list[float], list[int]]:
        """The distinct times in order, and for each the number of times that are no longer."""
        counts = Counter((self.times or "").split(","))
        ordered = sorted(counts, key=float)
        return list(map(float, ordered)), list(accumulate(map(counts.__getitem__, ordered)))


@dataclass(frozen=True)
class Breakdown:
    whole: Totals
    over_time: list[Totals]  # for each hour or day of the period
    groups: dict[int, Totals]  # by the number of one team's version, or by the id of each team


def of_sessions(period: Period, team: int | None) -> Breakdown:
    """Add up the sessions of one team, or of all, in two queries."""
    group, index = "version" if team else "team", period.index_of_start()
    cells = _add_up(period.rows(SessionFigures, team).values(group, index=index), _OF_SESSIONS)
    problems = period.rows(Problem, team).values_list(group, index).annotate(Count("session", distinct=True))
    with_problem = {(key, position): count for key, position, count in problems}
    by_index, by_group = defaultdict(list), defaultdict(list)
    for cell in cells:
        cell["with_problem"] = with_problem.get((cell[group], cell["index"]), 0)
        by_index[cell["index"]].append(cell)
        by_group[cell[group]].append(cell)
    return Breakdown(
        Totals.of_sessions(cells),
        [Totals.of_sessions(by_index[position]) for position in range(len(period))],
        {key: Totals.of_sessions(parts) for key, parts in by_group.items()},
    )


def count_users(period: Period, team: int | None) -> int:
    """Count the end users and chat users who began a session."""
    rows = period.rows(SessionFigures, team).filter(user__isnull=False)
    return rows.values("user").distinct().count()  # PostgreSQL would sort for a COUNT(DISTINCT …).


def by_agent(period: Period, team: int) -> dict[str, Totals]:
    """Add up what each agent of a team did, in two queries."""
    rows = period.rows(AgentFigures, team).filter(agent__in=RawSQL(_AGENT_NAMES, [team, team]))
    problems = dict(period.rows(Problem, team).values_list("agent").annotate(Count("session", distinct=True)))
    found = {sums.pop("agent"): sums for sums in _add_up(rows.values("agent"), _OF_AGENTS)}
    return {agent: Totals(**sums, with_problem=problems.get(agent, 0)) for agent, sums in found.items()}


def _add_up(groups: Any, columns: Sequence[str]) -> list[dict[str, Any]]:
    sums = {column: Sum(column) for column in columns}
    return list(groups.annotate(sessions=Count("*"), times=JoinedByCommas("times"), **sums))
