"""How the worker waits without blocking its event loop: for slow computation, and for the database."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from cachetools.func import ttl_cache

from agents_app.adapters.timeouts import wait_at_most
from agents_app.adapters.tools import threads
from agents_app.runtime import database, disk

logger = logging.getLogger(__name__)


T = TypeVar("T")

RECONNECT_DELAY = 0.5
FULL_DISK_DELAY = 3.0  # longer, because each attempt writes until the disk refuses
REMINDER_INTERVAL = 30

# More threads would add no speed, because of the GIL. These are enough for short work to overtake long work.
_session_threads = ThreadPoolExecutor(8, "session")


async def off_loop(function: Callable[[], T]) -> T:
    """Run work whose cost grows with a session's size, such as folding or encoding, on a thread.

    On the event loop, that work would stall every other session's streams, tools and time-outs.
    """
    job = database.connected()(threads.for_asyncio(function))
    return await asyncio.wrap_future(_session_threads.submit(job))


async def wait_for_database(error: Exception, unless: asyncio.Event) -> None:
    """Log the outage, and wait until another attempt is due or `unless` is set."""
    is_full = disk.is_cause_of(error)
    cause = str(error).partition("\n")[0]
    _log_outage(
        f"{disk.FULL} {disk.REMEDY} ({cause})" if is_full else f"The worker waits for the database: {cause}"
    )
    await wait_at_most(FULL_DISK_DELAY if is_full else RECONNECT_DELAY, unless)


@ttl_cache(ttl=REMINDER_INTERVAL)  # Log one line, however many sessions are waiting.
def _log_outage(message: str) -> None:
    logger.warning("%s", message)
