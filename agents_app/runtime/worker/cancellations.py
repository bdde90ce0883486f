"""Asking remote agents to cancel abandoned jobs, which `projections.py` stores as `Cancellation` rows."""

import asyncio
import logging
from contextlib import suppress

from django.db.models import Q

from agents_app.adapters.remote.exchange import SHORT_TIMEOUT, RemoteClient, RemoteError, TransientError
from agents_app.engine.agents import remote
from agents_app.engine.effects import Handle
from agents_app.engine.log.events import Event
from agents_app.models import Cancellation, Session
from agents_app.runtime import database, remote_agents
from agents_app.runtime.sessions import cache
from agents_app.runtime.sessions.store import Log, Unreadable
from agents_app.runtime.worker.waiting import off_loop

logger = logging.getLogger(__name__)

BATCH_SIZE = 50
RETRY_DELAYS = (1, 5, None)  # seconds to wait after each disrupted attempt; None ends the retries


async def deliver(wanted: Q) -> None:
    """Send the stored cancellations that match the filter.

    A row is deleted only after its attempt, so a crash loses none. Cancelling a job twice does no harm.
    """
    due = Cancellation.objects.filter(wanted)
    await asyncio.gather(*map(_deliver, await database.aread(lambda: list(due[:BATCH_SIZE]))))


async def cancel(member: RemoteClient, agent: str, handle: Handle) -> str | None:
    """Cancel a remote job. Return the reason if that failed."""
    for delay in RETRY_DELAYS:
        try:
            async with asyncio.timeout(SHORT_TIMEOUT):
                await member.cancel(handle)
            break
        except (RemoteError, TimeoutError) as error:
            if not (delay and isinstance(error, TransientError)):
                return _log_failure(agent, member.redactor.text(str(error)) or "It did not answer.")
            await asyncio.sleep(delay)
    return None


async def _deliver(row: Cancellation) -> None:
    def find_member() -> RemoteClient:
        spec = row.version.spec
        return remote_agents.member(spec, spec.agents_by_name[row.agent])

    def load_log() -> None:
        with cache.borrow(row.session) as log:
            _failure_events(log, row, "")

    try:
        failure = await cancel(await database.aread(find_member), row.agent, Handle(**row.handle))
    except RemoteError as error:
        failure = _log_failure(row.agent, str(error))
    if failure:
        # Load the log into the cache now, so that the shared writer thread does not have to fold it.
        with suppress(Session.DoesNotExist, Unreadable):
            await off_loop(load_log)
    await database.awrite(lambda: _close(row, failure), row.session)


def _close(row: Cancellation, failure: str | None) -> None:
    """Delete the row and log any failure in the session. If two workers tried, only the first logs it."""
    session = Session.objects.select_for_update().filter(pk=row.session).values_list("pk").first()
    is_first, _ = Cancellation.objects.filter(pk=row.pk).delete()
    if failure and session and is_first:
        with suppress(Unreadable), cache.borrow(row.session) as log:
            log.record(_failure_events(log, row, failure))
            if log.unsaved:
                log.save()


def _failure_events(log: Log, row: Cancellation, why: str) -> list[Event]:
    spec, handle = row.version.spec, Handle(**row.handle)
    return log.attempt(lambda: list(remote.not_cancelled_events(spec, log.state, handle, why)))


def _log_failure(agent: str, failure: str) -> str:
    logger.warning("The job of the remote agent %s was not cancelled. %s", agent, failure)
    return failure
