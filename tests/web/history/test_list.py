import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import QueryDict

from agents_app.engine.effects import ModelFailure, ToolResult
from agents_app.models import Event, Session
from agents_app.runtime.sessions import backfill, forks, planning
from agents_app.runtime.teams import repository
from agents_app.web.history import views
from agents_app.web.sessions.links import event_url
from tests.support.histories import answered, asking, desk, failed
from tests.support.session_pages import text_of
from tests.support.simulation import Simulation
from tests.support.teams import use

pytestmark = pytest.mark.django_db


def titles(client, **query):
    return [row.session.title for row in client.get("/sessions/", query).context["rows"]]


def upload(client, data):
    return client.post("/sessions/import/", {"file": SimpleUploadedFile("session.json", data)})


def test_the_list_shows_the_latest_first_with_status_and_usage(client, store):
    for run in (answered("<b>Hello</b>"), failed(), asking()):
        store(run)
    assert titles(client) == ["Book", "Break", "<b>Hello</b>"]
    html = client.get("/sessions/").text
    for words in (
        "Waiting for you",
        "The key was refused.",
        "$0.25",
        "30 tokens",
        "2 calls",
        "&lt;b&gt;",
    ):
        assert words in html
    assert "<b>Hello" not in html


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"q": " tokyo  PLAN "}, ["Plan Tokyo"]),
        ({"q": "über"}, ["ÜBER (100%)"]),
        ({"q": "100%"}, ["ÜBER (100%)"]),
        ({"q": "é("}, []),
        ({"status": "failed"}, ["Break"]),
        ({"status": "failed", "q": "plan"}, []),
        ({"source": "forked"}, []),
    ],
)
def test_search_and_filters_narrow_the_list(client, store, query, found):
    for run in (answered("Plan Tokyo"), answered("ÜBER (100%)"), failed()):
        store(run)
    assert titles(client, **query) == found


def test_a_pasted_address_finds_its_session(client, store):
    session, _ = store(answered("One")), store(answered("Two"))
    assert titles(client, q=f"http://localhost/sessions/{session.pk}/?at=3") == ["One"]


def test_a_deleted_teams_sessions_can_still_be_listed(client, store):
    team, _ = store(answered("Old", name="Gone")).version.team, store(answered())
    repository.delete(team)
    assert titles(client, team=team.pk) == ["Old"]
    assert "Gone (deleted)" in client.get("/sessions/").text


def test_a_filter_that_makes_no_sense_is_explained_and_can_be_left_out(client, store):
    store(answered())
    response = client.get("/sessions/", {"q": "hello", "status": "<x>"})
    assert "status cannot be “&lt;x&gt;”. It must be one of idle" in response.text
    assert '<a href="?q=hello">Leave that condition out' in response.text
    assert 'name="q" value="hello"' in response.text


def test_each_condition_is_a_chip_that_removes_only_itself(client, store):
    cause = store(failed()).problems.get().fingerprint
    client.cookies["retinue_zone"] = "Asia/Tokyo"
    query = {"cause": cause, "version": 1, "since": "2020-03-01T23:00:00Z", "min_cost": 0, "page": 2}
    chips = {f"{c.label} {c.value}": rest for c, rest in client.get("/sessions/", query).context["chips"]}
    assert list(chips) == [
        "Version v1",
        "Cause The turn failed. The model of lead failed. The key was refused. (lead)",
        "Started from 2 Mar 2020 08:00",
        "Cost at least $0",
    ]
    assert set(QueryDict(chips["Version v1"])) == {"cause", "since", "min_cost"}


def test_a_row_shows_its_problems_and_leads_to_the_one_that_is_asked_for(client, store):
    replies = [use("look"), use("look"), ModelFailure("permanent", "No key.")]
    run = Simulation(desk(), {"lead": replies}, run_tool=lambda request: ToolResult(error="HTTP 500"))
    session = store(run.say("Look"))
    tool_error, _, turn_failed = session.problems.order_by("seq")

    def link(**query):
        return client.get("/sessions/", query).context["rows"][0].url

    assert "Tool error ×2 lead: look failed. HTTP 500" in text_of(client.get("/sessions/").text)
    assert link() == event_url(session.pk)
    assert link(problem="any") == link(cause=tool_error.fingerprint) == event_url(session.pk, tool_error.seq)
    assert link(problem="turn_failed", q="look") == event_url(session.pk, turn_failed.seq)


def test_a_hit_shows_its_passage_as_text_and_opens_at_its_event(client, store):
    session = store(run := answered("Ask", "Some words. " * 40 + "<i>Café</i> is open."))
    response = client.get("/sessions/", {"q": "cafe"})
    assert "words. &lt;i&gt;<mark>Café</mark>&lt;/i&gt; is open." in response.text
    assert response.context["rows"][0].url == event_url(session.pk, run.state.transcript[-1].seq)


