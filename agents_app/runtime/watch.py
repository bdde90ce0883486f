"""Following sessions from a web process.

All who watch one session share a feed, and so one subscription. A feed holds only the latest of everything:
a slow watcher skips ahead, and nothing queues up for it. It also polls, because notices get lost.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any, TypeVar, cast
from uuid import UUID

from channels.layers import get_channel_layer
from django.db.models import Max

from agents_app.models import Session
from agents_app.runtime import broadcast, database
from agents_app.runtime.broadcast import Stream

POLL_INTERVAL = 1.0
STREAM_LIFE = 3.0  # A live stream is sent again each second.


class Feed:
    def __init__(self) -> None:
        self.watchers = 0
        self.tasks: list[asyncio.Task[None]] = []
        self._changed = asyncio.Event()

    async def changes(self) -> AsyncIterator[None]:
        """Yields at once, and then whenever the feed has changed since it last did."""
        while True:
            changed = self._changed
            yield
            await changed.wait()

    def receive(self, notice: dict[str, Any]) -> None:
        raise NotImplementedError

    async def poll(self) -> None:
        raise NotImplementedError

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


class SessionFeed(Feed):
    def __init__(self, session_id: UUID) -> None:
        super().__init__()
        self.session_id = session_id
        self.head = 0
        self.status = ""
        self.is_deleted = False
        self._streams: dict[int, tuple[Stream, float]] = {}

    @property
    def streams(self) -> list[Stream]:
        """Each frame's latest. One may outlive its call by moments: check `seq` against what is in flight."""
        return [stream for stream, _ in self._streams.values()]

    def receive(self, notice: dict[str, Any]) -> None:
        if notice["type"] == "advanced":
            self._advance(notice["head"], notice["status"])
        else:
            stream = Stream(**notice["stream"])
            is_new = stream not in self.streams
            self._streams[stream.frame] = (stream, time.monotonic())
            if is_new:
                self._announce()

    async def poll(self) -> None:
        oldest = time.monotonic() - STREAM_LIFE
        self._streams = {frame: item for frame, item in self._streams.items() if item[1] > oldest}
        rows = Session.objects.filter(pk=self.session_id).values_list("head", "status")
        if row := await database.aread(rows.first):
            self._advance(*row)
        elif not self.is_deleted:
            self.is_deleted = True
            self._announce()

    def _advance(self, head: int, status: str) -> None:
        if head > self.head:
            self.head, self.status = head, status
            self._announce()


class ListFeed(Feed):
    """Changes when any session does."""

    _latest: object = None

    def receive(self, notice: dict[str, Any]) -> None:
        self._announce()

    async def poll(self) -> None:
        latest = await database.aread(lambda: Session.objects.aggregate(Max("updated")))
        if latest != self._latest:
            self._latest = latest
            self._announce()


F = TypeVar("F", bound=Feed)

_feeds: dict[str, Feed] = {}


def session(session_id: UUID) -> AbstractAsyncContextManager[SessionFeed]:
    return _shared(broadcast.group(session_id), lambda: SessionFeed(session_id))


def all_sessions() -> AbstractAsyncContextManager[ListFeed]:
    return _shared(broadcast.ALL_SESSIONS, ListFeed)


async def settled(session_id: UUID, seconds: float) -> Session:
    """The session, as soon as it is not running or the time is up. Raises Session.DoesNotExist."""

    def load() -> Session:
        return Session.objects.get(pk=session_id)

    row = await database.aread(load)
    if row.status != "running" or not seconds:
        return row
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), session(session_id) as feed:
            async for _ in feed.changes():
                if feed.is_deleted or (feed.head > row.head and feed.status != "running"):
                    row = await database.aread(load)
                    if row.status != "running":
                        return row
    return await database.aread(load)


@asynccontextmanager
async def _shared(group: str, make: Callable[[], F]) -> AsyncIterator[F]:
    if (feed := _feeds.get(group)) is None:
        feed = _feeds[group] = make()
        subscribed = asyncio.Event()
        feed.tasks = [
            asyncio.create_task(_listen(group, feed, subscribed)),
            asyncio.create_task(_keep_polling(feed, subscribed)),
        ]
    feed.watchers += 1
    try:
        yield cast(F, feed)
    finally:
        feed.watchers -= 1
        if not feed.watchers:
            del _feeds[group]
            for task in feed.tasks:
                task.cancel()


async def _listen(group: str, feed: Feed, subscribed: asyncio.Event) -> None:
    layer = get_channel_layer()
    assert layer
    channel = None
    try:
        while not subscribed.is_set():
            try:
                channel = channel or await layer.new_channel()
                await layer.group_add(group, channel)
                subscribed.set()
            except Exception:  # Redis is down, and polling carries the feed meanwhile.
                await asyncio.sleep(POLL_INTERVAL)
        assert channel
        while True:
            feed.receive(await layer.receive(channel))
    finally:
        if channel:
            with suppress(Exception):
                await layer.group_discard(group, channel)


async def _keep_polling(feed: Feed, subscribed: asyncio.Event) -> None:
    # Reading after subscribing leaves no moment in which an append would go unnoticed.
    with suppress(TimeoutError):
        await asyncio.wait_for(subscribed.wait(), POLL_INTERVAL)
    while True:
        with suppress(*database.UNAVAILABLE):
            await feed.poll()
        await asyncio.sleep(POLL_INTERVAL)
