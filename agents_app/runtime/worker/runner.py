"""Running one turn of one session, under one lease.

The runner repeats a pass of five steps (see `Runner._pass`) until the turn ends or waits for the user.
Starting a turn, resuming one and continuing a fork all use this loop. The engine runs off the event loop and
each pass is bounded, so that Stop and other sessions are never held up for long.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agents_app.adapters import call_depth
from agents_app.engine import loop
from agents_app.engine.agents import remote
from agents_app.engine.effects import Effect, Outcome, RemoteProgress
from agents_app.engine.evals.stand_ins import Withheld
from agents_app.engine.log import events
from agents_app.engine.log.events import Event
from agents_app.engine.log.partial import Omitted
from agents_app.engine.loop import decide, end_turn
from agents_app.engine.policy.output_guards import streams_to_user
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
    """The progress and outcomes that running effects have to report, by the seq that started each."""

    progress: dict[int, list[RemoteProgress]] = field(default_factory=dict)
    outcomes: dict[int, Outcome | Withheld] = field(default_factory=dict)


class Runner:
    def __init__(self, log: Log, epoch: int) -> None:
        self.log, self.epoch, self.session_id = log, epoch, log.session.pk
        self._executor: Executor | None = None
        self._import: asyncio.Future[Any] | None = None
        # Running effects, by the seq that started each. A finished task stays until its outcome is committed.
        self._tasks: dict[int, asyncio.Task[Outcome | Withheld]] = {}
        self._progress: dict[int, ProgressBuffer] = {}
        self._wake = asyncio.Event()
        self._shutdown = asyncio.Event()
        self._is_handing_over = False  # `_shutdown`, read once for each pass so that its steps agree
        self._is_behind = False  # The stored log may have events that ours lacks.
        self._has_committed = False
        self._stopped_early = False  # The last pass hit its limit, so more decisions may be due.
        self._crash: Exception | None = None  # an internal error, which fails the turn

    def notify(self) -> None:
        """Tell the runner that someone else may have appended to the log or taken the lease."""
        self._is_behind = True
        self._wake.set()

    def shut_down(self) -> None:
        """Give up the lease as soon as that loses nothing but model calls."""
        self._shutdown.set()
        self._wake.set()

    async def run(self) -> None:
        """Make passes until the lease is over. Raises Unreadable, with the lease still held."""
        try:
            while await self._try_pass():
                pass
        finally:
            for task in self._tasks.values():
                task.cancel()

    async def _pass(self) -> bool:
        """Advance the turn by one commit. Return False once the lease is over."""
        if not await self._catch_up():
            return False
        results = await self._collect_results()
        stopped_early = await self._decide(results)
        if not await self._commit(results, stopped_early):
            return False
        await self._start_effects()
        return True

    async def _try_pass(self) -> bool:
        """Make a pass and wait until the next is due, or recover from what went wrong in it."""
        try:
            keeps_lease = await self._pass()
            if keeps_lease and not (self._stopped_early or self._has_results):
                await self._wake.wait()
            return keeps_lease
        except Conflict:
            pass  # Someone else appended first. The next pass reads their events and decides again.
        except Omitted:
            self.log.require_whole()  # The next pass reads the log without its checkpoint, and decides again.
        except database.UNAVAILABLE as error:
            if self._shutdown.is_set():
                return False
            await waiting.wait_for_database(error, unless=self._shutdown)
        except Exception as error:
            if self._crash or isinstance(error, Unreadable):
                raise
            logger.exception("Session %s had an internal error, so its turn fails.", self.session_id)
            self._crash = error
            self.log.forget()
        self._is_behind = True
        return True

    # Step 1: catch up

    async def _catch_up(self) -> bool:
        """Read what others have appended. Return False if the lease is no longer ours.

        The first pass also waits here for the team's Python tools to be imported. It reads the log again
        whenever it is woken meanwhile, so that Stop ends the wait.
        """
        while True:
            self._wake.clear()
            if self._is_behind:
                self._is_behind = False
                if not await off_loop(self._read_new_events):
                    logger.info("Session %s was taken over or deleted, so its work ends.", self.session_id)
                    return False
                self._drop_finished_tasks()
            self._is_handing_over = self._shutdown.is_set()
            if self._has_committed or not self._may_decide or not self._is_importing():
                return True
            await self._wake.wait()

    def _read_new_events(self) -> bool:
        head, epoch = leases.positions([self.session_id]).get(self.session_id, (0, None))
        if epoch == self.epoch:
            self.log.catch_up(head)
        return epoch == self.epoch

    def _is_importing(self) -> bool:
        """Start the import if needed. It gets its own thread, because a tool's file may hang as it loads."""
        if not self._import and (started := Executor.start_importing(self.log.session.version.spec)):
            self._import = asyncio.wrap_future(started)
            self._import.add_done_callback(lambda _: self._wake.set())
        return self._import is not None and not self._import.done()

    @property
    def _may_decide(self) -> bool:
        """False after a crash, during a shutdown, and once the user has ended the turn."""
        return not (self._crash or self._is_handing_over) and self.log.state.status == "running"

    # Step 2: collect results

    async def _collect_results(self) -> Results:
        """Gather what the running effects have reported so far."""
        results = Results()
        if self._crash:
            return results
        if self._is_handing_over:
            await self._let_tools_finish()
        elif self._stopped_early or not self._may_decide:
            # Decisions that are due come first, so that a log reads the same wherever a pass stopped.
            return results
        for seq, task in self._tasks.items():
            results.progress[seq] = list(self._progress[seq].unsaved)
            if task.cancelled():  # The runner did not cancel it, and would wait for its outcome for ever.
                raise RuntimeError(f"The work of event {seq} cancelled itself.")
            if task.done():
                results.outcomes[seq] = task.result()
        return results

    async def _let_tools_finish(self) -> None:
        """Wait briefly for effects that the next worker could not simply repeat, as it can a model call.

        The user must be asked about a tool that was cut short, and about a remote call that was cut short
        before its job had an id.
        """
        running = {seq: item.event for seq, item in self.log.state.in_flight.items() if seq in self._tasks}
        tools = [self._tasks[seq] for seq, event in running.items() if isinstance(event, events.ToolStarted)]
        job_ids = [
            asyncio.create_task(self._progress[seq].has_handle.wait())
            for seq, event in running.items()
            if isinstance(event, events.RemoteCalled) and not event.resumes
        ]
        if tools or job_ids:
            await asyncio.wait([*tools, *job_ids], timeout=TOOL_GRACE)
        for task in job_ids:
            task.cancel()

    @property
    def _has_results(self) -> bool:
        return any(task.done() or self._progress[seq].unsaved for seq, task in self._tasks.items())

    # Step 3: decide

    async def _decide(self, results: Results) -> bool:
        """Record the results and what follows from them. Return True if the pass hit its limit."""
        if self._may_decide:
            return await off_loop(lambda: self._run_engine(results))
        if self._crash:
            await off_loop(self._abort_turn)
        elif self._is_handing_over:  # The next worker decides what follows from these results.
            await off_loop(lambda: self.log.record(self._result_events(results)))
        return False

    def _run_engine(self, results: Results) -> bool:
        log = self.log
        if not self._has_committed:
            log.record(self._opening_events())
        assert self._executor
        deadline = time.thread_time() + SECONDS_PER_PASS
        log.record(self._result_events(results, deadline))
        stopped_early = False
        while not stopped_early and log.state.in_turn and (event := decide(self._executor.team, log.state)):
            log.record([event])
            stopped_early = len(log.unsaved) >= EVENTS_PER_PASS or time.thread_time() > deadline
        log.encode()
        return stopped_early

    def _opening_events(self) -> Iterator[Event]:
        """Load the team, and yield the events with which a lease begins."""
        session, state = self.log.session, self.log.state
        with database.connected():
            # Loaded for each turn, so that Retry uses a key or a tool that was fixed meanwhile.
            self._executor = Executor.for_session(session, state)
            changed_elsewhere = projections.sync(session, state)
        if state.in_flight:
            yield events.WorkerLost()
        yield from changed_elsewhere
        if not state.in_turn and (started := loop.start_turn(state)):
            yield started

    def _result_events(self, results: Results, deadline: float = float("inf")) -> Iterator[Event]:
        """Yield all progress, and outcomes until the deadline. Later outcomes wait for the next pass."""
        state, is_late = self.log.state, False
        for seq, updates in results.progress.items():
            assert self._executor
            team = self._executor.team
            if item := state.in_flight.get(seq):
                yield from (remote.progress_event(team, item.frame, update) for update in updates)
            if seq in results.outcomes and seq in state.in_flight and not is_late:
                if isinstance(outcome := results.outcomes[seq], Withheld):
                    yield from outcome.events(team, state, state.in_flight[seq])
                else:
                    yield loop.outcome_event(team, state, state.in_flight[seq], outcome)
                is_late = time.thread_time() > deadline

    def _abort_turn(self) -> None:
        name = type(self._crash).__name__
        reason = f"Retinue had an internal error ({name}). The server's log has the details."
        self.log.record(end_turn(self.log.state, events.TurnAborted(reason=reason)))

    # Step 4: commit

    async def _commit(self, results: Results, stopped_early: bool) -> bool:
        """Store the recorded events, renewing the lease or giving it up. Return True if it was renewed."""
        state = self.log.state
        keeps_lease = state.in_turn and state.status == "running" and not self._is_handing_over
        if self.log.unsaved or not keeps_lease:
            await self._save(keeps_lease)
            for seq, updates in results.progress.items():
                self._progress[seq].mark_saved(len(updates))
        self._has_committed, self._stopped_early = True, stopped_early
        return keeps_lease

    async def _save(self, keeps_lease: bool) -> None:
        """Write, and repeat only the write after an outage. If it had been stored, that raises Conflict."""
        if not self.log.is_encoded:
            await off_loop(self.log.encode)

        def save() -> None:
            until = leases.expiry() if keeps_lease else leases.released(self.log.session)
            self.log.save(self.epoch, lease_until=until)

        while True:
            try:
                return await database.awrite(save, self.session_id, is_large=self.log.is_large)
            except database.UNAVAILABLE as error:
                if self._shutdown.is_set():
                    raise
                await waiting.wait_for_database(error, unless=self._shutdown)

    # Step 5: start

    async def _start_effects(self) -> None:
        """Start a task for each effect that the committed log has in flight and that has none yet."""
        assert self._executor
        self._drop_finished_tasks()
        if self.log.state.in_flight.keys() <= self._tasks.keys():
            return
        for seq, (effect, is_told) in (await off_loop(self._new_effects)).items():
            frame = self.log.state.in_flight[seq].frame
            progress = self._progress[seq] = ProgressBuffer(self._wake.set)
            work = self._executor.run(effect, self.session_id, seq, frame.id, progress, is_told)
            task = asyncio.create_task(work, context=call_depth.context(self.log.state.turn.prompt.depth))
            task.add_done_callback(lambda _: self._wake.set())
            self._tasks[seq] = task

    def _new_effects(self) -> dict[int, tuple[Effect, bool]]:
        """Each effect that has no task yet, and whether the user may watch its text being written."""
        assert self._executor
        team, state = self._executor.team, self.log.state
        new = {seq: item for seq, item in state.in_flight.items() if seq not in self._tasks}
        return {
            seq: (
                loop.build_effect(team.spec, state, item),
                item.event.work_kind == "model" and streams_to_user(team, item.frame),
            )
            for seq, item in new.items()
        }

    def _drop_finished_tasks(self) -> None:
        """Cancel and forget each effect that has reported, or that Stop or a cancellation has closed."""
        for seq in self._tasks.keys() - self.log.state.in_flight.keys():
            self._tasks.pop(seq).cancel()
            del self._progress[seq]
