"""Enforcing a connection's cap on concurrent calls across all processes.

A call inserts a numbered row in the database, and runs once fewer rows than the cap are ahead of it. Only the
first waiting call of each process has a row, so the table stays small and processes take turns.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import UUID, uuid4
from weakref import WeakKeyDictionary

from django.db.models.functions import Now

from agents_app.adapters.timeouts import wait_at_most
from agents_app.engine.text import counted
from agents_app.models import CallSlot, Connection
from agents_app.runtime import database
from agents_app.runtime.rate_limits.backoff import OnWait

DURATION = timedelta(seconds=15)  # how long a killed worker's slots stay taken
RENEW_INTERVAL = 3.0
POLL_INTERVAL = 0.1  # to notice slots that other processes free


@dataclass
class _Queue:
    """The calls to one connection that wait on one event loop."""

    first_in_line: asyncio.Lock = field(default_factory=asyncio.Lock)
    # Calls that yield to the others pass this first, so that at most one of them is ever in the line.
    first_to_yield: asyncio.Lock = field(default_factory=asyncio.Lock)
    slot_freed: asyncio.Event = field(default_factory=asyncio.Event)
    calls: int = 0  # waiting and running


_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[str, _Queue]] = WeakKeyDictionary()


@asynccontextmanager
async def hold(connection: str, cap: int, on_wait: OnWait, yields: bool = False) -> AsyncIterator[None]:
    """Wait for one of the connection's `cap` slots, and hold it until the block ends."""
    queue = _queues.setdefault(asyncio.get_running_loop(), defaultdict(_Queue))[connection]
    status = f"Waiting for its turn: {connection} takes {counted(cap, 'call')} at once."
    token, renewing = uuid4(), None
    queue.calls += 1
    try:
        if queue.calls > cap:
            on_wait(status)
        async with queue.first_to_yield if yields else nullcontext(), queue.first_in_line:
            renewing = asyncio.create_task(_renew(connection, token))
            while not await _has_slot(connection, token, cap, queue):
                on_wait(status)
                await wait_at_most(POLL_INTERVAL, queue.slot_freed)
        yield
    finally:
        queue.calls -= 1
        if renewing:
            renewing.cancel()
            await asyncio.shield(_release(connection, token, queue))


async def _has_slot(connection: str, token: UUID, cap: int, queue: _Queue) -> bool:
    queue.slot_freed.clear()
    try:
        queued = await database.aread(lambda: _queued_tokens(connection))
        if token not in queued:
            queued = await database.awrite(lambda: _join(connection, token), _lock_name(connection))
    except database.UNAVAILABLE:
        return False
    return token in queued[:cap]


async def _renew(connection: str, token: UUID) -> None:
    row = CallSlot.objects.filter(token=token, expires__gt=Now())
    while True:
        await asyncio.sleep(RENEW_INTERVAL)
        with suppress(*database.UNAVAILABLE):
            await database.awrite(lambda: row.update(expires=Now() + DURATION), _lock_name(connection))


async def _release(connection: str, token: UUID, queue: _Queue) -> None:
    with suppress(*database.UNAVAILABLE):  # The row then expires.
        await database.awrite(CallSlot.objects.filter(token=token).delete, _lock_name(connection))
    queue.slot_freed.set()


def _join(connection: str, token: UUID) -> list[UUID]:
    # Without the lock, a row with a lower id could be committed after this one has counted those ahead.
    Connection.objects.select_for_update().filter(name=connection).first()
    CallSlot.objects.filter(connection=connection, expires__lte=Now()).delete()
    CallSlot.objects.get_or_create(
        token=token, defaults={"connection": connection, "expires": Now() + DURATION}
    )
    return _queued_tokens(connection)


def _queued_tokens(connection: str) -> list[UUID]:
    live = CallSlot.objects.filter(connection=connection, expires__gt=Now())
    return list(live.order_by("pk").values_list("token", flat=True))


def _lock_name(connection: str) -> str:
    """The writer takes locks in the order of these names, so that two processes cannot deadlock."""
    return f"model {connection}"
