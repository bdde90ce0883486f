"""Heartbeats, which show which processes are alive. Each beats every second, renewing a worker's leases.

A heartbeat must never wait for a session's write. On PostgreSQL it is a row that nothing else locks. SQLite
has one write lock for all rows, so there it is the modification time of a file in the data folder.
"""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import Q
from django.db.models.functions import Now

from agents_app.models import Worker as WorkerRow

logger = logging.getLogger(__name__)

INTERVAL = 1.0
LIFETIME = timedelta(seconds=5)  # of one heartbeat
FORGOTTEN_AFTER = timedelta(hours=1)
GRACE = 2.5  # seconds for other processes to beat again, after an outage that may have silenced them all


def new_name(command: str = "") -> str:
    """Name this process. All but a cluster's workers include their command, as in `serve@HOST-PID-…`."""
    name = f"{socket.gethostname()[:100]}-{os.getpid()}-{secrets.token_hex(2)}"
    return f"{command}@{name}" if command else name


def alive() -> Iterable[str]:
    """Return the names of the live processes. On PostgreSQL this is a queryset, usable as a subquery."""
    if connection.vendor == "postgresql":
        return WorkerRow.objects.filter(seen__gt=Now() - LIFETIME).values_list("name", flat=True)
    return [path.name for path, age in _files() if age < LIFETIME]


def count() -> int:
    """Count the live workers. Without Redis, the web process is the only worker."""
    return sum("@" not in name for name in alive()) if settings.REDIS_URL else 1


def beat(name: str) -> None:
    if connection.vendor != "postgresql":
        _folder().mkdir(exist_ok=True)
        (_folder() / name).touch()
    elif not WorkerRow.objects.filter(name=name).update(seen=Now()):
        WorkerRow.objects.create(name=name, seen=Now())


def remove(name: str) -> None:
    """Remove this process's heartbeat, and the old ones of processes that were killed."""
    if connection.vendor == "postgresql":
        WorkerRow.objects.filter(Q(name=name) | Q(seen__lt=Now() - FORGOTTEN_AFTER)).delete()
        return
    for path, age in _files():
        if path.name == name or age > FORGOTTEN_AFTER:
            path.unlink(missing_ok=True)


class Heartbeat:
    """Beats on its own thread and database connection, except while `is_hung` returns True."""

    def __init__(self, name: str, is_hung: Callable[[], bool] = lambda: False) -> None:
        self._name, self._is_hung = name, is_hung
        self._latest: float | None = None
        self._steady_from = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="heartbeat", daemon=True)

    def start(self) -> None:
        self._latest = time.monotonic()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(INTERVAL)  # In an outage, the last heartbeat is left to expire.

    @property
    def is_steady(self) -> bool:
        """False during and just after an outage, when a missing heartbeat does not prove a process dead."""
        return not self._is_overdue() and time.monotonic() >= self._steady_from

    def _is_overdue(self) -> bool:
        return self._latest is not None and time.monotonic() - self._latest > GRACE

    def _run(self) -> None:
        while not self._stopping.is_set():
            if not self._is_hung():
                self._beat()
            self._stopping.wait(INTERVAL)
        with suppress(DatabaseError, OSError):  # The last heartbeat then expires by itself.
            remove(self._name)
        connection.close()

    def _beat(self) -> None:
        try:
            beat(self._name)
        except Exception as error:
            if not self._is_overdue():
                logger.warning("This process cannot record that it is alive: %s", error)
            connection.close()
            return
        if self._is_overdue():
            self._steady_from = time.monotonic() + GRACE
        if self._latest and (silence := time.monotonic() - self._latest) > LIFETIME.total_seconds():
            logger.warning("This process gave no heartbeat for %.0f s, and may have lost leases.", silence)
        self._latest = time.monotonic()


def _folder() -> Path:
    return Path(settings.DATA_DIR, "processes")


def _files() -> Iterator[tuple[Path, timedelta]]:
    for path in _folder().glob("*"):
        with suppress(FileNotFoundError):  # Its process has just exited.
            yield path, timedelta(seconds=time.time() - path.stat().st_mtime)
