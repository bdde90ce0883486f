"""The worker, which claims sessions that have work and gives each to a `Runner`.

A worker has its own event loop on its own thread. On the web server's loop, pages would queue behind every
model's stream.
"""

import asyncio
import functools
import logging
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet, Value

from agents_app.adapters.timeouts import wait_at_most
from agents_app.models import Cancellation, Experiment, Session
from agents_app.runtime import database, statements
from agents_app.runtime.evals import diagnoses
from agents_app.runtime.schedules import firing
from agents_app.runtime.sessions import backfill, cache, commands, idempotency, search_index
from agents_app.runtime.sessions.store import Log, Unreadable
from agents_app.runtime.skills import documents
from agents_app.runtime.tools import mcp_sessions
from agents_app.runtime.webhooks import outbox
from agents_app.runtime.worker import cancellations, heartbeats, leases, waiting, webhooks
from agents_app.runtime.worker.driver import Driver
from agents_app.runtime.worker.pacing import Pacer
from agents_app.runtime.worker.runner import Runner
from agents_app.runtime.worker.scheduler import Scheduler
from agents_app.runtime.worker.scope import Scope
from agents_app.runtime.worker.waiting import off_loop

logger = logging.getLogger(__name__)

HUNG_AFTER = 30.0  # seconds that one task may block the loop before the worker lets its leases expire
UPGRADE_GRACE = 2.0  # seconds for a newer worker to take a session that this one cannot read
POLL_INTERVAL = 0.25  # bounds how long Stop takes when its wake-up reaches another process
RECLAIM_DELAY = 0.05  # seconds before another attempt to claim a session whose row was locked
MCP_SWEEP_INTERVAL = 10.0
BACKFILL_INTERVAL = 10.0
DOCUMENTS_INTERVAL = 2.0  # between looks for skills whose documents nobody is indexing
ORPHAN_INTERVAL = 10.0  # bounds how long a deleted session's copies in a diagnosis outlast it
PRUNE_INTERVAL = 3600.0
SEARCH_INTERVAL = 3.0  # between looks for text to index that no turn of this worker has announced
SEARCH_DELAY = 0.3  # lets the turns that end together be indexed in one commit
SEARCH_PAUSE = 0.6  # after indexing, so that a busy worker does it about once a second
FINAL_CANCEL_TIMEOUT = 3.0  # seconds for cancelling remote jobs at shutdown


