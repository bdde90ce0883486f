"""Run-only tokens and the chat page reach their own sessions, and there only what the user is told."""

import asyncio
import re
from types import SimpleNamespace
from urllib.parse import urlsplit
from uuid import UUID, uuid4

import pytest
from asgiref.sync import async_to_sync
from django.test import Client
from django.urls import resolve

from agents_app.api.rest import lists
from agents_app.engine.commands import Forbidden, Unknown
from agents_app.engine.effects import ModelFailure
from agents_app.models import Caller, Role, Session, Token
from agents_app.runtime import database
from agents_app.runtime.accounts import tokens
from agents_app.runtime.sessions import commands, feedback, stream
from agents_app.runtime.sessions.stream import PartialReply
from agents_app.runtime.teams import publishing, repository
from agents_app.web.chat import panes
from agents_app.web.sessions import live
from dashboard.access import rules
from tests.accounts.walk import ANY_SESSION, routes
from tests.support.markup import Page
from tests.support.session_pages import text_of
from tests.support.teams import agent, say, schema, team, tool, use

pytestmark = pytest.mark.django_db(transaction=True)

# Everything that the user is not told has this word in it.
SECRET = "zebra"
DESK = team(
    agent("desk", sub_agents=["zebra_aide"], tools=["zebra_pay"], instruction="Be a zebra."),
    agent("zebra_aide", "single_turn"),
    tools=[tool("zebra_pay", schema(to="string"), require_confirmation=True, result={"id": "zebra-1"})],
    model="openai/zebra",
    name="Desk",
    state={"plan": "zebra"},
)


def published(document=DESK):
    version = repository.store(document)
    publishing.publish(version)
    return version


def program(person, *teams):
    """A client of the API, whose token is run-only if it is given teams."""
    client = Client(headers={"Authorization": f"Bearer {tokens.issue(person, 'Shop', teams or None)}"})
    client.token = Token.objects.latest("pk")
    client.read = lambda path, **query: client.get(f"/api/v1{path}", query)
    client.send = lambda path, **body: client.post(f"/api/v1{path}", body, "application/json")
    return client


def errors_of(response):
    return response.status_code, [error["path"] for error in response.json()["errors"]]


def body_of(response):
    async def read():
        return b"".join([part async for part in response])

    if not response.streaming:
        return response.text
    return (async_to_sync(read)() if response.is_async else b"".join(response)).decode()


@pytest.fixture
def version(ada):
    return published()


@pytest.fixture
def shop(bo, version):
    return program(bo, version.team)


@pytest.fixture
def cy(ada, add):
    return add("cy", Role.CHAT)


@pytest.fixture(params=["token", "chat"])
def outsider(request, version, bo, cy, shop, browser_of):
    """A restricted caller, with its client."""
    if request.param == "token":
        return SimpleNamespace(caller=Caller(bo, shop.token), client=shop)
    return SimpleNamespace(caller=Caller(cy, is_chatting=True), client=browser_of(cy))


def live_through(office, version, caller, staff):
    """A session with a delegation, a failure, staff's notes and a rejection, in which an approval waits."""
    session = commands.start(version, by=caller, messages=["Where is my order?"])
    office.run(session, use("zebra_aide", request="zebra"), say("A zebra."), say("It has **shipped**."))
    office.say(session, staff, ModelFailure("permanent", "The zebra key is wrong."), text="Mind the zebra")
    commands.rename(session.pk, "A zebra")
    feedback.add_tags(session, ["zebra"])
    commands.send(session.pk, "Refund it", by=caller)
    office.run(session, use("zebra_pay", to="zebra"))
    return office.decide(session, staff, use("zebra_pay", to="zebra two"), approve=False, reason="No zebra")


def first_answer(session):
    return session.events.filter(type="model_replied", payload__contains="shipped").get().seq


