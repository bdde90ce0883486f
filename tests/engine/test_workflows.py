import json

import pytest

from agents_app.engine.effects import ModelFailure, ToolResult
from agents_app.engine.log import events
from agents_app.engine.team.checks import check
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, finish, say, schema, team, tool, use, workflow


def echo(request):
    return say(f"said by {request.agent}")


def test_a_parallel_branch_never_sees_a_sibling_but_a_later_parallel_sees_both():
    document = team(
        workflow("all", "sequential", "first", "second"),
        workflow("first", "parallel", "a", "b"),
        workflow("second", "parallel", "c", "d"),
        *map(agent, "abcd"),
    )
    run = Simulation(document, echo).say("One").say("Two")
    assert "said by b" not in run.saw("a")
    assert "said by d" not in run.saw("c")
    assert all(f"said by {name}" in run.saw("c") for name in "ab")


def test_a_step_in_a_mode_gets_only_the_previous_output():
    document = team(
        workflow("line", "sequential", "a", "b", "c"), agent("a"), agent("b", "single_turn"), agent("c")
    )
    run = Simulation(document, echo).say("The message")
    assert [message.text for message in run.requests["b"][0].messages] == ["said by a"]
    assert "said by b" in run.saw("c")


def test_a_task_step_holds_the_workflow_while_it_asks():
    document = team(workflow("line", "sequential", "asker", "b"), agent("asker", "task"), agent("b"))
    run = Simulation(document, {"asker": [say("When?"), finish(result="Friday")], "b": [DONE]}).say("Hi")
    assert not run.requests["b"]
    assert run.say("Friday").replies == [("asker", "When?"), ("b", "Done.")]


def test_a_turn_that_ends_on_a_silent_step_shows_its_result():
    run = Simulation(team(workflow("line", "sequential", "a"), agent("a", "single_turn")), echo).say("Hi")
    assert run.replies == [("a", "said by a")]


def test_exit_loop_ends_only_the_nearest_loop():
    document = team(
        workflow("outer", "loop", "inner", "after", max_iterations=2),
        workflow("inner", "loop", "quitter", "never", max_iterations=5),
        agent("quitter", tools=["exit_loop"]),
        agent("never"),
        agent("after"),
    )
    run = Simulation(document, {"quitter": lambda _: use("exit_loop"), "after": echo}).say("Hi")
    assert [len(run.requests[name]) for name in ("quitter", "never", "after")] == [2, 0, 2]


def switch(**fields):
    return team(
        agent("pick", kind="switch", state_key="way", cases={"left": "a"}, **fields), *map(agent, "ab")
    )


def test_a_switch_runs_the_case_for_its_key_or_its_default():
    assert Simulation(switch(default="b"), echo, state={"way": " Left\n"}).say("Hi").replies[0][0] == "a"
    assert Simulation(switch(default="b"), echo, state={"way": "up"}).say("Hi").replies[0][0] == "b"


def test_a_switch_with_nowhere_to_go_names_its_cases():
    run = Simulation(switch(), echo, state={"way": "up"}).say("Hi")
    assert run.state.error == "pick has no default, and “way” is “up”. Its cases are: left."


def test_a_tool_step_fills_its_arguments_from_state_and_calls_no_model():
    step = agent(
        "step", kind="tool", tool="look", arguments={"count": "{n}", "note": "n is {n}"}, output_key="seen"
    )
    document = team(
        workflow("line", "sequential", "step"), step, tools=[tool("look", schema(count="integer"))]
    )
    run = Simulation(document, {}, state={"n": 3}).say("Hi")
    assert run.tool_runs["look"] == [{"count": 3, "note": "n is 3"}]
    assert run.state.values["seen"] == "look result"


def test_a_rejected_step_ends_the_workflow_without_failing_the_turn():
    document = team(
        workflow("line", "sequential", "a", "b"), agent("a", require_confirmation=True), agent("b")
    )
    run = Simulation(document, echo).say("Hi")
    assert run.status == "waiting"
    assert (run.decide(False).status, dict(run.requests)) == ("idle", {})


def test_retry_goes_on_from_the_step_that_failed():
    document = team(workflow("line", "sequential", "a", "b"), agent("a"), agent("b"))
    run = Simulation(document, {"a": [DONE], "b": [ModelFailure("permanent", "No credit."), DONE]}).say("Hi")
    assert "No credit." in run.state.error
    assert run.retry().replies == [("a", "Done."), ("b", "Done.")]


SCORE = schema(score="integer")


