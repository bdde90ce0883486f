import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from agents_app.models import Event, Session
from agents_app.runtime.sessions import forks
from agents_app.runtime.teams import repository
from agents_app.web.history import views
from tests.support.histories import answered, asking, failed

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
        "1 call · $0.25",
        "2 calls · 30 tokens",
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


@pytest.mark.parametrize(
    ("query", "words"),
    [({"team": "9" * 30}, "no such team"), ({"status": "x"}, "Status:")],
)
def test_a_filter_that_makes_no_sense_is_explained(client, store, query, words):
    store(answered())
    assert words in client.get("/sessions/", query).text


def test_a_page_takes_five_queries_and_reads_no_log(client, store, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(views, "PER_PAGE", 3)
    stored = [store(answered(f"{number}", name=f"Team {number}")) for number in range(4)]
    forks.fork(stored[3], 2)
    with django_assert_num_queries(5) as captured:  # One asks whether accounts exist.
        assert "compare with its origin" in client.get("/sessions/").text
    assert not any(word in query["sql"] for query in captured for word in ("_event", '"state"', '"document"'))
    assert titles(client, page=2) == titles(client, page=99) == ["1", "0"]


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
