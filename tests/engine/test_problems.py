from dataclasses import replace
from typing import get_args

import pytest

from agents_app.engine.effects import HookResult, ModelFailure, ModelTraits, ToolResult
from agents_app.engine.log import problems
from tests.support.simulation import START, Simulation, as_outcome
from tests.support.teams import DONE, agent, finish, say, schema, team, tool, transfer, use, workflow

DOWN = ModelFailure("permanent", "The key was refused.")
BUSY = ModelFailure("transient", "Overloaded.")
PAY = tool("pay", require_confirmation=True)


def found(run):
    return [(each.kind, each.agent, run.log[each.seq - 1].event.type) for each in run.state.problems]


def clerk(*replies, run_tool=None, models=None, hooks=None, limits=None, **fields):
    fields["hooks"] = {point: point for point in hooks or {}}
    document = team(
        agent("clerk", tools=["look", "pay"], model="first", **fields),
        tools=[tool("look"), PAY],
        limits=limits or {},
    )
    return Simulation(document, {"clerk": replies}, run_tool=run_tool, models=models, hooks=hooks)


def test_every_kind_has_a_label():
    assert tuple(problems.LABELS) == get_args(problems.Kind)


def test_a_retry_an_approval_and_a_stop_are_not_problems():
    run = clerk(BUSY, use("look"), use("pay"), DONE, use("look")).say("Hi").decide(True)
    run.send("More").perform().stop()
    assert (run.status, found(run)) == ("stopped", [])


def test_a_tool_error_is_a_problem_although_the_turn_ends_well():
    run = clerk(use("look"), use("lock"), DONE, run_tool=lambda _: ToolResult(error="HTTP 500")).say("Hi")
    assert found(run) == [("tool_error", "clerk", "call_finished")] * 2
    assert (run.status, run.state.problems[0].text) == ("idle", "look failed. HTTP 500")


def test_a_failed_turn_names_the_agent_in_which_the_failure_began():
    document = team(workflow("flow", "sequential", "desk"), agent("desk", sub_agents=["aide"]), agent("aide"))
    run = Simulation(document, {"desk": [transfer("aide")], "aide": [DOWN]}).say("Hi")
    assert found(run) == [("turn_failed", "aide", "turn_ended")]
    assert "The key was refused." in run.state.problems[0].text


def test_a_failed_delegate_or_item_is_a_problem_although_the_turn_goes_on():
    document = team(agent("lead", sub_agents=["aide"]), agent("aide", "single_turn"))
    run = Simulation(document, {"lead": [use("aide", request="Go"), DONE], "aide": [DOWN]}).say("Hi")
    assert found(run) == [("delegate_failed", "aide", "frame_ended")]
    document = team(workflow("each", "for_each", "aide", items="list"), agent("aide"), state={"list": [1, 2]})
    run = Simulation(document, {"aide": [DONE, DOWN]}).say("Hi")
    assert (run.status, found(run)) == ("idle", [("delegate_failed", "aide", "frame_ended")])


def test_a_fallback_counts_once_however_many_attempts_either_model_gets():
    run = clerk(BUSY, BUSY, BUSY, BUSY, DONE, models={"first": ModelTraits(fallback="second")}).say("Hi")
    assert found(run) == [("model_fallback", "clerk", "model_called")]
    assert run.state.problems[0].text == "first failed, so second was asked. Overloaded."


def test_an_answer_or_a_result_that_misses_its_schema_is_invalid_output():
    run = clerk(say("No."), say('{"n": 1}'), output_schema=schema(n="integer")).say("Hi")
    assert found(run) == [("invalid_output", "clerk", "model_replied")]
    document = team(
        agent("lead", sub_agents=["aide"]), agent("aide", "task", output_schema=schema(n="integer"))
    )
    scripts = {"lead": [use("aide", request="Go"), DONE], "aide": [finish(n="many"), finish(n=1)]}
    assert found(Simulation(document, scripts).say("Hi")) == [("invalid_output", "aide", "call_finished")]


@pytest.mark.parametrize(
    ("at", "message", "replies", "event"),
    [
        ("input", "A secret", [], "step_blocked"),
        ("output", "Hi", [say("A secret")], "model_replied"),
        ("tool", "Hi", [use("look", word="secret"), DONE], "call_finished"),
    ],
)
def test_a_guard_that_blocks_is_a_problem_and_one_that_redacts_is_not(at, message, replies, event):
    guard = {"at": at, "matches": "secret"}
    run = clerk(*replies, guards=[{**guard, "action": "block"}]).say(message)
    assert found(run) == [("guard", "clerk", event)]
    assert found(clerk(*replies, DONE, guards=[{**guard, "action": "redact"}]).say(message)) == []


