from dataclasses import replace

import pytest

from agents_app.engine.effects import ModelTraits, ToolResult
from agents_app.engine.log import events
from agents_app.engine.replay import recordings
from agents_app.engine.replay.verify import verify
from agents_app.engine.skills import checks
from agents_app.engine.skills.package import ScriptRights
from agents_app.engine.team.checks import check
from tests.support.simulation import Simulation, sent
from tests.support.skills import carry, files
from tests.support.teams import DONE, agent, call, calls, schema, team, transfer, use, workflow

MORE = {"references/a.md": "OWN-FILE", "logo.png": {"base64": "AAEC"}, "scripts/run.py": "print(1)"}
OWN = files("own", more=MORE, description="Sorts receipts by month.", body="OWN-BODY")
OTHER = files("other", more={"secret.md": "OTHER-FILE"}, description="Prices freight.", body="OTHER-BODY")
TEAM = team(
    agent("clerk", skills=["own"], sub_agents=["peer"]),
    agent("peer", skills=["other"]),
    skills=[carry(OWN), carry(OTHER)],
)
LOAD = use("load_skill", skill_name="own")
RUN = use("run_skill_script", skill_name="own", file_path="scripts/run.py", args=["x"])


def resource(path, skill="own"):
    return use("load_skill_resource", skill_name=skill, file_path=path)


def errors(run):
    return [event.error for event in run.logged(events.CallFinished) if event.error]


def with_scripts(rights, *replies):
    run = Simulation(TEAM, {"clerk": replies}, run_tool=lambda request: ToolResult({"stdout": "1"}))
    run.team = replace(run.team, scripts=rights)
    return run.say("Go")


def test_a_skill_is_disclosed_in_three_levels():
    run = Simulation(TEAM, {"clerk": [LOAD, resource("./references/a.md"), DONE]}).say("Go")
    seen = [
        [word in sent(each) for word in ("Sorts receipts", "OWN-BODY", "OWN-FILE")]
        for each in run.requests["clerk"]
    ]
    assert seen == [[True, False, False], [True, True, False], [True, True, True]]
    assert "freight" not in run.saw("clerk")
    assert [tool.name for tool in run.requests["clerk"][0].tools] == [
        "load_skill",
        "load_skill_resource",
        "transfer_to_agent",
    ]
    assert run.logged(events.CallFinished)[1].skill.tokens == 2


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (use("load_skill", skill_name="other"), "You have no skill “other”. Yours are: own."),
        (resource("secret.md", "other"), "Yours are: own."),
        (resource("../other/secret.md"), "Its files are: references/a.md, scripts/run.py."),
        (resource("/references/a.md"), "Its files are: references/a.md"),
        (resource("logo.png"), "logo.png is not text"),
        (use("load_skill", skill_name=["own"]), "is not of type 'string'"),
        (use("load_skill_resource", skill_name="own"), "'file_path' is a required property"),
        (RUN, "There is no tool “run_skill_script”"),
    ],
)
def test_an_agent_reaches_only_the_files_of_its_own_skills(reply, expected):
    run = Simulation(TEAM, {"clerk": [reply, DONE]}).say("Go")
    assert expected in errors(run)[0]
    assert "OTHER-" not in run.saw("clerk")


def test_an_agent_in_the_same_conversation_is_not_shown_what_another_loaded():
    run = Simulation(TEAM, {"clerk": [LOAD, transfer("peer")], "peer": [DONE]}).say("Go")
    assert "called load_skill" in run.saw("peer")
    assert "OWN-BODY" not in run.saw("peer")


def test_what_the_model_still_has_is_not_sent_twice():
    twice = calls(*resource("references/a.md")["tool_calls"] * 2, call("load_skill", skill_name="own"))
    run = Simulation(TEAM, {"clerk": [twice, DONE, LOAD, DONE]}).say("Go").say("Again")
    assert [run.saw("clerk").count(word) for word in ("OWN-FILE", "OWN-BODY", "You already have")] == [
        1,
        1,
        2,
    ]


def test_what_was_trimmed_from_its_history_is_sent_again():
    models = {"": ModelTraits(context_size=1000)}
    run = Simulation(TEAM, {"clerk": [LOAD, DONE, LOAD, DONE]}, models=models).say("x" * 300).say("y" * 2200)
    assert "OWN-BODY" not in run.saw("clerk", -2)
    assert "OWN-BODY" in run.saw("clerk")


def test_a_sandboxed_script_runs_at_once_and_only_a_script_does():
    other = use("run_skill_script", skill_name="own", file_path="references/a.md")
    run = with_scripts(ScriptRights(frozenset(["own"])), other, RUN, DONE)
    assert "Its scripts are: scripts/run.py." in errors(run)[0]
    assert [each["args"] for each in run.tool_runs["run_skill_script"]] == [["x"]]


