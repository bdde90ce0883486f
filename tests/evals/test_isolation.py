"""An eval causes no side effect, and leaves no trace where live sessions are seen."""

import pytest

from agents_app.adapters.files.recordings import read_recording
from agents_app.adapters.tools import sandbox
from agents_app.engine.commands import TooLate
from agents_app.engine.effects import ToolResult
from agents_app.engine.evals.cases import parse_checks
from agents_app.engine.log import events
from agents_app.engine.replay.verify import verify
from agents_app.models import Memory, Session, SharedValue
from agents_app.runtime.accounts import tool_permissions
from agents_app.runtime.evals import sets
from agents_app.runtime.evals.runs import Side
from agents_app.runtime.sessions import commands, forks, projections, recordings, store
from agents_app.runtime.sessions.filters import SessionFilter
from agents_app.runtime.skills import scripts
from agents_app.runtime.teams import repository
from agents_app.runtime.worker.executor import Executor
from tests.support.evals import has_called, last_text
from tests.support.teams import agent, call, calls, schema, team, tool, use, workflow


@pytest.fixture
def http_tool(provider):
    def make(name, method="POST", **fields):
        key = provider.fresh(name)
        provider.tools[key] = {"result": {"real": True}}
        url = f"{provider.url}/tools/{key}"
        made = tool(name, schema(order="integer"), kind="http", method=method, url=url, **fields)
        return made, provider.tool_runs[key]

    return make


def calling(lab, name, model="m/a", **arguments):
    """The model makes one call, and then answers with its result."""
    lab.models[model] = lambda request: last_text(request) if has_called(request) else use(name, **arguments)


def desk(made):
    return team(agent("desk", tools=[made["name"]]), tools=[made], model="m/a")


def test_only_a_tool_that_reads_runs(lab, http_tool):
    kinds = {
        "get": ({"method": "GET"}, True),
        "search": ({"read_only": True}, True),
        "post": ({}, False),
        "idempotent": ({"idempotent": True}, False),
        "unsafe_get": ({"method": "GET", "idempotent": False}, False),
        "asks": ({"method": "GET", "read_only": True, "require_confirmation": True}, False),
    }
    made = {name: http_tool(name, **fields) for name, (fields, _) in kinds.items()}
    others = [tool("fixed", require_confirmation=True), tool("function", kind="python")]
    others.append(tool("mcp", kind="mcp", server="none"))
    runs = {name: may for name, (_, may) in kinds.items()} | {"fixed": True, "function": False, "mcp": False}
    runs |= {"set_state": True, "send_email": False}
    arguments = {
        "set_state": {"key": "a", "value": 1},
        "send_email": {"to": "a@b.c", "subject": "s", "body": "b"},
    }
    lab.models["m/a"] = lambda request: (
        "Done."
        if has_called(request)
        else use(name := last_text(request), **arguments.get(name, {"order": 1}))
    )
    document = team(
        agent("desk", tools=list(runs)), tools=[t for t, _ in made.values()] + others, model="m/a"
    )
    report = lab.run(lab.eval_set(document, *({"message": name} for name in runs)))
    for case in report.cases:
        [attempt] = case.runs
        assert attempt.outcome == ("passed" if runs[case.name] else "error"), case.name
        assert runs[case.name] or f"{case.name} was not run" in attempt.first_problem.reason
    assert {name: len(ran) for name, (_, ran) in made.items()} == {name: runs[name] for name in made}
    assert report.candidate.tally == (4, 0, 7)


def test_a_read_that_a_guard_holds_for_approval_is_not_made(lab, http_tool):
    look_up, ran = http_tool("look_up", "GET")
    lab.models["m/a"] = lambda request: (
        "Done." if has_called(request) else use("look_up", order=int(last_text(request)))
    )
    document = {**desk(look_up), "guards": [{"at": "tool", "matches": "666", "action": "confirm"}]}
    free, held = lab.run(lab.eval_set(document, {"message": "1"}, {"message": "666"})).attempts
    assert (free.outcome, held.outcome, len(ran)) == ("passed", "error", 1)
    assert "look_up was not run: it needs approval" in held.first_problem.reason


def test_a_tool_that_is_limited_to_others_is_an_error_and_no_pass(lab, http_tool, monkeypatch):
    look_up, ran = http_tool("look_up", "GET")
    calling(lab, "look_up", order=1)
    monkeypatch.setattr(tool_permissions, "allowed_users", lambda tools: {"look_up": frozenset({"ada"})})
    attempt = lab.run_one(desk(look_up), {"message": "a", "expect": [{"never_calls": "look_up"}]})
    assert (attempt.outcome, ran) == ("error", [])
    assert "look_up is limited" in attempt.first_problem.reason