def test_no_route_shows_more_than_the_user_is_told_or_anything_of_another_session(
    office, version, outsider, ada
):
    own = live_through(office, version, outsider.caller, ada)
    feedback.rate(own, first_answer(own), is_up=False, note="A zebra", by=Caller(ada))
    other = commands.start(version, by=Caller(ada, is_chatting=True), messages=["zebra"])
    shown = []
    for path in dict.fromkeys(path for _, path in routes()):
        response = outsider.client.get(path.replace(ANY_SESSION, str(own.pk)))
        assert response.status_code < 500, path
        body = body_of(response)
        assert SECRET not in body.lower(), path
        shown += [path] if "shipped" in body else []
        for method in ["GET", "POST"] if ANY_SESSION in path else []:
            theirs, missing = (
                outsider.client.generic(method, path.replace(ANY_SESSION, str(pk)), "{}", "application/json")
                for pk in (other.pk, uuid4())
            )
            assert theirs.status_code == missing.status_code, (method, path)
            assert theirs.status_code in (302, 401, 403, 404), (method, path)
    assert len(shown) >= 2, "The walk must reach the routes that do show the conversation."
    assert Session.objects.get(pk=other.pk).head == other.head


def test_a_token_learns_that_an_approval_waits_and_cannot_decide_it(office, version, shop, bo, ada):
    session = live_through(office, version, Caller(bo, shop.token), ada)
    path, (waiting,) = f"/sessions/{session.pk}", session.summary["pending"]
    assert shop.read(path).json() == {
        "id": str(session.pk),
        "title": "Where is my order?",
        "team": version.team_id,
        "version": 1,
        "status": "waiting",
        "queued": False,
        "pending": [{"id": waiting["id"], "kind": "approval"}],
        "error": None,
        "user": None,
        "metadata": {},
    }
    assert shop.read("/pending").json()["items"] == [
        {"session": str(session.pk), "user": None, "id": waiting["id"], "kind": "approval"}
    ]
    assert shop.send(f"{path}/approvals/{waiting['id']}", approve=True).status_code == 403
    with pytest.raises(Forbidden):
        commands.decide(session.pk, waiting["id"], True, by=Caller(bo, shop.token))
    assert shop.send(f"{path}/messages", text="Any news?").status_code == 202
    assert office.run(session).summary["pending"] == [waiting]

    office.decide(session, ada)
    late = shop.send(f"{path}/messages", text="Yes", expects=[waiting["id"]])
    assert late.status_code == 409
    assert not re.search("ada|approved", late.text)
    said = [message["text"] for message in shop.read(f"{path}/messages").json()["items"]]
    assert said == ["Where is my order?", "It has **shipped**.", "Refund it", "Any news?", "Done.", "Done."]


def test_a_token_pages_through_events_that_it_mostly_cannot_see(office, version, shop, bo, ada, monkeypatch):
    session = live_through(office, version, Caller(bo, shop.token), ada)
    whole = shop.read(f"/sessions/{session.pk}/events").json()["items"]
    assert {each["type"] for each in whole} == {"message", "turn_started", "turn_paused", "turn_ended"}
    monkeypatch.setattr("agents_app.api.rest.logs.PAGE_SIZE", 2)
    paged = []
    while page := shop.read(f"/sessions/{session.pk}/events", after=paged[-1]["seq"] if paged else 0).json()[
        "items"
    ]:
        paged += page
    assert paged == whole


def test_a_failed_turn_is_reported_without_its_cause_and_can_be_retried(office, shop, version):
    session = Session.objects.get(pk=shop.send("/sessions", team="desk").json()["id"])
    shop.send(f"/sessions/{session.pk}/messages", text="Hi")
    office.run(session, ModelFailure("permanent", "The zebra key is wrong."))
    failed = shop.read(f"/sessions/{session.pk}").json()
    assert (failed["status"], SECRET in failed["error"]) == ("failed", False)
    assert shop.send(f"/sessions/{session.pk}/retry").status_code == 202
    assert shop.send(f"/sessions/{session.pk}/stop").status_code == 202
    assert shop.delete(f"/api/v1/sessions/{session.pk}").status_code == 403


