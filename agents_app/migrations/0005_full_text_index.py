"""Each database's own full-text index over `SearchSegment.terms`, which Django's models cannot describe.

SQLite drops a table's triggers when it rebuilds the table, so a later migration that alters `SearchSegment`
must create them again.
"""

from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.migrations.state import StateApps

TABLE = "agents_app_searchsegment"
# Both engines are given finished terms, so neither splits, stems or folds them in a way of its own.
FULL_TEXT_INDEX = {
    "sqlite": [
        f"""CREATE VIRTUAL TABLE {TABLE}_fts USING fts5(
            terms, content={TABLE}, content_rowid=id,
            tokenize="ascii tokenchars '_'", detail=none, columnsize=0
        )""",
        f"""CREATE TRIGGER {TABLE}_added AFTER INSERT ON {TABLE} BEGIN
            INSERT INTO {TABLE}_fts (rowid, terms) VALUES (new.id, new.terms);
        END""",
        f"""CREATE TRIGGER {TABLE}_deleted AFTER DELETE ON {TABLE} BEGIN
            INSERT INTO {TABLE}_fts ({TABLE}_fts, rowid, terms) VALUES ('delete', old.id, old.terms);
        END""",
    ],
    "postgresql": [
        f"""ALTER TABLE {TABLE} ADD COLUMN vector tsvector
            GENERATED ALWAYS AS (array_to_tsvector(string_to_array(rtrim(terms), ' '))) STORED""",
        # Every search reads the whole list of pending entries, so it is kept short.
        f"CREATE INDEX segments_by_term ON {TABLE} USING gin (vector) WITH (gin_pending_list_limit = 512)",
    ],
}


def create_full_text_index(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    for statement in FULL_TEXT_INDEX[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


def drop_full_text_index(apps: StateApps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """The triggers and PostgreSQL's column go with the table."""
    schema_editor.execute(f"DROP TABLE IF EXISTS {TABLE}_fts")


class Migration(migrations.Migration):
    dependencies = [("agents_app", "0004_finding_sessions_and_evals")]

    operations = [migrations.RunPython(create_full_text_index, drop_full_text_index)]
