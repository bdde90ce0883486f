"""ADK's eval files, in each of their layouts, read and scored as ADK does it."""

import json

import pytest
from pydantic.alias_generators import to_camel

from agents_app.adapters.files import evals
from agents_app.adapters.files.issues import Refused
from agents_app.engine.evals import checks
from agents_app.engine.evals.turns import observe
from agents_app.engine.trace.spans import Trace
from tests.support.simulation import Simulation
from tests.support.teams import agent, call, calls, say, schema, team, tool, transfer, use

OFF = {"name": "switch", "args": {"on": False}}
LOOK = {"name": "look", "args": {}}


def content(text):
    return {"parts": [{"text": text, "thought": None, "function_call": None}], "role": "user"}


def turn(message="Lamp off.", answer="The lamp is off.", uses=(OFF,)):
    return {
        "user_content": content(message),
        "final_response": content(answer),
        "intermediate_data": {"tool_uses": list(uses), "intermediate_responses": []},
    }


def eval_set(*turns, others=(), **fields):
    case = {"eval_id": "lamp", "conversation": list(turns or [turn()]), "session_input": None, **fields}
    return {"eval_set_id": "x", "eval_cases": [case, *others]}


def find(document, criteria=None):
    beside = {"test_config.json": json.dumps({"criteria": criteria}).encode()} if criteria is not None else {}
    return evals.from_upload("lamp.test.json", json.dumps(document, indent="\t").encode(), beside)


def in_camel_case(value):
    if isinstance(value, dict):
        return {to_camel(key): in_camel_case(item) for key, item in value.items()}
    return list(map(in_camel_case, value)) if isinstance(value, list) else value


def passes(document, criteria, scripts, **lead):
    [case] = find(document, criteria).check().cases
    tools = [tool("switch", schema(on="boolean")), tool("look")]
    helpers = [agent("helper", tools=["look"])] if lead else []
    run = Simulation(team(agent("lead", tools=["switch", "look"], **lead), *helpers, tools=tools), scripts)
    for each in case.turns:
        run.say(each.message)
    pairs = zip(case.turns, observe(Trace.of(run.log), run.spec), strict=True)
    findings = [(check, check.evaluate(seen)) for each, seen in pairs for check in each.expect]
    return all(finding.passed for finding in checks.with_averages(findings))


OLD_TURNS = [
    {
        "query": "Lamp off.",
        "expected_tool_use": [{"tool_name": "switch", "tool_input": {"on": False}}],
        "reference": "The lamp is off.",
    }
]
AS_EVENTS = {"invocation_events": [{"author": "lead", "content": {"parts": [{"function_call": OFF}]}}]}


@pytest.mark.parametrize(
    "document",
    [
        eval_set(),
        in_camel_case(eval_set()),
        eval_set(turn() | {"intermediate_data": AS_EVENTS}),
        OLD_TURNS,
        [{"name": "lamp", "data": OLD_TURNS, "initial_session": {}}],
    ],
)
def test_every_layout_gives_the_same_case_with_the_default_criteria(document):
    found = find(document)
    assert found.check().document()["cases"] == [
        {
            "name": "lamp",
            "message": "Lamp off.",
            "expect": [
                {"trajectory": [{"calls": "switch", "with": {"on": False}}]},
                {"similar_to": "The lamp is off."},
            ],
        }
    ]
    assert "default criteria apply" in found.notes[0].message


def test_the_config_beside_a_file_on_disk_is_used(tmp_path):
    (tmp_path / "a.evalset.json").write_text(json.dumps(eval_set(session_input={"state": {"room": "hall"}})))
    (tmp_path / "test_config.json").write_text('{"criteria": {"response_match_score": 0.5}}')
    [case] = evals.from_path(tmp_path / "a.evalset.json").check().cases
    assert (case.state, [check.at_least for check in case.checks]) == ({"room": "hall"}, [0.5])


