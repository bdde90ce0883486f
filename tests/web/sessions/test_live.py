"""Live updates: shared views, heartbeats and patches."""

import asyncio
import json
from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from agents_app.models import LOCAL, Session
from agents_app.runtime import database
from agents_app.runtime.sessions import cache, commands, stream
from agents_app.web.chat.panes import ChatParams, ChatView, render_panes
from agents_app.web.sessions import live, rendering
from agents_app.web.sessions.rendering import ViewParams
from tests.support.session_pages import store
from tests.support.simulation import Simulation
from tests.support.teams import agent, team

TEAM = team(agent("lead", sub_agents=["helper"]), agent("helper"))


@pytest.fixture
def session(transactional_db, monkeypatch):
    monkeypatch.setattr(stream, "POLL_INTERVAL", 0.02)
    return store(TEAM, Simulation(TEAM, {}).log)


async def receive(messages):
    return json.loads(await asyncio.wait_for(anext(messages), 30))


async def test_a_change_is_rendered_once_for_all_who_share_a_view(session, monkeypatch):
    renderings, render = [], rendering.render_panes
    monkeypatch.setattr(rendering, "render_panes", lambda *args: renderings.append(args) or render(*args))
    monkeypatch.setattr(live, "HEARTBEAT", 600)
    with ExitStack() as stack:
        watchers = [
            stack.enter_context(live.join(live.SessionView, session.pk, ViewParams())).messages()
            for _ in range(5)
        ]
        assert all([(await receive(watcher))["whole"] for watcher in watchers])
        await database.aread(lambda: commands.choose_holder(session.pk, "helper"))
        for watcher in watchers:
            change = await receive(watcher)
            assert (change["head"], change["whole"]) == (2, False)
            assert "You gave the conversation to helper." in str(change["panes"]["timeline"])
            assert "tree" not in change["panes"]
    assert len(renderings) == 2


async def test_a_quiet_view_shows_a_new_title_and_closes_when_its_session_is_deleted(session, monkeypatch):
    monkeypatch.setattr(live, "HEARTBEAT", 0.02)
    with live.join(live.SessionView, session.pk, ViewParams()) as view:
        messages = view.messages()
        await receive(messages)
        await database.aread(lambda: Session.objects.update(title="Renamed"))
        async with asyncio.timeout(30):
            await anext(message async for message in messages if "Renamed" in message)
            await database.aread(lambda: commands.delete(session.pk))
            with pytest.raises(live.ViewClosed) as closed:
                await anext(message async for message in messages if not message)
    assert closed.value.is_deleted


@pytest.mark.parametrize(
    ("kind", "params"), [(live.SessionView, ViewParams()), (ChatView, ChatParams(LOCAL))]
)
async def test_a_quiet_view_does_not_read_the_log(session, monkeypatch, kind, params):
    monkeypatch.setattr(live, "HEARTBEAT", 0.02)
    with live.join(kind, session.pk, params) as view:
        messages = view.messages()
        await receive(messages)
        cache.forget(session.pk)
        assert [(await receive(messages))["panes"] for _ in range(3)] == [{}] * 3
    assert session.pk not in cache._sessions


async def test_the_title_comes_with_the_event_that_gives_it(session, monkeypatch):
    monkeypatch.setattr(live, "HEARTBEAT", 600)
    with live.join(live.SessionView, session.pk, ViewParams()) as view:
        messages = view.messages()
        await receive(messages)
        await database.aread(lambda: commands.send(session.pk, "Plan a trip"))
        assert "Plan a trip" in str((await receive(messages))["panes"]["header"])


async def test_a_rename_does_not_wait_for_the_heartbeat(session, monkeypatch):
    monkeypatch.setattr(live, "HEARTBEAT", 600)
    monkeypatch.setattr(stream, "_loop", asyncio.get_running_loop())
    with live.join(live.SessionView, session.pk, ViewParams()) as view:
        messages = view.messages()
        await receive(messages)
        await database.aread(lambda: commands.rename(session.pk, "Renamed"))
        assert "Renamed" in str((await receive(messages))["panes"]["header"])


def patched(before, steps):
    """As connection.js does it."""
    old, lines = before.split("\n"), []
    for step in steps:
        if isinstance(step, dict):
            kept = old[step["line"]].encode("utf-16-le")[: 2 * step["keep"]]
            lines.append(kept.decode("utf-16-le") + step["add"])
        else:
            lines += [step] if isinstance(step, str) else old[step[0] : sum(step)]
    return "\n".join(lines)


LONG = "😀é" * live.MIN_KEPT_LENGTH


@given(
    *[st.lists(st.sampled_from(["", "a", "b", "<p>", "é", LONG, f"{LONG}a", f"{LONG}😁"])).map("\n".join)] * 2
)
def test_a_patch_turns_the_old_pane_into_the_new(before, after):
    assert patched(before, live.patch(before, after)) == after


@pytest.mark.parametrize(
    "sentence", ["It goes on, " * 8, "It goes on. " * 8 + "\n\n"], ids=["one paragraph", "many"]
)
def test_a_page_is_sent_a_long_reply_in_proportion_to_its_length(sentence):
    shown, sent = "", 0
    for count in range(1, 201):
        html = live._render_stream(stream.PartialReply(3, 1, "lead", sentence * count, ""))
        steps = live.patch(shown, html)
        shown, sent = patched(shown, steps), sent + len(json.dumps(steps))
        assert shown == html
    assert sent < 5 * len(sentence * count)  # Whole snapshots would be 60 times as much.


def test_the_chat_page_says_that_a_session_is_queued_until_a_worker_takes_it(db):
    session = store(TEAM, Simulation(TEAM, {}).send("Hi").log, is_chat=True)
    row, long_ago = Session.objects.filter(pk=session.pk), timezone.now() - timedelta(minutes=1)

    def status(**columns):
        row.update(**columns)
        return render_panes(row.get(), ChatParams(LOCAL)).panes["status"]

    assert "Waiting in the queue" in status(updated=long_ago, lease_until=None)
    assert "is working" in status(lease_until=timezone.now())
