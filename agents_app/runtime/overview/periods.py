"""The periods that figures cover, cut into the reader's hours or days."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from itertools import groupby, pairwise
from typing import Self, TypeVar

from django.db.models import BigIntegerField, Case, F, QuerySet, When
from django.utils import timezone

from agents_app.models import Team
from agents_app.models.figures import SessionPart

Row = TypeVar("Row", bound=SessionPart)


@dataclass(frozen=True)
class Period:
    """Consecutive hours or days in the current time zone. The last is the one that is still going on."""

    edges: tuple[datetime, ...]  # where each begins, and where the last ends
    is_hourly: bool

    @classmethod
    def of_hours(cls, count: int, now: datetime) -> Self:
        # The steps are taken in UTC, where no hour is skipped or repeated.
        latest = timezone.localtime(now).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
        return cls(tuple(timezone.localtime(latest + timedelta(hours=n)) for n in range(1 - count, 2)), True)

    @classmethod
    def of_days(cls, count: int, now: datetime) -> Self:
        days = (timezone.localdate(now) + timedelta(n) for n in range(1 - count, 2))
        return cls(tuple(timezone.make_aware(datetime.combine(day, time.min)) for day in days), False)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def limits(self, index: int | None = None) -> dict[str, date]:
        """The `since` and `until` of a `SessionFilter`, for one hour or day or else for the whole period."""
        start, end = (self.edges[0], self.edges[-1]) if index is None else self.edges[index : index + 2]
        if self.is_hourly:
            return {"since": start, "until": end}
        return {"since": start.date(), "until": end.date() - timedelta(1)}

    def rows(self, model: type[Row], team: int | None) -> QuerySet[Row]:
        """The rows of the counted sessions that began in the period, of one team or of all."""
        rows = model._default_manager.filter(started__gte=self._seconds[0], started__lt=self._seconds[-1])
        # Naming every team lets the indexes that begin with the team serve all teams too.
        return rows.filter(team=team) if team else rows.filter(team__in=Team._base_manager.values("pk"))

    def index_of_start(self) -> Case:
        """The position of the hour or day in which a row's session began.

        Django's own TruncDate calls into Python for each row on SQLite. This only divides, once for each run
        of days that have the same length, so it is also right when the clocks change.
        """
        cases, first = [], 0
        for length, run in groupby(end - start for start, end in pairwise(self._seconds)):
            after = first + len(list(run))
            index = first + (F("started") - self._seconds[first]) / max(length, 1)
            cases.append(When(started__lt=self._seconds[after], then=index))
            first = after
        return Case(*cases, output_field=BigIntegerField())

    @cached_property
    def _seconds(self) -> list[int]:
        return [int(edge.timestamp()) for edge in self.edges]