def test_a_token_starts_only_what_is_deployed_of_its_own_teams(shop, version, bo):
    other = published({**DESK, "name": "Other"}).team
    for name in (other.pk, other.slug, 999, "nothing"):
        assert errors_of(shop.send("/sessions", team=name)) == (404, ["team"])
    with pytest.raises(Unknown):
        commands.start(other.running_version(), by=Caller(bo, shop.token))
    assert errors_of(shop.send("/sessions", team="desk", version=1)) == (403, ["version"])
    for key in ("user:tier", "app:rate"):
        assert errors_of(shop.send("/sessions", team="desk", state={key: 1})) == (403, ["state"])
    assert not Session.objects.exists()
    started = shop.send("/sessions", team="desk", state={"cart": 1}, user="c-1", metadata={"a": 1})
    assert (started.status_code, SECRET in started.text) == (201, False)
    assert (started.json()["user"], started.json()["metadata"]) == ("c-1", {"a": 1})


def test_a_tokens_session_without_an_end_user_does_not_get_its_owners_state(shop, version, bo):
    commands.start(version, {"user:address": "1 Elm St"}, by=Caller(bo))
    started = shop.send("/sessions", team="desk").json()
    assert Session.objects.get(pk=started["id"]).state == {"plan": "zebra"}


def test_a_token_does_no_more_once_its_team_is_deleted_or_its_owner_is_demoted(shop, version, bo):
    other = published({**DESK, "name": "Other"}).team
    session = shop.send("/sessions", team="desk").json()["id"]
    for role, statuses in [(Role.APPROVER, (403, 200)), (Role.CHAT, (403, 403)), (Role.BUILDER, (201, 200))]:
        bo.role = role
        bo.save()
        given = shop.send("/sessions", team="desk"), shop.read(f"/sessions/{session}")
        assert tuple(response.status_code for response in given) == statuses
    repository.delete(version.team)
    assert shop.send("/sessions", team=other.slug).status_code == 404
    assert shop.read("/teams").status_code == 403
    assert shop.read("/sessions").json()["items"] == []


def test_a_tokens_list_and_search_know_only_its_sessions_and_their_messages(
    office, version, shop, bo, ada, monkeypatch
):
    own = live_through(office, version, Caller(bo, shop.token), ada)
    sibling = program(bo, version.team)
    theirs = live_through(office, version, Caller(bo, sibling.token), ada)

    def found(**query):
        return [UUID(each["id"]) for each in shop.read("/sessions", **query).json()["items"]]

    assert found() == found(team=version.team_id, status="waiting") == found(q="SHIPPED refund") == [own.pk]
    assert found(q=SECRET) == found(q=f"shipped {SECRET}") == found(q=str(theirs.pk)) == []
    assert shop.read("/sessions", q="shipped").json()["items"][0]["match"]["text"] == "It has **shipped**."
    for name, value in [
        ("tag", SECRET),
        ("problem", "any"),
        ("agent", "desk"),
        ("min_cost", 0),
        ("sort", "cost"),
    ]:
        assert errors_of(shop.read("/sessions", **{name: value})) == (403, [name])
    hidden = published({**DESK, "name": "Other"}).team_id
    for path in ("/sessions", "/pending"):
        assert {errors_of(shop.read(path, team=each))[0] for each in (hidden, 999)} == {404}

    monkeypatch.setattr(lists, "SEARCHED_PER_PAGE", 1)
    shop.send("/sessions", team="desk")
    first = shop.read("/sessions", q="shipped").json()
    assert first["items"] == []
    assert found(q="shipped", cursor=first["next"]) == [own.pk]


def test_a_tokens_ratings_are_apart_from_its_owners(office, version, shop, bo, ada):
    session = live_through(office, version, Caller(bo, shop.token), ada)
    path, seq = f"/sessions/{session.pk}/feedback", first_answer(session)
    feedback.rate(session, seq, is_up=False, note="A zebra", by=Caller(bo))
    assert shop.send(path, seq=seq, rating="up").status_code == 201
    assert [each["rating"] for each in shop.read(path).json()["items"]] == ["up"]
    assert shop.delete(f"/api/v1{path}/{seq}").status_code == 204
    assert list(session.ratings.values_list("by", "note")) == [("bo", "A zebra")]


