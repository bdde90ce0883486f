import json

import pytest

from agents_app.engine.effects import ModelReply, ToolResult
from agents_app.engine.log import codec
from agents_app.engine.log.content import MAX_RESULT_LENGTH
from agents_app.engine.policy import patterns
from agents_app.engine.team.checks import check
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, finish, say, schema, team, tool, transfer, use, workflow

SECRET = "X1234567"
TOOLS = [tool("look", schema(city="string")), tool("erase")]


def guard(at, action, **fields):
    return {"at": at, "matches": r"\bX\d{7}\b", "action": action, **fields}


def guarded(*guards, **fields):
    return team(agent("clerk", tools=["look"], guards=list(guards), **fields), tools=TOOLS)


def logged(run):
    return json.dumps([codec.flatten(entry) for entry in run.log])


def test_a_redaction_covers_every_source_in_every_later_turn():
    rule = {"context": 9, "memory": "session", "append": SECRET}
    lead = agent("lead", sub_agents=["aide", "peer"], tools=["look"], delegation={"rules": {"aide": rule}})
    watched = {"guards": [guard("input", "redact")], "instruction": "Known: {note}", "tools": ["look"]}
    document = team(lead, agent("aide", "single_turn", **watched), agent("peer", **watched), tools=TOOLS)
    scripts = {
        "lead": [
            use("look", city=f"\n{SECRET}"),
            *[use("aide", request=f"{n} {SECRET}") for n in "ab"],
            transfer("peer"),
        ],
        "aide": [use("look", city="x"), say(SECRET), DONE],
        "peer": [use("look", city=SECRET), DONE, DONE],
    }
    nested = ToolResult({"rows": [json.dumps({"id": f"line\n{SECRET}"})], SECRET: 1})
    run = Simulation(document, scripts, state={"note": {"id": f"\t{SECRET}"}}, run_tool=lambda _: nested)
    run.say(f"护照{SECRET}").say("And later")

    assert SECRET in run.saw("lead")
    for name in ("aide", "peer"):
        assert all(SECRET not in run.saw(name, n) for n in range(3))
        assert patterns.MARK in run.saw(name)
    assert run.state.transcript[0].text == f"护照{SECRET}"
    assert ("peer", run.state.transcript[0].seq) in run.state.redacted


def test_a_match_that_a_cut_splits_is_not_sent_in_part():
    long = ToolResult(f"START {SECRET:>{MAX_RESULT_LENGTH - 5}}")
    scripts = {"clerk": [use("look", city="x"), DONE]}
    run = Simulation(guarded(guard("input", "redact")), scripts, run_tool=lambda _: long).say("Hi")
    assert [text in run.saw("clerk") for text in ("START", SECRET[:4], "[Cut: ")] == [True, False, True]


def test_a_match_that_memory_splits_is_not_sent_in_part():
    lead = agent("lead", sub_agents=["aide"], delegation={"rules": {"aide": {"memory": "session"}}})
    document = team(lead, agent("aide", "single_turn", guards=[guard("input", "redact")]))
    requests = [use("aide", request=text) for text in (f"START {SECRET:>3995}", "Again")]
    run = Simulation(document, {"lead": [*requests, DONE], "aide": [DONE, DONE]}).say("Hi")
    assert [text in run.saw("aide") for text in ("START", SECRET[:4])] == [True, False]


def test_a_tools_parameters_lose_a_match_in_their_notes_and_keep_their_shape():
    def parameters(text):
        noted = {"type": "string", "description": f"Such as {text}", "examples": [text], "maxLength": 1234567}
        return {"type": "object", "properties": {"default": noted}}

    watching = [guard("input", "redact", matches=r"X?\d{7}")]
    document = team(agent("clerk", tools=["look"], guards=watching), tools=[tool("look", parameters(SECRET))])
    [sent] = Simulation(document, {"clerk": [DONE]}).say("Hi").requests["clerk"][0].tools
    assert sent.parameters["properties"] == parameters(patterns.MARK)["properties"]


def test_a_held_message_stays_out_of_later_prompts_after_a_stop():
    run = Simulation(guarded(guard("input", "confirm")), {"clerk": [DONE]}).say(SECRET)
    assert SECRET not in run.stop().say("Hello").saw("clerk")


def test_a_message_that_was_let_through_stays_in_later_prompts():
    run = Simulation(guarded(guard("input", "confirm")), {"clerk": [DONE, DONE]}).say(SECRET).decide(True)
    assert SECRET in run.say("Hello").saw("clerk")


