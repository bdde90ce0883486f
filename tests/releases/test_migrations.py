"""A new database is made by the squashed migration, and an older one goes through those that it replaces."""

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from agents_app.runtime.backups import archives, tables
from dashboard.management.base import has_migrations_to_run, migrate

# What Django's introspection leaves out: triggers, and the expressions and conditions of indexes.
DEFINITIONS = {
    "sqlite": "SELECT sql FROM sqlite_master WHERE tbl_name = %s AND type != 'table' AND sql IS NOT NULL",
    "postgresql": "SELECT indexdef FROM pg_indexes WHERE tablename = %s",
}


def schema():
    """Without the order of columns and the names that a database gives constraints, which may differ."""
    look, found = connection.introspection, {}
    with connection.cursor() as cursor:
        for table in look.table_names(cursor):
            constraints = look.get_constraints(cursor, table).values()
            cursor.execute(DEFINITIONS[connection.vendor], [table])
            found[table] = {
                "definitions": sorted(cursor.fetchall()),
                "columns": sorted(map(repr, look.get_table_description(cursor, table))),
                "constraints": sorted(map(repr, constraints)),
            }
    return found


@pytest.fixture
def empty(transactional_db):
    with connection.constraint_checks_disabled():
        tables._drop_tables()
    yield
    migrate()


def test_the_migrations_describe_the_models(db):
    call_command("makemigrations", "--check", "--dry-run", verbosity=0)


def test_a_backup_from_between_releases_is_migrated_to_the_schema_of_a_new_database(empty, tmp_path):
    executor = MigrationExecutor(connection)
    executor.migrate(tables._targets(executor.loader, ["0003_builder"]))
    assert archives.write(tmp_path / "old.zip").migrations[-1] == "0003_builder"
    archives.restore(tmp_path / "old.zip")
    assert not has_migrations_to_run()
    upgraded = schema()

    with connection.constraint_checks_disabled():
        tables._drop_tables()
    executor = MigrationExecutor(connection)
    assert executor.migration_plan(executor.loader.graph.leaf_nodes("agents_app"))[0][0].replaces
    migrate()
    assert "agents_app_searchsegment" in upgraded
    assert schema() == upgraded


def test_a_migration_that_is_interrupted_before_it_is_recorded_can_run_again(empty, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(MigrationRecorder, "record_applied", interrupt)
        with pytest.raises(KeyboardInterrupt):
            migrate()
    migrate()
    assert not has_migrations_to_run()
