"""The sessions that one process runs, on an event loop with a thread of its own.

A page stays quick that way: on the web loop it would queue behind every model's stream.
"""

import asyncio
import logging
import os
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache
from uuid import UUID

from django.conf import settings

from agents_app.runtime import database, recent
from agents_app.runtime.worker import leases, presence, recalls
from agents_app.runtime.worker.runner import Runner

logger = logging.getLogger(__name__)

BEAT_INTERVAL = 1.0
POLL_INTERVAL = 0.25  # bounds how long Stop takes when its wake-up reaches another process
LAST_WORD = 3.0  # seconds for cancelling remote jobs on the way out


class Host:
    """With `only`, it leaves all other sessions alone."""

    def __init__(self, only: UUID | None = None) -> None:
        self.name = f"{socket.gethostname()[:100]}-{os.getpid()}-{secrets.token_hex(2)}"
        self.loop = asyncio.new_event_loop()
        self._only = only
        self._attended: dict[UUID, asyncio.Task[None]] = {}
        self._woken: set[UUID] = set()
        self._runners: dict[UUID, Runner] = {}
        self._duties: list[Future[None]] = []
        self._is_stopping = False
        self._is_listed = bool(settings.REDIS_URL) and not only
        self._closed = asyncio.Event()
        self._thread = threading.Thread(target=self._run_loop, name="engine", daemon=True)
        self._thread.start()

    def start(self) -> None:
        duties = [
            (self._sweep, settings.SWEEP_INTERVAL),
            (self._beat, BEAT_INTERVAL),
            (self._poll, POLL_INTERVAL),
            (lambda: recalls.deliver(self._only), settings.SWEEP_INTERVAL),
        ]
        self._duties = [asyncio.run_coroutine_threadsafe(_repeat(*duty), self.loop) for duty in duties]

    def advance(self, session_id: UUID) -> Future[None]:
        """Run the session if it has work and no worker. It is safe to ask at any time, and twice."""
        return asyncio.run_coroutine_threadsafe(self._advance(session_id), self.loop)

    def stop(self) -> Future[None]:
        """Give up every lease, so that other workers need not wait for them to run out."""
        return asyncio.run_coroutine_threadsafe(self._stop(), self.loop)

    def close(self) -> None:
        """Stop, and end the loop and its thread. A process that is about to exit need not."""
        self.stop().result()
        self.loop.call_soon_threadsafe(self._closed.set)
        self._thread.join()
        self.loop.close()

    def _run_loop(self) -> None:
        # AnyIO keeps its threads while a loop's main task lasts. With none, each model call starts its own.
        self.loop.run_until_complete(self._closed.wait())

    async def _advance(self, session_id: UUID) -> None:
        if task := self._wake(session_id):
            await task

    @property
    def _room(self) -> int:
        return max(0, settings.WORKER_CAPACITY - len(self._attended))

    def _wake(self, session_id: UUID) -> asyncio.Task[None] | None:
        if self._is_stopping or not (session_id in self._attended or self._room):
            return None
        self._woken.add(session_id)
        if runner := self._runners.get(session_id):
            runner.notify()
        if session_id in self._attended:
            return None
        task = self._attended[session_id] = asyncio.create_task(self._attend(session_id))
        return task

    async def _attend(self, session_id: UUID) -> None:
        try:
            while session_id in self._woken and not self._is_stopping:
                self._woken.discard(session_id)
                await self._run_turn(session_id)
        except database.UNAVAILABLE as error:
            logger.warning("Session %s waits for the database: %s", session_id, error)
        except Exception:
            logger.exception("Session %s cannot be run.", session_id)
        finally:
            self._woken.discard(session_id)
            del self._attended[session_id]

    async def _run_turn(self, session_id: UUID) -> None:
        epoch = await database.awrite(lambda: leases.claim(session_id, self.name), session_id)
        if epoch is None:
            return
        runner = Runner(await database.aread(lambda: recent.take(session_id)), epoch)
        if self._is_stopping:
            runner.leave()
        self._runners[session_id] = runner
        try:
            await runner.run()
        finally:
            del self._runners[session_id]
        if runner.log.state.status == "running":  # A queued message is next.
            self._woken.add(session_id)
        recent.put_back(runner.log)

    async def _sweep(self) -> None:
        """Take up sessions whose wake-up was lost or whose worker died."""
        if room := self._room:
            for session_id in await database.aread(lambda: leases.unattended(room, self._only)):
                self._wake(session_id)

    async def _beat(self) -> None:
        if held := list(self._attended):
            await database.awrite(lambda: leases.renew(held, self.name))
        if self._is_listed:
            await database.awrite(lambda: presence.beat(self.name))

    async def _poll(self) -> None:
        """Notice what people appended in other processes, and leases that were lost."""
        if not (runners := dict(self._runners)):
            return
        positions = await database.aread(lambda: leases.positions(runners))
        for session_id, runner in runners.items():
            head, epoch = positions.get(session_id, (0, None))
            if head > runner.log.state.seq or epoch != runner.epoch:
                runner.notify()

    async def _stop(self) -> None:
        self._is_stopping = True
        for duty in self._duties:
            duty.cancel()
        for runner in self._runners.values():
            runner.leave()
        await asyncio.gather(*self._attended.values())
        if self._only:  # There may be no other worker to come by.
            await asyncio.wait([asyncio.create_task(recalls.deliver(self._only))], timeout=LAST_WORD)
        if self._is_listed:
            await database.awrite(lambda: presence.leave(self.name))


@cache
def of_this_process() -> Host:
    return Host()


async def _repeat(duty: Callable[[], Awaitable[None]], interval: float) -> None:
    while True:
        try:
            await duty()
        except database.UNAVAILABLE as error:
            logger.warning("The worker waits for the database: %s", error)
        except Exception:
            logger.exception("A duty of the worker failed.")
        await asyncio.sleep(interval)
