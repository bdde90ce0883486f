"""The folded logs of recent sessions, so that the cost of a turn does not grow with a session's age.

A log is lent to one user at a time. Whoever finds it gone folds a second copy.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import UUID

from cachetools import LRUCache

from agents_app.models import Session
from agents_app.runtime.sessions.store import Log

BUDGET = 50_000_000  # bytes, roughly
BYTES_PER_SESSION = 500_000  # More than it takes, so that under 100 are kept: a short log is quick to fold.
BYTES_PER_EVENT = 1_000


def _weight(log: Log) -> int:
    return BYTES_PER_SESSION + BYTES_PER_EVENT * log.state.seq + log.size


_logs: LRUCache[UUID, Log] = LRUCache(BUDGET, getsizeof=_weight)
_lock = threading.Lock()


def take(session_id: UUID) -> Log:
    """The session's log, up to date. Raises Session.DoesNotExist and Unreadable."""
    with _lock:
        log = _logs.pop(session_id, None)
    log = log or Log(Session.objects.select_related("version").defer("state").get(pk=session_id))
    log.catch_up()
    return log


def put_back(log: Log) -> None:
    if log.unsaved:
        return
    with _lock, suppress(ValueError):  # raised for a log that is larger than the whole budget
        _logs[log.session.pk] = log


def forget(session_id: UUID) -> None:
    with _lock:
        _logs.pop(session_id, None)


@contextmanager
def borrow(session_id: UUID) -> Iterator[Log]:
    log = take(session_id)
    try:
        yield log
    finally:
        put_back(log)
