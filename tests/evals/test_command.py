"""`retinue eval` and `retinue check`, and evals on a real server."""

import io
import json
import subprocess
import threading
from xml.etree import ElementTree

import pytest
from django.core.management import CommandError, call_command

from agents_app.engine.effects import ModelFailure
from agents_app.models import Experiment, Session, Skill, Team, Tool
from tests.support.evals import last_text, priced, record_returns
from tests.support.programs import until
from tests.support.server import RETINUE, Server, provider_env
from tests.support.teams import agent, say, team, tool

CASES = """\
name: Returns
cases:
  - {name: late, message: Late?, expect: [{contains: 30 days}]}
  - {name: down, message: Down?, expect: [{never_calls: refnud}]}
  - {name: fine, message: Fine?, expect: [{contains: days}]}
"""
SKILL = {"SKILL.md": "---\nname: style\ndescription: The style.\n---\nBe brief."}
DESK = team(
    agent("desk", tools=["refund"], skills=["style"]),
    tools=[tool("refund")],
    skills=[{"name": "style", "files": SKILL}],
    model="m/a",
)


@pytest.fixture
def files(tmp_path):
    (tmp_path / "team.yaml").write_text(json.dumps(DESK))
    (tmp_path / "returns.yaml").write_text(CASES)
    return tmp_path / "team.yaml", tmp_path / "returns.yaml"


def retinue(*arguments):
    """The exit code, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=out, stderr=err)
    except CommandError as error:
        return 1, out.getvalue(), f"{err.getvalue()}{error}"
    except SystemExit as exit:
        return exit.code, out.getvalue(), err.getvalue()
    return 0, out.getvalue(), err.getvalue()


def test_it_reports_failures_apart_from_errors_and_saves_nothing(lab, files, tmp_path):
    lab.models["m/a"] = lambda r: (
        ModelFailure("permanent", "No.") if "Down" in last_text(r) else "90\x1b days"
    )
    lab.models["m/b"] = lambda request: "30 days"
    code, out, err = retinue("eval", *files, "--junit", tmp_path / "junit.xml")
    assert code == 1
    assert "late: failed\n  The answer does not contain “30 days”. It was “90\\x1b days”\n" in out
    assert "down: error\n" in out
    assert out.splitlines()[-1].startswith("1 passed, 1 failed, 1 error")
    assert "returns.yaml:4: warning: Case “down”: the team has no tool or agent “refnud”. Did you mean" in err
    assert "3/3" in err
    cases = ElementTree.parse(tmp_path / "junit.xml").iter("testcase")
    assert [(case.get("name"), case[0].tag) for case in cases] == [
        ("late", "failure"),
        ("down", "error"),
        ("fine", "system-out"),
    ]

    code, out, _ = retinue("eval", *files, "--model", "m/b", "--baseline", files[0], "--repeat", 2)
    assert (code, out.splitlines()[-1]) == (
        0,
        "Verdict: unclear (0 cases worse, 1 better, 1 the same; p = 1)",
    )
    assert [model.objects.count() for model in (Team, Skill, Tool, Experiment)] == [0, 0, 0, 0]
    assert not Session.objects.listed().exists()


def test_a_folder_brings_its_own_sets_and_the_saving_is_stated(lab, files):
    lab.models.update({"m/a": lambda r: priced("30 days", 0.02), "m/b": lambda r: priced("30 days", 0.005)})
    team_file, cases = files
    assert retinue("eval", team_file, "--model", "m/b", cases)[0] == 0
    assert "Name an eval file" in retinue("eval", team_file.parent)[2]
    cases.rename(cases.with_name("evals.yaml"))
    code, out, err = retinue("eval", team_file.parent, "--model", "m/b", "--baseline-model", "m/a")
    assert (code, "refnud" in err) == (0, True)
    assert "Candidate: 3 passed" in out
    assert "A session of the candidate costs 75% less." in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "m/none"], "No such model."),
        (["--repeat", 0], "1 to 20 times"),
        (["nowhere.yaml"], "No such file"),
    ],
)
def test_bad_input_is_refused_before_any_model_is_called(lab, files, arguments, message):
    lab.models["m/a"] = lambda request: "Hello."
    code, _, err = retinue("eval", *files, *arguments)
    assert (code, message in err, lab.requests, Session.objects.count()) == (1, True, {}, 0)


def test_check_reads_eval_files_and_holds_them_against_the_team_beside_them(db, files):
    code, out, _ = retinue("check", files[1])
    assert (code, out) == (0, f"{files[1]}: “Returns” is valid (3 cases).\n")
    assert "Did you mean “refund”?" in retinue("check", *reversed(files))[1]
    files[1].write_text(CASES.replace("never_calls", "never"))
    code, out, _ = retinue("check", files[1])
    assert (code, out.startswith(f"{files[1]}:4: error: Case “down”, check 1")) == (1, True)


def test_forty_sessions_show_that_a_swapped_model_is_worse(server, provider, tmp_path):
    document, team_id, sessions = record_returns(server, provider, "story")
    path = f"/evals/{server.api('/evals', {'team': team_id, 'name': 'Returns', 'cases': []})['id']}"
    for session in sessions:
        server.api(f"{path}/cases", {"session": session.id})
    (tmp_path / "returns.yaml").write_text(server.http.get(f"/api/v1{path}/export").text)
    (tmp_path / "team.yaml").write_text(json.dumps(document))

    models = [
        "--model",
        "openai/story-new",
        "--baseline-model",
        "openai/story-old",
        "--judge",
        "openai/story-judge",
    ]
    argv = [RETINUE, "eval", "team.yaml", "returns.yaml", *models, "--json"]
    done = subprocess.run(argv, env=server.env, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1, done.stderr
    result = json.loads(done.stdout)
    assert [result[key] for key in ("status", "verdict", "failed", "passed", "errors")] == [
        "done",
        "worse",
        34,
        6,
        0,
    ]
    assert result["baseline"]["passed"] == 40
    [run] = result["cases"][0]["runs"]
    assert run["checks"][0]["reason"] == "You have 90 days."
    assert server.api(f"/sessions/{run['session']}/messages")["items"][-1]["text"] == "You have 90 days."
    # Only the four calls that no session had made were sent, and only because they are GETs.
    assert len(provider.tool_runs["story"]) == 44
    assert len(server.api(f"/teams/{team_id}/versions")["items"]) == 1


def test_a_run_goes_on_after_a_kill_and_pays_only_for_the_call_that_was_cut_off(tmp_path, provider):
    hold, verdict = threading.Event(), say('{"verdict": "pass"}')
    provider.scripts["killed"] = lambda body: say("Fine.")
    provider.scripts["killed-judge"] = [verdict, verdict, verdict, {**verdict, "hold": hold}, *[verdict] * 3]
    cases = [{"message": f"Case {n}", "expect": [{"judge": "One."}, {"judge": "Two."}]} for n in range(3)]
    with Server(tmp_path, env=provider_env(provider)) as server:
        team_id = server.api("/teams", team(agent("desk"), model="openai/killed"))["id"]
        eval_set = server.api("/evals", {"team": team_id, "name": "Set", "cases": cases})["id"]
        run = server.api(f"/evals/{eval_set}/runs", {"judge": "openai/killed-judge", "concurrency": 1})["id"]
        until(lambda: len(provider.requests["killed-judge"]) == 4)
        server.kill()
        server.start()
        result = server.api(f"/eval-runs/{run}?wait=80")
    assert (result["status"], result["passed"]) == ("done", 3)
    assert [len(provider.requests[model]) for model in ("killed", "killed-judge")] == [3, 7]
