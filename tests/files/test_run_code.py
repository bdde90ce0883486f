import sys
from dataclasses import astuple

import pytest

from agents_app.adapters.tools import sandbox
from agents_app.engine.evals import stand_ins
from agents_app.engine.log import events
from agents_app.engine.replay import recordings
from agents_app.engine.replay.verify import verify
from agents_app.engine.team import checks
from agents_app.models import Session
from agents_app.runtime.sessions import commands, store
from agents_app.runtime.teams.checklist import checklist_of
from agents_app.runtime.worker.executor import Executor
from dashboard import doctor
from tests.support.programs import find_program
from tests.support.teams import DONE, agent, team, tool, use

CODER = agent("clerk", tools=["run_code"])
REDACT = {"at": "input", "matches": r"\d{4}", "action": "redact"}
SUM = "import os; print(os.listdir()); open('sum.txt', 'w').write(str(sum(map(int, open('n.csv')))))"


@pytest.fixture
def sandboxed(settings):
    find_program("bwrap")
    if error := sandbox.unavailable_reason():
        pytest.skip(error)
    settings.CODE_PYTHON = sys.executable


@pytest.fixture
def unsandboxed(settings, monkeypatch):
    settings.CODE_PYTHON = sys.executable
    monkeypatch.setattr(sandbox, "unavailable_reason", lambda: "bubblewrap is not installed")


def spec_of(*agents, **fields):
    return checks.check(team(*agents, model="openai/unused", **fields)).valid_spec()


def results(desk, session):
    return [entry.event for entry in desk.logged(session, events.CallFinished)]


def assert_verifies_where_code_is_off(session, settings):
    settings.CODE_PYTHON = ""
    spec = Session.objects.get(pk=session).version.spec
    verdict = verify(recordings.Recording("", spec, list(store.read(session))), Executor.load(spec).team)
    assert (verdict.divergence, verdict.changed_prompts) == (None, [])


def test_code_reads_its_agents_files_and_what_it_writes_reaches_the_user(desk, sandboxed, settings):
    session = desk.start(CODER)
    script = [use("run_code", code=f"{SUM}; os.symlink('n.csv', 'link')")]
    desk.say(session, "Add these.", ("n.csv", b"40\n2\n"), script=script)
    [ran] = results(desk, session)
    assert ran.result["not_kept"] == {"link": "It is a link, or not a regular file."}
    assert desk.get(session, "files/sum.txt").content == b"42"
    assert [file["name"] for file in desk.get(session, "messages").json()["items"][-1]["files"]] == [
        "sum.txt"
    ]
    assert_verifies_where_code_is_off(session, settings)


def test_a_delegates_code_sees_only_the_files_that_it_was_handed(desk, sandboxed):
    session = desk.start(
        agent("lead", sub_agents=["coder"]), agent("coder", "single_turn", tools=["run_code"])
    )
    script = [use("coder", request="Add.", files=["n.csv"]), use("run_code", code=SUM), DONE]
    desk.say(session, "Add these.", ("n.csv", b"1"), ("salaries.csv", b"9"), script=script)
    listing = results(desk, session)[0].result["stdout"]
    assert ("n.csv" in listing, "salaries.csv" in listing) == (True, False)


def test_a_callers_redaction_also_keeps_code_from_the_file(desk, sandboxed):
    lead = agent("lead", sub_agents=["coder"], guards=[REDACT])
    session = desk.start(lead, agent("coder", "single_turn", tools=["run_code"]))
    script = [use("coder", request="Add.", files=["n.csv"]), use("run_code", code=SUM), DONE]
    desk.say(session, "Add these.", ("n.csv", b"4111"), script=script)
    assert "a guard redacts text" in results(desk, session)[0].error


def test_without_a_sandbox_every_run_needs_approval(desk, unsandboxed, settings):
    session = desk.start(CODER)
    desk.say(session, "Go.", script=[use("run_code", code="print(1)"), use("run_code", code="print(2)")])
    for finished in (0, 1):
        [pending] = desk.client.get(f"/api/v1/sessions/{session}").json()["pending"]
        assert "This code would run without a sandbox" in pending["text"]
        assert len(results(desk, session)) == finished
        commands.decide(session, pending["id"], True)
        desk.worker.advance(session).result(60)
    assert "because bubblewrap is not installed" in desk.client.get("/tools/run_code/").text
    assert [each.result["stdout"] for each in results(desk, session)] == ["1\n", "2\n"]
    assert_verifies_where_code_is_off(session, settings)


def test_without_a_sandbox_the_tools_page_runs_code_only_once_it_is_approved(
    db, client, unsandboxed, tmp_path
):
    typed = {"argument-code": f"open('{tmp_path}/ran', 'w'); open('sum.txt', 'w').write('42')"}
    assert 'name="approved"' in client.get("/tools/run_code/").text
    assert "each run needs approval" in client.post("/tools/run_code/try/", typed).text
    assert not (tmp_path / "ran").exists()
    assert "sum.txt</code> (2 bytes)" in client.post("/tools/run_code/try/", typed | {"approved": "yes"}).text


@pytest.mark.parametrize(("mode", "may_run"), [("sandboxed", True), ("unsandboxed", False)])
def test_an_eval_runs_code_only_in_its_sandbox(db, request, mode, may_run):
    request.getfixturevalue(mode)
    assert stand_ins.may_run(Executor.load(spec_of(CODER)).team, "run_code") == may_run


def test_until_an_interpreter_is_named_the_tool_is_not_offered_and_the_pages_say_why(desk):
    session = desk.start(CODER)
    desk.say(session, "Go.", script=[use("run_code", code="print(1)")])
    assert not desk.requests[0].tools
    assert not desk.logged(session, events.ToolStarted)
    [item] = (each for each in checklist_of(spec_of(CODER)).items if each.code == "code")
    assert "RETINUE_CODE_PYTHON=" in item.issue.message
    assert "run_code is off" in desk.client.get("/tools/run_code/").text


def test_a_step_that_runs_code_fails_with_the_reason_while_it_is_off(desk):
    step = agent("step", kind="tool", tool="run_code", arguments={"code": "print(1)"})
    session = desk.start(agent("flow", kind="sequential", sub_agents=["step"]), step)
    desk.say(session, "Go.")
    assert "run_code is off" in results(desk, session)[0].error


def test_the_doctor_tries_the_interpreter(sandboxed, settings):
    assert f"runs Python {sys.version.split()[0]} from" in doctor._code().text
    settings.CODE_PYTHON = "/no/python"
    assert astuple(doctor._code())[:2] == (
        "error",
        "RETINUE_CODE_PYTHON is wrong: /no/python cannot be run: No such file or directory.",
    )


@pytest.mark.parametrize(
    ("document", "codes"),
    [
        (team({**CODER, "guards": [{**REDACT, "at": "output"}]}), ["code_under_redaction"]),
        (team(CODER, guards=[REDACT]), ["code_under_redaction"]),
        (team(CODER, guards=[{**REDACT, "action": "block"}]), []),
        (team(CODER, guards=[REDACT], tools=[tool("run_code")]), []),
    ],
)
def test_the_built_in_tool_is_refused_under_a_guard_that_redacts(document, codes):
    assert [issue.code for issue in checks.check(document).errors] == codes
