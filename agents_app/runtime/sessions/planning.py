"""Steering SQLite's query planner, which has no statistics to go by. PostgreSQL chooses well by itself.

There are two ways to list the sessions that match. If few do, it is quickest to fetch those and sort them.
If many do, it is quickest to go through all sessions in order, because a page is soon full. Left alone,
SQLite always fetches and sorts.
"""

from typing import Any

from django.db import connection
from django.db.models import Exists, Func, OuterRef, Q, QuerySet

MANY_ROWS = 5_000


class Unindexed(Func):
    """A column that SQLite must only test, and not look rows up by."""

    template = "%(expressions)s"

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="+%(expressions)s", **extra)


def is_needed() -> bool:
    return connection.vendor == "sqlite"


def are_few(rows: QuerySet[Any]) -> bool:
    return not rows.order_by()[MANY_ROWS:].exists()


def having(rows: QuerySet[Any]) -> Q:
    """Match the sessions that have one of these rows."""
    if is_needed() and are_few(rows):
        return Q(pk__in=rows.values("session"))
    return Q(Exists(rows.filter(session=OuterRef("pk"))))
