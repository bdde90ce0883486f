"""Running one job on a remote agent, from the request to the answer. A request is never sent twice."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from agents_app.adapters.redaction import Redactor
from agents_app.engine.effects import Handle, RemoteProgress, RemoteReply, RemoteRequest

MAX_ANSWER_LENGTH = 1_000_000  # characters
MAX_PROGRESS_NOTES = 200  # Each note is an event, and a chatty agent must not grow the log without end.
FIRST_PAUSE, MAX_PAUSE = 0.25, 5.0  # seconds between polls
MAX_FAILED_POLLS = 16  # in a row: about a minute
SHORT_TIMEOUT = 30  # seconds, for requests that need no work of the agent
BROKE_OFF = "Its connection broke off. The job is now polled until it ends or times out."


class RemoteError(Exception):
    """A remote job failed. The message is for the calling agent and the user."""


class TransientError(RemoteError):
    """The connection or the server failed. The job itself may still be running."""


class Listener:
    """Passes on an agent's progress, with its key masked and without repeats."""

    def __init__(
        self, redactor: Redactor, on_note: Callable[[RemoteProgress], None], on_text: Callable[[str], None]
    ) -> None:
        self.has_sent = False  # The client sets this just before the request leaves.
        self.handle: Handle | None = None
        self._redactor, self._on_note, self._on_text = redactor, on_note, on_text
        self._notes = [""]

    def accepted(self, handle: Handle) -> None:
        if self.handle is None:
            self.handle = handle
            self._on_note(RemoteProgress(handle=handle))

    def progressed(self, text: str) -> None:
        if text.strip() and text != self._notes[-1] and len(self._notes) <= MAX_PROGRESS_NOTES:
            self._notes.append(text)
            self._on_note(RemoteProgress(self._redactor.text(text)))

    def wrote(self, text: str) -> None:
        """Report the agent's answer so far."""
        _check_length(text)
        self._on_text(self._redactor.text(text))


class RemoteClient(Protocol):
    """The client for one remote agent. Each method raises RemoteError."""

    redactor: Redactor

    async def send(self, request: RemoteRequest, listener: Listener) -> RemoteReply | None:
        """Start a job. Return its reply, or None if it was accepted and must be polled."""

    async def poll(self, handle: Handle, listener: Listener) -> RemoteReply | None:
        """The job's reply, or None while it runs."""

    async def cancel(self, handle: Handle) -> None: ...


async def run_job(
    client: RemoteClient, request: RemoteRequest, listener: Listener, seconds: float
) -> RemoteReply:
    """Send or resume a job, and wait for its reply. Only cancellation is raised."""
    if request.resumes:
        listener.handle = request.handle
    try:
        async with asyncio.timeout(seconds):
            reply = None if request.resumes else await _send(client, request, listener)
            reply = reply or await _poll(client, listener)
        _check_length(reply.text)
    except (RemoteError, TimeoutError) as error:
        reason = str(error) if isinstance(error, RemoteError) else f"It gave no answer in {seconds:g} s."
        waiting = request.handle if request.handle and request.handle.question else None
        handle = listener.handle or waiting
        reply = RemoteReply(error=reason, handle=handle, is_open=handle is not None)
    masked = client.redactor.text
    return replace(reply, text=masked(reply.text), error=reply.error and masked(reply.error))


async def _send(client: RemoteClient, request: RemoteRequest, listener: Listener) -> RemoteReply | None:
    try:
        return await client.send(request, listener)
    except TransientError:
        if listener.handle is None:
            raise
        # A server that has crashed may leave its job "working" for good, and this is the only sign.
        listener.progressed(BROKE_OFF)
        return None


async def _poll(client: RemoteClient, listener: Listener) -> RemoteReply:
    if listener.handle is None:
        raise RemoteError("Its server answered without an id or a result. The work may still have begun.")
    pause, failures = FIRST_PAUSE, 0
    while True:
        try:
            if reply := await client.poll(listener.handle, listener):
                return reply
            failures = 0
        except TransientError:
            failures += 1
            if failures == MAX_FAILED_POLLS:
                raise
        await asyncio.sleep(pause)
        pause = min(pause * 2, MAX_PAUSE)


def _check_length(text: str) -> None:
    if len(text) > MAX_ANSWER_LENGTH:
        raise RemoteError(f"Its answer is longer than the limit of {MAX_ANSWER_LENGTH:,} characters.")
