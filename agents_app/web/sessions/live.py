"""Live updates of the session page, over a WebSocket.

The browser sends its `ViewParams`, and gets every pane and then a patch for each change. All sockets with the
same session and parameters share one `LiveView`, so a change is rendered once however many people watch.
static/js/session/connection.js is the other end.
"""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from os.path import commonprefix
from typing import Any, Generic, TypeVar, cast
from uuid import UUID

from channels.generic.websocket import AsyncWebsocketConsumer
from django.http import QueryDict
from django.template.loader import render_to_string

from agents_app.engine.text import to_json
from agents_app.models import Caller, Session
from agents_app.runtime import database
from agents_app.runtime.sessions import stream
from agents_app.runtime.sessions.store import Unreadable
from agents_app.runtime.sessions.stream import PartialReply, SessionFeed
from agents_app.web.sessions import rendering
from agents_app.web.sessions.event_rows.base import MAX_TEXT_LENGTH
from agents_app.web.sessions.rendering import RenderedPanes, ViewParams

logger = logging.getLogger(__name__)

MAX_QUERY_LENGTH = 1_000
CLOSE_DELETED, CLOSE_ERROR = 4404, 4500  # WebSocket close codes
# Seconds between refreshes of the data that is not in the log. Each refresh sends a message, even if nothing
# has changed, so that the browser can tell a quiet session from a dead connection.
HEARTBEAT = 3.0

Params = TypeVar("Params", bound=Hashable)
# Each item is a new line of HTML, or [start, count] for a run of lines that the browser already has, or
# {line, keep, add} for a line that begins with `keep` UTF-16 code units of one that it has.
Patch = list[str | list[int] | dict[str, Any]]
MIN_KEPT_LENGTH = 200  # A line that shares less with the one that it replaces is sent whole.
TEXT_STRIDE = 2_000


class LiveConsumer(AsyncWebsocketConsumer):
    """One browser's socket. Each message from it is a query string, and switches it to that `LiveView`."""

    channel_layer_alias = ""  # The session's feed subscribes to the channel layer once for all sockets.
    _forwarding: asyncio.Task[None] | None = None

    @property
    def caller(self) -> Caller:
        """The user, whom the access rules have put in the scope."""
        return cast(Caller, self.scope.get("caller"))

    def view_for(self, session_id: UUID, query: QueryDict) -> "AbstractContextManager[LiveView[Any]]":
        raise NotImplementedError

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        previous = self._forwarding
        self._forwarding = asyncio.create_task(self._forward(QueryDict((text_data or "")[:MAX_QUERY_LENGTH])))
        if previous:
            previous.cancel()

    async def disconnect(self, code: Any) -> None:
        if self._forwarding:
            self._forwarding.cancel()

    async def _forward(self, query: QueryDict) -> None:
        with self.view_for(self.scope["url_route"]["kwargs"]["session_id"], query) as view:
            try:
                async for message in view.messages():
                    await self.send(message)
            except ViewClosed as closed:
                await self.close(CLOSE_DELETED if closed.is_deleted else CLOSE_ERROR)
            except OSError:
                pass  # The browser left in the middle of a message.


class SessionConsumer(LiveConsumer):
    def view_for(self, session_id: UUID, query: QueryDict) -> "AbstractContextManager[LiveView[Any]]":
        return join(SessionView, session_id, ViewParams.parse(query, self.caller))


class ViewClosed(Exception):
    """A `LiveView` has ended, because its session was deleted or could not be rendered."""

    def __init__(self, is_deleted: bool) -> None:
        self.is_deleted = is_deleted


class LiveView(Generic[Params]):
    """Renders one session with one set of parameters, and again whenever the session changes."""

    def __init__(self, session_id: UUID, params: Params) -> None:
        self.session_id = session_id
        self.params = params
        self.watchers = 0
        self._session: Session | None = None
        self._rendered = RenderedPanes()  # from the log alone
        self._current = self._previous = RenderedPanes()  # with the text of replies that are streaming
        self._update = ""  # the message that turns `_previous` into `_current`
        self._changed = asyncio.Event()
        self._next_heartbeat = time.monotonic() + HEARTBEAT
        self._edits = 0
        self._is_deleted = False
        self.task = asyncio.create_task(self._run())
        self.task.add_done_callback(lambda _: self._changed.set())

    async def messages(self) -> AsyncIterator[str]:
        """Yield every pane first, and then each change. A slow watcher skips ahead. Raises ViewClosed."""
        sent = RenderedPanes()
        while not self.task.done():
            changed = self._changed
            if self._current.panes:
                before, sent = sent, self._current
                yield self._update if before is self._previous else update_message(before, sent)
            await changed.wait()
        raise ViewClosed(self._is_deleted)

    async def _run(self) -> None:
        try:
            async with stream.subscribe(self.session_id) as feed, asyncio.TaskGroup() as tasks:
                feed_changed = asyncio.Event()
                tasks.create_task(_set_on_change(feed, feed_changed))
                while True:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(feed_changed.wait(), self._next_heartbeat - time.monotonic())
                    feed_changed.clear()
                    await self._refresh(feed)
        except* Session.DoesNotExist:
            self._is_deleted = True
        except* Unreadable:
            pass  # The page shows the reason when it is reloaded, and the worker has logged it.
        except* Exception:
            logger.exception("Session %s could not be rendered.", self.session_id)

    async def _refresh(self, feed: SessionFeed) -> None:
        """Render what has changed, and wake the watchers."""
        if is_heartbeat := time.monotonic() >= self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + HEARTBEAT
        has_new_events = not self._rendered.panes or feed.head > self._rendered.head
        # A session's first title comes with an event, and is not announced as a rename.
        is_untitled = not (self._session and self._session.title)
        may_have_new_title = feed.edits != self._edits or (has_new_events and is_untitled)
        needs_metadata = is_heartbeat or feed.is_deleted or may_have_new_title
        self._edits = feed.edits
        if has_new_events or needs_metadata:
            with suppress(*database.UNAVAILABLE):
                self._rendered = await database.aread(lambda: self.render(has_new_events, needs_metadata))
        replies = [reply for reply in feed.streams if reply.seq in self._rendered.in_flight]
        current = replace(self._rendered, panes=self._rendered.panes | self.render_streams(replies))
        if is_heartbeat or current != self._current:
            self._previous, self._current = self._current, current
            self._update = update_message(self._previous, current)
            self._changed.set()
            self._changed = asyncio.Event()

    def render(self, has_new_events: bool, needs_metadata: bool) -> RenderedPanes:
        """Every pane that comes from the log or the database. This runs on a reader thread."""
        raise NotImplementedError

    def render_streams(self, replies: Sequence[PartialReply]) -> dict[str, str]:
        """The panes that show what models are writing."""
        raise NotImplementedError


