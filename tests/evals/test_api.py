"""The routes for eval sets and runs."""

import uuid

import pytest

from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from tests.support.evals import never, priced
from tests.support.programs import until
from tests.support.teams import agent, team

CASE = {
    "name": "late",
    "message": "Late?",
    "expect": [{"similar_to": "30 days", "at_least": 0.5}, {"judge": "Kind."}],
}


@pytest.fixture
def api(lab, client):
    def request(method, path, body=None, status=200):
        response = getattr(client, method)(f"/api/v1{path}", body, content_type="application/json")
        assert response.status_code == status, response.content
        return response.json() if "json" in response["Content-Type"] and response.content else response.text

    lab.models["m/a"] = lambda request: priced("It is 30 days.", 0.5)
    lab.models["m/judge"] = lambda request: priced("FAIL: It is curt.", 0.25)
    request.version = repository.store(team(agent("desk"), model="m/a"))
    request.team = request.version.team_id
    created = request("post", "/evals", {"team": request.team, "name": "Returns", "cases": [CASE]}, 201)
    request.set = f"/evals/{created['id']}"
    return request


def test_a_set_is_read_changed_and_deleted(api, lab):
    assert [each["size"] for each in api("get", f"/evals?team={api.team}")["items"]] == [1]
    assert api("get", api.set)["cases"] == [CASE]
    session = lab.say(commands.start(api.version), "Hello")
    made = api("post", f"{api.set}/cases", {"session": str(session.pk)}, 201)
    assert (made["name"], made["session"]) == ("Hello", str(session.pk))
    assert made["expect"] == [{"agrees_with": "It is 30 days."}]
    api("put", f"{api.set}/cases/{made['id']}", {"message": "Changed"})
    written = api("post", f"{api.set}/cases", {"case": {"message": "Third"}}, 201)
    assert [each["name"] for each in api("get", f"{api.set}/cases")["items"]] == ["late", "Changed", "Third"]
    api("delete", f"{api.set}/cases/{written['id']}", status=204)
    assert api("put", api.set, {"name": "Renamed"})["size"] == 2
    assert api("put", api.set, {"cases": [CASE]})["size"] == 1
    assert api("get", f"{api.set}/export").startswith("format: 1\nname: Renamed\ncases:\n  - name: late\n")
    api("delete", api.set, status=204)
    api("get", api.set, status=404)


def test_a_run_is_started_read_overruled_and_deleted(api, lab):
    body = {"version": 1, "baseline": {}, "judge": "m/judge", "repeat": 2, "max_cost": 100}
    path = f"/eval-runs/{api('post', f'{api.set}/runs', body, 202)['id']}"
    assert [api("get", path)[key] for key in ("status", "verdict", "finished", "total")] == [
        "running",
        None,
        0,
        4,
    ]
    lab.wake()
    result = api("get", f"{path}?wait=60")
    keys = "status", "passed", "failed", "errors", "cost", "judge_cost", "verdict"
    assert [result[key] for key in keys] == ["done", 0, 2, 0, 1, 1, "unclear"]
    assert [result["baseline"][key] for key in ("version", "failed", "cost")] == [1, 2, 1]
    run = result["cases"][0]["runs"][0]
    similar, judged = run["checks"]
    assert (run["outcome"], similar["score"], "score" in judged) == ("failed", pytest.approx(2 / 3), False)
    api("post", f"/sessions/{run['session']}/messages", {"text": "Mine"}, 409)
    assert api("get", "/sessions")["items"] == []

    overruled = api("post", f"{path}/overrulings", {"run": run["id"], "check": 1, "passed": True})
    assert (overruled["outcome"], overruled["checks"][1]["overruled"]["judge_passed"]) == ("passed", False)
    assert [each["passed"] for each in api("get", f"{api.set}/runs")["items"]] == [1]
    assert len(api("get", f"{path}/csv").splitlines()) == 5
    api("delete", path, status=204)
    api("get", f"{path}?wait=1", status=404)
    api("get", f"/sessions/{run['session']}", status=404)


def test_waiting_ends_in_time_and_a_run_can_be_cancelled(api, lab):
    lab.models["m/a"] = never
    path = f"/eval-runs/{api('post', f'{api.set}/runs', {}, 202)['id']}"
    lab.wake()
    until(lambda: lab.requests["m/a"])
    assert api("get", f"{path}?wait=0.05")["status"] == "running"
    api("post", f"{path}/cancel", {}, 202)
    result = api("get", f"{path}?wait=60")
    assert (result["status"], result["cancelled_by"], result["cases"][0]["runs"]) == ("cancelled", "user", [])


def test_bad_input_names_its_field_and_stores_nothing(api):
    empty = commands.start(api.version)
    new = {"team": api.team, "name": "New"}
    for path, body, field in [
        ("/evals", {**new, "team": 10**30}, "team"),
        ("/evals", {**new, "name": " "}, "name"),
        ("/evals", {**new, "cases": [{"message": "a", "expect": [{"contain": "b"}]}]}, "cases.0.expect.0"),
        ("/evals", {**new, "cases": [{"turns": [{"approve": True}]}]}, "cases.0.turns.0.message"),
        (f"{api.set}/cases", {}, "session"),
        (f"{api.set}/cases", {"session": "x"}, "session"),
        (f"{api.set}/cases", {"session": str(uuid.uuid4())}, "session"),
        (f"{api.set}/cases", {"session": str(empty.pk)}, "session"),
        (f"{api.set}/cases", {"session": str(empty.pk), "expect": [{"matches": "("}]}, "expect.0.matches"),
        (f"{api.set}/runs", {"version": 10**30}, "version"),
        (f"{api.set}/runs", {"version": "latest"}, "version"),
        (f"{api.set}/runs", {"model": "m/none"}, "model"),
        (f"{api.set}/runs", {"baseline": {"model": "m/none"}}, "baseline.model"),
        (f"{api.set}/runs", {"baseline": {"version": 2}}, "baseline.version"),
        (f"{api.set}/runs", {"judge": "m/none"}, "judge"),
        (f"{api.set}/runs", {"repeat": 0}, "repeat"),
    ]:
        assert [error["path"] for error in api("post", path, body, 422)["errors"]] == [field], body
    assert [each["size"] for each in api("get", "/evals")["items"]] == [1]
    assert api("get", f"{api.set}/runs")["items"] == []
    api("get", f"/eval-runs/{10**30}?wait=1", status=404)
