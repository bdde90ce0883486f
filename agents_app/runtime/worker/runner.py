"""One lease on one session: catch up, collect results, decide, commit, start what was committed, and again.

It lasts until the turn ends or waits for the person. Starting, resuming and forking are all this loop.
The engine runs off the event loop, and each pass is bounded, so that Stop and other sessions get through.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agents_app.engine import loop
from agents_app.engine.agents import remote
from agents_app.engine.effects import Effect, Outcome, RemoteProgress
from agents_app.engine.log import events
from agents_app.engine.log.events import Event
from agents_app.engine.loop import decide, end_turn
from agents_app.runtime import database
from agents_app.runtime.sessions import projections
from agents_app.runtime.sessions.store import Conflict, Log, Unreadable
from agents_app.runtime.worker import leases, waiting
from agents_app.runtime.worker.executor import Executor
from agents_app.runtime.worker.remote import ProgressBuffer
from agents_app.runtime.worker.waiting import off_loop

logger = logging.getLogger(__name__)

TOOL_GRACE = 1.2  # seconds that a running tool gets when the worker shuts down
# A pass commits once it has recorded this many events, or has used this much processor time.
EVENTS_PER_PASS = 200
SECONDS_PER_PASS = 0.1


@dataclass(frozen=True)
class Results:
    """What work in flight has to report, by the seq that started it."""

    notes: dict[int, list[RemoteProgress]] = field(default_factory=dict)
    outcomes: dict[int, Outcome] = field(default_factory=dict)


class Runner:
    def __init__(self, log: Log, epoch: int) -> None:
        self.log, self.epoch, self.session_id = log, epoch, log.session.pk
        self._performer: Executor | None = None
        self._import: asyncio.Future[Any] | None = None
        # By the seq that started it. A finished task stays until its outcome is committed.
        self._tasks: dict[int, asyncio.Task[Outcome]] = {}
        self._notes: dict[int, ProgressBuffer] = {}
        self._wake = asyncio.Event()
        self._leaving = asyncio.Event()
        self._is_behind = False
        self._is_deciding = False  # The last pass reached its bound with decisions still to make.
        self._has_begun = False
        self._fault: Exception | None = None

    def notify(self) -> None:
        """Someone else may have appended, or taken the lease."""
        self._is_behind = True
        self._wake.set()

    def leave(self) -> None:
        """Hand the session over as soon as that loses nothing but model calls."""
        self._leaving.set()
        self._wake.set()

    async def run(self) -> None:
        """Raises Unreadable, with the lease still held."""
        try:
            while await self._attempt():
                pass
        finally:
            for task in self._tasks.values():
                task.cancel()

    async def _attempt(self) -> bool:
        """One pass, with the remedy for whatever goes wrong in it. False once the lease is over."""
        try:
            return await self._pass()
        except Conflict:
            pass
        except database.UNAVAILABLE as error:
            if self._leaving.is_set():
                return False
            await waiting.wait_for_database(error, unless=self._leaving)
        except Exception as error:
            if self._fault or isinstance(error, Unreadable):
                raise
            logger.exception("Session %s met a fault, and its turn fails.", self.session_id)
            self._fault = error
            self.log.forget()
        self._is_behind = True
        return True

    async def _pass(self) -> bool:
        self._wake.clear()
        if not await self._catch_up():
            return False
        is_leaving = self._leaving.is_set()
        results, is_deciding = Results(), False
        if self._fault:
            await off_loop(self._abort)
        elif is_leaving:
            await self._let_tools_finish()
            results = self._collect_results()
            await off_loop(lambda: self.log.record(self._reports(results)))
        elif self.log.state.status != "running":
            pass  # The person ended the turn.
        elif not self._has_begun and self._is_importing():
            await self._wake.wait()
            return True
        else:
            # Results wait for the decisions that are due, so a log reads the same wherever a pass was cut.
            results = Results() if self._is_deciding else self._collect_results()
            is_deciding = await off_loop(lambda: self._decide(results))
        goes_on = self._is_at_work and not is_leaving
        await self._commit(results, keeps_lease=goes_on)
        self._has_begun, self._is_deciding = True, is_deciding
        if goes_on:
            await self._start_new_work()
            if not (is_deciding or self._has_results):
                await self._wake.wait()
        return goes_on

    @property
    def _is_at_work(self) -> bool:
        return self.log.state.in_turn and self.log.state.status == "running"

    @property
    def _has_results(self) -> bool:
        return any(task.done() or self._notes[seq].unsaved for seq, task in self._tasks.items())

    async def _catch_up(self) -> bool:
        """Read what others have appended. False if the lease is no longer ours."""
        if not self._is_behind:
            return True
        self._is_behind = False
        if not await off_loop(self._read_news):
            logger.info("Session %s was taken over or deleted, so its work here ends.", self.session_id)
            return False
        self._drop_finished_work()
        return True

    def _read_news(self) -> bool:
        head, epoch = leases.positions([self.session_id]).get(self.session_id, (0, None))
        if epoch == self.epoch:
            self.log.catch_up(head)
        return epoch == self.epoch

    def _is_importing(self) -> bool:
        """A tool's file may hang as it is imported, and must not take one of the shared threads with it."""
        if not self._import and (started := Executor.start_importing(self.log.session.version.spec)):
            self._import = asyncio.wrap_future(started)
            self._import.add_done_callback(lambda _: self._wake.set())
        return self._import is not None and not self._import.done()

    def _collect_results(self) -> Results:
        results = Results()
        for seq, task in self._tasks.items():
            results.notes[seq] = list(self._notes[seq].unsaved)
            if task.cancelled():  # not by us, and waiting for its outcome would never end
                raise RuntimeError(f"The work of event {seq} cancelled itself.")
            if task.done():
                results.outcomes[seq] = task.result()
        return results

    def _decide(self, results: Results) -> bool:
        """Record the results and what follows from them, ready to commit. True if more is to be decided."""
        log = self.log
        if not self._has_begun:
            log.record(self._opening())
        assert self._performer
        deadline = time.thread_time() + SECONDS_PER_PASS
        log.record(self._reports(results, deadline))
        is_cut = False
        while not is_cut and log.state.in_turn and (event := decide(self._performer.team, log.state)):
            log.record([event])
            is_cut = len(log.unsaved) >= EVENTS_PER_PASS or time.thread_time() > deadline
        log.encode()
        return is_cut

    def _opening(self) -> Iterator[Event]:
        session, state = self.log.session, self.log.state
        with database.connected():
            # Loaded for each turn, so that Retry uses a key or a tool that was mended meanwhile.
            self._performer = Executor.load(session.version.spec)
            changed_elsewhere = [
                *projections.sync_values(session, state),
                *projections.sync_memories(session, state),
            ]
        if state.in_flight:
            yield events.WorkerLost()
        yield from changed_elsewhere
        if not state.in_turn and (started := loop.start_turn(state)):
            yield started

    def _reports(self, results: Results, deadline: float = float("inf")) -> Iterator[Event]:
        """All notes, and outcomes until the deadline. The others stay with their tasks for the next pass."""
        state, is_late = self.log.state, False
        for seq, notes in results.notes.items():
            assert self._performer
            team = self._performer.team
            if item := state.in_flight.get(seq):
                yield from (remote.progress_event(team, item.frame, note) for note in notes)
            if seq in results.outcomes and seq in state.in_flight and not is_late:
                yield loop.outcome_event(team, state, state.in_flight[seq], results.outcomes[seq])
                is_late = time.thread_time() > deadline

    def _abort(self) -> None:
        name = type(self._fault).__name__
        reason = f"Retinue met a fault of its own ({name}). The server's log has the details."
        self.log.record(end_turn(self.log.state, events.TurnAborted(reason=reason)))

    async def _commit(self, results: Results, keeps_lease: bool) -> None:
        """An outage repeats only the write. If that had in fact been stored, the repeat is a Conflict."""
        if keeps_lease and not self.log.unsaved:
            return
        if not self.log.is_encoded:
            await off_loop(self.log.encode)

        def save() -> None:
            self.log.save(self.epoch, lease_until=leases.expiry() if keeps_lease else None)

        while True:
            try:
                await database.awrite(save, self.session_id, is_large=self.log.is_large)
                break
            except database.UNAVAILABLE as error:
                if self._leaving.is_set():
                    raise
                await waiting.wait_for_database(error, unless=self._leaving)
        for seq, notes in results.notes.items():
            self._notes[seq].saved(len(notes))

    async def _start_new_work(self) -> None:
        assert self._performer
        self._drop_finished_work()
        if self.log.state.in_flight.keys() <= self._tasks.keys():
            return
        for seq, effect in (await off_loop(self._new_effects)).items():
            frame = self.log.state.in_flight[seq].frame
            notes = self._notes[seq] = ProgressBuffer(self._wake.set)
            task = asyncio.create_task(self._performer.perform(effect, self.session_id, seq, frame.id, notes))
            task.add_done_callback(lambda _: self._wake.set())
            self._tasks[seq] = task

    def _new_effects(self) -> dict[int, Effect]:
        assert self._performer
        spec, state = self._performer.team.spec, self.log.state
        new = {seq: item for seq, item in state.in_flight.items() if seq not in self._tasks}
        return {seq: loop.build_effect(spec, state, item) for seq, item in new.items()}

    def _drop_finished_work(self) -> None:
        """Work leaves the state when it has reported, or when Stop or a cancellation has closed it."""
        for seq in self._tasks.keys() - self.log.state.in_flight.keys():
            self._tasks.pop(seq).cancel()
            del self._notes[seq]

    async def _let_tools_finish(self) -> None:
        """A model call is simply repeated, but a tool cut short becomes a question to the person."""
        tools = [
            self._tasks[seq]
            for seq, item in self.log.state.in_flight.items()
            if isinstance(item.event, events.ToolStarted) and seq in self._tasks
        ]
        # So does a remote call, until its job has an id.
        receipts = [
            asyncio.create_task(self._notes[seq].has_handle.wait())
            for seq, item in self.log.state.in_flight.items()
            if isinstance(item.event, events.RemoteCalled) and not item.event.resumes and seq in self._tasks
        ]
        if tools or receipts:
            await asyncio.wait([*tools, *receipts], timeout=TOOL_GRACE)
        for receipt in receipts:
            receipt.cancel()
