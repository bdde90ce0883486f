"""Holding experiments back, so that live sessions stay quick.

All the sessions of a process share one interpreter, so an experiment that kept it busy would slow every turn.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

YOUNG_TURN = 3.0  # seconds; an older live turn mostly waits for its models, so it loses little to others
PROCESSOR_SHARE = 0.4  # of one core, above which a process holds its experiments back
MAX_PAUSE = 0.2  # seconds for each of the two causes, so that experiments go on however busy the process is


class Pacer:
    def __init__(self, is_enabled: bool) -> None:
        self._is_enabled = is_enabled
        self._pausing = asyncio.Lock()
        self._paused_at, self._used = time.monotonic(), time.process_time()
        self._live_turns: list[float] = []  # when each began
        self._live_turn_ended = asyncio.Event()

    @contextmanager
    def live_turn(self) -> Iterator[None]:
        self._live_turns.append(began := time.monotonic())
        try:
            yield
        finally:
            self._live_turns.remove(began)
            self._live_turn_ended.set()

    async def pause(self) -> None:
        """Wait before an experiment's step: for longer the busier the process is, and for live turns."""
        if not self._is_enabled:
            return
        async with self._pausing:
            used = time.process_time()
            within_share_at = self._paused_at + (used - self._used) / PROCESSOR_SHARE
            await asyncio.sleep(min(within_share_at - time.monotonic(), MAX_PAUSE))
            with suppress(TimeoutError):
                async with asyncio.timeout(MAX_PAUSE):
                    while self._live_turns and self._live_turns[-1] > time.monotonic() - YOUNG_TURN:
                        self._live_turn_ended.clear()
                        await self._live_turn_ended.wait()
            self._paused_at, self._used = time.monotonic(), used
