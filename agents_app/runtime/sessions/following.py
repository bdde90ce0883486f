"""Following a session as it runs: its events in order, and the text of replies as models write them.

A follower holds no thread and no connection, only its place in the log. It reads from the cache, so the
followers of one session share their queries, and a slow one falls behind without anything queuing up for it.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

from agents_app.engine import transcript
from agents_app.engine.commands import Forbidden
from agents_app.engine.log import codec, events
from agents_app.engine.log.events import Entry
from agents_app.models import Caller, Session, Token
from agents_app.runtime import database
from agents_app.runtime.sessions import cache, store, stream
from agents_app.runtime.sessions.cache import LoadedSession
from agents_app.runtime.sessions.stream import SessionFeed

T = TypeVar("T")

# A follower reads this many events at a time, or fewer once they have reached this size.
BATCH_SIZE = 100
BATCH_BYTES = 100_000


class Revoked(Forbidden):
    """The follower's token no longer gives the rights that it began with."""

    def __init__(self) -> None:
        super().__init__("The token has been revoked, or its account has changed.")


@dataclass(frozen=True)
class Logged:
    """One event of the log, as the JSON objects that this follower may see of it."""

    seq: int
    objects: Sequence[dict[str, Any]]


@dataclass(frozen=True)
class Delta:
    """Replaces a frame's unfinished text from `offset` on. An empty one at 0 withdraws the text."""

    agent: str
    frame: int
    offset: int  # in code points
    text: str


async def follow(
    caller: Caller, session: Session, after: int = 0, *, as_user: bool = False
) -> AsyncGenerator[Logged | Delta]:
    """Yield the events above `after` with deltas between them, until the session is not running.

    A restricted caller, and any other `as_user`, gets only what the user is told. Raises as `Watcher` does.
    """
    as_user |= caller.is_restricted
    drafts = _Drafts(as_user)
    batch: _Batch | None = None

    async with watch(caller, session) as watcher:
        async for _ in watcher.changes():
            while batch is None or after < batch.head or batch.head < watcher.feed.head:
                batch = await watcher.read(partial(_Batch.read, after, as_user))
                for entry, objects in batch.entries:
                    if delta := drafts.settle(entry):
                        yield delta
                    if objects:
                        yield Logged(entry.seq, objects)
                    after = entry.seq
                if not batch.is_running and after >= batch.head:
                    return
            if watcher.is_set_aside_at(batch.head):
                return
            for delta in drafts.update(watcher.feed, batch.in_flight):
                yield delta


class Watcher:
    """One caller's hold on a session. Its methods raise Session.DoesNotExist and Revoked."""

    def __init__(self, session: Session, feed: SessionFeed, tokens: Sequence["_TokenFeed"]) -> None:
        self._session, self.feed, self._tokens = session, feed, tokens

    async def changes(self) -> AsyncIterator[None]:
        """Yield at once, and then whenever the feed has changed."""
        async for _ in self.feed.changes(*self._tokens):
            self._check()
            yield

    async def read(self, pick: Callable[[LoadedSession], T], seq: int = 0) -> T:
        """What `pick` takes from the session, once that has caught up with the feed and with `seq`.

        This waits for a database that is down, and raises Unreadable.
        """

        def job() -> T:
            return cache.attempt(self._session, pick, max(self._session.head, self.feed.head, seq))

        while True:
            self._check()
            with suppress(*database.UNAVAILABLE):
                async with self.feed.reading:  # One long log's followers must not occupy every reader thread.
                    return await database.aread(job)
            await asyncio.sleep(stream.POLL_INTERVAL)

    def is_set_aside_at(self, head: int) -> bool:
        """Whether a session whose log is running at `head` shows as failed, since no worker can read it."""
        return (self.feed.head, self.feed.status) == (head, Session.Status.FAILED)

    def _check(self) -> None:
        if self.feed.is_deleted:
            raise Session.DoesNotExist
        if any(token.is_revoked for token in self._tokens):
            raise Revoked


@asynccontextmanager
async def watch(caller: Caller, session: Session) -> AsyncIterator[Watcher]:
    async with stream.subscribe(session.pk) as feed:
        if (token := caller.token) is None:
            yield Watcher(session, feed, [])
            return
        async with _subscribe_to_token(token) as token_feed:
            yield Watcher(session, feed, [token_feed])