@pytest.mark.parametrize("kind", ["sequential", "parallel"])
def test_a_miss_of_a_nested_steps_input_goes_back_to_the_step_that_made_it(kind):
    document = team(
        workflow("line", "sequential", "rater", "inner"),
        agent("rater"),
        workflow("inner", kind, "filer"),
        agent("filer", "single_turn", input_schema=SCORE),
    )
    run = Simulation(document, {"rater": [say("Good"), say('{"score": 4}')], "filer": [DONE]}).say("Rate")
    assert (run.status, run.requests["filer"][0].messages[0].text) == ("idle", '{"score": 4}')


def test_a_schema_that_two_steps_share_is_given_once():
    steps = agent("rater", output_schema=SCORE), agent("filer", input_schema=SCORE)
    run = Simulation(
        team(workflow("line", "sequential", "rater", "filer"), *steps), lambda _: say('{"score": 4}')
    )
    assert run.say("Rate").requests["rater"][0].system.count('"score": {') == 1


def test_plain_text_does_not_pass_for_fields_whose_schema_names_no_type():
    rater = agent("rater", output_schema={"required": ["score"]}, output_key="rating")
    run = Simulation(team(rater), {"rater": [say("Good"), say("4"), say('{"score": 4}')]}).say("Rate")
    assert run.state.values == {"rating": {"score": 4}}


@pytest.mark.parametrize(
    ("answer", "status", "values"),
    [('{"score": 4}', "idle", {"rating": {"score": 4}}), ("Good", "failed", {})],
)
def test_a_loop_that_is_left_early_is_held_to_its_schema(answer, status, values):
    loop = workflow(
        "loop", "loop", "rater", "judge", max_iterations=3, output_schema=SCORE, output_key="rating"
    )
    document = team(loop, agent("rater"), agent("judge", tools=["exit_loop"]))
    run = Simulation(document, {"rater": [say(answer)], "judge": [use("exit_loop")]}).say("Rate")
    assert (run.status, run.state.values) == (status, values)


def test_a_workflow_that_exit_loop_cuts_short_stores_nothing_that_misses_its_schema():
    inner = workflow("inner", "sequential", "rater", "judge", output_schema=SCORE, output_key="rating")
    steps = agent("rater"), agent("judge", tools=["exit_loop"])
    document = team(workflow("loop", "loop", "inner", max_iterations=3), inner, *steps)
    run = Simulation(document, {"rater": [say("Good")], "judge": [use("exit_loop")]}).say("Rate")
    assert (run.status, run.state.values) == ("idle", {})


@pytest.mark.parametrize(("idempotent", "pending"), [(False, ["unknown_outcome"]), (True, [])])
def test_retry_asks_before_it_repeats_a_tool_step_that_the_failure_cut_short(idempotent, pending):
    document = team(
        workflow("both", "parallel", "payer", "looper"),
        agent("payer", kind="tool", tool="pay"),
        agent("looper", tools=["look"]),
        tools=[tool("pay", idempotent=idempotent), tool("look")],
    )
    run = Simulation(document, {"looper": [*[use("look")] * 5, DONE]}).send("Go")
    while run.status == "running":
        run.perform(next(seq for seq, work in run.state.in_flight.items() if work.frame.agent == "looper"))
    assert [each.kind for each in run.retry().state.pending.values()] == pending
    assert len(run.tool_runs["pay"]) == idempotent


def test_a_switch_may_skip_a_value_that_it_has_no_case_for():
    run = Simulation(switch(skip_unmatched=True), echo, state={"way": "up"}).say("Hi")
    assert (run.status, dict(run.requests)) == ("idle", {})


def test_a_step_that_no_case_leads_to_gets_a_warning():
    [warning] = check(switch(sub_agents=["a", "b"]) | {"state": {"way": ""}}).warnings
    assert "no case leads to “b”" in warning.message


def review(mode="single_turn", equals="pass", **fields):
    until = {"key": "review.verdict", "equals": equals}
    return team(
        workflow("polish", "loop", "writer", "critic", **{"max_iterations": 3, "until": until, **fields}),
        agent("writer", mode, output_key="draft"),
        agent("critic", mode, output_key="review"),
    )


def reviewed(document, *verdicts):
    drafts = [say(f"Draft {number}") for number in (1, 2, 3)]
    remarks = [say(json.dumps({"verdict": verdict})) for verdict in verdicts]
    return Simulation(document, {"writer": drafts, "critic": remarks}).say("Write")


def ran_out(run):
    return any(ended.is_exhausted for ended in run.logged(events.FrameEnded))