def test_a_long_poll_ends_when_its_token_is_revoked(shop, monkeypatch):
    session = shop.send("/sessions", team="desk").json()["id"]
    shop.send(f"/sessions/{session}/messages", text="Hi")  # No worker runs, so it stays running.
    wait = stream.wait_until_settled

    async def revoke_and_wait(*arguments):
        await database.awrite(Token.objects.all().delete)
        return await wait(*arguments)

    monkeypatch.setattr(stream, "POLL_INTERVAL", 0.02)
    monkeypatch.setattr(stream, "wait_until_settled", revoke_and_wait)
    assert shop.read(f"/sessions/{session}", wait=60).status_code == 401
    assert Session.objects.get().token is None


def test_a_token_is_limited_on_the_account_page(version, bo, vi, browser_of):
    client, team_id = browser_of(bo), version.team_id
    preselected = client.get("/account/?team=desk").text
    assert re.search(r'value="run"[^>]* checked', preselected)
    assert re.search(rf'name="teams" value="{team_id}"[^>]* checked', preselected)
    assert 'name="teams"' not in browser_of(vi).get("/account/").text
    for fields in ({"scope": "run"}, {"scope": "run", "teams": 999}, {"scope": "some", "teams": team_id}):
        refused = client.post("/account/tokens/", {"name": "Kiosk", **fields})
        assert (refused.status_code, 'value="Kiosk"' in refused.text) == (422, True)
    assert not Token.objects.exists()
    assert (
        "Only runs Desk"
        in client.post("/account/tokens/", {"name": "A", "scope": "run", "teams": team_id}).text
    )
    client.post("/account/tokens/", {"name": "B", "scope": "all", "teams": team_id})
    assert dict(Token.objects.values_list("name", "is_run_only")) == {"A": True, "B": False}
    repository.delete(version.team)
    assert "Runs nothing" in client.get("/account/").text


# The chat page


def test_a_chat_user_talks_to_a_published_team_and_sees_only_their_own(office, version, cy, ada, browser_of):
    repository.store({**DESK, "name": "Draft"})
    client = browser_of(cy)
    assert client.get("/").url == "/chat/"
    assert client.get("/chat/with/draft/").status_code == 404
    assert client.post("/chat/with/draft/", {"text": "Hi"}).status_code == 404
    assert client.post("/chat/with/desk/", {"text": " "}).status_code == 422
    assert not Session.objects.exists()

    address = client.post("/chat/with/desk/", {"text": "Hello"})["Location"]
    session = office.run(Session.objects.get(), say("It has shipped."))
    assert client.post(f"{address}feedback/{first_answer(session)}/", {"rating": "down"}).status_code == 204
    assert 'aria-pressed="true" aria-label="Not helpful"' in client.get(address).text
    index = text_of(client.get("/chat/").text)
    assert ("Hello" in index, "Desk" in index, "Draft" in index, "Inbox" in index) == (
        True,
        True,
        False,
        False,
    )
    assert "Hello" not in browser_of(ada).get("/chat/").text
    assert browser_of(ada).get(address).status_code == 404

    publishing.unpublish(version.team)
    assert (
        client.get(address).status_code
        == client.post(f"{address}messages/", {"text": "Hi"}).status_code
        == 404
    )


def test_a_chat_user_is_offered_nothing_that_would_be_refused(office, version, cy, ada, browser_of):
    client, session = browser_of(cy), live_through(office, version, Caller(cy, is_chatting=True), ada)
    for path in ("/chat/", "/chat/with/desk/", f"/chat/{session.pk}/", "/account/", "/people/"):
        for method, address in Page(path, client.get(path).text).offers():
            rule = rules.ROUTES[resolve(urlsplit(address).path).view_name]
            assert address == path or rule.instead or rule.needs(method) in (None, Role.CHAT), (path, address)


