"""What a worker does while the database cannot be used."""

import asyncio
import logging
from contextlib import suppress

from cachetools.func import ttl_cache

from agents_app.runtime import disk

logger = logging.getLogger(__name__)

RECONNECT_DELAY = 0.5
FULL_DISK_DELAY = 3.0  # Longer, since each attempt writes until the disk refuses.
REMINDER_INTERVAL = 30


async def pause(error: Exception, unless: asyncio.Event) -> None:
    """Log the outage, and wait until another attempt is due or `unless` is set."""
    is_full = disk.is_cause_of(error)
    cause = str(error).partition("\n")[0]
    _log(f"{disk.FULL} {disk.REMEDY} ({cause})" if is_full else f"The worker waits for the database: {cause}")
    await sleep(FULL_DISK_DELAY if is_full else RECONNECT_DELAY, unless)


async def sleep(seconds: float, unless: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(unless.wait(), seconds)


@ttl_cache(ttl=REMINDER_INTERVAL)  # One line stands for all the sessions that wait.
def _log(message: str) -> None:
    logger.warning("%s", message)
