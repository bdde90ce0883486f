"""Waiting with a time limit."""

import asyncio
from contextlib import suppress


async def wait_at_most(seconds: float | None, event: asyncio.Event) -> None:
    """Return when the event is set or the time is up, whichever comes first."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
