"""What followers of a session cost."""

import asyncio
from contextlib import aclosing

from asgiref.sync import async_to_sync

from agents_app.api import sse
from agents_app.engine.effects import ModelReply
from agents_app.models import LOCAL, Session
from agents_app.runtime.sessions import cache, commands, following, store


def answered(session, worker, model, *texts):
    for text in texts:
        model.replies.append(ModelReply(text))
        commands.send(session.pk, "Go on.")
        worker.advance(session.pk).result(60)
    return Session.objects.select_related("version").get(pk=session.pk)


def test_followers_of_one_session_share_one_read_of_its_log(session, worker, model, monkeypatch):
    row, reads, read = answered(session, worker, model, "One.", "Two."), [], store.read_with_sizes
    for module in (cache, store):
        monkeypatch.setattr(module, "read_with_sizes", lambda *args: reads.append(1) or read(*args))
    monkeypatch.setattr(following, "BATCH_SIZE", 3)

    async def follow():
        return [update.seq async for update in following.follow(LOCAL, row)]

    async def crowd():
        return await asyncio.gather(*(follow() for _ in range(20)))

    assert async_to_sync(crowd)() == [list(range(1, row.head + 1))] * 20
    assert len(reads) == 1


def test_a_follower_that_stops_reading_holds_one_small_batch(session, worker, model, monkeypatch):
    row = answered(session, worker, model, *["x" * following.BATCH_BYTES] * 3)
    prepared, flatten = [], following.codec.flatten
    monkeypatch.setattr(following.codec, "flatten", lambda entry: prepared.append(entry) or flatten(entry))

    async def stall():
        async with aclosing(following.follow(LOCAL, row)) as updates:
            await anext(updates)
            await asyncio.sleep(0.05)

    async_to_sync(stall)()
    assert [entry.event.type for entry in prepared].count("model_replied") == 1


async def test_a_silent_stream_has_heartbeats_and_closes_its_source(monkeypatch):
    monkeypatch.setattr(sse, "HEARTBEAT_INTERVAL", 0.01)
    closed = asyncio.Event()

    async def source():
        try:
            yield sse.event("1", "first", 7)
            await asyncio.Event().wait()
        finally:
            closed.set()

    async def read(response, seen):
        async for part in response:
            seen.put_nowait(part)

    reading = asyncio.create_task(read(sse.response(source()), seen := asyncio.Queue()))
    assert [await seen.get() for _ in "123"] == [
        b"id: 7\nevent: first\ndata: 1\n\n",
        *[b": keep-alive\n\n"] * 2,
    ]
    reading.cancel()
    await asyncio.wait_for(closed.wait(), 60)
