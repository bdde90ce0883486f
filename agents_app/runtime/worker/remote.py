"""A call to a remote member while it runs: the one kind of work that has things to log before it ends."""

import asyncio
from collections.abc import Callable

from agents_app.adapters.remote import exchange
from agents_app.adapters.remote.exchange import Listener, RemoteClient
from agents_app.engine.effects import RemoteProgress, RemoteReply, RemoteRequest
from agents_app.engine.team.spec import AgentSpec
from agents_app.runtime.worker import cancellations

_background_tasks: set[asyncio.Task[None]] = set()  # The loop holds its tasks only weakly.


class ProgressBuffer:
    """What running work has said. A note stays until it is committed, since a commit can fail."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.unsaved: list[RemoteProgress] = []
        self.has_saved_handle = False
        self.has_handle = asyncio.Event()
        self._wake = wake

    def add(self, note: RemoteProgress) -> None:
        self.unsaved.append(note)
        if note.handle:
            self.has_handle.set()
        self._wake()

    def saved(self, count: int) -> None:
        self.has_saved_handle |= any(note.handle for note in self.unsaved[:count])
        del self.unsaved[:count]


async def run(
    member: RemoteClient,
    agent: AgentSpec,
    request: RemoteRequest,
    notes: ProgressBuffer,
    on_text: Callable[[str], None],
) -> RemoteReply:
    is_watched = True
    listener = Listener(member.redactor, notes.add, lambda text: on_text(text) if is_watched else None)
    call = asyncio.create_task(exchange.run_job(member, request, listener, agent.timeout))
    try:
        return await asyncio.shield(call)
    except asyncio.CancelledError:
        is_watched = False
        # A job that the log knows is picked up by another worker, or is noted as abandoned.
        if notes.has_saved_handle or not listener.has_sent:
            call.cancel()
        else:
            _background_tasks.add(
                recall := asyncio.create_task(_cancel_unlogged_job(member, agent, call, listener, notes))
            )
            recall.add_done_callback(_background_tasks.discard)
        raise


async def _cancel_unlogged_job(
    member: RemoteClient,
    agent: AgentSpec,
    call: asyncio.Task[RemoteReply],
    listener: Listener,
    notes: ProgressBuffer,
) -> None:
    """Nobody else will ever learn this job's id, so wait a little for it, and cancel the job."""
    accepted = asyncio.create_task(notes.has_handle.wait())
    await asyncio.wait([call, accepted], timeout=exchange.SHORT_TIMEOUT, return_when=asyncio.FIRST_COMPLETED)
    is_over = call.done() and not call.result().is_open
    accepted.cancel()
    call.cancel()
    if listener.handle and not is_over:
        await cancellations.cancel(member, agent.name, listener.handle)
