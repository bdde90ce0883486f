"""Asking remote agents to cancel the jobs that were abandoned."""

import asyncio
import logging
from contextlib import suppress
from uuid import UUID

from agents_app.adapters.remote.exchange import SHORT_TIMEOUT, RemoteClient, RemoteError, TransientError
from agents_app.engine.agents import remote
from agents_app.engine.effects import Handle
from agents_app.models import Cancellation, Session
from agents_app.runtime import database, remote_agents
from agents_app.runtime.sessions import cache
from agents_app.runtime.sessions.store import Unreadable
from agents_app.runtime.worker.waiting import off_loop

logger = logging.getLogger(__name__)

BATCH_SIZE = 50
PAUSES = (1, 5, None)  # seconds after each attempt that a disruption spoils


async def deliver(only: UUID | None = None) -> None:
    """A row goes once it has been tried, so a crash loses none. Cancelling twice does no harm."""
    due = Cancellation.objects.filter(session=only) if only else Cancellation.objects.all()
    await asyncio.gather(*map(_deliver, await database.aread(lambda: list(due[:BATCH_SIZE]))))


async def cancel(member: RemoteClient, agent: str, handle: Handle) -> str | None:
    """Why the job was not cancelled, or None if it was."""
    for pause in PAUSES:
        try:
            async with asyncio.timeout(SHORT_TIMEOUT):
                await member.cancel(handle)
            break
        except (RemoteError, TimeoutError) as error:
            if not (pause and isinstance(error, TransientError)):
                return _give_up(agent, member.redactor.text(str(error)) or "It did not answer.")
            await asyncio.sleep(pause)
    return None


async def _deliver(row: Cancellation) -> None:
    def find_member() -> RemoteClient:
        spec = row.version.spec
        return remote_agents.member(spec, spec.agents_by_name[row.agent])

    try:
        why = await cancel(await database.aread(find_member), row.agent, Handle(**row.handle))
    except RemoteError as error:
        why = _give_up(row.agent, str(error))
    if why:
        with suppress(Session.DoesNotExist, Unreadable):  # A long log is folded here, and not by the writer.
            cache.put_back(await off_loop(lambda: cache.take(row.session)))
    await database.awrite(lambda: _close(row, why), row.session)


def _close(row: Cancellation, why: str | None) -> None:
    """Of two workers that both tried, the one that removes the row tells the session."""
    session = Session.objects.select_for_update().filter(pk=row.session).values_list("pk").first()
    is_first, _ = Cancellation.objects.filter(pk=row.pk).delete()
    if why and session and is_first:
        with suppress(Unreadable), cache.borrow(row.session) as log:
            log.record(remote.not_cancelled_events(row.version.spec, log.state, Handle(**row.handle), why))
            if log.unsaved:
                log.save()


def _give_up(agent: str, why: str) -> str:
    logger.warning("The job of the remote agent %s was not cancelled. %s", agent, why)
    return why
