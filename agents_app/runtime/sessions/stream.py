"""Telling web processes that a session has changed, and following sessions from them.

Notices travel on the channel layer. They only say where to look, because any of them may be lost and the log
holds the facts. Subscribers therefore also poll the database.

All subscribers to one session share a feed, and so one subscription. A feed keeps only the latest values, so
a slow subscriber skips ahead and nothing queues up for it.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any, Self, TypeVar, cast
from uuid import UUID

from channels.layers import get_channel_layer
from django.db.models import Max

from agents_app.models import Session
from agents_app.runtime import database

logger = logging.getLogger(__name__)

ALL_SESSIONS = "sessions"
PUBLISH_TIMEOUT = 1.0

POLL_INTERVAL = 1.0
PARTIAL_REPLY_TTL = 3.0  # A reply that is still being written is published again every second.

_loop: asyncio.AbstractEventLoop | None = None
_is_failing = False


@dataclass(frozen=True, slots=True)
class PartialReply:
    """All that a model has written so far in one call, so that any single notice is enough to show it."""

    seq: int  # of the call's `model_called` event
    frame: int
    agent: str
    text: str
    reasoning: str
    waiting: str = ""  # what the call is waiting for, until it is sent
    told: int = 0  # how many characters of `text` the user may see

    @property
    def user_text(self) -> str:
        return self.text[: self.told]


# Publishing


def use_loop(loop: asyncio.AbstractEventLoop | None) -> None:
    """Set the event loop that owns the channel layer. From any other, the in-memory layer stalls silently."""
    global _loop
    _loop = loop


def group_name(session_id: UUID) -> str:
    return f"session.{session_id.hex}"


def publish_head(session_id: UUID, head: int, status: str) -> None:
    publish(group_name(session_id), {"type": "advanced", "head": head, "status": status})


def publish_text(session_id: UUID, reply: PartialReply) -> None:
    publish(group_name(session_id), {"type": "streamed", "stream": asdict(reply)})


def publish_edit(session_id: UUID) -> None:
    """Announce a change that is not in the log: to the title, a rating or a tag."""
    publish(group_name(session_id), {"type": "edited"})
    publish_list_change()


def publish_list_change() -> None:
    publish(ALL_SESSIONS, {"type": "changed"})


def publish(group: str, notice: dict[str, Any]) -> None:
    if _loop and not _loop.is_closed():
        asyncio.run_coroutine_threadsafe(_send(group, notice), _loop)


async def _send(group: str, notice: dict[str, Any]) -> None:
    global _is_failing
    layer = get_channel_layer()
    assert layer
    try:
        async with asyncio.timeout(PUBLISH_TIMEOUT):
            await layer.group_send(group, notice)
    except Exception as error:
        if not _is_failing:
            logger.warning("Redis cannot be reached, so pages poll the database until it is back: %r", error)
        _is_failing = True
    else:
        _is_failing = False


# Subscribing


class Feed:
    """The latest news on a subject, shared by all of its subscribers in this process."""

    def __init__(self) -> None:
        self.watchers = 0
        self.listening: asyncio.Task[None] | None = None
        self._flags: set[asyncio.Event] = set()  # one for each subscriber that has seen the latest change

    async def changes(self, *others: "Feed") -> AsyncIterator[None]:
        """Yield at once, and then whenever this feed or one of `others` has changed since the last yield."""
        changed = asyncio.Event()
        try:
            while True:
                changed.clear()
                for feed in (self, *others):
                    feed._flags.add(changed)
                yield
                await changed.wait()
        finally:
            for feed in (self, *others):
                feed._flags.discard(changed)

    def receive(self, notice: dict[str, Any]) -> None:
        raise NotImplementedError

    @classmethod
    async def poll(cls, feeds: Sequence[Self]) -> None:
        """Bring these feeds up to date from the database, with one query for all."""
        raise NotImplementedError

    def _announce(self) -> None:
        while self._flags:
            self._flags.pop().set()


class SessionFeed(Feed):
    """One session's head and status, and the replies that its models are writing."""

    def __init__(self, session_id: UUID) -> None:
        super().__init__()
        self.session_id = session_id
        self.head = 0
        self.status = ""
        self.edits = 0
        self.is_deleted = False
        self.reading = asyncio.Lock()  # held by the follower that is reading the log
        self._streams: dict[int, tuple[PartialReply, float]] = {}

    @property
    def streams(self) -> list[PartialReply]:
        """Each frame's latest partial reply. It may outlive its call, so check that `seq` is in flight."""
        return [reply for reply, _ in self._streams.values()]

    def receive(self, notice: dict[str, Any]) -> None:
        if notice["type"] == "advanced":
            self._advance(notice["head"], notice["status"])
        elif notice["type"] == "edited":
            self.edits += 1
            self._announce()
        else:
            reply = PartialReply(**notice["stream"])
            is_new = reply not in self.streams
            self._streams[reply.frame] = (reply, time.monotonic())
            if is_new:
                self._announce()

    @classmethod
    async def poll(cls, feeds: Sequence[Self]) -> None:
        rows = Session.objects.filter(pk__in=[feed.session_id for feed in feeds])
        found = await database.aread(lambda: list(rows.values_list("pk", "head", "status")))
        positions = {pk: (head, status) for pk, head, status in found}
        for feed in feeds:
            feed._compare(positions.get(feed.session_id))

    def _compare(self, position: tuple[int, str] | None) -> None:
        oldest = time.monotonic() - PARTIAL_REPLY_TTL
        self._streams = {frame: item for frame, item in self._streams.items() if item[1] > oldest}
        if position:
            self._advance(*position)
        elif not self.is_deleted:
            self.is_deleted = True
            self._announce()

    def _advance(self, head: int, status: str) -> None:
        # A session that is set aside changes its status without an event.
        if head > self.head or (head == self.head and status != self.status):
            self.head, self.status = head, status
            self._announce()


