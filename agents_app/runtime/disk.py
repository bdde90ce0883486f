"""Telling a full disk from other database failures."""

import errno
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools.func import ttl_cache
from django.conf import settings
from django.db import DatabaseError, connection, transaction

FULL = "The server’s disk is full, so nothing more can be stored."
REMEDY = "Make room on the disk that holds the database. Sessions then go on by themselves."

PROBE_KILOBYTES = 256
PROBE_WAIT_MS = 200
# SQLite reports a quota or a file-size limit as a failed write, and no room for its index as a failed resize.
_SQLITE_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
_POSTGRESQL_CODE = "53100"  # psycopg's DiskFull, which is not worth importing its driver for on SQLite


def is_cause_of(error: BaseException | None) -> bool:
    """Whether this error, or one that led to it, came from a lack of disk space."""
    match error:
        case None:
            return False
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return True
        case Exception() if getattr(error, "sqlstate", None) == _POSTGRESQL_CODE:
            return True
        case sqlite3.Error() if getattr(error, "sqlite_errorcode", None) in _SQLITE_CODES:
            return True
    return is_cause_of(error.__cause__ or error.__context__)


def is_full() -> bool:
    """Whether the database has no room to grow. Raises DatabaseError if it cannot be used at all."""
    if connection.vendor == "sqlite" and shutil.disk_usage(settings.DATA_DIR).free < PROBE_KILOBYTES * 1000:
        return True
    return _refuses_new_rows()


@ttl_cache(ttl=1)  # /healthz calls this, and anyone may request it as often as they like.
def _refuses_new_rows() -> bool:
    """Try a write, which alone detects a quota or a remote disk. A new table cannot reuse freed space."""
    table = f"retinue_probe_{secrets.token_hex(4)}"
    rows = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {PROBE_KILOBYTES})"
    try:
        with _without_waiting(), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(f"CREATE TABLE {table} AS {rows} SELECT '{'x' * 1000}' AS filler FROM n")
            cursor.execute(f"DROP TABLE {table}")
    except DatabaseError as error:
        if is_cause_of(error):
            return True
        if getattr(error.__cause__, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY:
            raise
    return False


@contextmanager
def _without_waiting() -> Iterator[None]:
    """Shorten the wait for SQLite's one write lock, so that a health check never waits for an import."""
    if connection.vendor != "sqlite":
        yield
        return
    with connection.cursor() as cursor:
        [usual] = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {PROBE_WAIT_MS}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")
