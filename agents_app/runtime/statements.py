"""The statements that every turn runs, turned into SQL once.

Django takes several times as long to build and compile a small query as the database takes to run it. So the
few queries that run for every append are still written as querysets, but compiled only on their first use.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache, wraps
from typing import Any, NamedTuple, ParamSpec
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.sql import UpdateQuery

P = ParamSpec("P")


class _Parameter(Expression):
    """Stands for the argument at this position while a statement is compiled."""

    def __init__(self, position: int) -> None:
        super().__init__(Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        return "%s", [self]


class _Statement(NamedTuple):
    sql: str
    parameters: Sequence[Any]  # constants, and a `_Parameter` for each argument

    def bound_to(self, arguments: Sequence[Any]) -> tuple[str, list[Any]]:
        return self.sql, [
            _adapted(arguments[each.position]) if isinstance(each, _Parameter) else each
            for each in self.parameters
        ]


def compiled(build: Callable[P, QuerySet[Any, Any]]) -> Callable[P, list[tuple[Any, ...]]]:
    """Decorate a function that returns a `values_list`, so that it returns that query's rows.

    The function runs once, with placeholders, so it may only pass its arguments to filters. The rows are as
    the database driver gives them: no field converts its values.
    """

    @cache
    def statement(count: int) -> _Statement:
        query = build(*map(_Parameter, range(count))).query  # type: ignore[call-arg, arg-type]
        return _Statement(*query.sql_with_params())

    @wraps(build)
    def fetch(*arguments: Any) -> list[tuple[Any, ...]]:
        with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
            cursor.execute(*statement(len(arguments)).bound_to(arguments))
            return list(cursor.fetchall())

    return fetch  # type: ignore[return-value]


def update(model: type[Model], where: Mapping[str, Any], values: Mapping[str, Any]) -> int:
    """Like `filter(**where).update(**values)`, but JSON is given as text. Expressions must be constants."""
    shape = tuple((name, value if isinstance(value, Expression) else None) for name, value in values.items())
    statement = _update(model, tuple(where), shape)
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(*statement.bound_to([*where.values(), *values.values()]))
        return int(cursor.rowcount)


def insert(rows: Sequence[Model], replacing: Sequence[str] = ()) -> None:
    """Like `bulk_create`, in one statement and setting no ids. A row replaces its equal in `replacing`."""
    fields, start, end = _insert(type(rows[0]), tuple(replacing))
    one_row = f"({', '.join(['%s'] * len(fields))})"
    values = [_adapted(field.get_prep_value(getattr(row, field.attname))) for row in rows for field in fields]
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        cursor.execute(f"{start} VALUES {', '.join([one_row] * len(rows))} {end}", values)


@cache
def _update(
    model: type[Model], where: tuple[str, ...], values: tuple[tuple[str, Expression | None], ...]
) -> _Statement:
    rows = model._base_manager.filter(**{name: _Parameter(position) for position, name in enumerate(where)})
    query = rows.query.chain(UpdateQuery)
    assert isinstance(query, UpdateQuery)
    query.add_update_values(
        {name: fixed or _Parameter(position) for position, (name, fixed) in enumerate(values, len(where))}
    )
    return _Statement(*query.sql_with_params())


@cache
def _insert(model: type[Model], key: tuple[str, ...]) -> tuple[list[Field[Any, Any]], str, str]:
    """The fields to insert, and the SQL that goes before and after their values."""
    quote = connections[DEFAULT_DB_ALIAS].ops.quote_name
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    columns = {field.name: quote(str(field.column)) for field in fields}
    start = f"INSERT INTO {quote(model._meta.db_table)} ({', '.join(columns.values())})"
    if not key:
        return fields, start, ""
    changes = ", ".join(
        f"{column} = EXCLUDED.{column}" for name, column in columns.items() if name not in key
    )
    return fields, start, f"ON CONFLICT ({', '.join(columns[name] for name in key)}) DO UPDATE SET {changes}"


def _adapted(value: Any) -> Any:
    """SQLite has no type for a UUID or a time, so Django stores them as text."""
    if not isinstance(value, UUID | datetime):
        return value
    connection = connections[DEFAULT_DB_ALIAS]
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    return value if connection.features.has_native_uuid_field else value.hex
