import pytest

from agents_app.engine.effects import ModelReply, RawCall, Usage
from agents_app.models import Caller, Person
from agents_app.runtime.sessions import commands
from agents_app.web.history import inbox
from tests.support.histories import answered, asking, desk, paying
from tests.support.remote_teams import ASK, RAIL
from tests.support.session_pages import SessionPage, text_of
from tests.support.simulation import Simulation
from tests.support.skills import carry, files
from tests.support.teams import agent, finish, say, schema, team, tool, use

pytestmark = pytest.mark.django_db


def keys(response):
    return [card.key for card in response.context["cards"]]


def test_the_inbox_has_every_pending_item_in_four_queries(client, store, django_assert_num_queries):
    for run in (asking("**Which** <i>cabin</i>?"), answered(), paying("<script>", "x" * 2500)):
        store(run)
    with django_assert_num_queries(4):  # One asks whether accounts exist.
        response = client.get("/inbox/")
    assert len(keys(response)) == inbox.count() == 3
    for words in ("<strong>Which</strong> &lt;i&gt;", ">&lt;script&gt;</span>", "Read it in full"):
        assert words in response.text


def test_updates_mark_what_was_settled_and_add_only_what_is_new(client, store, django_assert_num_queries):
    session = store(paying("a", "b"))
    first, second = keys(client.get("/inbox/"))
    commands.decide(session.pk, first.partition("-")[2], True)
    question = store(asking())
    with django_assert_num_queries(8):
        news = client.post("/inbox/news/", {"shown": [first, second, '"], body']})
    assert news.context["settled"] == [inbox.Outcome(first, "approved", "ok")]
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
    assert "the session was deleted" in client.post("/inbox/news/", {"shown": shown}).text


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


@pytest.mark.parametrize(
    ("settle", "words"),
    [
        (
            lambda pk, id, by: commands.decide(pk, id, True, arguments={"to": "Bo"}, by=Caller(by)),
            "Edited and approved by ada",
        ),
        (
            lambda pk, id, by: commands.decide(pk, id, False, "Too dear.", by=Caller(by)),
            "Rejected by ada Too dear.",
        ),
        (lambda pk, id, by: commands.send(pk, "Not <now>.", by=Caller(by)), "Rejected by ada Not <now>."),
        (
            lambda pk, id, by: commands.stop(pk, by=Caller(by)),
            "Withdrawn, because the turn was stopped by ada",
        ),
    ],
)
def test_a_settled_card_says_how_and_by_whom(client, store, settle, words):
    session = store(paying("Ada"))
    (key,) = keys(client.get("/inbox/"))
    client.force_login(ada := Person.objects.create(username="ada"))
    settle(session.pk, key.partition("-")[2], ada)
    assert text_of(client.post("/inbox/news/", {"shown": [key]}).text) == words


def test_a_card_has_the_messages_that_led_to_it(client, store):
    scripts = {
        "lead": [say("Hello."), use("booker", request="Book"), use("pay", to="Ada")],
        "booker": [say("Cabin?"), finish(result="ok")],
    }
    store(Simulation(desk(), scripts).say("Hi").say("Book a seat").say("Economy"))
    assert "Message Book a seat Latest answer Economy to Ada" in text_of(client.get("/inbox/").text)


def test_a_checkpoint_reads_as_a_draft_to_approve(client, store):
    phases = [{"name": "draft", "collect": schema(to="string"), "confirm": True}, {"name": "send"}]
    skill = carry(files("mail", {"preload": True, "phases": phases}))
    draft = use("complete_phase", skill_name="mail", result={"to": "Ann"})
    run = Simulation(team(agent("clerk", skills=["mail"]), skills=[skill]), {"clerk": [draft]}).say("Write")
    page = SessionPage(client, store(run))
    for shown in (text_of(client.get("/inbox/").text), page.read("pending")):
        assert "clerk asks you to approve a draft for mail" in shown
        assert "to Ann Approve Edit Reject…" in shown
        assert "complete_phase" not in shown
        assert "skill_name" not in shown


def test_a_long_argument_does_not_hide_a_short_one(client, store):
    mail = tool("mail", schema(body="string", to="string"), require_confirmation=True)
    scripts = {"lead": [use("mail", body="word " * 500, to="eve@example.test")]}
    store(Simulation(team(agent("lead", tools=["mail"]), tools=[mail]), scripts).say("Write"))
    assert "to eve@example.test body word" in text_of(client.get("/inbox/").text)
