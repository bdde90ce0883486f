"""The list's filter, its queries and its bulk actions. These also run on PostgreSQL."""

import io
from datetime import UTC, datetime
from zipfile import ZipFile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from agents_app.models import Event, SearchSegment, Session
from agents_app.runtime.sessions import feedback, forks, planning, pruning
from agents_app.runtime.teams import repository
from agents_app.web.history import bulk, views
from tests.support.histories import answered, asking, desk, failed

pytestmark = pytest.mark.django_db


def titles(client, **query):
    return [row.session.title for row in client.get("/sessions/", query).context["rows"]]


def day(number, hour=12):
    return datetime(2026, 3, number, hour, tzinfo=UTC)


@pytest.mark.parametrize("many_rows", [planning.MANY_ROWS, 0])
def test_each_filter_and_order_chooses_its_sessions(client, store, monkeypatch, many_rows):
    monkeypatch.setattr(planning, "MANY_ROWS", many_rows)
    cheap = store(answered("cheap", cost=0.01), created=day(1, 23))
    store(answered("dear", cost=2, name="Other"), created=day(2))
    broken = store(failed("broken"), created=day(3))
    store(asking(), created=day(4), version=repository.snapshot(cheap.version.team, desk()))
    store(answered("evaluated", cost=9), source="eval")
    feedback.add_tags(cheap, ["to review"])
    for query, expected in [
        ({}, "Book broken dear cheap"),
        ({"source": "eval"}, "evaluated"),
        ({"team": cheap.version.team_id, "version": 1}, "broken cheap"),
        ({"version": "draft"}, "Book"),
        ({"problem": "any"}, "broken"),
        ({"problem": "tool_error"}, ""),
        ({"cause": broken.problems.get().fingerprint}, "broken"),
        ({"agent": "booker"}, "Book"),
        ({"agent": "lead", "problem": "any"}, "broken"),
        ({"agent": "booker", "problem": "any"}, ""),
        ({"tag": " to  review"}, "cheap"),
        ({"since": "2026-03-02", "until": "2026-03-03"}, "broken dear"),
        ({"since": "2026-03-02T13:00:00 01:00", "until": "2026-03-03T12:00:00Z"}, "dear"),
        ({"min_cost": 0.01, "max_cost": 1}, "cheap"),
        ({"q": "\0", "status": "", "sort": "oldest"}, "cheap dear broken Book"),
        ({"sort": "cost"}, "dear cheap Book broken"),
    ]:
        assert titles(client, **query) == expected.split(), query
    assert titles(client, sort="duration")[0] == "Book"
    client.cookies["retinue_zone"] = "Asia/Tokyo"
    assert titles(client, since="2026-03-02", until="2026-03-02") == ["dear", "cheap"]


def test_running_time_leaves_out_waits_for_the_user(store):
    run = answered()
    alone = store(run).running_seconds
    run.scripts["lead"].append({"text": "Again."})
    assert store(run.say("More")).running_seconds == 2 * alone == len(run.log) - 3  # an event a second


@pytest.mark.parametrize(
    ("query", "queries"), [({}, 11), ({"q": "break key", "problem": "any", "team": 0}, 15)]
)
def test_a_page_takes_few_queries_and_reads_no_log(client, store, django_assert_num_queries, query, queries):
    stored = [store(failed()) for _ in range(4)]
    forks.fork(stored[3], 2)
    query = query and {**query, "team": stored[0].version.team_id}
    probes = 3 if query and planning.is_needed() else 0
    with django_assert_num_queries(queries + probes) as captured:
        assert len(titles(client, **query)) >= 4
    assert not any(word in each["sql"] for each in captured for word in ("_event", '"state"'))


def confirm(client, path, response=None):
    response = response or client.get(path)
    return client.post(path, response.context["form"].initial)


def test_deleting_all_that_match_goes_in_parts_and_spares_what_was_not_agreed(client, store, monkeypatch):
    monkeypatch.setattr(bulk, "DELETED_PER_REQUEST", 2)
    monkeypatch.setattr(pruning, "EVENTS_PER_COMMIT", 1)
    for run in (answered(), answered(), answered(), asking(), answered("Other", cost=5)):
        store(run)
    path = "/sessions/delete/?all=1&max_cost=1"
    question = client.get(path)
    assert "Delete 3 sessions?" in question.text
    assert "1 session is skipped" in question.text
    store(answered("Since"))
    progress = confirm(client, path, question)
    assert "2 of 3 are deleted" in progress.text
    assert "Deleted 3 sessions. Kept 2 that" in confirm(client, path, progress).text
    assert titles(client) == ["Since", "Other", "Book"]
    assert SearchSegment.objects.count() == 3


def test_only_ticked_rows_are_deleted_and_nothing_without_a_selection(client, store):
    ticked, kept = store(answered()), store(answered())
    for path in ("/sessions/delete/", "/sessions/delete/?id=x", "/sessions/delete/?all=1&status=x"):
        assert client.get(path).status_code == 422
    assert client.post("/sessions/delete/?all=1").status_code == 422
    confirm(client, f"/sessions/delete/?id={ticked.pk}")
    assert list(Session.objects.all()) == [kept]


def download(client, **query):
    return client.get("/sessions/export/", query).content


def upload(client, data):
    return client.post("/sessions/import/", {"file": SimpleUploadedFile("sessions.zip", data)})


def test_an_export_imports_again_and_names_what_it_left_out(client, store, tmp_path):
    _, _, damaged = store(answered("One/два")), store(failed("Two")), store(answered("Damaged"))
    Event.objects.filter(session=damaged).update(type="from_the_future")
    data = download(client, all=1)
    assert str(damaged.pk) in ZipFile(io.BytesIO(data)).read("left-out.txt").decode()
    assert upload(client, data).url == "/sessions/?source=imported"
    assert titles(client, source="imported") == ["Two", "One/два"]

    (path := tmp_path / "sessions.zip").write_bytes(data)
    with ZipFile(path, "a") as archive:
        archive.writestr("broken.json", "{")
        archive.writestr("__MACOSX/._broken.json", "\0")
    assert "2 recordings were imported</b>, and 1 was not" in upload(client, path.read_bytes()).text
    with pytest.raises(CommandError, match="Not imported"):
        call_command("import", str(path))
    assert len(titles(client, source="imported")) == 6


def test_a_zip_that_cannot_be_imported_says_why(client, store, monkeypatch):
    empty = download(client, all=1)
    store(answered())
    data = download(client, all=1)
    monkeypatch.setattr(views, "MAX_IMPORTED", 0)
    for given, words in {empty: "holds no recording", data[:40]: "damaged", data: "retinue import"}.items():
        assert words in upload(client, given).context["form"].errors["file"][0]
    assert Session.objects.count() == 1