def test_a_builder_in_the_chat_does_not_reject_an_approval_by_writing(office, version, bo, browser_of):
    client = browser_of(bo)
    address = client.post("/chat/with/desk/", {"text": "Refund"})["Location"]
    session = office.run(Session.objects.get(), use("zebra_pay", to="zebra"))
    client.post(f"{address}messages/", {"text": "Any news?"})
    assert office.run(session).status == "waiting"
    page = text_of(client.get(address).text)
    assert "Waiting for approval" in page
    assert "Any news? Sent. It will be read next." in page


def test_an_open_chat_closes_when_its_team_is_unpublished(version, cy, monkeypatch):
    caller = Caller(cy, is_chatting=True)
    session = commands.start(version, by=caller, messages=["Hello"])
    monkeypatch.setattr(live, "HEARTBEAT", 0.02)

    async def watch():
        with live.join(panes.ChatView, session.pk, panes.ChatParams(caller)) as view:
            messages = view.messages()
            assert "Hello" in await anext(messages)
            await database.awrite(lambda: publishing.unpublish(version.team))
            async with asyncio.timeout(60):
                async for _ in messages:
                    pass

    with pytest.raises(live.ViewClosed) as closed:
        async_to_sync(watch)()
    assert closed.value.is_deleted


def test_the_chat_streams_only_what_is_for_the_user():
    replies = [
        PartialReply(3, 1, "aide", "zebra", "zebra"),
        PartialReply(5, 2, "desk", "*Hi* zebra", "zebra", told=4),
    ]
    (html,) = panes.ChatView.render_streams(None, replies).values()
    assert ("<em>Hi</em>" in html, SECRET in html) == (True, False)


def test_a_long_chat_shows_its_latest_messages_and_the_rest_on_request(
    office, version, cy, browser_of, monkeypatch
):
    monkeypatch.setattr(panes, "MESSAGES_AT_A_TIME", 2)
    client = browser_of(cy)
    address = client.post("/chat/with/desk/", {"text": "One"})["Location"]
    office.say(office.run(Session.objects.get(), say("Two")), cy, say("Four"), text="Three")

    def shown(query):
        (html,) = client.get(f"{address}picture/?{query}").json()["panes"]["messages"]
        return re.findall("One|Two|Three|Four", html), re.findall(r'data-from="(\d+)"', html)

    latest, (earlier,) = shown("")
    assert latest == ["Three", "Four"]
    assert shown(f"from={earlier}") == (["One", "Two", "Three", "Four"], [])


# Approvers


def test_an_approver_decides_on_every_surface_and_is_offered_nothing_else(
    office, version, bo, add, browser_of
):
    approver = add("al", Role.APPROVER)
    client, api = browser_of(approver), program(approver)
    session = office.say(commands.start(version, by=Caller(bo)), bo, use("zebra_pay", to="Kim"))
    path, pending = f"/sessions/{session.pk}", session.summary["pending"][0]["id"]
    for page in (client.get(f"{path}/").text, client.get("/inbox/").text):
        assert f"{path}/pending/{pending}/approve/" in page
        assert not re.search(rf"{path}/(messages|stop|fork)/", page)
    assert api.send(f"{path}/messages", text="No").status_code == 403
    assert api.send(f"{path}/approvals/{pending}", approve=True, arguments={"to": "Lee"}).status_code == 202
    pending = office.run(session, use("zebra_pay", to="Max")).summary["pending"][0]["id"]
    assert client.post(f"{path}/pending/{pending}/reject/", {"reason": "No"}).status_code == 204
    assert office.run(session).status == "idle"


def test_what_staff_write_before_a_tokens_first_message_is_not_told(office, version, shop, ada):
    session = Session.objects.get(pk=shop.send("/sessions", team="desk").json()["id"])
    office.say(session, ada, say("Welcome."), text="Mind the zebra")
    path = f"/sessions/{session.pk}"
    assert [each["text"] for each in shop.read(f"{path}/messages").json()["items"]] == ["Welcome."]
    for route in (path, f"{path}/events", f"{path}/stream", "/sessions"):
        assert SECRET not in body_of(shop.read(route))
    assert shop.read("/sessions", q=SECRET).json()["items"] == []