@pytest.mark.parametrize("mode", [None, "single_turn"])
def test_a_loop_ends_once_its_condition_holds_and_answers_with_its_result(mode):
    run = reviewed(review(mode, result="draft"), "fail", "Pass.")
    assert run.replies[-1] == ("polish", "Draft 2")
    assert (len(run.requests["writer"]), ran_out(run)) == (2, False)


@pytest.mark.parametrize(
    ("equals", "verdict", "rounds"),
    [(True, True, 1), (True, "true", 1), (True, 1, 3), (5, 5.0, 1), (5, "5", 1), ("pass", "not pass", 3)],
)
def test_a_loops_condition_compares_values_as_they_were_meant(equals, verdict, rounds):
    assert len(reviewed(review(equals=equals), *[verdict] * 3).requests["writer"]) == rounds


def test_a_condition_left_true_by_an_earlier_turn_does_not_skip_the_first_round():
    run = Simulation(
        review(),
        {"writer": [DONE], "critic": [say('{"verdict": "pass"}')]},
        state={"review": {"verdict": "pass"}},
    )
    assert len(run.say("Write").requests["critic"]) == 1


def test_a_loop_that_runs_out_of_rounds_records_it_and_still_answers_with_its_result():
    run = reviewed(review(result="draft"), "fail", "fail", "fail")
    assert (run.status, run.replies, ran_out(run)) == ("idle", [("polish", "Draft 3")], True)


def test_a_loop_whose_last_round_passes_or_that_has_no_way_to_end_early_has_not_run_out():
    assert not ran_out(reviewed(review(), "fail", "fail", "pass"))
    assert not ran_out(reviewed(review(until=None), "fail", "fail", "fail"))


def test_exit_loop_also_answers_with_the_result_and_not_using_it_is_running_out():
    document = review(until=None, result="draft")
    document["agents"][2]["tools"] = ["exit_loop"]
    run = Simulation(document, {"writer": [say("Draft 1")], "critic": [use("exit_loop")]}).say("Write")
    assert ([text for _, text in run.replies], ran_out(run)) == (["Draft 1"], False)
    assert ran_out(reviewed(document, "fail", "fail", "fail"))


def test_a_result_that_is_not_set_fails_the_loop():
    assert (
        reviewed(review(result="essay"), "pass").state.error
        == "polish answers with “essay”, which is not set."
    )


@pytest.mark.parametrize(
    ("action", "replies"), [("block", []), ("confirm", []), ("redact", [("polish", "A [redacted]")])]
)
def test_a_result_that_a_tool_wrote_does_not_get_past_the_output_guards(action, replies):
    document = team(
        workflow("polish", "loop", "writer", max_iterations=1, result="draft"),
        agent("writer", "single_turn", tools=["keep"]),
        tools=[tool("keep")],
        guards=[{"at": "output", "matches": "secret", "action": action}],
    )
    kept = ToolResult("ok", changes={"draft": "A secret"})
    run = Simulation(document, {"writer": [use("keep"), DONE]}, run_tool=lambda request: kept).say("Write")
    assert (run.replies, run.status) == (replies, "idle" if replies else "failed")


def test_a_result_that_the_user_let_through_is_not_withheld():
    guards = [{"at": "output", "matches": "Draft", "action": "confirm"}]
    run = reviewed(review(result="draft") | {"guards": guards}, "pass").decide(True)
    assert run.replies == [("polish", "Draft 1")]


def test_a_result_that_a_task_wrote_is_shown_as_its_text():
    document = review(result="draft", max_iterations=1)
    document["agents"][1]["mode"] = "task"
    run = Simulation(document, {"writer": [finish(result="A poem")], "critic": [DONE]}).say("Write")
    assert run.replies == [("polish", "A poem")]


def test_a_loop_ends_although_countless_paths_lead_through_the_agents_inside_it():
    callers = [agent(f"a{n}", agent_tools=[f"a{m}" for m in range(n + 1, min(n + 3, 80))]) for n in range(80)]
    document = team(workflow("again", "loop", "a0", max_iterations=1), *callers)
    assert Simulation(document, echo).say("Hi").status == "idle"


def test_the_step_after_a_skipped_switch_gets_the_request_and_not_the_label():
    document = team(
        workflow("line", "sequential", "sorter", "route", "writer"),
        agent("sorter", "single_turn", output_key="sort"),
        workflow(
            "route", "switch", "engineer", state_key="sort", cases={"bug": "engineer"}, skip_unmatched=True
        ),
        agent("engineer"),
        agent("writer", "single_turn"),
    )
    run = Simulation(document, {"sorter": [say("other")], "writer": [DONE]}).say("Where is my parcel?")
    assert [message.text for message in run.requests["writer"][0].messages] == ["Where is my parcel?"]