def test_what_a_guard_hides_from_the_team_is_hidden_from_the_judge_and_the_simulated_user(lab):
    guards = [
        {"at": "input", "matches": r"X\d{7}", "action": "redact"},
        {"at": "input", "matches": "hunter2"},
    ]
    lab.models["m/a"] = lambda request: "Anything else?"
    lab.models["m/judge"] = lambda request: "PASS" if request.agent == "judge" else "DONE"
    turns = [{"message": "I use hunter2."}, {"message": "I am X1234567.", "expect": [{"judge": "Is kind."}]}]
    document = team(agent("desk"), model="m/a", guards=guards)
    attempt = lab.run_one(document, {"turns": turns, "simulated_user": "Be brief."}, judge="m/judge")
    prompts = [last_text(request) for request in lab.requests["m/judge"]]
    assert (attempt.outcome, len(prompts)) == ("passed", 2)
    assert all("I use [redacted]." in each and "I am [redacted]." in each for each in prompts)


def test_runs_on_the_same_models_share_their_unnumbered_versions(lab):
    lab.models["m/a"] = lab.models["m/b"] = lambda request: "Hello."
    eval_set = lab.eval_set(team(agent("desk"), model="m/c"), {"message": "Hi"})
    for _ in range(2):
        lab.run(eval_set, Side(model="m/a"), Side(model="m/b"))
    assert eval_set.team.versions.filter(number=None).count() == 2


def test_a_tool_step_and_a_remote_member_are_held_back_too(lab, http_tool):
    refund, ran = http_tool("refund")
    step = agent("pay", kind="tool", tool="refund", arguments={"order": 1})
    remote = agent("bank", "single_turn", kind="a2a", url=refund["url"])
    document = team(workflow("flow", "sequential", "pay", "bank"), step, remote, tools=[refund])
    cases = [
        {"message": "a"},
        {"message": "b", "tools": {"refund": {"result": 1}}},
        {
            "message": "c",
            "tools": {"refund": {}, "bank": {"result": "Paid."}},
            "expect": [{"equals": "Paid."}],
        },
    ]
    first, second, third = lab.run(lab.eval_set(document, *cases)).attempts
    assert "refund was not run" in first.first_problem.reason
    assert "bank was not called" in second.first_problem.reason
    assert sets.case_from(first.session).recorded == []  # or its error would stand in for the tool
    assert (third.outcome, ran) == ("passed", [])

    at = next(e.seq for e in store.read(third.session_id) if isinstance(e.event, events.RemoteCalled))
    fork = lab.settle(forks.fork(third.session, at))
    assert ([each["agent"] for each in fork.summary["pending"]], ran) == (["bank"], [])


def test_a_case_from_a_session_gets_the_recorded_result_of_the_same_call_only(lab, http_tool):
    refund, ran = http_tool("refund", require_confirmation=True)
    calling(lab, "refund", order=1)
    calling(lab, "refund", "m/other", order=2)
    version = repository.store(desk(refund))
    session = lab.say(commands.start(version, {"tier": "gold"}), "Refund it.")
    commands.decide(session.pk, session.summary["pending"][0]["id"], True)
    eval_set = sets.create(version.team, "Real")
    expect = parse_checks([{"contains": "real"}, {"state": "tier", "equals": "gold"}])
    sets.add_session(eval_set, lab.settle(session), expect)
    commands.delete(session.pk)

    assert lab.run(eval_set).candidate.tally == (1, 0, 0)

    [other] = lab.run(eval_set, Side(model="m/other")).attempts
    assert 'a result for {"order": 1} but none for {"order": 2}' in other.first_problem.reason
    assert len(ran) == 1


def test_recorded_results_are_given_in_order_across_turns_and_a_stand_in_wins(lab, http_tool):
    refund, ran = http_tool("refund")
    calling(lab, "refund", order=1)
    recorded = [{"tool": "refund", "arguments": {"order": 1}, "result": text} for text in ("one", "two")]
    turns = [{"message": "Go.", "expect": [{"equals": text}]} for text in ("one", "two", "two")]
    failing = {"message": "Go.", "tools": {"refund": {"error": "Down."}}, "expect": [{"contains": "Down."}]}
    eval_set = lab.eval_set(
        desk(refund), {"turns": turns, "recorded": recorded}, {**failing, "recorded": recorded}
    )
    assert (lab.run(eval_set).candidate.tally, ran) == ((2, 0, 0), [])


