"""Late messages, Stop, the fork dialog's subject, search for marked text, and a session that is deleted."""

import pytest

from agents_app.engine.effects import ToolResult
from agents_app.engine.log import events
from agents_app.models import Session
from agents_app.runtime.sessions import cache, store
from tests.support.histories import answered, asking, desk
from tests.support.remote_teams import ASK, RAIL, led
from tests.support.session_pages import text_of
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, team, use
from tests.web.sessions.runs import SOLO, seq_of


def status(page):
    return Session.objects.get(pk=page.session.pk).status


def test_the_page_and_the_api_refuse_an_answer_that_comes_second(show, client):
    run = asking()
    page, (question,) = show(run), run.state.pending
    assert f'name="expects" value="{question}"' in page.panes()["composer"]
    assert page.post("send", text="Economy", expects=question).status_code == 204
    assert "already been answered" in page.post("send", text="Business", expects=question).text
    for naming in ({"answers": question}, {"expects": [question]}):
        late = client.post(
            f"/api/v1/sessions/{page.session.pk}/messages", {"text": "Business", **naming}, "application/json"
        )
        assert late.status_code == 409
    assert "Business" not in page.read()


def test_stop_says_what_may_have_taken_effect(show):
    acting = Simulation(SOLO, {"lead": [use("act")]}).send("Go").perform().stop()
    assert "act had already started, and may have taken effect" in show(acting).read(level="conversation")
    asking_afar = Simulation(led(RAIL), {"lead": [ASK]}).send("Go").perform().stop()
    assert "far had already started" in show(asking_afar).read(level="conversation")
    assert "taken effect" not in show(Simulation(SOLO, {}).send("Go").stop()).read()


def test_stop_also_stops_a_queued_message(show):
    page = show(Simulation(SOLO, {}).send("First").send("Second"))
    page.post("stop")
    assert status(page) == "stopped"
    assert "You stopped the turn before it began. No agent has answered the message." in page.read()
    assert "starts the next turn" not in page.read()


def test_a_turn_can_be_stopped_in_favour_of_the_queued_message(show):
    page = show(Simulation(SOLO, {}).send("First").send("Second"))
    assert "Stop and send the queued message now" in page.read("composer")
    page.post("stop", keep_queue=1)
    assert status(page) == "running"
    assert "You stopped the turn. The queued message starts the next turn." in page.read()


def test_fork_offers_the_event_at_the_playhead(show):
    run = answered()
    page, reply = show(run), seq_of(run, events.ModelReplied)
    assert page.url("fork", reply) in page.panes(at=reply)["header"]
    assert page.url("fork", len(run.log) + 1) in page.panes()["header"]


def test_the_fork_dialog_names_the_item(show):
    each = agent("each", kind="for_each", items="topics", sub_agents=["writer"])
    document = team(each, agent("writer"), state={"topics": ["tea", "<milk>"]})
    run = Simulation(document, {"writer": [DONE, DONE]}).say("Go")
    at = max(entry.seq for entry in run.log if isinstance(entry.event, events.ModelReplied))
    assert "“&lt;milk&gt;”, item 2 of 2 in each" in show(run).get("fork", at).text


def test_a_fork_says_that_it_asks_before_calling_a_remote_agent_again(show, client):
    run = Simulation(led(RAIL), {"lead": [ASK, DONE], "far": ["Booked."]}).say("Go")
    page = show(run)
    form = {"fork-version": page.session.version_id, "fork-how": "again"}
    plan = text_of(page.post("fork_plan", seq_of(run, events.RemoteReplied), **form).text)
    assert plan.endswith("Needs approval to run again Each request to the remote agent far")


@pytest.fixture
def weather(show):
    rows = [{"city": "Oslo", "sky": "snow"}, {"city": "Rome", "sky": "sun"}]
    document = team(
        agent("lead", sub_agents=["scout", "other"]),
        agent("scout", "single_turn", tools=["look"]),
        agent("other", "single_turn"),
        tools=desk()["tools"],
    )
    scripts = {
        "lead": [use("other", request="Wait."), use("scout", request="Look."), DONE],
        "other": [DONE],
        "scout": [use("look"), say("**Tokyo**: light rain, 18 °C")],
    }
    return show(Simulation(document, scripts, run_tool=lambda _: ToolResult(rows)).say("Go"))


@pytest.mark.parametrize(
    ("marked", "verdict"),
    [
        ("Tokyo: light rain, 18 °C", "Written by scout Seen by lead Not seen by other"),
        ("city: Oslo, sky: snow", "Seen by scout Not seen by lead other"),
        ("city sky Oslo snow Rome sun", "Perhaps seen by scout Every word was sent"),
        ("Oslo hail", "Seen by no agent Not seen by lead other scout"),
    ],
)
def test_text_that_is_marked_on_the_page_is_traced_to_the_agents_that_saw_it(weather, marked, verdict):
    assert verdict in text_of(weather.get("search", q=marked, results=1).text)


@pytest.mark.parametrize(
    "address",
    ["{}/", "{}/embed/", "{}/picture/", "{}/search/?q=a", "{}/fork/1/", "{}/export/", "compare/?a={0}&b={0}"],
)
def test_a_session_that_is_deleted_as_it_opens_is_not_found(show, client, monkeypatch, address):
    session = show(answered()).session
    read = store.read_with_sizes

    def delete_and_read(*args):
        Session.objects.filter(pk=session.pk).delete()
        return read(*args)

    for module in (store, cache):
        monkeypatch.setattr(module, "read_with_sizes", delete_and_read)
    assert client.get("/sessions/" + address.format(session.pk)).status_code == 404
