"""One lease on one session: decide, commit, perform what was committed, and again.

It lasts until the turn ends or waits for the person. Starting, resuming and forking are all this loop.
"""

import asyncio
import logging
from collections.abc import Iterator
from typing import Any

from agents_app.engine import events, work
from agents_app.engine.decisions import decide, end_turn, turns
from agents_app.engine.effects import Outcome
from agents_app.engine.events import Event
from agents_app.engine.remote import reports
from agents_app.runtime import database, memories, shared
from agents_app.runtime.log import Conflict, Log
from agents_app.runtime.worker import leases
from agents_app.runtime.worker.errands import Notes
from agents_app.runtime.worker.performer import Performer

logger = logging.getLogger(__name__)

RECONNECT_DELAY = 0.5
TOOL_GRACE = 1.2  # seconds that a running tool gets when the worker shuts down


class Runner:
    def __init__(self, log: Log, epoch: int) -> None:
        self.log, self.epoch, self.session_id = log, epoch, log.session.pk
        self._performer: Performer | None = None
        self._import: asyncio.Future[Any] | None = None
        # By the seq that started it. A finished task stays until its outcome is committed.
        self._tasks: dict[int, asyncio.Task[Outcome]] = {}
        self._notes: dict[int, Notes] = {}
        self._recorded_notes: dict[Notes, int] = {}  # how many of each this pass is about to commit
        self._wake = asyncio.Event()
        self._is_behind = False
        self._is_leaving = False
        self._has_begun = False
        self._fault: Exception | None = None

    def notify(self) -> None:
        """Someone else may have appended, or taken the lease."""
        self._is_behind = True
        self._wake.set()

    def leave(self) -> None:
        """Hand the session over as soon as that loses nothing but model calls."""
        self._is_leaving = True
        self._wake.set()

    async def run(self) -> None:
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
            logger.warning("Session %s waits for the database: %s", self.session_id, error)
            if self._is_leaving:
                return False
            await asyncio.sleep(RECONNECT_DELAY)
        except Exception as error:
            if self._fault:
                raise
            logger.exception("Session %s met a fault, and its turn fails.", self.session_id)
            self._fault = error
            self.log.forget()
        self._is_behind = True
        return True

    async def _pass(self) -> bool:
        self._wake.clear()
        self._recorded_notes.clear()
        if self._is_behind:
            self._is_behind = False
            if not await database.aread(self._catch_up):
                logger.info("Session %s was taken over or deleted, so its work here ends.", self.session_id)
                return False
            self._drop_finished_work()
        if self._fault:
            self.log.record(end_turn(self.log.state, _abort(self._fault)))
        elif self._is_leaving:
            await self._let_tools_finish()
            self.log.record(self._outcomes())
        elif self.log.state.status != "running":
            pass  # The person ended the turn.
        elif not self._has_begun and self._is_importing():
            await self._wake.wait()
            return True
        else:
            if not self._has_begun:
                self.log.record(self._opening(await database.aread(self._prepare)))
            self.log.record(self._outcomes())
            self.log.record(self._decisions())
        goes_on = self._is_at_work and not self._is_leaving
        if self.log.unsaved or not goes_on:
            lease_until = leases.expiry() if goes_on else None
            await database.awrite(lambda: self.log.save(self.epoch, lease_until=lease_until), self.session_id)
        self._forget_saved_notes()
        self._has_begun = True
        if goes_on:
            self._drop_finished_work()
            self._start_new_work()
            await self._wake.wait()
        return goes_on

    @property
    def _is_at_work(self) -> bool:
        return self.log.state.in_turn and self.log.state.status == "running"

    def _catch_up(self) -> bool:
        self.log.catch_up()
        return leases.epoch(self.session_id) == self.epoch

    def _is_importing(self) -> bool:
        """A tool's file may hang as it is imported, and must not take a database reader with it."""
        if not self._import and (started := Performer.start_importing(self.log.session.version.spec)):
            self._import = asyncio.wrap_future(started)
            self._import.add_done_callback(lambda _: self._wake.set())
        return self._import is not None and not self._import.done()

    def _prepare(self) -> list[Event]:
        """Returns what has changed outside the session."""
        session, state = self.log.session, self.log.state
        # Loaded for each turn, so that Retry uses a key or a tool that was mended meanwhile.
        self._performer = Performer.load(session.version.spec)
        return [*shared.news(session, state), *memories.news(session, state)]

    def _opening(self, news: list[Event]) -> Iterator[Event]:
        state = self.log.state
        if state.in_flight:
            yield events.WorkerLost()
        yield from news
        if not state.in_turn and (started := turns.start(state)):
            yield started

    def _outcomes(self) -> Iterator[Event]:
        state = self.log.state
        for seq, task in self._tasks.items():
            if seq in state.in_flight:
                yield from self._progress(seq)
            if task.done() and seq in state.in_flight:
                if task.cancelled():  # not by us, and waiting for its outcome would never end
                    raise RuntimeError(f"The work of event {seq} cancelled itself.")
                assert self._performer
                yield work.report(self._performer.team, state, state.in_flight[seq], task.result())

    def _progress(self, seq: int) -> Iterator[Event]:
        assert self._performer
        notes, frame = self._notes[seq], self.log.state.in_flight[seq].frame
        self._recorded_notes[notes] = len(notes.unsaved)
        return (reports.progress(self._performer.team, frame, note) for note in notes.unsaved)

    def _forget_saved_notes(self) -> None:
        for notes, count in self._recorded_notes.items():
            notes.saved(count)

    def _decisions(self) -> Iterator[Event]:
        assert self._performer
        while self.log.state.in_turn and (event := decide(self._performer.team, self.log.state)):
            yield event

    def _start_new_work(self) -> None:
        assert self._performer
        state = self.log.state
        for seq, item in state.in_flight.items():
            if seq not in self._tasks:
                effect = work.effect(self._performer.team.spec, state, item)
                notes = self._notes[seq] = Notes(self._wake.set)
                task = asyncio.create_task(
                    self._performer.perform(effect, self.session_id, seq, item.frame.id, notes)
                )
                task.add_done_callback(lambda _: self._wake.set())
                self._tasks[seq] = task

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


def _abort(fault: Exception) -> events.TurnAborted:
    name = type(fault).__name__
    return events.TurnAborted(
        reason=f"Retinue met a fault of its own ({name}). The server's log has the details."
    )