def test_without_a_sandbox_each_run_waits_and_says_why():
    run = with_scripts(ScriptRights(frozenset(["own"]), "bubblewrap is not installed"), RUN, RUN, DONE)
    [pending] = run.state.pending.values()
    assert "without a sandbox" in pending.text
    assert "bubblewrap is not installed" in pending.text
    assert (run.decide(True).status, len(run.tool_runs["run_skill_script"])) == ("waiting", 1)


@pytest.mark.parametrize("unsandboxed", [None, "there is none"])
def test_a_recording_with_a_script_verifies_where_none_is_allowed(unsandboxed):
    run = with_scripts(ScriptRights(frozenset(["own"]), unsandboxed), LOAD, RUN, DONE)
    if unsandboxed:
        run.decide(True)
    verdict = verify(recordings.Recording("", run.spec, run.log), Simulation(TEAM, {}).team)
    assert (verdict.divergence, verdict.changed_prompts) == (None, [])


def test_verification_reports_changed_instructions():
    run = Simulation(TEAM, {"clerk": [LOAD, DONE]}).say("Go")
    edited = carry({**OWN, "SKILL.md": OWN["SKILL.md"].replace("OWN-BODY", "NEW-BODY")})
    now = Simulation({**TEAM, "skills": [edited, carry(OTHER)]}, {}).team
    [change] = verify(recordings.Recording("", run.spec, run.log), now).changed_prompts
    assert (change.part, change.now[:8]) == ("file own/SKILL.md", "NEW-BODY")


ASKS = carry(files("asks", {"phases": [{"name": "ask", "collect": schema(to="string")}]}))


def problems(*agents, skills=(ASKS,)):
    run = Simulation(team(*agents, skills=list(skills)), {})
    return [problem.message for problem in checks.check_skills(run.spec, run.team.skills)]


@pytest.mark.parametrize(
    ("agents", "is_refused"),
    [
        ([agent("boss", sub_agents=["x"]), agent("x", "single_turn", skills=["asks"])], True),
        ([agent("boss", agent_tools=["x"]), agent("x", skills=["asks"])], True),
        (
            [agent("boss", agent_tools=["w"]), workflow("w", "sequential", "x"), agent("x", skills=["asks"])],
            True,
        ),
        ([agent("boss", sub_agents=["x"]), agent("x", "task", skills=["asks"])], False),
        ([workflow("w", "sequential", "x"), agent("x", skills=["asks"])], False),
    ],
)
def test_a_skill_that_interviews_is_refused_on_an_agent_that_cannot_ask(agents, is_refused):
    assert ["interviews the user" in each for each in problems(*agents)] == [True] * is_refused


def test_alike_skills_and_a_lock_on_a_missing_tool_are_warned_of():
    one = files(
        "one", {"phases": [{"name": "go", "tools": ["pay"]}]}, description="Writes weekly sales reports."
    )
    two = files("two", description="Writes the weekly sales report.")
    lock, overlap = problems(agent("x", skills=["one", "two"]), skills=[carry(one), carry(two)])
    assert "unlocks pay" in lock
    assert "“one” and “two” are described so alike" in overlap


@pytest.mark.parametrize(
    ("one", "two", "warned"),
    [
        ("A helpful assistant.", "Books flights.", ["too vague"]),
        ("帮助用户处理各种任务", "预订机票", ["too vague"]),
        ("Books cheap flights.", "Books a cheap flight", ["so like", "so like"]),
        ("Books flights.", "Books hotels.", []),
    ],
)
def test_vague_and_overlapping_agents_are_warned_of(one, two, warned):
    members = [agent("one", description=one), agent("two", description=two)]
    found = check(team(agent("boss", sub_agents=["one", "two"]), *members)).warnings
    assert len(found) == len(warned)
    assert all(words in each.message for words, each in zip(warned, found, strict=True))


def guarded(**guard):
    clerk = agent("clerk", skills=["own"], guards=[{"at": "tool", "action": "redact", **guard}])
    return team(clerk, skills=[carry(OWN)])


@pytest.mark.parametrize("reply", [resource("references/a.md"), RUN])
def test_a_path_that_a_guard_redacts_is_neither_loaded_nor_run(reply):
    run = Simulation(guarded(matches=r"a\.md|run\.py"), {"clerk": [reply, DONE]})
    run.team = replace(run.team, scripts=ScriptRights(frozenset(["own"])))
    assert "OWN-FILE" not in run.say("Go").saw("clerk")
    assert "a guard had redacted it" in errors(run)[0]
    assert not run.tool_runs


def test_a_guard_can_name_one_of_the_tools_of_skills():
    document = guarded(tool="load_skill_resource", argument="file_path", matches="^ref", action="block")
    run = Simulation(document, {"clerk": [LOAD, resource("references/a.md"), DONE]}).say("Go")
    assert errors(run) == ["A guard blocked this call."]
