"""Telling web processes that a session has changed, and following sessions from them.

Notices travel on the channel layer. They only say where to look, because any of them may be lost and the log
holds the facts. Subscribers therefore also poll the database.

All subscribers to one session share a feed, and so one subscription. A feed keeps only the latest values, so
a slow subscriber skips ahead and nothing queues up for it.

A reply that is being written is not in the log. Each notice of it holds only what is new, so a feed that has
missed one, or has just begun, asks the `ReplyPublisher` for the whole text.
"""

import asyncio
import functools
import logging
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar, cast
from uuid import UUID

from channels.layers import get_channel_layer
from django.conf import settings
from django.db.models import Max, QuerySet

from agents_app.engine.text import clean_text
from agents_app.models import Session
from agents_app.runtime import database, statements

logger = logging.getLogger(__name__)

ALL_SESSIONS = "sessions"
PUBLISHERS = "publishers"  # the group of the processes in which models are writing
PUBLISH_TIMEOUT = 1.0

POLL_INTERVAL = 1.0
TEXT_INTERVAL = 0.05  # seconds between notices while a reply grows
TEXT_REPEAT = 1.0  # seconds between notices while its model pauses, so that a new feed learns of it
PARTIAL_REPLY_TTL = 3 * TEXT_REPEAT

_loop: asyncio.AbstractEventLoop | None = None
_is_failing = False


@dataclass(frozen=True, slots=True)
class PartialReply:
    """All that a model has written so far in one call."""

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


def _settled_group(session_id: UUID) -> str:
    """Long polls have a group of their own, which spares them a notice for each event and each few words."""
    return f"settled.{session_id.hex}"


def publish_head(session_id: UUID, head: int, status: str) -> None:
    notice = {"type": "advanced", "head": head, "status": status}
    publish(group_name(session_id), notice)
    if status != "running":
        publish(_settled_group(session_id), notice)


def publish_edit(session_id: UUID) -> None:
    """Announce a change that is not in the log: to the title, a rating or a tag."""
    publish(group_name(session_id), {"type": "edited"})
    publish_list_change()


def publish_list_change() -> None:
    publish(ALL_SESSIONS, {"type": "changed"})


def publish(group: str, notice: dict[str, Any]) -> None:
    # Without Redis every feed is in this process. One that begins later starts with a poll.
    if _loop and not _loop.is_closed() and (settings.REDIS_URL or group in _feeds or group == PUBLISHERS):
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


class ReplyPublisher:
    """Publishes a model's text as it grows, at a pace that pages can follow. None of it is stored."""

    def __init__(self, session_id: UUID, seq: int, frame: int, agent: str) -> None:
        self.for_user: Callable[[str], str] = lambda text: ""  # gives the start of a text that the user sees
        self._group, self._call = group_name(session_id), {"seq": seq, "frame": frame, "agent": agent}
        self._text = self._reasoning = self._waiting = ""
        self._sent_text = self._sent_reasoning = ""
        self._notices = 0
        self._has_changed = self._has_words = False
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        self._key = self._group, seq
        _publishers[self._key] = self
        if _loop and not _loop.is_closed():
            _listen_for_requests(_loop)

    def update(self, text: str, reasoning: str) -> None:
        self._text, self._reasoning = text, reasoning
        if not self._has_words and text.strip():
            self._has_words = True
            self._send()
        else:
            self._send_soon()

    def show_waiting(self, status: str) -> None:
        if status != self._waiting:
            self._waiting = status
            self._send_soon()

    def request_whole(self) -> None:
        """Make the next notice hold the whole text. Any thread may call this."""
        self._loop.call_soon_threadsafe(self._start_over)

    def close(self) -> None:
        if _publishers.get(self._key) is self:
            del _publishers[self._key]
        if self._timer:
            self._timer.cancel()

    def _start_over(self) -> None:
        if _publishers.get(self._key) is self:
            self._sent_text = self._sent_reasoning = ""
            self._send_soon()

    def _send_soon(self) -> None:
        if not self._has_changed:
            self._has_changed = True
            self._send_in(TEXT_INTERVAL)

    def _send_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, self._send)

    def _send(self) -> None:
        # A stream may have stopped between the two halves of an emoji, which cleaning marks as invalid.
        text, reasoning = (clean_text(each).removesuffix("\ufffd") for each in (self._text, self._reasoning))
        self._notices += 1
        notice = {
            "type": "streamed",
            "number": self._notices,
            "text": _ending(self._sent_text, text),
            "reasoning": _ending(self._sent_reasoning, reasoning),
            "fields": {**self._call, "waiting": self._waiting, "told": len(self.for_user(text))},
        }
        publish(self._group, notice)
        self._sent_text, self._sent_reasoning, self._has_changed = text, reasoning, False
        self._send_in(TEXT_REPEAT)


