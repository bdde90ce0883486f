"""The base class of commands that use the database, and running migrations under a lock."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from agents_app.runtime import disk
from agents_app.runtime.sessions.store import Unreadable
from dashboard.management.output import printable

MIGRATION_LOCK = 0x52657469  # any number that all processes agree on


class DatabaseCommand(BaseCommand):
    """A command that brings the database up to date before it runs."""

    requires_system_checks = []
    migrates = True

    def execute(self, *args: Any, **options: Any) -> Any:
        with explain_database_errors():
            if self.migrates:
                migrate()
            return super().execute(*args, **options)


@contextmanager
def explain_database_errors() -> Iterator[None]:
    try:
        yield
    except Unreadable as error:
        raise CommandError(printable(str(error))) from error
    except (DatabaseError, OSError) as error:
        if disk.is_cause_of(error):
            raise CommandError(f"{disk.FULL} {disk.REMEDY}") from error
        if isinstance(error, OSError):
            raise
        cause = str(error).partition("\n")[0].rstrip(".")  # The rest quotes the statement.
        raise CommandError(f"The database cannot be used: {cause}. Try: retinue doctor") from error


def migrate() -> None:
    with migration_lock():
        if has_migrations_to_run():
            # One transaction, as Django records a migration only after committing it, and a kill could come
            # between. SQLite changes tables only with its checks off, and they must be turned off first.
            with connection.constraint_checks_disabled(), transaction.atomic():
                call_command("migrate", verbosity=0, skip_checks=True)


def has_migrations_to_run() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


@contextmanager
def migration_lock() -> Iterator[None]:
    """Let one process migrate at a time. Processes often start together, and Django takes no lock."""
    if connection.vendor != "postgresql":
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            yield
        return
    # The lock belongs to a transaction, since behind PgBouncer nothing else stays on one connection.
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [MIGRATION_LOCK])
            # PostgreSQL alters no table that has checks pending from an earlier migration.
            cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
        yield
