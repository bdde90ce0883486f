"""What is done with a session reads as little of its log when it is old as when it is young."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync
from django.test import Client

from agents_app.adapters.skills import embedded, reading
from agents_app.api.a2a import tasks
from agents_app.api.rest import logs
from agents_app.engine import checkpoints as saved_states
from agents_app.engine import transcript
from agents_app.engine.effects import ModelFailure, ModelReply, ToolResult
from agents_app.engine.log import codec, events, fold
from agents_app.engine.log.summary import summarise
from agents_app.engine.skills import citations
from agents_app.models import LOCAL, Checkpoint, Person, Session, Token
from agents_app.runtime import conversations, traces
from agents_app.runtime.accounts import people, tokens
from agents_app.runtime.sessions import cache, checkpoints, commands, digests, excerpts, following, store
from agents_app.runtime.teams import publishing
from agents_app.web.chat import panes
from agents_app.web.sessions import rendering
from agents_app.web.sessions.panes import header
from tests.support import session_pages
from tests.support.simulation import Simulation
from tests.support.skills import encoded, files
from tests.support.teams import agent, say, schema, team, tool, use

FEW = 80  # events, of several hundred
SHOP = reading.read(encoded(files("shop", {"search": True}, {"references/terms.md": "Five days."}))).skill
FOUND = citations.search_result(SHOP, [citations.Passage("references/terms.md", 1, "", "Five days.")])
TEAM = team(
    agent("clerk", skills=["shop"], tools=["look"]),
    skills=[embedded.embed(SHOP).model_dump()],
    tools=[tool("look", schema(), result="Nothing.")],
    model="openai/unused",
)
LARGE = "A long text. " * 20_000
FAILURE = ModelFailure("permanent", "No.")


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    for module, name, value in [
        (rendering, "WINDOW", 20),
        (rendering, "STRIDE", 10),
        (logs, "PAGE_SIZE", 10),
        (checkpoints, "EVENTS_BEHIND", 40),
        (checkpoints, "EVENTS_APART", 20),
        (panes, "MESSAGES_AT_A_TIME", 4),
        (saved_states, "RECENT_MESSAGES", 10),
    ]:
        monkeypatch.setattr(module, name, value)


@pytest.fixture
def decoding(monkeypatch):
    """Counts the events that a block decodes, and those among them that are large."""

    @contextmanager
    def count():
        read, parse = SimpleNamespace(events=0, large=0), codec.parse

        def counted(type_name, payload):
            read.events += 1
            read.large += len(payload) >= excerpts.LARGE_EVENT
            return parse(type_name, payload)

        with monkeypatch.context() as patch:
            patch.setattr(codec, "parse", counted)
            yield read

    return count


def long_run():
    """Its first turn searches and its second gets a large result. Every answer cites that one search."""
    script, results = (
        [use("search_skill", skill_name="shop", query="refund"), None, use("look")],
        [FOUND, LARGE],
    )

    def reply(request):
        return (script and script.pop(0)) or say("Soon [terms.md, page 1].")

    run = Simulation(TEAM, reply, run_tool=lambda _: ToolResult(results.pop(0)))
    for _ in range(40):
        run.send("Refund?", sender="client").run()
    return run


@pytest.fixture
def old(transactional_db, woken):
    run = long_run()
    session = Session.objects.get(pk=session_pages.store(TEAM, run.log, is_chat=True).pk)
    publishing.publish(session.version)
    session.log, session.sent = run.log, list(run.state.replies)
    session.search, session.look = (e.seq for e in run.log if isinstance(e.event, events.CallFinished))
    return session


def test_pages_routes_and_protocols_read_only_the_latest_turns(old, client, decoding, settings):
    settings.TRACES_HAVE_CONTENT = True
    api, cited = f"/api/v1/sessions/{old.pk}", f"/{old.search}/1/"

    def get(path):
        return lambda: (response := client.get(path)).status_code == 200 and response.content

    def task(seq):
        return tasks.read(LOCAL, old, seq).task()

    async def stream():
        return [each async for each in following.follow(LOCAL, old, old.sent[-1], as_user=True)]

    far_back = {
        "first messages": get(f"{api}/messages"),
        "earlier chat": lambda: panes.render_panes(old, panes.ChatParams(LOCAL, old.sent[5])).panes,
        "first task": lambda: task(old.sent[0]),
        "list of tasks": lambda: [each.task() for each in tasks.read_all(LOCAL, old)],
    }
    uses = {
        **far_back,
        "page": lambda: session_pages.SessionPage(client, old).panes(),
        "chat": lambda: client.get(f"/chat/{old.pk}/").text.count(cited),
        "citation": lambda: (
            "<mark>Five" in session_pages.SessionPage(client, old).get("citation", old.search, 1).text
        ),
        "memory": lambda: session_pages.SessionPage(client, old).get("memory", "clerk").status_code == 200,
        **{path: get(path) for path in (api, f"{api}/events", f"{api}/files")},
        "latest messages": get(f"{api}/messages?after={old.sent[-3]}"),
        "task": lambda: task(old.sent[-1]),
        "stream": async_to_sync(stream),
        "reply": lambda: async_to_sync(conversations.wait_for_reply)(
            LOCAL, conversations.Sent(old, old.sent[-1])
        ),
        "exported trace": lambda: [span.attributes for span in traces._spans(old.pk, old.head)],
    }
    answers, too_much = {}, []
    for name, ask in uses.items():
        cache.forget(old.pk)
        with decoding() as read:
            answers[name] = ask()
        too_much += [name] * (read.events > FEW or read.large > 0)
    assert too_much == list(far_back)
    assert all(answers.values())
    assert (answers["chat"], cited in answers["page"]["timeline"]) == (2, True)

    Checkpoint.objects.all().delete()
    cache.forget(old.pk)
    with cache.read(old):
        pass
    assert {name: ask() for name, ask in uses.items()} == answers


def test_a_run_only_token_pages_through_the_events_and_the_latest_need_no_others(old, decoding):
    people.add(owner := Person(username="ada", role="administrator"))
    shop = Client(headers={"Authorization": f"Bearer {tokens.issue(owner, 'Shop', [old.version.team])}"})
    Session.objects.update(owner=owner, token=Token.objects.get(), is_chat=False)
    told = []
    while True:
        cache.forget(old.pk)
        with decoding() as read:
            page = shop.get(f"/api/v1/sessions/{old.pk}/events", {"after": told[-1]["seq"] if told else 0})
        assert read.large == 0
        assert read.events <= FEW or not told or told[-1]["seq"] < old.sent[-4]
        if not (items := page.json()["items"]):
            break
        told += items
    assert [item["type"] for item in told] == ["message", "turn_started", "message", "turn_ended"] * 40


def test_an_early_event_is_shown_without_reading_large_results(old, client, decoding):
    page = session_pages.SessionPage(client, old)
    with decoding() as read:
        assert "A long text." in page.read(at=old.look + 3, level="everything")
    assert read.large == 0
    with decoding() as read:
        page.panes(at=old.look + 3, select=old.look)
    assert read.large == 1


@pytest.mark.parametrize(
    ("seen", "most"), [("by a command", FEW), ("by a page", FEW), ("shortly before", 40)]
)
def test_it_makes_no_difference_that_this_process_knew_the_session_when_it_was_young(
    transactional_db, client, decoding, seen, most
):
    run = long_run()
    session = session_pages.store(TEAM, run.log[:1])
    page = session_pages.SessionPage(client, session)
    if seen == "by a command":
        cache.put_back(cache.take(session.pk))
    else:
        page.panes()
    (elsewhere := store.Log(session)).catch_up()
    elsewhere.copy(run.log[1 : 40 if seen == "shortly before" else None])
    elsewhere.save()
    with decoding() as read:
        assert "Soon" in page.read()
    assert (read.events <= most, read.large) == (True, 0)


def test_a_process_that_only_takes_commands_does_not_keep_all_that_others_append(version):
    run, session = Simulation(team(agent("clerk")), lambda _: say("Done.")), commands.start(version)
    (elsewhere := store.Log(session)).catch_up()
    for _ in range(30):
        elsewhere.copy(run.say("Hello").log[elsewhere.state.seq :])
        elsewhere.save()
        with cache.borrow(session.pk) as log:
            assert log.state.seq - log.start <= FEW
            assert summarise(log.state) == summarise(run.state)


@pytest.mark.parametrize("ending", ["failed", "stopped", "retried"])
def test_turns_that_never_get_an_answer_are_not_folded_again(worker, session, model, decoding, ending):
    for _ in range(16):
        commands.send(session.pk, "Hello")
        if ending == "stopped":
            commands.stop(session.pk)
            continue
        for is_retry in [False, True][: 1 + (ending == "retried")]:
            cache.forget(session.pk)
            if is_retry:
                commands.retry(session.pk)
            model.replies.append(FAILURE)
            worker.advance(session.pk).result(60)
    cache.forget(session.pk)
    model.replies.append(ModelReply("At last."))
    with decoding() as read:
        commands.send(session.pk, "Hello") if ending == "stopped" else commands.retry(session.pk)
        worker.advance(session.pk).result(60)
    row = Session.objects.get(pk=session.pk)
    assert (row.preview, read.events <= 40, row.head > 60) == ("At last.", True, True)
    assert row.summary == summarise(fold.fold(store.read(session.pk)))


def test_an_end_users_turn_reads_no_early_message_and_is_found_by_its_whole_transcript(
    worker, version, decoding
):
    session = commands.start(version, end_user="ann")
    for number in range(20):
        cache.forget(session.pk)
        with decoding() as read:
            commands.send(session.pk, f"Message {number}", via="protocol")
            worker.advance(session.pk).result(60)
        assert read.events <= 40
    with cache.borrow(session.pk) as log:
        assert log.state.transcript.start > 0
    told = transcript.messages(fold.fold(store.read(session.pk)))
    said = [("user" if each.author == "user" else "assistant", each.text) for each in told]
    assert [row.session for row in digests.matching(Session.objects.all(), "ann", said)] == [session]
    assert digests.matching(Session.objects.all(), "ann", said[1:]) == []
    assert digests.matching(Session.objects.all(), "bob", said) == []
    assert Session.objects.get(pk=session.pk).title == "Message 0"


def test_a_checkpoint_keeps_what_the_pages_show_when_they_open(monkeypatch):
    monkeypatch.undo()
    assert saved_states.RECENT_MESSAGES > 2 * panes.MESSAGES_AT_A_TIME
    assert saved_states.FIRST_PROBLEMS >= header.MAX_PROBLEMS


def test_a_session_without_personal_data_is_not_folded_to_tell_whose_it_is(worker, version, decoding):
    session = commands.start(version, messages=["Hello"], via="schedule")
    worker.advance(session.pk).result(60)
    with decoding() as read:
        commands.send(session.pk, "Hello")
        worker.advance(session.pk).result(60)
    assert (Session.objects.get(pk=session.pk).head, read.events) == (15, 0)