@pytest.mark.parametrize(
    ("made", "exact", "in_order", "any_order"),
    [
        ([call("look"), call("switch", on=False)], True, True, True),
        ([call("look"), call("look"), call("switch", on=False)], False, True, True),
        ([call("switch", on=False), call("look")], False, False, True),
        ([call("look"), call("switch", on=True)], False, False, False),
    ],
)
def test_a_trajectory_is_matched_in_each_of_the_three_ways(made, exact, in_order, any_order):
    def is_match(**criterion):
        criteria = {"tool_trajectory_avg_score": {"threshold": 1, **criterion}}
        return passes(eval_set(turn(uses=[LOOK, OFF])), criteria, {"lead": [calls(*made), say("Off.")]})

    assert [is_match(), is_match(matchType="IN_ORDER"), is_match(match_type=2)] == [
        exact,
        in_order,
        any_order,
    ]
    assert is_match(match_type="any-order", ignore_args=True)


def test_a_transfer_is_a_call_and_the_calls_of_an_agent_tool_are_not_seen():
    criteria, helper = {"tool_trajectory_avg_score": 1}, [use("look"), say("Seen.")]
    moved = eval_set(turn(uses=[{"name": "transfer_to_agent", "args": {"agent_name": "helper"}}, LOOK]))
    assert passes(moved, criteria, {"lead": [transfer("helper")], "helper": helper}, sub_agents=["helper"])
    called = eval_set(turn(uses=[{"name": "helper", "args": {"request": "Look."}}]))
    scripts = {"lead": [use("helper", request="Look."), say("Done.")], "helper": helper}
    assert passes(called, criteria, scripts, agent_tools=["helper"])


@pytest.mark.parametrize(
    ("criteria", "expected"),
    [
        ({"response_match_score": 0.83}, True),
        ({"response_match_score": 0.84}, False),
        ({"tool_trajectory_avg_score": 0.5}, True),
        ({"tool_trajectory_avg_score": 0.6}, False),
    ],
)
def test_a_threshold_applies_to_the_mean_over_the_turns(criteria, expected):
    document = eval_set(turn(answer="device_2 is now turned off."), turn("Thanks.", "Welcome.", uses=[]))
    replies = [say("I have turned device_2 off."), say("Welcome.")]  # They score 0.667 and 1.
    assert passes(document, criteria, {"lead": replies}) == expected


def test_the_results_in_a_file_become_recorded_calls():
    steps = {"tool_uses": [OFF], "tool_responses": [{"name": "switch", "response": {"result": "off"}}]}
    [recorded] = find(eval_set(turn() | {"intermediate_data": steps})).check().cases[0].recorded
    assert (recorded.tool, recorded.arguments, recorded.result) == ("switch", {"on": False}, "off")


def test_what_is_left_out_is_reported():
    picture = turn() | {"user_content": {"parts": [{"inline_data": {"data": "AA=="}}]}}
    others = [
        {"eval_id": "scenario", "conversation_scenario": {"starting_prompt": "Hi."}},
        {"eval_id": "picture", "conversation": [picture]},
    ]
    found = find(
        eval_set(turn(), turn(answer=""), others=others), {"response_match_score": 1, "safety_v1": 1}
    )
    assert [case.name for case in found.check().cases] == ["lamp"]
    expected = ["“safety_v1” is left out", "1 turn with no expected answer", "“scenario” is", "“picture” is"]
    assert all(words in note.message for words, note in zip(expected, found.notes, strict=True))


@pytest.mark.parametrize(
    ("document", "criteria", "message"),
    [
        (eval_set(), {"safety_v1": 1}, "test_config.json:1: error: Nothing could be checked."),
        (eval_set(), {"response_match_score": 80}, "must be from 0 to 1"),
        (
            eval_set(),
            {"response_match_score": "high"},
            "“criteria.response_match_score.threshold” is not valid",
        ),
        (
            eval_set({}),
            None,
            "lamp.test.json:7: error: “eval_cases.0.conversation.0.userContent” is missing",
        ),
        (eval_set(turn(" ")), None, "lamp.test.json:7: error: Case “lamp”, turn 1: “message”"),
        ({"eval_cases": []}, None, "It has no case that can be run."),
        ([{"query": "Hi."}, 3], None, "lamp.test.json:5: error: “1” must be"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(document, criteria, message):
    with pytest.raises(Refused) as refusal:
        find(document, criteria).check()
    assert message in str(refusal.value)