_publishers: dict[tuple[str, int], ReplyPublisher] = {}  # by group and seq


def _ending(sent: str, text: str) -> tuple[int, str]:
    """How many characters of what was sent still stand, and what follows them."""
    kept = len(sent) if text.startswith(sent) else 0
    return kept, text[kept:]


@functools.lru_cache(1)
def _listen_for_requests(loop: asyncio.AbstractEventLoop) -> object:
    """Subscribe once for all publishers, for as long as the loop runs."""
    return asyncio.run_coroutine_threadsafe(_listen(PUBLISHERS, _RequestFeed()), loop)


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


class _RequestFeed(Feed):
    """Passes feeds' requests for a whole text to the publishers in this process."""

    def receive(self, notice: dict[str, Any]) -> None:
        if publisher := _publishers.get((notice["group"], notice["seq"])):
            publisher.request_whole()

    @classmethod
    async def poll(cls, feeds: Sequence[Self]) -> None:
        pass  # A feed whose request was lost asks again at the next notice.


class _Received(NamedTuple):
    reply: PartialReply
    number: int  # of its latest notice
    time: float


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
        self._streams: dict[int, _Received] = {}  # by frame

    @property
    def streams(self) -> list[PartialReply]:
        """Each frame's latest partial reply. It may outlive its call, so check that `seq` is in flight."""
        return [each.reply for each in self._streams.values()]

    def receive(self, notice: dict[str, Any]) -> None:
        if notice["type"] == "advanced":
            self._advance(notice["head"], notice["status"])
        elif notice["type"] == "edited":
            self.edits += 1
            self._announce()
        elif "number" in notice:  # During an upgrade, a worker of release 0.1 sends another form.
            self._receive_text(notice)

    @classmethod
    async def poll(cls, feeds: Sequence[Self]) -> None:
        positions = await database.aread(lambda: _positions({feed.session_id for feed in feeds}))
        for feed in feeds:
            feed._compare(positions.get(feed.session_id))

    def _receive_text(self, notice: dict[str, Any]) -> None:
        fields, number = notice["fields"], notice["number"]
        (text_kept, text), (reasoning_kept, reasoning) = notice["text"], notice["reasoning"]
        last = self._streams.get(fields["frame"])
        if text_kept or reasoning_kept:
            if not last or (last.reply.seq, last.number + 1) != (fields["seq"], number):
                request = {"type": "wanted", "group": group_name(self.session_id), "seq": fields["seq"]}
                publish(PUBLISHERS, request)
                return
            text = last.reply.text[:text_kept] + text
            reasoning = last.reply.reasoning[:reasoning_kept] + reasoning
        reply = PartialReply(text=text, reasoning=reasoning, **fields)
        self._streams[reply.frame] = _Received(reply, number, time.monotonic())
        if not last or reply != last.reply:
            self._announce()

    def _compare(self, position: tuple[int, str] | None) -> None:
        oldest = time.monotonic() - PARTIAL_REPLY_TTL
        self._streams = {frame: item for frame, item in self._streams.items() if item.time > oldest}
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


def _positions(session_ids: Collection[UUID]) -> dict[UUID, tuple[int, str]]:
    """The head and the status of each of these sessions that exists."""
    if len(session_ids) == 1:  # as for each new feed
        return {pk: row for pk in session_ids for row in _position(pk)}
    rows = Session.objects.filter(pk__in=session_ids).values_list("pk", "head", "status")
    return {pk: (head, status) for pk, head, status in rows}


@statements.compiled
def _position(session_id: UUID) -> QuerySet[Session, Any]:
    return Session.objects.filter(pk=session_id).values_list("head", "status")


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
        return Session.objects.select_related("version").defer("version__document").get(pk=session_id)

    def load_if_settled() -> Session | None:
        if any(status == "running" for _, status in _position(session_id)):  # the cheaper query
            return None
        return None if (row := load()).status == "running" else row

    if row := await database.aread(load_if_settled if seconds else load):
        return row
    ends = shared_feed(_settled_group(session_id), lambda: SessionFeed(session_id))
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds), ends as feed:
            async for _ in feed.changes():
                may_be_settled = feed.is_deleted or (feed.head and feed.status != "running")
                if may_be_settled and (row := await database.aread(load_if_settled)):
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
