import pytest

from agents_app.runtime.teams import repository
from tests.support.teams import agent, team

pytestmark = pytest.mark.django_db

DESK = team(agent("lead", instruction="Répondez."), name="Desk")


@pytest.fixture
def api(client):
    def request(method, path, body=None):
        send = getattr(client, method)
        response = send(f"/api/v1/teams{path}", body, content_type="application/json")
        return response.status_code, response.json()

    return request


def test_a_team_that_is_read_and_put_back_stays_at_its_version(api):
    status, saved = api("post", "", DESK)
    stored = api("get", f"/{saved['id']}")[1]
    assert (status, stored["version"], stored["team"]["agents"]) == (201, 1, DESK["agents"])
    assert api("put", f"/{saved['id']}", stored["team"]) == (200, saved)


def test_an_update_adds_a_version_and_may_rename(api):
    pk = api("post", "", DESK)[1]["id"]
    assert api("put", f"/{pk}", {**DESK, "name": "Bureau"})[1]["version"] == 2
    listed = {"id": pk, "name": "Bureau", "description": "", "version": 2}
    assert api("get", "")[1]["items"] == [
        {**listed, "slug": "desk", "published": None, "required_evals": None}
    ]
    assert [item["version"] for item in api("get", f"/{pk}/versions")[1]["items"]] == [2, 1]
    assert api("get", f"/{pk}/versions/1")[1]["team"]["name"] == "Desk"


@pytest.mark.parametrize(("change", "path"), [({"root": "x"}, "root"), ({"name": "Other"}, "name")])
def test_a_bad_update_names_the_field_and_stores_nothing(api, change, path):
    api("post", "", {**DESK, "name": "Other"})
    pk = api("post", "", DESK)[1]["id"]
    status, body = api("put", f"/{pk}", {**DESK, **change})
    assert (status, [error["path"] for error in body["errors"]]) == (422, [path])
    assert api("get", f"/{pk}")[1]["version"] == 1


def test_a_version_may_have_a_note(api):
    pk = api("post", "", DESK)[1]["id"]
    assert api("put", f"/{pk}?note={'x' * 201}", {**DESK, "name": "Bureau"})[0] == 422
    api("put", f"/{pk}?note=In+French%00", {**DESK, "name": "Bureau"})
    notes = [item["note"] for item in api("get", f"/{pk}/versions")[1]["items"]]
    assert (notes[0][:9], notes[1:]) == ("In French", [""])
    assert api("get", f"/{pk}")[1]["note"] == notes[0]


def test_warnings_come_with_the_saved_team(api):
    status, saved = api("post", "", team(agent("lead"), agent("idle")))
    assert (status, [warning["path"] for warning in saved["warnings"]]) == (201, ["agents.1.name"])


def test_a_draft_is_listed_but_has_nothing_to_read(api):
    pk = repository.create(DESK).pk
    assert api("get", "")[1]["items"][0]["version"] is None
    status, body = api("get", f"/{pk}")
    assert (status, body["errors"][0]["message"]) == (404, "“Desk” is only a draft. Save a version first.")


def test_a_deleted_team_is_gone(api):
    deleted = repository.store(DESK).team
    repository.delete(deleted)
    assert api("get", "")[1] == {"items": []}
    assert api("get", f"/{deleted.pk}")[0] == api("put", f"/{deleted.pk}", DESK)[0] == 404


def test_the_list_takes_three_queries_however_many_teams(api, django_assert_num_queries):
    for name in "CAB":
        repository.store({**DESK, "name": name})
    with django_assert_num_queries(3):  # One asks whether accounts exist.
        assert [item["name"] for item in api("get", "")[1]["items"]] == ["A", "B", "C"]


def test_the_schema_is_published(api):
    assert api("get", "/schema")[1]["required"] == ["name", "root", "agents"]


def test_a_team_too_large_to_be_read_back_from_its_file_is_refused(api):
    status, body = api("post", "", {**DESK, "description": "x" * 2_000_000})
    assert (status, api("get", "")[1]["items"]) == (422, [])
    assert "2 MB" in body["errors"][0]["message"]


def test_a_cost_limit_that_cannot_count_is_warned_of(api, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-stub-key")
    status, saved = api("post", "", team(agent("lead"), model="openai/unlisted", limits={"cost": 1}))
    assert (status, [warning["path"] for warning in saved["warnings"]]) == (201, ["limits.cost"])
