"""Storing bytes once by their hash, and deleting them together with the last row that uses them.

A row uses a blob through a foreign key with `on_delete=PROTECT`. Nothing else has to know of such a table.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from hashlib import sha256
from typing import Any

from django.db import connection
from django.db.models import PROTECT, Exists, ForeignKey, ManyToOneRel, Model, OuterRef
from django.db.models.functions import Length
from django.db.models.signals import post_delete

from agents_app.models import Blob

LOCK_ID = 0x626C6F62  # "blob"; PostgreSQL names an advisory lock by a number
BATCH_SIZE = 500  # hashes in one query
INSERT_BYTES = 4_000_000  # PostgreSQL ends a transaction that idles while a huge insert is built.
LARGE_BYTES = 1_000_000

# A connection to PostgreSQL keeps a buffer for the largest row that it has ever read. The `||` makes the
# server decompress the data once, and not again for each piece.
_READ_IN_ROWS = f"""
WITH whole AS MATERIALIZED (SELECT data || '' AS data FROM {Blob._meta.db_table} WHERE hash = %(hash)s)
SELECT start, substring(data FROM start FOR %(size)s)
FROM whole, generate_series(1, greatest(length(data), 1), %(size)s) AS start
"""


def hash_of(data: bytes) -> str:
    return sha256(data).hexdigest()


def store(contents: Mapping[str, bytes]) -> None:
    """Store the contents that are new, by hash. Call this in the transaction that stores their uses."""
    if not contents:
        return
    stored = hold(contents)
    batch, size = list[Blob](), 0
    for digest in (each for each in contents if each not in stored):
        if len(data := contents[digest]) >= LARGE_BYTES:
            _insert_large(digest, data)
            continue
        batch.append(Blob(hash=digest, data=data))
        if (size := size + len(data)) >= INSERT_BYTES:
            Blob.objects.bulk_create(batch)
            batch, size = [], 0
    Blob.objects.bulk_create(batch, BATCH_SIZE)


def hold(hashes: Iterable[str]) -> dict[str, int]:
    """Like `sizes_of`, and none of those blobs is deleted before this transaction ends."""
    _lock()
    return sizes_of(hashes)


def sizes_of(hashes: Iterable[str]) -> dict[str, int]:
    """The size of each of these that is stored, by its hash."""
    wanted = list(hashes)
    batches = (wanted[start : start + BATCH_SIZE] for start in range(0, len(wanted), BATCH_SIZE))
    rows = Blob.objects.values_list("pk", Length("data"))
    return {digest: size for batch in batches for digest, size in rows.filter(pk__in=batch)}


def read(digest: str) -> bytes:
    """Raises Blob.DoesNotExist."""
    if connection.vendor != "postgresql":
        return bytes(Blob.objects.values_list("data", flat=True).get(pk=digest))
    with connection.cursor() as cursor:
        cursor.execute(_READ_IN_ROWS, {"hash": digest, "size": LARGE_BYTES})
        if not (rows := sorted(cursor.fetchall())):
            raise Blob.DoesNotExist
    return b"".join(piece for _, piece in rows)


def free_on_delete() -> None:
    """Have every deletion of a use, however it cascades, delete the blob if that was its last."""
    for use in _uses():
        post_delete.connect(_free, sender=use.model)


def _insert_large(digest: str, data: bytes) -> None:
    """As a parameter of an INSERT, the data would be copied several times, and SQLite would keep one copy."""
    table = Blob._meta.db_table
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {table} (hash, data) FROM STDIN (FORMAT BINARY)") as copy:
                copy.write_row((digest, data))
        else:
            cursor.execute(f"INSERT INTO {table} (hash, data) VALUES (%s, zeroblob(%s))", [digest, len(data)])
            with connection.connection.blobopen(table, "data", cursor.lastrowid) as blob:
                blob.write(data)


def _free(sender: type[Model], instance: Model, **signal: Any) -> None:
    if not (
        hashes := [h for use in _uses() if use.model is sender and (h := getattr(instance, use.attname))]
    ):
        return
    _lock()
    in_use = (Exists(use.model._base_manager.filter(**{use.attname: OuterRef("pk")})) for use in _uses())
    Blob.objects.filter(*(~each for each in in_use), pk__in=hashes).only("pk").delete()


@cache
def _uses() -> "list[ForeignKey[Any, Any]]":
    relations = (
        each for each in Blob._meta.get_fields(include_hidden=True) if isinstance(each, ManyToOneRel)
    )
    return [relation.field for relation in relations if relation.on_delete is PROTECT]


def _lock() -> None:
    """Let one transaction at a time store or free blobs. SQLite's own write lock does that already.

    Otherwise one could find a blob stored just as another finds it unused. Locks on rows would not cover
    a blob that is still being inserted, and two deletions could take them in opposite orders.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK_ID])