@pytest.mark.parametrize("point", ["before_model", "after_model", "before_tool", "after_tool"])
def test_a_hook_that_refuses_counts_once(point):
    run = clerk(use("look"), DONE, hooks={point: lambda _: HookResult(error="No.", refused=True)}).say("Hi")
    assert [kind for kind, *_ in found(run)] == ["guard"]


def test_a_limit_is_a_problem_beside_the_turn_that_it_fails():
    run = clerk(use("look"), use("look"), limits={"model_calls": 2}).say("Hi")
    assert found(run) == [("limit", "clerk", "limit_reached"), ("turn_failed", "clerk", "turn_ended")]
    assert found(clerk(say("It is", truncated=True)).say("Hi")) == [("limit", "clerk", "model_replied")]


def test_a_limit_is_the_problem_of_the_branch_that_reached_it():
    agents = (
        workflow("both", "parallel", "left", "right"),
        agent("left", tools=["look"]),
        agent("right", "task"),
    )
    document = team(*agents, tools=[tool("look")], limits={"identical_calls": 2})
    run = Simulation(document, {"left": [use("look")] * 3, "right": [say("Which?")]}).say("Hi")
    assert found(run) == [("limit", "left", "limit_reached"), ("turn_failed", "left", "turn_ended")]


def test_the_calls_of_a_cut_reply_are_not_also_tool_errors():
    run = clerk(replace(as_outcome(use("look")), truncated=True), DONE).say("Hi")
    assert found(run) == [("limit", "clerk", "model_replied")]


@pytest.mark.parametrize("limits", [{"model_calls": 2}, {"identical_calls": 2}])
@pytest.mark.parametrize("step", ["aide", "flow"])
def test_an_items_limit_is_the_cause_of_its_failure(limits, step):
    flow = [workflow("flow", "sequential", "aide")] if step == "flow" else []
    agents = workflow("each", "for_each", step, items="list"), *flow, agent("aide", tools=["look"])
    document = team(*agents, tools=[tool("look")], state={"list": [1]}, limits=limits)
    run = Simulation(document, {"aide": [use("look")] * 3}).say("Hi")
    assert found(run) == [("limit", "aide", "frame_ended"), ("delegate_failed", step, "frame_ended")]
    assert causes_of_failures(run) == ["limit"]


def test_a_delegates_step_limit_has_one_cause_whatever_its_last_words():
    lead = agent("lead", sub_agents=["aide"], delegation={"rules": {"aide": {"max_steps": 1}}})
    document = team(lead, agent("aide", "task"))
    scripts = {"lead": [use("aide", request="Go")] * 2 + [DONE], "aide": [say("Which?"), say("Why?")]}
    run = Simulation(document, scripts).say("Hi")
    assert [kind for kind, *_ in found(run)] == ["limit", "delegate_failed"] * 2
    assert len({(each.caused_by or each).cause for each in run.state.problems}) == 1


@pytest.mark.parametrize(
    ("fields", "kind"),
    [({"max_items": 1}, "limit"), ({"output_schema": schema(n="integer")}, "invalid_output")],
)
def test_a_workflows_own_limit_or_schema_is_the_cause_of_its_failure(fields, kind):
    each = workflow("each", "for_each", "aide", items="list", **fields)
    run = Simulation(team(each, agent("aide"), state={"list": [1, 2]}), {"aide": [DONE, DOWN]}).say("Hi")
    assert found(run)[-2:] == [(kind, "each", "frame_ended"), ("turn_failed", "each", "turn_ended")]
    assert causes_of_failures(run)[-1] == kind


def test_a_rejection_is_not_also_a_tool_error():
    by_button = clerk(use("pay"), DONE).say("Hi").decide(False, reason="Too much")
    assert found(by_button) == [("rejected", "clerk", "approval_decided")]
    by_message = clerk(use("pay"), DONE).say("Hi").say("No, wait")
    assert found(by_message) == [("rejected", "clerk", "message_received")]
    assert by_button.state.problems[0].cause == by_message.state.problems[0].cause


