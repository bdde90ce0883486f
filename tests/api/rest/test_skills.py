import io
import json
from base64 import b64encode

import pytest
from django.core.management import call_command

from agents_app.models import Skill
from tests.support.server import Server, provider_env
from tests.support.skills import files, zipped
from tests.support.teams import DONE, agent, team, tool, use

pytestmark = pytest.mark.django_db


def post(client, path, body):
    response = client.post(f"/api/v1{path}", body, content_type="application/json")
    return response.status_code, response.json()


def test_a_skill_is_saved_listed_and_read_back(client):
    tax = files("tax", more={"logo.png": {"base64": "iVBORwD/"}})
    status, saved = post(client, "/skills", {"files": tax})
    assert (status, saved["name"], saved["version"]) == (201, "tax", 1)
    assert [warning["path"] for warning in saved["warnings"]] == ["logo.png"]
    assert (
        post(client, "/skills", {"files": files("tax", description="Files tax returns online.")})[1][
            "version"
        ]
        == 2
    )
    [listed] = client.get("/api/v1/skills").json()["items"]
    assert (listed["name"], listed["description"], listed["version"]) == (
        "tax",
        "Files tax returns online.",
        2,
    )
    assert client.get("/api/v1/skills/tax/versions/1").json()["files"] == tax


def test_a_file_of_the_wrong_type_is_one_error_at_its_path(client):
    error = {"path": "files.notes.md", "message": "A file is text, or {base64: …}."}
    assert post(client, "/skills", {"files": {**files("tax"), "notes.md": 1}}) == (422, {"errors": [error]})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "There is no SKILL.md"),
        ({**files("tax"), "../x": ""}, "leads out of its folder"),
        ({**files("tax"), "x": {"base64": "!"}}, "valid Base64"),
        (files("tax", {"phase": []}), "Did you mean “phases”?"),
        ({f"{name}/SKILL.md": files(name)["SKILL.md"] for name in "ab"}, "several skills"),
    ],
)
def test_a_bad_skill_is_refused_and_nothing_is_stored(client, given, message):
    status, body = post(client, "/skills", {"files": given})
    assert (status, Skill.objects.count()) == (422, 0)
    assert message in body["errors"][0]["message"]


def test_a_tree_comes_as_files_or_as_a_zip(client):
    tree = {"a/SKILL.md": files("a")["SKILL.md"], "b/SKILL.md": "Broken"}
    for body in ({"files": tree}, {"zip": b64encode(zipped(tree)).decode()}):
        status, report = post(client, "/skills/import", body)
        assert (status, [item["name"] for item in report["items"]]) == (201, ["a"])
        assert report["left_out"][0]["path"].endswith("b/SKILL.md:1")


def test_a_job_survives_a_restart_runs_its_script_and_its_recording_needs_no_registry(tmp_path, provider):
    phases = [{"name": "draft", "confirm": True}, {"name": "send", "tools": ["post"]}]
    provider.scripts["skilled"] = [
        use("load_skill", skill_name="mail"),
        use("post"),
        use("complete_phase", skill_name="mail", result="Dear Ann"),
        use("post"),
        use("run_skill_script", skill_name="mail", file_path="scripts/sum.py"),
        DONE,
    ]
    clerk = agent("clerk", skills=["mail"], tools=["post"])
    with Server(tmp_path, env={**provider_env(provider), "RETINUE_SKILL_SCRIPTS": "mail"}) as server:
        server.api(
            "/skills", {"files": files("mail", {"phases": phases}, {"scripts/sum.py": "print(1 + 2)"})}
        )
        session = server.start_session(team(clerk, tools=[tool("post")], model="openai/skilled"))
        assert session.say("Mail Ann")["pending"][0]["tool"] == "complete_phase"
        server.kill()
        server.start()
        while session.decide(True)["pending"]:  # Without a sandbox the script asks too.
            pass
        log = session.events()
        assert [event["tool"] for event in log if event["type"] == "tool_started"] == [
            "post",
            "run_skill_script",
        ]
        assert [event["result"] for event in log if event["type"] == "call_finished"][-1]["stdout"] == "3\n"
        server.api(f"{session.path}/forks", {"at": len(log) + 1})
        assert {item["name"]: item["loads"] for item in server.api("/skills")["items"]}["mail"] == 1
        recording = server.http.get(f"/api/v1{session.path}/export").text
    (path := tmp_path / "mail.json").write_text(recording)
    named_only = {key: value for key, value in json.loads(recording)["team"].items() if key != "skills"}
    (tmp_path / "team.json").write_text(json.dumps(named_only))
    for arguments in (
        ["verify", "--strict"],
        ["verify", "--strict", "--team", tmp_path / "team.json"],
        ["import"],
    ):
        assert not Skill.objects.exists()
        call_command(*map(str, arguments), str(path), stdout=io.StringIO())
    assert Skill.objects.get().name == "mail"


def test_an_address_with_a_nul_never_reaches_the_database(client, django_assert_num_queries):
    """PostgreSQL would refuse the query."""
    with django_assert_num_queries(0):
        response = client.get("/api/v1/skills/a%00/versions/1")
    assert (response.status_code, list(response.json())) == (404, ["errors"])
