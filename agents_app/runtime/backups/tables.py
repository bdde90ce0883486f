"""Dumping and loading rows, using the models that the migrations describe and not the current ones.

That lets a new release back up a database before migrating it, and restore an old backup.
"""

import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from zipfile import ZipFile

from django.apps import apps
from django.core.exceptions import ValidationError
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from agents_app.models import Worker as WorkerRow
from agents_app.models import secrets
from agents_app.runtime.backups.errors import BackupError
from agents_app.runtime.worker import heartbeats

APP = "agents_app"
TRANSIENT_TABLES = {"worker", "signinattempt", "throttle", "callslot"}
TRANSIENT_TABLES |= {"skillindex", "skillindexpart"}  # They are made again from the skills.
TRANSIENT_TABLES |= {"checkpoint"}  # A session does without, and gets one again when its next turn ends.
# The tables that a restore replaces only with --replace, each with its label for the operator.
USER_DATA = {
    "team": "teams",
    "skill": "skills",
    "tool": "tools",
    "mcpserver": "MCP servers",
    "session": "sessions",
    "person": "accounts",
    "connection": "connections",
}
BATCH_SIZE = 200
LARGE_ROWS = {"blob", "extraction"}  # A row may hold 20 MB, so these tables go one row at a time.

Table = type[models.Model]


def dump(archive: ZipFile) -> tuple[list[str], dict[str, int]]:
    """Write every table. Return the applied migrations, and the number of rows in each table."""
    counts = {}
    with _snapshot():
        applied = sorted(
            name for app, name in MigrationRecorder(connection).applied_migrations() if app == APP
        )
        if not applied:
            raise BackupError(
                "This database holds nothing of Retinue's. Check RETINUE_DATA_DIR and DATABASE_URL."
            )
        if not are_known(applied):
            raise BackupError("A later release has migrated this database. Back it up with that release.")
        for name, table in _tables(applied).items():
            rows = table._base_manager.order_by("pk").values(
                *(field.attname for field in table._meta.concrete_fields)
            )
            counts[name] = 0
            with archive.open(f"tables/{name}.jsonl", "w", force_zip64=True) as file:
                for row in rows.iterator(_batch_size(table)):
                    file.write(json.dumps(row, default=_as_text).encode() + b"\n")
                    counts[name] += 1
    return applied, counts


def are_known(migrations: Iterable[str]) -> bool:
    nodes = MigrationLoader(None, replace_migrations=False).graph.nodes
    return all((APP, name) in nodes for name in migrations)


def in_use() -> list[str]:
    """Return a label for each kind of user data that the database holds."""
    existing = connection.introspection.table_names()
    tables = {label: apps.get_model(APP, name) for name, label in USER_DATA.items()}
    return [
        label
        for label, table in tables.items()
        if table._meta.db_table in existing and table._base_manager.exists()
    ]


def live_processes() -> list[str]:
    has_table = WorkerRow._meta.db_table in connection.introspection.table_names()
    return sorted(heartbeats.alive()) if has_table else []


@contextmanager
def loading(
    archive: ZipFile, migrations: list[str], counts: dict[str, int], secret_key: str | None
) -> Iterator[None]:
    """Replace all of Retinue's tables and migrate them, in one transaction that the block is part of."""
    tables = _tables(migrations)
    try:
        # SQLite changes tables only with its checks off, and cannot turn them off inside a transaction.
        with connection.constraint_checks_disabled(), _long_transaction():
            _drop_tables()
            executor = MigrationExecutor(connection)
            executor.migrate(_targets(executor.loader, migrations))
            _on_postgresql("SET CONSTRAINTS ALL DEFERRED")  # Adding a foreign key made checks immediate.
            for name, table in tables.items():
                loaded = _insert(table, _read(archive, f"tables/{name}.jsonl", table, secret_key))
                if loaded != counts[name]:
                    raise BackupError(
                        f"It is damaged: {name} has {loaded:,} rows, and should have {counts[name]:,}."
                    )
            connection.check_constraints()
            with connection.cursor() as cursor:
                for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
                    cursor.execute(statement)
            executor = MigrationExecutor(connection)
            executor.migrate(executor.loader.graph.leaf_nodes(APP))
            yield
    except (ValueError, IntegrityError, DataError) as error:
        raise BackupError(f"Its rows cannot be stored: {error}") from None


def _targets(loader: MigrationLoader, migrations: list[str]) -> list[tuple[str, str]]:
    """Return the nodes to migrate to. Data from before the squashed migration needs those that it hides."""
    named = [(APP, name) for name in migrations]
    if visible := [node for node in named if node in loader.graph.nodes]:
        return visible
    loader.replace_migrations = False  # type: ignore[attr-defined]  # The stubs lack it.
    loader.build_graph()
    return named


def _tables(migrations: list[str]) -> dict[str, Table]:
    loader = MigrationLoader(None)
    state = loader.project_state(_targets(loader, migrations))
    found = state.apps.get_app_config(APP).get_models(include_auto_created=True)
    return {name: table for table in found if (name := str(table._meta.model_name)) not in TRANSIENT_TABLES}


@contextmanager
def _snapshot() -> Iterator[None]:
    """Read the whole database as of one instant, without blocking writers."""
    if connection.vendor == "postgresql":
        with _long_transaction():
            _on_postgresql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock.
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


@contextmanager
def _long_transaction() -> Iterator[None]:
    """Open a transaction that PostgreSQL does not end for being idle."""
    with transaction.atomic():
        _on_postgresql("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield


def _on_postgresql(statement: str) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(statement)


def _drop_tables() -> None:
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        for name in connection.introspection.table_names():
            if name.startswith(f"{APP}_"):
                # Dropping an FTS5 table also drops the tables that it keeps its data in.
                cursor.execute(f"DROP TABLE IF EXISTS {connection.ops.quote_name(name)}{cascade}")
    if (recorder := MigrationRecorder(connection)).has_table():
        recorder.migration_qs.filter(app=APP).delete()


def _insert(table: Table, instances: Iterator[models.Model]) -> int:
    for field in table._meta.concrete_fields:
        if isinstance(field, models.DateField):  # Safe to change: this is the migrations' own copy.
            field.auto_now = field.auto_now_add = False
    count = 0
    while batch := list(islice(instances, _batch_size(table))):
        count += len(table._base_manager.bulk_create(batch))
    return count


def _batch_size(table: Table) -> int:
    return 1 if table._meta.model_name in LARGE_ROWS else BATCH_SIZE


def _read(archive: ZipFile, path: str, table: Table, secret_key: str | None) -> Iterator[models.Model]:
    with archive.open(path) as file:
        for number, line in enumerate(file, 1):
            try:
                if line.strip():
                    yield _instance(table, json.loads(line), secret_key)
            except (ValueError, TypeError, ValidationError) as error:
                cause = "This is not JSON" if isinstance(error, json.JSONDecodeError) else error
                raise BackupError(f"It is damaged in {path}, line {number}: {cause}.") from None


def _instance(table: Table, row: dict[str, Any], secret_key: str | None) -> models.Model:
    fields = {field.attname: field for field in table._meta.concrete_fields}
    if mismatched := set(row) ^ set(fields):  # Django would fill a missing one with its default.
        raise ValueError(f"These columns are missing or unknown: {', '.join(sorted(mismatched))}")
    for name, value in row.items():
        row[name] = fields[name].to_python(value)
        if secret_key and name in secrets.COLUMNS:
            row[name] = secrets.reseal(value, secret_key)
    return table(**row)


def _as_text(value: object) -> str:
    """Serialise a value in the form that its field's `to_python` reads back."""
    return b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)
