import pytest

from agents_app.engine.effects import ModelReply, RawCall, Usage
from agents_app.runtime.sessions import commands
from agents_app.web.history import inbox
from tests.support.histories import answered, asking, desk, paying
from tests.support.remote_teams import ASK, RAIL
from tests.support.session_pages import SessionPage, text_of
from tests.support.simulation import Simulation
from tests.support.teams import agent, team

pytestmark = pytest.mark.django_db


def keys(response):
    return [card.key for card in response.context["cards"]]


def test_the_inbox_has_every_pending_item_in_three_queries(client, store, django_assert_num_queries):
    for run in (asking("**Which** <i>cabin</i>?"), answered(), paying("<script>", "x" * 2500)):
        store(run)
    with django_assert_num_queries(3):  # One asks whether accounts exist.
        response = client.get("/inbox/")
    assert len(keys(response)) == inbox.count() == 3
    for words in ("<strong>Which</strong> &lt;i&gt;", "<dd>&lt;script&gt;</dd>", "500 more characters"):
        assert words in response.text


def test_updates_mark_what_was_settled_and_add_only_what_is_new(client, store, django_assert_num_queries):
    session = store(paying("a", "b"))
    first, second = keys(client.get("/inbox/"))
    commands.decide(session.pk, first.partition("-")[2], True)
    question = store(asking())
    with django_assert_num_queries(4):
        news = client.post("/inbox/news/", {"shown": [first, second, '"], body']})
    assert news.context["settled"] == [first]
    assert [card.session for card in news.context["cards"]] == [question]


def test_a_card_pushed_to_the_next_page_is_not_taken_for_settled(client, store, monkeypatch):
    monkeypatch.setattr(inbox, "PER_PAGE", 1)
    store(asking())
    shown = keys(client.get("/inbox/"))
    store(paying("a"))
    assert client.post("/inbox/news/", {"shown": shown}).context["settled"] == []
    assert keys(client.get("/inbox/?page=2")) == shown


def test_a_deleted_sessions_card_is_settled(client, store):
    session = store(asking())
    shown = keys(client.get("/inbox/"))
    commands.delete(session.pk)
    assert client.post("/inbox/news/", {"shown": shown}).context["settled"] == shown


def test_a_request_that_a_remote_member_may_have_is_put_as_on_its_own_page(client, store):
    run = Simulation(team(agent("lead", sub_agents=["far"]), RAIL), {"lead": [ASK]})
    session = store(run.send("Go").perform().crash())
    words = "far may not have received its request"
    assert words in text_of(client.get("/inbox/").text)
    shown = SessionPage(client, session).read("pending")
    assert words in shown
    assert "Read it in full" not in shown


def test_a_cost_limit_asks_whether_to_go_on(client, store):
    dear = ModelReply(calls=(RawCall("", "look", "{}"),), usage=Usage(1, 1, cost=2))
    store(Simulation(desk(limits={"cost": 1}), {"lead": [dear]}).say("Go"))
    html = client.get("/inbox/").text
    assert "This session has cost $2" in html
    assert ">Continue</button>" in html
