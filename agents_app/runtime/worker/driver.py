"""Taking one step of a case in an isolated session, under that session's lease.

While such a session is running, a `Runner` has it like any other. Whenever it rests, a `Driver` has it, and
does what `engine/evals/driver.py` says is due: it acts as the user, asks the judge, or stores the result.
Each step is one commit, so after a crash only a model call that was in flight is made again.
"""

import asyncio
import logging
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from functools import partial

from agents_app.adapters.scripted import is_scripted
from agents_app.engine import commands
from agents_app.engine.effects import ModelFailure, ModelReply, ModelRequest
from agents_app.engine.evals.consulting import Consultation
from agents_app.engine.evals.driver import Result, next_step, say
from agents_app.engine.log.events import Entry, Event
from agents_app.engine.model_calls import MAX_ATTEMPTS
from agents_app.engine.trace.spans import Trace
from agents_app.models import Attempt, Caller, Experiment
from agents_app.runtime import database
from agents_app.runtime.connections import Models
from agents_app.runtime.evals import experiments, files
from agents_app.runtime.evals.experiments import Spending
from agents_app.runtime.rate_limits.limiter import RateLimitedModels
from agents_app.runtime.sessions import store
from agents_app.runtime.sessions.commands import signed
from agents_app.runtime.sessions.store import Conflict, Log, Unreadable
from agents_app.runtime.worker import leases
from agents_app.runtime.worker.pacing import Pacer
from agents_app.runtime.worker.waiting import off_loop

logger = logging.getLogger(__name__)

RETRY_DELAY = 1.0  # seconds before a judge's second attempt, and twice that before its third


class Driver:
    """To the worker it looks like a `Runner`."""

    def __init__(self, log: Log, epoch: int, pacer: Pacer) -> None:
        self.log, self.epoch, self._pacer = log, epoch, pacer
        self.is_finished = False  # the case has no further step
        self._entries: list[Entry] = []
        self._interrupted = asyncio.Event()
        self._is_shutting_down = False

    def notify(self) -> None:
        """Tell the driver that someone else may have appended to the log or taken the lease."""
        self._interrupted.set()

    def shut_down(self) -> None:
        self._is_shutting_down = True
        self._interrupted.set()

    async def run(self) -> None:
        """Take one step, and give up the lease. Raises Unreadable, with the lease still held."""
        if len(self.log.state.turns) > 1:  # The scheduler has already paused for the first turn.
            await self._pacer.pause()
        found = Attempt.objects.select_related("case", "experiment__owner").filter(outcome="running")
        attempt = await database.aread(found.filter(session=self.log.session.pk).first)
        try:
            result = await self._take_step(attempt) if attempt else Result()
        except (Unreadable, *database.UNAVAILABLE):
            raise
        except commands.Refused as refusal:
            result = Result.of_error(f"The case does not fit this team. {refusal}")
        except Exception as error:
            logger.exception("The case in session %s had an internal error.", self.log.session.pk)
            name = type(error).__name__
            result = Result.of_error(
                f"Retinue had an internal error ({name}). The server's log has the details."
            )
        if result:
            await off_loop(self.log.catch_up)  # This drops what a step that failed had half recorded.
        with suppress(Conflict, Experiment.DoesNotExist, Attempt.DoesNotExist):
            await self._commit(attempt, result)
        self.is_finished = result is not None

    async def _take_step(self, attempt: Attempt) -> Result | None:
        """Record the step's events, or return the result if none is left."""
        step = await off_loop(lambda: self._plan(attempt))
        if isinstance(step, Consultation):
            judge = attempt.experiment.judge
            if outcome := await self._unless_interrupted(_call(step.request(judge))):
                self.log.record([reply := step.event(judge, outcome)])
                if reply.is_sent:
                    text = reply.text[: commands.MAX_MESSAGE_LENGTH]
                    self._act_as_user(attempt, say(self.log.state, text))
            return None
        return step

    def _plan(self, attempt: Attempt) -> Consultation | Result | None:
        self._entries = list(store.read(self.log.session.pk, until=self.log.state.seq))
        spec = self.log.session.version.spec
        step = next_step(attempt.case.spec, spec, Trace.of(self._entries), partial(files.attach, spec))
        if isinstance(step, Consultation | Result):
            return step
        self._act_as_user(attempt, step)
        return None

    def _act_as_user(self, attempt: Attempt, events: Iterator[Event]) -> None:
        self.log.record(signed(events, Caller(attempt.experiment.owner)))

    async def _unless_interrupted(
        self, call: Awaitable[ModelReply | ModelFailure]
    ) -> ModelReply | ModelFailure | None:
        """Wait for a model, but give up at a shutdown, or once the run is cancelled or deleted."""
        task, session_id = asyncio.ensure_future(call), self.log.session.pk
        try:
            while not self._is_shutting_down:
                interrupted = asyncio.create_task(self._interrupted.wait())
                await asyncio.wait([task, interrupted], return_when=asyncio.FIRST_COMPLETED)
                interrupted.cancel()
                if task.done():
                    return task.result()
                self._interrupted.clear()
                with suppress(*database.UNAVAILABLE):
                    positions = await database.aread(lambda: leases.positions([session_id]))
                    if positions.get(session_id) != (self.log.state.seq, self.epoch):
                        break
            return None
        finally:
            task.cancel()

    async def _commit(self, attempt: Attempt | None, result: Result | None) -> None:
        log = self.log
        spending = Spending.of([*self._entries, *log.unsaved])

        def save() -> None:
            log.save(self.epoch, lease_until=leases.released(log.session), is_driven=result is None)

        def save_with_attempt(experiment: Experiment) -> None:
            save()
            stored = experiment.attempts.get(session=log.session.pk)
            experiments.store_spending(experiment, stored, spending)
            if result:
                experiments.store_result(stored, result)

        await off_loop(log.encode)
        if attempt:
            await experiments.awrite(attempt.experiment_id, save_with_attempt)
        else:
            await database.awrite(save, log.session.pk)


async def _call(request: ModelRequest) -> ModelReply | ModelFailure:
    """Call a model with retries, but with no fallback: a run has one judge."""
    if is_scripted(request.model):
        return ModelFailure("permanent", "A scripted model cannot do this. Choose a real model as the judge.")
    models = RateLimitedModels(await database.aread(lambda: Models.named([request.model])), yields=True)
    attempts = 0
    while True:
        outcome = await models.call(request)
        if isinstance(outcome, ModelReply):
            return outcome
        if not outcome.can_be_waited_out:
            attempts += 1
            if outcome.kind != "transient" or attempts == MAX_ATTEMPTS:
                return outcome
            await asyncio.sleep(RETRY_DELAY * attempts)