async def unless_revoked(caller: Caller, waiting: Awaitable[T]) -> T:
    """Await a long poll, but raise Revoked as soon as the caller's token is."""
    if (token := caller.token) is None:
        return await waiting

    async def until_revoked() -> None:
        await asyncio.sleep(stream.POLL_INTERVAL)  # Most requests are over by then, and need no feed.
        async with _subscribe_to_token(token) as feed:
            async for _ in feed.changes():
                if feed.is_revoked:
                    return

    result, revoked = asyncio.ensure_future(waiting), asyncio.create_task(until_revoked())
    try:
        await asyncio.wait([result, revoked], return_when=asyncio.FIRST_COMPLETED)
        if not result.done():
            raise Revoked
        return result.result()
    finally:
        result.cancel()
        revoked.cancel()


def _subscribe_to_token(token: Token) -> AbstractAsyncContextManager["_TokenFeed"]:
    return stream.shared_feed(f"token.{token.pk}.{token.person.role}", lambda: _TokenFeed(token))


@dataclass(frozen=True)
class _Batch:
    """Some entries with what is shown of each, and the session at its latest event, `head`."""

    entries: list[tuple[Entry, list[dict[str, Any]]]]
    head: int
    is_running: bool
    in_flight: frozenset[int]

    @classmethod
    def read(cls, after: int, as_user: bool, loaded: LoadedSession) -> Self:
        state, shown, room = loaded.latest.state, [], BATCH_BYTES
        rows = loaded.decoded_after(after, BATCH_SIZE)
        if not rows and after < state.seq:  # The cache has only the latest events of a long session.
            page = store.read_page(loaded.session.pk, after, min(BATCH_SIZE, state.seq - after), BATCH_BYTES)
            if not (rows := [(entry, 0) for entry in page]):
                raise Session.DoesNotExist
        for entry, size in rows:
            objects = list(transcript.user_events(state, entry)) if as_user else [codec.flatten(entry)]
            shown.append((entry, objects))
            if (room := room - size) <= 0:
                break
        return cls(shown, state.seq, state.status == "running", frozenset(state.in_flight))


class _Drafts:
    """The unfinished text that one follower has been sent of each frame's call."""

    def __init__(self, as_user: bool) -> None:
        self._as_user = as_user
        self._sent: dict[int, Delta] = {}  # by frame, each as one delta from the start

    def update(self, feed: SessionFeed, in_flight: frozenset[int]) -> Iterator[Delta]:
        for reply in feed.streams:
            text = reply.user_text if self._as_user else reply.text
            sent = self._sent.get(reply.frame, Delta(reply.agent, reply.frame, 0, ""))
            if reply.seq in in_flight and (delta := _difference(sent, text)):
                self._sent[reply.frame] = replace(sent, text=text)
                yield delta

    def settle(self, entry: Entry) -> Delta | None:
        """The delta that completes or withdraws a draft, if this event ends its call."""
        event = entry.event
        if not isinstance(event, events.FrameEvent) or isinstance(event, events.RemoteProgressed):
            return None
        if (sent := self._sent.pop(event.frame, None)) is None:
            return None
        if isinstance(event, events.ModelReplied | events.RemoteReplied):
            return _difference(sent, event.text if event.spoken or not self._as_user else "")
        return _difference(sent, "")


def _difference(sent: Delta, text: str) -> Delta | None:
    shared = min(len(sent.text), len(text))
    offset = shared if text[:shared] == sent.text[:shared] else 0
    return None if text == sent.text else replace(sent, offset=offset, text=text[offset:])


class _TokenFeed(stream.Feed):
    """Changes once a token is revoked, or its account is disabled or gets another role. It only polls."""

    def __init__(self, token: Token) -> None:
        super().__init__()
        self.token_id, self.role = token.pk, token.person.role
        self.is_revoked = False

    @classmethod
    async def poll(cls, feeds: Sequence[Self]) -> None:
        rows = Token.objects.filter(pk__in=[feed.token_id for feed in feeds], person__is_active=True)
        valid = await database.aread(lambda: set(rows.values_list("pk", "person__role")))
        for feed in feeds:
            if (feed.token_id, feed.role) not in valid:
                feed.is_revoked = True
                feed._announce()