class Worker:
    """Runs many sessions at once, within a `Scope`: by default a server's. Any thread may call it."""

    def __init__(self, scope: Scope | None = None) -> None:
        self._scope = scope or Scope.of_server()
        self.name = self._scope.name
        self.loop = asyncio.new_event_loop()
        self._pacer = Pacer(is_enabled=self._scope.is_server)
        self._scheduler = Scheduler(self._scope, self._pacer, self._has_room_for_attempts, self._wake)
        self._sender = webhooks.Sender()
        self._session_tasks: dict[UUID, asyncio.Task[None]] = {}
        self._woken: set[UUID] = set()  # sessions that may have another turn to run
        self._queued: dict[UUID, None] = {}  # sessions that wait for a slot, in order of arrival
        self._runners: dict[UUID, Runner | Driver] = {}
        self._periodic_tasks: list[Future[None]] = []
        self._unreadable: set[UUID] = set()
        self._last_progress = time.monotonic()
        self._last_seen_task: asyncio.Task[Any] | None = None
        self._heartbeat = heartbeats.Heartbeat(self.name, self._is_hung)
        self._has_new_text = asyncio.Event()
        self._has_cancellations = asyncio.Event()
        self._has_runners = asyncio.Event()
        self._stopping = asyncio.Event()
        self._closed = asyncio.Event()
        self._thread = threading.Thread(target=self._run_loop, name="engine", daemon=True)
        self._thread.start()

    def start(self) -> None:
        tasks = [
            self._repeat(self._sweep, settings.SWEEP_INTERVAL),
            self._repeat(self._scheduler.run, interval=None, or_when=self._scheduler.is_due),
            self._repeat(self._cancel_remote_jobs, interval=None, or_when=self._has_cancellations),
            self._repeat(self._note_progress, heartbeats.INTERVAL),
            self._repeat(self._poll, POLL_INTERVAL),
            self._repeat(mcp_sessions.close_unused, MCP_SWEEP_INTERVAL),
        ]
        if self._scope.is_server:
            tasks.append(self._repeat(self._backfill, BACKFILL_INTERVAL))
            tasks.append(self._repeat(documents.index_waiting, DOCUMENTS_INTERVAL))
            tasks.append(self._repeat(self._index_text, SEARCH_INTERVAL, or_when=self._has_new_text))
            tasks.append(self._repeat(lambda: off_loop(diagnoses.delete_orphans), ORPHAN_INTERVAL))
            tasks.append(self._repeat(self._sender.run, interval=0))  # It does its own waiting.
            tasks.append(self._repeat(self._prune, PRUNE_INTERVAL))
            tasks.append(self._repeat(self._fire_schedules, firing.INTERVAL))
        self._periodic_tasks = [asyncio.run_coroutine_threadsafe(task, self.loop) for task in tasks]
        self._heartbeat.start()

    def advance(self, session_id: UUID) -> Future[None]:
        """Run the session if it has work and no worker. Calling this at any time, or twice, is safe."""
        return asyncio.run_coroutine_threadsafe(self._advance(session_id), self.loop)

    def start_attempts(self) -> None:
        """Look for experiments now, and not only at the next sweep."""
        self.loop.call_soon_threadsafe(self._scheduler.is_due.set)

    def send_deliveries(self) -> None:
        """Look for webhook deliveries now, and not only at the next sweep."""
        self.loop.call_soon_threadsafe(self._sender.is_due.set)

    def stop(self) -> Future[None]:
        """Give up every lease, so that other workers need not wait for them to expire."""
        return asyncio.run_coroutine_threadsafe(self._stop(), self.loop)

    def close(self) -> None:
        """Stop, then end the loop and its thread. A process that is about to exit can skip this."""
        self.stop().result()
        self.loop.call_soon_threadsafe(self._closed.set)
        self._thread.join()
        self.loop.close()

    def _run_loop(self) -> None:
        # AnyIO keeps its thread pool only while the loop has a main task. Without one, each model call
        # would start new threads.
        self.loop.run_until_complete(self._closed.wait())

    async def _advance(self, session_id: UUID) -> None:
        if task := self._wake(session_id):
            await task

    @property
    def _free_slots(self) -> int:
        return max(0, settings.WORKER_CAPACITY - len(self._session_tasks))

    def _has_room_for_attempts(self) -> bool:
        """Half of the slots are kept for live sessions."""
        return self._free_slots > settings.WORKER_CAPACITY // 2

    def _wake(self, session_id: UUID) -> asyncio.Task[None] | None:
        """Notify the session's runner. If the session has no task yet, start one and return it.

        Without a free slot the session is queued. Another worker may take it meanwhile.
        """
        if self._stopping.is_set():
            return None
        if not (session_id in self._session_tasks or self._free_slots):
            self._queued.setdefault(session_id)
            return None
        self._woken.add(session_id)
        if runner := self._runners.get(session_id):
            runner.notify()
        if session_id in self._session_tasks:
            return None
        task = self._session_tasks[session_id] = asyncio.create_task(self._run_session(session_id))
        return task

    async def _run_session(self, session_id: UUID) -> None:
        """Run the session's turns one after another, for as long as it is woken again and none is queued."""
        try:
            while session_id in self._woken and not self._stopping.is_set():
                self._woken.discard(session_id)
                await self._run_turn(session_id)
                if self._queued and session_id in self._woken:
                    self._queued.setdefault(session_id)  # Its next turn waits behind the others.
                    break
        except database.UNAVAILABLE as error:
            # The sweep finds the session again afterwards.
            await waiting.wait_for_database(error, unless=self._stopping)
        except Exception:
            logger.exception("Session %s cannot be run.", session_id)
        finally:
            self._woken.discard(session_id)
            del self._session_tasks[session_id]
            if self._queued:
                del self._queued[first := next(iter(self._queued))]
                self._wake(first)

    async def _run_turn(self, session_id: UUID) -> None:
        def claim() -> int | None:
            return leases.claim(session_id, self.name, may_take_over=self._heartbeat.is_steady)

        if (epoch := await database.awrite(claim, session_id)) is None:
            # The row may only have been locked for a moment, as by the search index or a rating.
            if await database.aread(leases.claimable(session_id, self.name, may_take_over=False).exists):
                await asyncio.sleep(RECLAIM_DELAY)
                self._woken.add(session_id)
            return
        try:
            await self._run_lease(session_id, epoch)
        except Unreadable as error:
            await self._set_aside(session_id, epoch, error)
        self._has_new_text.set()

    async def _run_lease(self, session_id: UUID, epoch: int) -> None:
        log = await off_loop(lambda: cache.take(session_id))
        if log.session.policy.is_isolated:
            await self._run_attempt(log, epoch)
            return
        with self._pacer.live_turn():
            await self._attend(Runner(log, epoch))
        if log.state.status == "running":  # A queued message is next.
            self._woken.add(session_id)
        cache.put_back(log)

    async def _run_attempt(self, log: Log, epoch: int) -> None:
        """Run a turn of an experiment's session or, if the session rests, take the next step of its case."""
        if log.state.status == "running":
            await self._attend(Runner(log, epoch))
        else:
            await self._attend(driver := Driver(log, epoch, self._pacer))
            if driver.is_finished:
                cache.forget(log.session.pk)  # A large run would otherwise push live sessions out.
                self._scheduler.is_due.set()
                return
        self._woken.add(log.session.pk)
        cache.put_back(log)

    async def _attend(self, runner: Runner | Driver) -> None:
        """Run it until its lease is over, and let wake-ups and a shutdown reach it meanwhile."""
        if self._stopping.is_set():
            runner.shut_down()
        self._runners[runner.log.session.pk] = runner
        self._has_runners.set()
        try:
            await runner.run()
        finally:
            del self._runners[runner.log.session.pk]

    async def _set_aside(self, session_id: UUID, epoch: int, error: Unreadable) -> None:
        """Leave an unreadable session to a newer worker, and show it as failed if none takes it."""
        logger.warning("Session %s is left to a worker that can read it. %s", session_id, error)
        await database.awrite(lambda: leases.give_up(session_id, epoch), session_id)
        await wait_at_most(UPGRADE_GRACE, self._stopping)
        self._unreadable.add(session_id)
        self._woken.discard(session_id)  # A wake-up that came meanwhile would only meet the same event.

        def mark() -> None:
            unclaimed = leases.unattended().filter(pk=session_id, lease_until=None)
            commands.show_as_failed(unclaimed, str(error), is_set_aside=True)

        if not self._stopping.is_set():
            await database.awrite(mark, session_id)

    async def _sweep(self) -> None:
        """Look for work that no wake-up has announced. While there is none, this is one cheap query."""
        found = {kind for (kind,) in await database.aread(_kinds_of_work)}
        if "experiments" in found:
            self._scheduler.is_due.set()
        if "cancellations" in found:
            self._has_cancellations.set()
        if "sessions" in found:
            await self._sweep_sessions()

    async def _sweep_sessions(self) -> None:
        """Wake sessions whose wake-up was lost or whose worker died, and those that were set aside."""

        def find() -> tuple[list[UUID], list[UUID]]:
            # Ask for more than there is room for, because this worker's own sessions may come first.
            running = leases.unattended(self.name).filter(self._scope.sessions)[: settings.WORKER_CAPACITY]
            set_aside = leases.set_aside().filter(self._scope.sessions)
            return list(running.values_list("pk", flat=True)), list(set_aside.values_list("pk", flat=True))

        busy = set(self._session_tasks)  # One of these may end during the query, which is then out of date.
        running, set_aside = await database.aread(find)
        for session_id in [*running, *(each for each in set_aside if each not in self._unreadable)]:
            if session_id not in busy and session_id not in self._session_tasks:
                self._wake(session_id)

    async def _cancel_remote_jobs(self) -> None:
        self._has_cancellations.clear()
        await cancellations.deliver(self._scope.cancellations)

    async def _fire_schedules(self) -> None:
        while True:
            await off_loop(firing.fire_due)
            await asyncio.sleep(firing.seconds_to_next_look())

    async def _backfill(self) -> None:
        """Index what an earlier release stored. Pausing after each batch leaves time for live turns."""
        while True:
            started = time.monotonic()
            if not await database.aread(backfill.index_batch):
                return
            await asyncio.sleep(time.monotonic() - started)

    async def _index_text(self) -> None:
        await asyncio.sleep(SEARCH_DELAY)
        self._has_new_text.clear()
        indexer = search_index.Indexer()
        while await database.aread(indexer.run_round):
            pass
        await asyncio.sleep(SEARCH_PAUSE)

    async def _prune(self) -> None:
        await off_loop(idempotency.prune)
        await off_loop(outbox.prune)

    async def _note_progress(self) -> None:
        self._last_progress = time.monotonic()

    def _is_hung(self) -> bool:
        """Tell the heartbeat whether one task blocks the loop. A loop that switches tasks is only busy."""
        if (task := asyncio.current_task(self.loop)) is not self._last_seen_task:
            self._last_seen_task, self._last_progress = task, time.monotonic()
        return time.monotonic() - self._last_progress > HUNG_AFTER

    async def _poll(self) -> None:
        """Notify runners whose log another process has appended to, or whose lease was lost."""
        if not (runners := dict(self._runners)):
            self._has_runners.clear()
            await self._has_runners.wait()
            return
        positions = await database.aread(lambda: leases.positions(runners))
        for session_id, runner in runners.items():
            head, epoch = positions.get(session_id, (0, None))
            if head > runner.log.state.seq or epoch != runner.epoch:
                runner.notify()

    async def _stop(self) -> None:
        self._stopping.set()
        for task in self._periodic_tasks:
            task.cancel()
        for runner in self._runners.values():
            runner.shut_down()
        await asyncio.gather(*self._session_tasks.values(), self._sender.stop())
        if not self._scope.is_server:  # No other worker may exist to do this later.
            await asyncio.wait(
                [asyncio.create_task(self._cancel_remote_jobs())], timeout=FINAL_CANCEL_TIMEOUT
            )
        await asyncio.to_thread(self._heartbeat.stop)

    async def _repeat(
        self,
        task: Callable[[], Awaitable[None]],
        interval: float | None,
        or_when: asyncio.Event | None = None,
    ) -> None:
        """Run the task now, and again after each `interval` or whenever `or_when` is set."""
        while True:
            try:
                await task()
            except database.UNAVAILABLE as error:
                await waiting.wait_for_database(error, unless=self._stopping)
                continue
            except Exception:
                logger.exception("A periodic task of the worker failed.")
            await (wait_at_most(interval, or_when) if or_when else asyncio.sleep(interval or 0))


@statements.compiled
def _kinds_of_work() -> QuerySet[Any, Any]:
    """A row for each kind of work of which the database has any, whichever worker it is for."""
    kinds = [
        # Given an OR, SQLite would not use the partial indexes.
        *(("sessions", Session.objects.runnable().filter(each)) for each in leases.STATES_WITH_WORK),
        ("experiments", Experiment.objects.filter(status="running")),
        ("cancellations", Cancellation.objects.all()),
    ]
    first, *others = (rows.order_by().values_list(Value(kind)) for kind, rows in kinds)
    return first.union(*others)


@functools.cache
def process_worker() -> Worker:
    return Worker()
