"""Giving each session its own MCP session on an HTTP server, and closing those that are no longer needed.

The MCP session's id is stored, so a turn that pauses can go on in another process, or after a restart.
"""

import asyncio
import hashlib
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp import client
from agents_app.adapters.tools.mcp.results import with_text
from agents_app.adapters.tools.mcp.servers import HttpServer, HttpSession, SessionExpired
from agents_app.engine.files.references import NewFile
from agents_app.engine.text import canonical, from_json
from agents_app.models import McpSession, Session, secrets
from agents_app.runtime import database
from agents_app.runtime.tools.mcp import Servers

BATCH_SIZE = 50
# How long MCP sessions are kept, and how many, while their sessions wait for a user and between turns.
KEPT_WAITING, MAX_WAITING = timedelta(hours=24), 1000
KEPT_IDLE, MAX_IDLE = timedelta(minutes=30), 100

RESET = (
    "The MCP server has started a new session, so it no longer has anything that earlier calls left there."
)


class ServerSession:
    """One session's calls to one server. Only the worker that holds the session's lease uses it."""

    def __init__(self, server: HttpServer, session_id: UUID) -> None:
        self._server, self._session_id = server, session_id
        self._lock = asyncio.Lock()
        self._is_ready = False
        self._current: HttpSession | None = None  # also None for a server that keeps no sessions
        self._was_reset = False

    async def call(
        self, tool: str, arguments: dict[str, Any], *, for_model: bool, fetched: list[NewFile]
    ) -> Any:
        """Call a tool. A model is told once if the server lost its state; a workflow step is not."""
        try:
            value = await self._call(tool, arguments, for_model, fetched)
        except ToolError as error:
            if for_model and self._take_reset():
                raise ToolError(f"{RESET}\n\n{error}") from None
            raise
        return with_text(value, "note", RESET) if for_model and self._take_reset() else value

    async def _call(
        self, tool: str, arguments: dict[str, Any], for_model: bool, fetched: list[NewFile]
    ) -> Any:
        call_in = partial(client.call, self._server, tool, arguments, for_model=for_model, fetched=fetched)
        session = await self._session()
        try:
            return await call_in(session)
        except SessionExpired:
            return await call_in(await self._session(expired=session))

    def _take_reset(self) -> bool:
        was_reset, self._was_reset = self._was_reset, False
        return was_reset

    async def _session(self, expired: HttpSession | None = None) -> HttpSession | None:
        async with self._lock:  # Concurrent calls must not each open a session.
            if not self._is_ready:
                row = await database.aread(self._rows().first)
                self._current = _unsealed(row, self._server) if row else None
                if self._current is None:
                    await self._open(replaces=row is not None)
                self._is_ready = True
            elif expired and expired == self._current:
                await self._open(replaces=True)
            return self._current

    async def _open(self, *, replaces: bool) -> None:
        self._current = opened = await client.open_session(self._server)
        self._was_reset = replaces
        if opened or replaces:
            # Shield this from Stop, because an MCP session that is not stored would never be closed.
            await asyncio.shield(database.awrite(lambda: self._store(opened), self._session_id))

    def _store(self, opened: HttpSession | None) -> None:
        self._rows().delete()
        if opened:
            owner = Session.objects.filter(pk=self._session_id).only("pk").first()  # None if just deleted
            McpSession.objects.create(
                session=owner, server=self._server.name, sealed=_sealed(opened, self._server)
            )

    def _rows(self) -> QuerySet[McpSession]:
        return McpSession.objects.filter(session=self._session_id, server=self._server.name)


async def close_unused() -> None:
    """Close MCP sessions that are no longer needed. Every worker runs this periodically."""
    if await database.aread(_unused):
        taken = await database.awrite(_take_unused)
        await asyncio.gather(*(client.close_session(server, session) for server, session in taken))


def _unused() -> list[McpSession]:
    still_open = McpSession.objects.exclude(sealed="")
    waiting = still_open.filter(session__status=Session.Status.WAITING)
    idle = still_open.filter(session__isnull=False).exclude(
        session__status__in=[Session.Status.RUNNING, Session.Status.WAITING]
    )
    unused = set(McpSession.objects.filter(session=None)[:BATCH_SIZE])
    for rows, kept_for, limit in [(waiting, KEPT_WAITING, MAX_WAITING), (idle, KEPT_IDLE, MAX_IDLE)]:
        unused.update(rows.filter(session__updated__lt=timezone.now() - kept_for)[:BATCH_SIZE])
        unused.update(rows.order_by("-session__updated")[limit : limit + BATCH_SIZE])
    return list(unused)


def _take_unused() -> list[tuple[HttpServer, HttpSession]]:
    """Mark unused MCP sessions as closed and return them, so that no call starts in one as it closes."""
    servers, taken = Servers(), []
    for row in _unused():
        is_ours = McpSession.objects.filter(pk=row.pk, sealed=row.sealed).update(sealed="")
        with suppress(ToolError):  # The server has been removed, so there is nobody to tell.
            server = servers.find(row.server)
            if is_ours and isinstance(server, HttpServer) and (session := _unsealed(row, server)):
                taken.append((server, session))
        if row.session_id is None:
            row.delete()
    return taken


def _sealed(session: HttpSession, server: HttpServer) -> str:
    return secrets.seal(canonical([_fingerprint(server), asdict(session)]), server.url)


def _unsealed(row: McpSession, server: HttpServer) -> HttpSession | None:
    """Decrypt a stored MCP session. Return None if it was closed, or the address or headers have changed."""
    with suppress(secrets.UnreadableSecret):
        if text := secrets.unseal(row.sealed, server.url):
            fingerprint, fields = from_json(text)
            return HttpSession(**fields) if fingerprint == _fingerprint(server) else None
    return None


def _fingerprint(server: HttpServer) -> str:
    return hashlib.sha256(canonical([server.url, server.headers]).encode()).hexdigest()
