"""How the runtime reaches the database: one writer thread per process, and a few readers.

The writer commits together whatever queued during its last commit. That makes a durable append cheap
under load, and lets hundreds of sessions share one connection.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db import InterfaceError, InternalError, OperationalError, connection, transaction

T = TypeVar("T")

# What an outage raises, as against a fault of ours. InternalError is PostgreSQL's word for a transaction
# that it ended while this process was frozen, and for a server that has become a read-only replica.
UNAVAILABLE = (OperationalError, InterfaceError, InternalError)


@dataclass
class _Job:
    session: str
    run: Callable[[], Any]
    future: Future[Any] = field(default_factory=Future)


_writer = ThreadPoolExecutor(1, "writer")
_readers = ThreadPoolExecutor(4, "reader")
_queue: list[_Job] = []
_queue_lock = threading.Lock()


def write(job: Callable[[], T], session: object = None) -> T:
    """Run `job` atomically and return once it is committed. `session` is the id of the row that it locks."""
    if connection.in_atomic_block:
        # The writer would wait for the caller's own lock, and could not see its rows.
        with transaction.atomic():
            return job()
    release()  # Or callers that wait here could hold the whole pool, and leave the writer none.
    return _submit(job, session).result()


async def awrite(job: Callable[[], T], session: object = None) -> T:
    return await asyncio.wrap_future(_submit(job, session))


async def aread(query: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_readers.submit(_connected()(query)))


def _submit(run: Callable[[], T], session: object) -> Future[T]:
    job = _Job(str(session or ""), run)
    with _queue_lock:
        _queue.append(job)
        if len(_queue) == 1:
            _writer.submit(_commit_queue)
    return job.future


def _commit_queue() -> None:
    with _queue_lock:
        batch = [job for job in _queue if job.future.set_running_or_notify_cancel()]
        _queue.clear()
    if not batch:
        return
    # Every process locks sessions in the same order, so two batches cannot deadlock on them.
    batch.sort(key=lambda job: (not job.session, job.session))
    try:
        with _connected(), transaction.atomic():
            results = [batch[0].run()] if len(batch) == 1 else [_attempt(job) for job in batch]
    except Exception as error:
        results = [error] * len(batch)
    for job, result in zip(batch, results, strict=True):
        if isinstance(result, Exception):
            job.future.set_exception(result)
        else:
            job.future.set_result(result)


def _attempt(job: _Job) -> Any:
    try:
        with transaction.atomic():
            return job.run()
    except Exception as error:
        if connection.needs_rollback:
            raise  # The transaction is gone, with the earlier jobs in it.
        return error


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    finally:
        release()


def release() -> None:
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()  # Back to the pool, which replaces it if the server has restarted.
