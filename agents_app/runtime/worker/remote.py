"""Running a call to a remote member, which is the only effect that logs progress before it ends."""

import asyncio
from collections.abc import Callable

from agents_app.adapters.remote import exchange
from agents_app.adapters.remote.exchange import Listener, RemoteClient
from agents_app.engine.effects import RemoteProgress, RemoteReply, RemoteRequest
from agents_app.engine.team.spec import AgentSpec
from agents_app.runtime.worker import cancellations

_background_tasks: set[asyncio.Task[None]] = set()  # The loop holds its tasks only weakly.


class ProgressBuffer:
    """A remote call's progress updates. Each is kept until it is committed, because a commit can fail."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.unsaved: list[RemoteProgress] = []
        self.has_saved_handle = False
        self.has_handle = asyncio.Event()
        self._wake = wake

    def add(self, update: RemoteProgress) -> None:
        self.unsaved.append(update)
        if update.handle:
            self.has_handle.set()
        self._wake()

    def mark_saved(self, count: int) -> None:
        self.has_saved_handle |= any(update.handle for update in self.unsaved[:count])
        del self.unsaved[:count]


async def run(
    member: RemoteClient,
    agent: AgentSpec,
    request: RemoteRequest,
    progress: ProgressBuffer,
    on_text: Callable[[str], None],
) -> RemoteReply:
    """Call the member and return its reply. Cancelling this never leaves a job that nobody knows about."""
    is_wanted = True
    listener = Listener(member.redactor, progress.add, lambda text: on_text(text) if is_wanted else None)
    call = asyncio.create_task(exchange.run_job(member, request, listener, agent.timeout))
    try:
        return await asyncio.shield(call)
    except asyncio.CancelledError:
        is_wanted = False
        # If the log has the job's id, another worker resumes the job or it is stored as abandoned.
        if progress.has_saved_handle or not listener.has_sent:
            call.cancel()
        else:
            cleanup = asyncio.create_task(_cancel_unlogged_job(member, agent, call, listener, progress))
            _background_tasks.add(cleanup)
            cleanup.add_done_callback(_background_tasks.discard)
        raise


async def _cancel_unlogged_job(
    member: RemoteClient,
    agent: AgentSpec,
    call: asyncio.Task[RemoteReply],
    listener: Listener,
    progress: ProgressBuffer,
) -> None:
    """Wait briefly for the job's id and cancel the job, because nobody else will ever learn that id."""
    accepted = asyncio.create_task(progress.has_handle.wait())
    await asyncio.wait([call, accepted], timeout=exchange.SHORT_TIMEOUT, return_when=asyncio.FIRST_COMPLETED)
    is_over = call.done() and not call.result().is_open
    accepted.cancel()
    call.cancel()
    if listener.handle and not is_over:
        await cancellations.cancel(member, agent.name, listener.handle)