def test_a_transfer_is_no_way_past_a_confirming_guard():
    document = team(agent("lead", sub_agents=["aide"]), agent("aide", guards=[guard("input", "confirm")]))
    run = Simulation(document, {"lead": [DONE, transfer("aide")], "aide": [DONE]}).say(SECRET).say("Hello")
    assert SECRET not in run.saw("aide")


def test_a_callers_context_is_confirmed_with_its_request():
    lead = agent("lead", sub_agents=["aide"], delegation={"rules": {"aide": {"context": 1}}})
    document = team(lead, agent("aide", "single_turn", guards=[guard("input", "confirm")]))
    run = Simulation(document, {"lead": [use("aide", request="Go"), DONE], "aide": [DONE]}).say(SECRET)
    assert (run.status, list(run.requests)) == ("waiting", ["lead"])
    assert SECRET in run.decide(True).saw("aide")


def test_a_blocked_message_gets_the_guards_answer_and_stays_out_of_later_prompts():
    run = Simulation(guarded(guard("input", "block", message="Not here.")), {"clerk": [DONE]}).say(SECRET)
    assert (run.status, run.replies, dict(run.requests)) == ("idle", [("clerk", "Not here.")], {})
    assert [message.text for message in run.say("Hello").requests["clerk"][0].messages] == ["Hello"]


def test_a_teams_guard_stops_a_workflow_before_its_first_step():
    step = agent("step", kind="tool", tool="erase")
    document = team(
        workflow("line", "sequential", "step"), step, tools=TOOLS, guards=[guard("input", "block")]
    )
    run = Simulation(document, {}).say(SECRET)
    assert (run.replies, dict(run.tool_runs)) == ([("line", "A guard blocked this message.")], {})


@pytest.mark.parametrize(
    ("action", "approve", "told"),
    [
        ("redact", None, '{"id": "[redacted]"}'),
        ("block", None, "A guard blocked this answer."),
        ("confirm", False, "A guard blocked this answer."),
        ("confirm", True, f'{{"id": "{SECRET}"}}'),
    ],
)
def test_a_teams_output_guard_judges_what_a_tool_step_tells_the_person(action, approve, told):
    step = agent("step", kind="tool", tool="erase", output_key="kept")
    document = team(
        workflow("line", "sequential", "step"), step, tools=TOOLS, guards=[guard("output", action)]
    )
    run = Simulation(document, {}, run_tool=lambda _: ToolResult({"id": SECRET})).say("Go")
    if approve is not None:
        run.decide(approve)
    assert (run.status, run.replies) == ("idle", [("step", told)])
    assert (SECRET in str(run.state.values)) == bool(approve)


def test_a_message_that_another_agent_got_is_withheld_after_a_transfer():
    document = team(agent("lead", sub_agents=["aide"]), agent("aide", guards=[guard("input", "block")]))
    run = Simulation(document, {"lead": [DONE, transfer("aide")], "aide": [DONE]}).say(SECRET).say("Hello")
    assert SECRET not in run.saw("aide")


def test_a_blocked_answer_leaves_the_question_open():
    document = team(
        agent("lead", sub_agents=["asker"]), agent("asker", "task", guards=[guard("input", "block")])
    )
    scripts = {"lead": [use("asker", request="Go"), DONE], "asker": [say("Which?"), finish(result="ok")]}
    run = Simulation(document, scripts).say("Hi").say(SECRET)
    assert (run.status, run.state.next_recipient) == ("waiting", "asker")
    assert SECRET not in run.say("The blue one").saw("asker")


def test_a_blocked_request_is_an_error_for_the_caller():
    aide = agent("aide", "single_turn", guards=[guard("input", "block", message="Not here.")])
    run = Simulation(
        team(agent("lead", sub_agents=["aide"]), aide), {"lead": [use("aide", request=SECRET), DONE]}
    )
    assert '{"error": "Not here."}' in run.say("Hi").saw("lead")
    assert run.replies == [("lead", "Done.")]


@pytest.mark.parametrize("action", ["block", "confirm"])
def test_a_rejections_reason_is_no_way_past_an_input_guard(action):
    run = Simulation(
        guarded(guard("input", action), guard("tool", "confirm")),
        {"clerk": [use("look", city=SECRET), DONE]},
    )
    assert "X7654321" not in run.say("Hi").say("X7654321").saw("clerk")


@pytest.mark.parametrize(("approve", "calls"), [(True, 2), (False, 0)])
def test_a_confirming_guard_asks_once_for_all_agents(approve, calls):
    document = team(
        workflow("line", "sequential", "a", "b"), agent("a"), agent("b"), guards=[guard("input", "confirm")]
    )
    run = Simulation(document, lambda _: DONE).say(SECRET)
    assert not run.requests
    assert (run.decide(approve).status, len(run.requests)) == ("idle", calls)


