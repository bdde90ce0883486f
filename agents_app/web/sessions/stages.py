"""Live pictures of a session. All who share a viewpoint share a stage, so each change is drawn once."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from uuid import UUID

from agents_app.models import Session
from agents_app.runtime import database
from agents_app.runtime.sessions import stream
from agents_app.runtime.sessions.store import Unreadable
from agents_app.runtime.sessions.stream import PartialReply
from agents_app.web.sessions import panes, patches
from agents_app.web.sessions.drawing import draw
from agents_app.web.sessions.panes import Picture
from agents_app.web.sessions.timeline import LONGEST_TEXT
from agents_app.web.sessions.viewpoint import Viewpoint

logger = logging.getLogger(__name__)

# How often a stage looks at what is not in the log. Browsers take the message as a sign of life.
HEARTBEAT = 3.0


class Closed(Exception):
    """The stage will show nothing more."""

    def __init__(self, is_deleted: bool) -> None:
        self.is_deleted = is_deleted


class Stage:
    def __init__(self, session_id: UUID, viewpoint: Viewpoint) -> None:
        self.session_id = session_id
        self.viewpoint = viewpoint
        self.watchers = 0
        self._session: Session | None = None
        self._drawn = Picture()  # from the log
        self._shown = self._previous = Picture()  # with the streams
        self._update = ""  # from the previous to the one shown
        self._changed = asyncio.Event()
        self._next_beat = time.monotonic() + HEARTBEAT
        self._renames = 0
        self._is_deleted = False
        self.task = asyncio.create_task(self._run())
        self.task.add_done_callback(lambda _: self._changed.set())

    async def messages(self) -> AsyncIterator[str]:
        """First the whole picture, then each change. A slow watcher skips ahead. Raises Closed."""
        sent = Picture()
        while not self.task.done():
            changed = self._changed
            if self._shown.panes:
                before, sent = sent, self._shown
                yield self._update if before is self._previous else patches.message(before, sent)
            await changed.wait()
        raise Closed(self._is_deleted)

    async def _run(self) -> None:
        try:
            async with stream.subscribe(self.session_id) as feed, asyncio.TaskGroup() as tasks:
                stirred = asyncio.Event()
                tasks.create_task(_relay(feed, stirred))
                while True:
                    await self._next(feed, stirred)
        except* Session.DoesNotExist:
            self._is_deleted = True
        except* Unreadable:
            pass  # The page says so when it loads again, and the worker has logged it.
        except* Exception:
            logger.exception("Session %s could not be drawn.", self.session_id)

    async def _next(self, feed: stream.SessionFeed, stirred: asyncio.Event) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(stirred.wait(), self._next_beat - time.monotonic())
        if is_beat := time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + HEARTBEAT
        stirred.clear()
        is_behind = not self._drawn.panes or feed.head > self._drawn.head
        # A session gets its first title with an event.
        is_untitled = not (self._session and self._session.title)
        is_stale = is_beat or feed.is_deleted or feed.renames != self._renames or (is_behind and is_untitled)
        self._renames = feed.renames
        if is_behind or is_stale:
            with suppress(*database.UNAVAILABLE):
                self._drawn = await database.aread(lambda: self._draw(is_behind, is_stale))
        streams = {f"stream-{s.seq}": _stream(s) for s in feed.streams if s.seq in self._drawn.in_flight}
        shown = replace(self._drawn, panes=self._drawn.panes | streams)
        if is_beat or shown != self._shown:
            self._previous, self._shown = self._shown, shown
            self._update = patches.message(self._previous, shown)
            self._changed.set()
            self._changed = asyncio.Event()

    def _draw(self, is_behind: bool, is_stale: bool) -> Picture:
        """The queries for what is not in the log would add half again to the time that an event takes."""
        session = self._session if self._session and not is_stale else panes.load(self.session_id)
        names = (panes.LOGGED if is_behind else set()) | (panes.UNLOGGED if is_stale else set())
        fresh = panes.picture(session, self.viewpoint, names)
        self._session = session
        return replace(fresh if is_behind else self._drawn, panes=self._drawn.panes | fresh.panes)


async def _relay(feed: stream.SessionFeed, stirred: asyncio.Event) -> None:
    async for _ in feed.changes():
        stirred.set()


def _stream(stream: PartialReply) -> str:
    """Only its end, once it is long: the whole is drawn again for each few tokens."""
    text, reasoning = (
        t if len(t) <= LONGEST_TEXT else f"…{t[-LONGEST_TEXT:]}" for t in (stream.text, stream.reasoning)
    )
    return draw("parts/stream", seq=stream.seq, text=text, reasoning=reasoning, waiting=stream.waiting)


_stages: dict[tuple[UUID, Viewpoint], Stage] = {}


@contextmanager
def join(session_id: UUID, viewpoint: Viewpoint) -> Iterator[Stage]:
    key = (session_id, viewpoint)
    if key not in _stages or _stages[key].task.done():
        _stages[key] = Stage(session_id, viewpoint)
    stage = _stages[key]
    stage.watchers += 1
    try:
        yield stage
    finally:
        stage.watchers -= 1
        if not stage.watchers:
            stage.task.cancel()
            if _stages.get(key) is stage:
                del _stages[key]