class ListFeed(Feed):
    """A feed that changes when any session does."""

    _latest: object = None

    def receive(self, notice: dict[str, Any]) -> None:
        self._announce()

    @classmethod
    async def poll(cls, feeds: Sequence[Self]) -> None:
        latest = await database.aread(lambda: Session.objects.aggregate(Max("updated")))
        for feed in feeds:
            if latest != feed._latest:
                feed._latest = latest
                feed._announce()


F = TypeVar("F", bound=Feed)

_feeds: dict[str, Feed] = {}
_pollers: dict[type[Feed], asyncio.Task[None]] = {}


def subscribe(session_id: UUID) -> AbstractAsyncContextManager[SessionFeed]:
    return shared_feed(group_name(session_id), lambda: SessionFeed(session_id))


def subscribe_to_list() -> AbstractAsyncContextManager[ListFeed]:
    return shared_feed(ALL_SESSIONS, ListFeed)


async def wait_until_settled(session_id: UUID, seconds: float) -> Session:
    """Return the session once it is not running, or after `seconds`. Raises Session.DoesNotExist."""

    def load() -> Session:
        return Session.objects.get(pk=session_id)

    row = await database.aread(load)
    if row.status != "running" or not seconds:
        return row
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), subscribe(session_id) as feed:
            async for _ in feed.changes():
                if feed.is_deleted or (feed.head >= row.head and feed.status != "running"):
                    row = await database.aread(load)
                    if row.status != "running":
                        return row
    return await database.aread(load)


@asynccontextmanager
async def shared_feed(group: str, make: Callable[[], F]) -> AsyncIterator[F]:
    """Join the group's feed. The first subscriber creates it, and the last one to leave closes it."""
    if (feed := _feeds.get(group)) is None:
        feed = _feeds[group] = make()
        feed.listening = asyncio.create_task(_listen(group, feed))
    kind = type(feed)
    if kind not in _pollers:
        _pollers[kind] = asyncio.create_task(_keep_polling(kind))
    feed.watchers += 1
    try:
        yield cast(F, feed)
    finally:
        feed.watchers -= 1
        if not feed.watchers:
            del _feeds[group]
            assert feed.listening
            feed.listening.cancel()
            if not any(isinstance(other, kind) for other in _feeds.values()):
                _pollers.pop(kind).cancel()


async def _listen(group: str, feed: Feed) -> None:
    layer = get_channel_layer()
    assert layer
    channel = None
    try:
        while True:
            try:
                channel = channel or await layer.new_channel()
                await layer.group_add(group, channel)
                break
            except Exception:  # Redis is down. Polling keeps the feed current meanwhile.
                await asyncio.sleep(POLL_INTERVAL)
        # Poll after subscribing, so that no append can fall between the two.
        with suppress(*database.UNAVAILABLE):
            await feed.poll([feed])
        while True:
            feed.receive(await layer.receive(channel))
    finally:
        if channel:
            with suppress(Exception):
                await layer.group_discard(group, channel)


async def _keep_polling(kind: type[Feed]) -> None:
    while True:
        await asyncio.sleep(POLL_INTERVAL)
        with suppress(*database.UNAVAILABLE):
            await kind.poll([feed for feed in _feeds.values() if isinstance(feed, kind)])
