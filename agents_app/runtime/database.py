"""How the runtime reaches the database: one writer thread per process, and a few readers.

The writer commits together whatever queued during its last commit. That makes a durable append cheap
under load, and lets hundreds of sessions share one connection. Large writes are kept out of those batches.

A job runs a second time if another job rolls their transaction back, so it must be safe to repeat.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db import IntegrityError, InterfaceError, InternalError, OperationalError, connection, transaction
from django.db.models import QuerySet

from agents_app.adapters.tools import threads
from agents_app.runtime import disk

T = TypeVar("T")

# The errors that mean an outage and not a bug. PostgreSQL raises InternalError for a transaction that it
# ended while this process was frozen, and when the server has become a read-only replica.
UNAVAILABLE = (OperationalError, InterfaceError, InternalError)
DELETE_BATCH_SIZE = 500


@dataclass(eq=False)
class _Job:
    session: str
    run: Callable[[], Any]
    future: Future[Any] = field(default_factory=Future)


_writer = ThreadPoolExecutor(1, "writer")
_large_writer = ThreadPoolExecutor(1, "large-writer")
_readers = ThreadPoolExecutor(4, "reader")
_queue: list[_Job] = []
_queue_lock = threading.Lock()


def write(job: Callable[[], T], session: object = None, *, is_large: bool = False) -> T:
    """Run `job` atomically and return once it is committed. `session` is the id of the row that it locks."""
    if connection.in_atomic_block:
        # The writer would wait for the caller's own lock, and could not see its rows.
        with transaction.atomic():
            return job()
    release()  # Otherwise callers waiting here could hold the whole pool and leave the writer none.
    return _submit(job, session, is_large).result()


async def awrite(job: Callable[[], T], session: object = None, *, is_large: bool = False) -> T:
    return await asyncio.wrap_future(_submit(threads.for_asyncio(job), session, is_large))


def delete_in_batches(rows: QuerySet[Any]) -> None:
    """Delete any number of small rows, in commits that keep no session waiting for long."""
    while batch := list(rows.values_list("pk", flat=True)[:DELETE_BATCH_SIZE]):
        write(rows.filter(pk__in=batch).delete, is_large=True)


async def aread(query: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_readers.submit(connected()(threads.for_asyncio(query))))


def on_own_thread(job: Callable[[], T]) -> Future[T]:
    """Start a job that makes queries and may take minutes, as parsing does. It would hold up a reader."""

    def run() -> T:
        with closing(connection):
            return job()

    return threads.start(run)


@contextmanager
def connected() -> Iterator[None]:
    """Release the thread's connection afterwards, so that a long-lived thread does not hoard it."""
    try:
        yield
    finally:
        release()


def release() -> None:
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()  # This returns it to the pool, which replaces it if the server restarted.


def _submit(run: Callable[[], T], session: object, is_large: bool) -> Future[T]:
    job = _Job(str(session or ""), run)
    if is_large:
        _large_writer.submit(_commit_large, job)
        return job.future
    with _queue_lock:
        _queue.append(job)
        if len(_queue) == 1:
            _writer.submit(_commit_queue)
    return job.future


def _commit_large(job: _Job) -> None:
    if not job.future.set_running_or_notify_cancel():
        return
    if connection.vendor == "postgresql":
        _commit([job])
    else:
        # SQLite has one write lock. Waiting here lets a batch of small jobs pass between any two large ones.
        _writer.submit(_commit, [job]).result()


def _commit_queue() -> None:
    with _queue_lock:
        batch = [job for job in _queue if job.future.set_running_or_notify_cancel()]
        _queue.clear()
    # Every process locks sessions in the same order, so two batches cannot deadlock on them.
    batch.sort(key=lambda job: (not job.session, job.session))
    while batch:
        batch = _commit(batch)


def _commit(batch: list[_Job]) -> list[_Job]:
    """Run the jobs in one transaction and resolve their futures. Return those undone by another's failure."""
    results: list[Any] = []
    running: _Job | None = None
    try:
        with connected(), transaction.atomic():
            for running in batch:
                results.append(running.run() if len(batch) == 1 else _attempt(running))
            running = None
    except Exception as error:
        if running:
            running.future.set_exception(error)
            return [job for job in batch if job is not running]
        if len(batch) > 1 and (isinstance(error, IntegrityError) or disk.is_cause_of(error)):
            # The error does not say whose rows were refused, so commit each job alone.
            return [undone for job in batch for undone in _commit([job])]
        # With a lost connection the commit may have happened, so no job may run again.
        results = [error] * len(batch)
    for job, result in zip(batch, results, strict=True):
        if isinstance(result, Exception):
            job.future.set_exception(result)
        else:
            job.future.set_result(result)
    return []


def _attempt(job: _Job) -> Any:
    """Run a job in a savepoint, and return its result or its exception."""
    try:
        with transaction.atomic():
            return job.run()
    except Exception as error:
        if connection.needs_rollback:
            raise  # The transaction is gone, with the earlier jobs in it.
        return error