@pytest.mark.parametrize("fields", [{"require_confirmation": True}, {"idempotent": True}])
def test_a_fork_asks_before_it_runs_what_a_stand_in_hid(lab, http_tool, fields):
    refund, ran = http_tool("refund", **fields)
    calling(lab, "refund", order=1)
    attempt = lab.run_one(desk(refund), {"message": "Go.", "tools": {"refund": {"result": "R-1"}}})
    started = next(e.seq for e in store.read(attempt.session_id) if isinstance(e.event, events.ToolStarted))
    for at in (2, started, started + 1):
        fork = lab.settle(forks.fork(attempt.session, at))
        [pending] = fork.summary["pending"]
        assert (pending["kind"], fork.pending_count, ran) == ("approval", 1, [])
        assert "runs for real" in pending["text"]
    again = lab.settle(forks.fork(fork, 2))
    commands.decide(again.pk, again.summary["pending"][0]["id"], True)
    assert (lab.settle(again).status, len(ran)) == ("idle", 1)


def test_it_neither_reads_nor_writes_shared_state_or_memory(lab):
    def model(request):
        if request.agent == "helper" or has_called(request):
            return request.system
        name = last_text(request)
        return calls(call("set_state", key="user:name", value=name), call("helper", request=name))

    lab.models["m/a"] = model
    rules = {"rules": {"helper": {"memory": "user"}}}
    lead = agent(
        "desk", tools=["set_state"], sub_agents=["helper"], delegation=rules, instruction="{user:name?}"
    )
    document = team(lead, agent("helper", "single_turn"), model="m/a")
    lab.say(commands.start(repository.store(document)), "Ada")
    lab.requests.clear()
    reported = []
    projections.turn_ended.connect(receiver := lambda **sent: reported.append(sent))

    case = {
        "message": "Bo",
        "state": {"app:mode": "test"},
        "expect": [{"state": "user:name", "equals": "Bo"}],
    }
    assert lab.run_one(document, case).outcome == "passed"
    projections.turn_ended.disconnect(receiver)
    assert "Ada" not in repr(lab.requests)
    assert list(SharedValue.objects.values_list("key", "value")) == [("user:name", "Ada")]
    assert (Memory.objects.count(), reported) == (1, [])


def test_nobody_can_write_in_it_and_no_list_or_inbox_shows_it(lab):
    lab.models["m/a"] = lambda request: use("clerk", request="Ask.") if request.agent == "desk" else "Which?"
    document = team(agent("desk", sub_agents=["clerk"]), agent("clerk", "task"), model="m/a")
    session = lab.run_one(document, {"message": "Hi", "expect": [{"equals": "which?"}]}).session
    assert (session.status, session.pending_count, session.is_driven) == ("waiting", 0, False)
    for command in (commands.stop, commands.retry, lambda pk: commands.send(pk, "Mine")):
        with pytest.raises(TooLate, match="part of an eval"):
            command(session.pk)
    assert not SessionFilter().sessions().exists()
    assert not Session.objects.counted().exists()
    assert list(SessionFilter(source="eval").sessions()) == [session]


@pytest.mark.parametrize(("unsandboxed", "outcome"), [(None, "passed"), ("there is none", "error")])
def test_a_skills_script_runs_only_in_its_sandbox(lab, monkeypatch, settings, unsandboxed, outcome):
    async def run(team, request):
        ran.append(request)
        return ToolResult("Ran.")

    ran, settings.SKILL_SCRIPTS = [], ["*"]
    monkeypatch.setattr(sandbox, "unavailable_reason", lambda: unsandboxed)
    monkeypatch.setattr(scripts, "run", run)
    replies = [
        use("load_skill", skill_name="sums"),
        use("run_skill_script", skill_name="sums", file_path="scripts/add.py"),
        "Done.",
    ]
    lab.models["m/a"] = lambda request: replies.pop(0)
    files = {"SKILL.md": "---\nname: sums\ndescription: Adds.\n---\nRun it.", "scripts/add.py": "print(2)"}
    document = team(agent("desk", skills=["sums"]), skills=[{"name": "sums", "files": files}], model="m/a")
    assert (lab.run_one(document, {"message": "Add."}).outcome, len(ran)) == (outcome, not unsandboxed)


def test_its_recording_and_that_of_its_fork_replay_like_any_other(lab, http_tool):
    refund, _ = http_tool("refund")
    calling(lab, "refund", order=1)
    lab.models["m/judge"] = lambda request: "PASS"
    case = {"message": "Go.", "tools": {"refund": {"result": "R-1"}}, "expect": [{"judge": "Fine."}]}
    session = lab.run_one(desk(refund), case, judge="m/judge").session
    fork = lab.settle(forks.fork(session, 2))
    commands.decide(fork.pk, fork.summary["pending"][0]["id"], True)
    for each in (session, lab.settle(fork)):
        recording = read_recording(recordings.export(each).encode())
        assert verify(recording, Executor.load(recording.spec).team).divergence is None
