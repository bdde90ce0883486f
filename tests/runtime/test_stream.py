"""Publishing a reply while its model writes it."""

import asyncio
import json
from contextlib import closing
from uuid import uuid4

import pytest

from agents_app.runtime.sessions import stream

SESSION = uuid4()


@pytest.fixture
async def notices(monkeypatch):
    """What is put on the channel layer. The database is never polled."""
    sent, send = [], stream._send

    async def no_poll(feeds):
        pass

    monkeypatch.setattr(stream, "_send", lambda group, notice: sent.append(notice) or send(group, notice))
    monkeypatch.setattr(stream, "_loop", asyncio.get_running_loop())
    monkeypatch.setattr(stream, "TEXT_INTERVAL", 0)
    monkeypatch.setattr(stream, "TEXT_REPEAT", 0.02)
    monkeypatch.setattr(stream.SessionFeed, "poll", staticmethod(no_poll))
    return sent


async def until_shown(feed, text, reasoning=""):
    async with asyncio.timeout(30):
        async for _ in feed.changes():
            if [(reply.text, reply.reasoning) for reply in feed.streams] == [(text, reasoning)]:
                break


def publisher():
    return closing(stream.ReplyPublisher(SESSION, 3, 1, "clerk"))


async def test_a_long_reply_is_broadcast_once(notices):
    with publisher() as reply:
        async with stream.subscribe(SESSION) as feed:
            for count in range(1, 101):
                reply.update(text := "word " * 40 * count, "I think.")
                await until_shown(feed, text, "I think.")
    assert len(json.dumps(notices)) < 3 * len(text)  # Whole snapshots would be 50 times as much.


async def test_a_feed_that_begins_while_the_model_pauses_gets_the_whole_text(notices):
    with publisher() as reply:
        reply.update("So far", "I think.")
        assert not notices  # Nobody was listening.
        async with stream.subscribe(SESSION) as feed:
            await until_shown(feed, "So far", "I think.")


async def test_a_lost_notice_or_a_rewritten_text_leaves_no_wrong_text(notices):
    with publisher() as reply:
        async with stream.subscribe(SESSION) as feed:
            reply.update("One", "")
            await until_shown(feed, "One")
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(stream, "publish", lambda *_: None)
                reply.update("Two", "")
                await asyncio.sleep(0.01)
            reply.update("Two more", "")
            await until_shown(feed, "Two more")
            reply.update("", "Two more")
            await until_shown(feed, "", "Two more")
