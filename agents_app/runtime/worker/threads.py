"""Work whose cost grows with a session's size: folding, cleaning, deciding, copying and encoding.

On the event loop it would stop every other session's streams, tools and time-outs until it was done.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from agents_app.runtime import database

T = TypeVar("T")

# Threads share one interpreter, so more would add no speed. These let short work pass some long work.
_pool = ThreadPoolExecutor(8, "session")


async def off_loop(function: Callable[[], T]) -> T:
    return await asyncio.wrap_future(_pool.submit(database.connected()(function)))