class SessionView(LiveView[ViewParams]):
    """The session page."""

    def render_streams(self, replies: Sequence[PartialReply]) -> dict[str, str]:
        return {f"stream-{reply.seq}": _render_stream(reply) for reply in replies}

    def render(self, has_new_events: bool, needs_metadata: bool) -> RenderedPanes:
        """Metadata is not queried for every event, because that would make each take half as long again."""
        session = self._session
        needs_metadata |= bool(session and session.is_queued)  # A new event may mean that it no longer is.
        if session is None or needs_metadata:
            session = rendering.load_session(self.session_id)
        names = rendering.LOG_PANES if has_new_events else set()
        if needs_metadata:
            rendering.load_feedback(session)
            if self._session and _ratings(session) != _ratings(self._session):
                names, has_new_events = rendering.LOG_PANES, True
            # The waterfall's axis keeps up with a slow call.
            names = names | rendering.METADATA_PANES | ({"lanes"} if self._rendered.in_flight else set())
        if names == rendering.METADATA_PANES:
            fresh = rendering.refresh_heading(self._rendered, session)
        else:
            fresh = rendering.render_panes(session, self.params, names)
        self._session = session
        return replace(fresh if has_new_events else self._rendered, panes=self._rendered.panes | fresh.panes)


_views: dict[tuple[UUID, Hashable], LiveView[Any]] = {}


@contextmanager
def join(kind: type[LiveView[Params]], session_id: UUID, params: Params) -> Iterator[LiveView[Params]]:
    """Watch a shared `LiveView`. It starts with its first watcher, and stops when the last one leaves."""
    key = (session_id, params)
    if key not in _views or _views[key].task.done():
        _views[key] = kind(session_id, params)
    view = _views[key]
    view.watchers += 1
    try:
        yield view
    finally:
        view.watchers -= 1
        if not view.watchers:
            view.task.cancel()
            if _views.get(key) is view:
                del _views[key]


def update_message(before: RenderedPanes, after: RenderedPanes) -> str:
    """The JSON that turns one rendering into another, with a patch for each pane that differs."""
    changed = {name: html for name, html in after.panes.items() if html != before.panes.get(name)}
    patches = {name: patch(before.panes.get(name, ""), html) for name, html in changed.items()}
    return to_json({"at": after.at, "head": after.head, "whole": not before.panes, "panes": patches})


def patch(before: str, after: str) -> Patch:
    if not before:
        return [after]
    old = before.split("\n")
    positions = {line: position for position, line in enumerate(old)}
    steps: Patch = []
    replaced = 0  # the old line that the next new one probably takes the place of
    for line in after.split("\n"):
        run = steps[-1] if steps else None
        if isinstance(run, list) and old[sum(run) : sum(run) + 1] == [line]:
            run[1] += 1
        elif old[replaced : replaced + 1] == [line]:
            steps.append([replaced, 1])
        elif line in positions:
            steps.append([replaced := positions[line], 1])
        else:
            steps.append(_edited_line(old, replaced, line))
        replaced += 1
    return steps


def _edited_line(old: list[str], position: int, line: str) -> str | dict[str, Any]:
    """A paragraph that a model is writing is one line, which would otherwise be sent again for every word."""
    start = line[:MIN_KEPT_LENGTH]
    if len(line) < MIN_KEPT_LENGTH or position >= len(old) or not old[position].startswith(start):
        return line
    kept = commonprefix([old[position], line])  # noqa: RUF071  (These are not paths.)
    return {"line": position, "keep": len(kept.encode("utf-16-le")) // 2, "add": line[len(kept) :]}


async def _set_on_change(feed: SessionFeed, flag: asyncio.Event) -> None:
    async for _ in feed.changes():
        flag.set()


def _ratings(session: Session) -> set[tuple[int, str, bool, str]]:
    return {(rating.seq, rating.by, rating.is_up, rating.note) for rating in session.ratings.all()}


def latest_part(text: str) -> str:
    """A long unfinished reply shows only its end, because it is rendered again every few tokens.

    The cut moves in strides, so that most updates only add to what the browser has.
    """
    cut = math.ceil((len(text) - MAX_TEXT_LENGTH) / TEXT_STRIDE) * TEXT_STRIDE
    return f"…{text[cut:]}" if cut > 0 else text


def _render_stream(reply: PartialReply) -> str:
    text, reasoning = latest_part(reply.text), latest_part(reply.reasoning)
    context = {"seq": reply.seq, "text": text, "reasoning": reasoning, "waiting": reply.waiting}
    return render_to_string("sessions/parts/stream.html", context)
