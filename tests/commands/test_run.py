"""`retinue run` as a process, on the data of a server that is running."""

import json
import re
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest

from agents_app.adapters.scripted import EXAMPLES
from tests.support.server import RETINUE, RemoteSession
from tests.support.teams import agent, team, tool, workflow

GATE = team(
    workflow("gate", "sequential", "first", "second"),
    agent("first", kind="tool", tool="open", arguments={"door": "Tür"}),
    agent("second", kind="tool", tool="close"),
    tools=[tool("open", require_confirmation=True), tool("close", require_confirmation=True)],
    name="Gate",
)


@pytest.fixture
def run(server, tmp_path):
    @contextmanager
    def start(document, *arguments, **env):
        if isinstance(path := document, dict):
            (path := tmp_path / "team.json").write_text(json.dumps(document))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        argv = [RETINUE, "run", path, *arguments]
        with subprocess.Popen(argv, env=server.env | env, cwd=tmp_path, encoding="utf-8", **pipes) as process:
            try:
                first = process.stderr.readline()
                found = re.match(r"Session (\S+) of", first)
                yield process, RemoteSession(server, found[1]) if found else first
            finally:
                process.kill()

    return start


def read_until(process, words):
    assert any(words in line for line in process.stderr), f"it never said “{words}”"


def test_a_question_and_an_approval_are_dealt_with_in_the_terminal(run):
    with run(EXAMPLES / "travel-planner/team.yaml") as (process, session):
        said, trace = process.communicate("Book a flight to Paris on 3 June.\r\n\nEconomy, please.\ny\n", 90)
    assert process.returncode == 0
    assert said == "".join(f"{author}: {text}\n" for author, text in session.replies())
    assert "flight_booker wants to run book_flight\n  flight: RT 226\n  date: 3 June\n" in trace
    assert session.settle()["state"]["booking"]["booked"] is True


def test_the_dashboard_may_answer_first_and_has_what_the_terminal_leaves_open(run):
    with run(GATE, "Go", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0") as (process, session):
        read_until(process, "door: Tür")
        session.decide(True)
        read_until(process, "second wants to run close")
        assert "waits for you" in process.communicate("", 90)[1]
    assert process.returncode == 3
    assert session.decide(True)["status"] == "idle"


def test_files_go_with_the_first_message_and_a_written_one_is_named(run, tmp_path):
    steps = agent("read", kind="tool", tool="read_file", arguments={"name": "in.txt"}, output_key="text")
    write = agent("write", kind="tool", tool="write_file", arguments={"name": "out.txt", "text": "{text}!"})
    (tmp_path / "in.txt").write_text("Tür", encoding="utf-8")
    copier = team(workflow("copy", "sequential", "read", "write"), steps, write, name="Copier")
    with run(copier, "Go", "--file", "in.txt") as (process, session):
        assert "With it comes “out.txt” (5 bytes)" in process.communicate("", 90)[1]
    assert session.server.http.get(f"/api/v1{session.path}/files/out.txt").text == "Tür!"


def test_anything_but_yes_rejects_with_that_reason(run):
    with run(GATE, "Go") as (process, session):
        trace = process.communicate("yes, but later\nn\n", 90)[1]
    decided = [event for event in session.events() if event["type"] == "approval_decided"]
    assert (decided[0]["approved"], decided[0]["reason"]) == (False, "yes, but later")
    assert "tool_started" not in [event["type"] for event in session.events()]
    assert "first did not finish" in trace


def test_ctrl_c_stops_the_turn(run, provider):
    provider.tools["slow-for-run"] = {"hold": (hold := threading.Event())}
    slow = tool("slow", kind="http", url=f"{provider.url}/tools/slow-for-run")
    document = team(
        workflow("w", "sequential", "a"), agent("a", kind="tool", tool="slow"), tools=[slow], name="Slow"
    )
    with run(document, "Go") as (process, session):
        read_until(process, "a runs slow()")
        process.send_signal(signal.SIGINT)
        assert "The turn was stopped." in process.communicate(timeout=90)[1]
    hold.set()
    assert (process.returncode, session.settle()["status"]) == (1, "stopped")


def test_a_model_that_cannot_run_is_told_before_a_session_starts(run):
    with run(team(agent("a"), name="No model"), "Hi", "--model", "scripted/none") as (process, first_line):
        assert process.wait(90) == 1
    assert "“No model” cannot run. There is no scripted model" in first_line


def test_a_session_is_kept_if_anything_was_said_though_a_guard_left_it_no_title(run):
    with run({**GATE, "guards": [{"at": "input", "matches": "secret"}]}, "A secret") as (process, session):
        process.communicate(timeout=90)
    assert session.replies() == [("gate", "A guard blocked this message.")]


def test_a_reply_that_was_cut_for_its_length_is_marked_here_and_in_the_api(run, provider):
    name = provider.fresh("wordy")
    provider.scripts[name] = [{"text": "It began", "finish_reason": "length"}]
    with run(team(agent("clerk"), name=name, model=f"openai/{name}"), "Go on") as (process, session):
        said, trace = process.communicate(timeout=90)
    assert (said, "cut at the model’s length limit" in trace) == ("clerk: It began\n", True)
    assert [item["truncated"] for item in session.server.api(f"{session.path}/messages")["items"]] == [
        False,
        True,
    ]


def test_it_runs_the_file_and_leaves_the_published_version_alone(run, server):
    def pinned(result):
        return team(
            workflow("flow", "sequential", "step"),
            agent("step", kind="tool", tool="look"),
            tools=[tool("look", result=result)],
            name="Pinned",
        )

    path = f"/teams/{server.api('/teams', pinned('From the server'))['id']}"
    server.api(f"{path}/publish", {"version": 1})
    with run(pinned("From the file"), "Go") as (process, _):
        assert "From the file" in process.communicate(timeout=90)[0]
    assert server.api(path)["published"] == 1