@pytest.mark.parametrize(("action", "told"), [("redact", "It is [redacted]."), ("block", "Sorry.")])
def test_guarded_output_is_never_streamed_or_stored(action, told):
    reply = ModelReply("It is X123\x004567.", reasoning=f"Say {SECRET}", private={"thinking": SECRET})
    run = Simulation(
        guarded(guard("output", action, message="Sorry."), output_key="said"), {"clerk": [reply]}
    )
    assert run.say("Hi").replies == [("clerk", told)]
    assert SECRET not in logged(run)
    assert not run.requests["clerk"][0].streams


@pytest.mark.parametrize("action", ["redact", "block"])
def test_a_tasks_result_is_output_too(action):
    document = team(
        agent("lead", sub_agents=["aide"]), agent("aide", "task", guards=[guard("output", action)])
    )
    run = Simulation(
        document, {"lead": [use("aide", request="Go"), DONE], "aide": [finish(result=f"\n{SECRET}")]}
    )
    assert SECRET not in logged(run.say("Hi"))


@pytest.mark.parametrize(("approve", "told"), [(True, SECRET), (False, "A guard blocked this answer.")])
def test_a_held_answer_is_told_only_once_it_is_approved(approve, told):
    run = Simulation(guarded(guard("output", "confirm")), {"clerk": [say(SECRET), DONE]}).say("Hi")
    assert (run.status, run.replies) == ("waiting", [])
    assert run.decide(approve).replies == [("clerk", told)]
    assert (SECRET in run.say("Again").saw("clerk")) == approve


def test_a_tool_guard_blocks_only_its_tool_and_argument():
    paris = {
        "at": "tool",
        "tool": "look",
        "argument": "city",
        "matches": "(?i)^paris$",
        "message": "Not served.",
    }
    run = Simulation(
        guarded(paris), {"clerk": [use("look", city="PARIS"), use("look", city="Rome", via="Paris"), DONE]}
    )
    assert run.say("Hi").tool_runs["look"] == [{"city": "Rome", "via": "Paris"}]
    assert "Not served." in run.saw("clerk")


def test_a_tool_gets_redacted_arguments():
    run = Simulation(guarded(guard("tool", "redact")), {"clerk": [use("look", city=f"a {SECRET}"), DONE]})
    assert run.say("Hi").tool_runs["look"] == [{"city": "a [redacted]"}]


def test_editing_the_arguments_of_an_approval_does_not_lift_a_block():
    document = guarded(guard("tool", "confirm", matches="Rome"), guard("tool", "block"))
    run = Simulation(document, {"clerk": [use("look", city="Rome"), DONE]}).say("Hi")
    assert not run.decide(True, arguments={"city": SECRET}).tool_runs


def test_a_tool_of_the_team_that_the_agent_was_not_given_never_runs():
    assert not Simulation(guarded(), {"clerk": [use("erase"), DONE]}).say("Hi").tool_runs


def test_patterns_that_make_other_engines_backtrack_for_ever_come_to_an_end():
    assert not patterns.found("(a+)+$", "a" * 100_000 + "!")
    assert set(patterns.redact(["a*b|a"], "a" * 50_000).split(patterns.MARK)) == {""}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"matches": "(unclosed"}, "missing )"),
        ({"matches": "(?=x)"}, "no look-around"),
        ({"matches": "x*"}, "matches empty text"),
        ({"at": "input", "tool": "look"}, "only a guard with `at: tool`"),
        ({"tool": "lok"}, "Did you mean “look”?"),
        ({"tool": "look", "argument": "town"}, "It has: city."),
    ],
)
def test_a_guard_that_cannot_work_is_refused(fields, message):
    (error,) = check(guarded({**guard("tool", "block"), **fields})).errors
    assert message in error.message


def test_a_message_sent_while_a_guard_asks_rejects_the_held_one_and_is_answered_itself():
    run = Simulation(guarded(guard("input", "confirm")), {"clerk": [DONE]}).say(SECRET).say("Never mind")
    assert [message.text for message in run.requests["clerk"][0].messages] == ["Never mind"]


def test_a_call_that_no_longer_fits_once_it_is_redacted_does_not_run():
    clerk = agent("clerk", tools=["pay"], guards=[guard("tool", "redact", matches=r"\d{16}")])
    document = team(clerk, tools=[tool("pay", schema(card="integer"))])
    run = Simulation(document, {"clerk": [use("pay", card=4111111111111111), DONE]}).say("Hi")
    assert not run.tool_runs
    assert "once a guard had redacted it" in run.saw("clerk")