def test_forks_of_one_session_are_told_apart(client, store):
    origin = store(answered())
    forks.fork(origin, 4), forks.fork(origin, 4)
    assert re.findall(r"Fork \d, from event \d", client.get("/sessions/").text) == [
        "Fork 2, from event 4",
        "Fork 1, from event 4",
    ]


def test_the_page_says_while_earlier_sessions_are_being_indexed(client, store):
    store(answered(), index_version=0)
    assert "still indexing 1 earlier session " in client.get("/sessions/").text
    backfill.index_batch()
    assert "still indexing" not in client.get("/sessions/").text


def test_counting_stops_early_but_paging_goes_on(client, store, monkeypatch):
    monkeypatch.setattr(views, "PER_PAGE", 2)
    monkeypatch.setattr(views, "MAX_COUNTED", 3)
    for number in range(7):
        store(answered(f"{number}"))
    assert "1–2 of 7 sessions" in client.get("/sessions/").text
    assert "1–2 of more than 3 sessions" in client.get("/sessions/", {"q": "done"}).text
    assert "5–6 of 7 sessions" in client.get("/sessions/", {"q": "done", "page": 3}).text
    assert titles(client, page=4) == titles(client, page=99) == ["0"]


def test_a_count_by_agent_is_exact_if_the_agent_is_rare_or_the_period_is_given(client, store, monkeypatch):
    monkeypatch.setattr(views, "PER_PAGE", 1)
    monkeypatch.setattr(views, "MAX_COUNTED", 2)
    for _ in range(3):
        store(answered())
    assert "of 3 sessions" in client.get("/sessions/", {"agent": "lead"}).text
    monkeypatch.setattr(planning, "MANY_ROWS", 2)
    assert "of more than 2 sessions" in client.get("/sessions/", {"agent": "lead"}).text
    assert "of 3 sessions" in client.get("/sessions/", {"agent": "lead", "since": "2020-01-01"}).text


def test_a_session_is_renamed_but_not_to_nothing(client, store):
    path = f"/sessions/{store(answered()).pk}/rename/"
    assert client.post(path, {"title": "  Tokyo\nin May "}).status_code == 204
    assert "needs a title" in client.post(path, {"title": " "}).text
    assert titles(client) == ["Tokyo in May"]


def test_deleting_asks_first_then_takes_the_log_and_spares_forks(client, store):
    origin = store(answered())
    fork, path = forks.fork(origin, 2), f"/sessions/{origin.pk}/delete/"
    assert "<b>Hello</b>" in client.get(path).text
    assert Session.objects.count() == 2
    assert [client.post(path).status_code for _ in range(2)] == [204, 404]
    assert set(Event.objects.values_list("session", flat=True)) == {fork.pk}


def test_an_export_imports_as_a_recording_that_waits_for_nobody(client, store):
    original = store(asking(), title='Vol "à" Tokyo/Kyoto')
    download = client.get(f"/sessions/{original.pk}/export/")
    assert download["Content-Disposition"] == "attachment; filename*=utf-8''vol-%C3%A0-tokyokyoto.json"
    response = upload(client, download.text.replace("\n", "\r\n").encode("utf-16"))
    copy = Session.objects.get(source="imported")
    assert response.url == f"/sessions/{copy.pk}/"
    assert client.get(f"/sessions/{copy.pk}/export/").content == download.content
    assert len(titles(client, status="waiting")) == len(client.get("/inbox/").context["cards"]) == 1


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b'{"recording": 1,', "not valid JSON"),
        (json.dumps({"name": "T"}).encode(), "not a recording"),
    ],
)
def test_a_bad_recording_is_refused_beside_the_field(client, data, words):
    assert words in upload(client, data).context["form"].errors["file"][0]
    assert not Session.objects.exists()


def test_a_search_for_an_end_users_id_offers_their_sessions(client, store):
    store(answered())
    Session.objects.update(end_user="customer-17")
    assert 'href="?user=customer-17">Show their' in client.get("/sessions/", {"q": "customer-17"}).text
    assert "Show their" not in client.get("/sessions/", {"q": "customer"}).text


def test_a_row_gives_an_answer_without_its_markdown_and_says_once_that_a_turn_failed(client, store):
    store(answered(answer="# Plan\nSteps:\n\n- **Pack** & go\n- Use `<b>`\n\n1. Rest."))
    store(failed())
    html = client.get("/sessions/").text
    assert ">Plan · Steps: Pack &amp; go · Use &lt;b&gt; · Rest.<" in html
    assert "Turn failed lead: The model of lead failed." in " ".join(text_of(html).split())
    assert client.get("/api/v1/sessions").json()["items"][1]["preview"].startswith("# Plan Steps: - **Pack**")