def test_a_loop_that_runs_out_of_rounds_is_a_problem():
    loop = workflow("polish", "loop", "critic", max_iterations=2, until={"key": "verdict", "equals": "pass"})
    document = team(loop, agent("critic", output_key="verdict"))
    run = Simulation(document, {"critic": [say("fail")] * 2}).say("Hi")
    assert found(run) == [("loop_exhausted", "polish", "frame_ended")]
    assert found(Simulation(document, {"critic": [say("fail"), say("pass")]}).say("Hi")) == []


def test_trimmed_history_is_a_problem():
    run = clerk(DONE, ModelFailure("too_long", "Too long."), DONE).say("word " * 2000).say("Hi")
    assert found(run) == [("history_trimmed", "clerk", "history_trimmed")]


def cause(detail, summary="get_order failed."):
    return problems.Problem("tool_error", "clerk", 1, START, summary, detail).cause


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("HTTP 500: order 1042 not found", "HTTP 500: order 7 not found"),
        ("request req_9fK2x failed", "request req_Zq81 failed"),
        ("id 3f2b8c1e-aaaa-4bcd-9e01-abcdefabcdef.", "id abcdefab-12cd-4fff-beef-0123456789ab."),
        ("at 2030-05-06T09:30:00Z after 1.5 s", "at 2031-01-01T00:00:01Z after 12,000 s"),
        ("KeyError: 'ada'", "KeyError: 'grace'"),
        ("no mailbox ada@example.com", "no mailbox g.h+x@example.org"),
        ("GET https://example.com/a?x=y timed out", "GET https://example.com/b timed out"),
        ("订单1042不存在", "订单77不存在"),
    ],
)
def test_errors_that_differ_only_in_ids_and_numbers_have_one_cause(one, other):
    assert cause(one) == cause(other)


def test_other_errors_and_other_tools_have_other_causes():
    causes = [
        cause("order 1 not found"),
        cause("order 1 is locked"),
        cause("订单1不存在"),
        cause("订单1已锁定"),
        cause("It can't be found, and it won't be."),
        cause("It can't be paid, and it won't be."),
        cause("HTTP 404"),
        cause("HTTP 500"),
        cause("down", "step_1 failed."),
        cause("down", "step_2 failed."),
    ]
    assert len(set(causes)) == len(causes)


def causes_of_failures(run):
    failures = (each for each in run.state.problems if each.kind in ("turn_failed", "delegate_failed"))
    return [each.caused_by and each.caused_by.kind for each in failures]


def test_a_failure_names_the_problem_that_caused_it():
    limited = clerk(use("look"), use("look"), limits={"model_calls": 2}).say("Hi")
    assert causes_of_failures(limited) == ["limit"]
    unfit = clerk(*[say("No.")] * 9, output_schema=schema(n="integer")).say("Hi")
    assert causes_of_failures(unfit) == ["invalid_output"]
    document = team(
        agent("lead", sub_agents=["flow"]),
        workflow("flow", "sequential", "step", mode="single_turn"),
        agent("step", kind="tool", tool="look"),
        tools=[tool("look")],
    )
    scripts = {"lead": [use("flow", request="Go"), DONE]}
    run = Simulation(document, scripts, run_tool=lambda _: ToolResult(error="HTTP 500")).say("Hi")
    assert causes_of_failures(run) == ["tool_error"]


def test_an_earlier_problem_is_not_taken_for_a_failures_cause():
    run = clerk(use("look"), DOWN, run_tool=lambda _: ToolResult(error=DOWN.reason)).say("Hi")
    assert causes_of_failures(run) == [None]


@pytest.mark.parametrize(
    ("details", "common"),
    [
        (["HTTP 500"], "HTTP 500"),
        (["Order 500", "Order 5001"], "Order …"),
        (["HTTP 500: order 7 not found", "HTTP 500: order 77 not found"], "HTTP 500: order … not found"),
        (["Order 1 gave HTTP 500", "Order 500 gave HTTP 500"], "Order … gave HTTP 500"),
        (["a 1, b 2.", "a 2, b 1."], "a …, b …."),
        ([f"HTTP 500 {'long ' * 50}{end}" for end in ("one", "two")], f"HTTP 500 {'long ' * 50}…"),
    ],
)
def test_the_text_of_a_cause_sets_aside_only_what_differs(details, common):
    texts = [f"get_order failed. {detail}" for detail in details]
    assert problems.common_text(texts) == f"get_order failed. {common}"
