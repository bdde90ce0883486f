import pytest

from agents_app.engine import commands
from agents_app.engine.effects import ModelReply, RawCall, Usage
from agents_app.engine.log import events
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, call, calls, finish, say, schema, team, tool, use, workflow

TOOLS = [tool("pay", schema(amount="integer"), require_confirmation=True), tool("look")]
CLERK = team(agent("clerk", tools=["pay", "look"]), tools=TOOLS)


def asked_to_pay(*amounts):
    reply = calls(*(call("pay", amount=amount) for amount in amounts), call("look"))
    return Simulation(CLERK, {"clerk": [reply, DONE, DONE]}).say("Pay")


def test_each_call_has_its_own_approval_and_the_others_go_ahead():
    run = asked_to_pay(1, 2)
    first, second = run.state.pending
    assert len(run.tool_runs["look"]) == 1
    run.decide(True, second).decide(False, first, reason="Too early.")
    assert run.tool_runs["pay"] == [{"amount": 2}]
    assert "Too early." in run.saw("clerk")


def test_an_approval_is_decided_once():
    run = asked_to_pay(1, 2)
    first = next(iter(run.state.pending))
    run.decide(True, first)
    with pytest.raises(commands.TooLate):
        run.decide(False, first)


def test_edited_arguments_must_fit_and_the_model_is_told_of_them():
    run = asked_to_pay(100)
    with pytest.raises(commands.Refused, match="do not fit"):
        run.decide(True, arguments={"amount": "less"})
    assert run.decide(True, arguments={"amount": 7}).tool_runs["pay"] == [{"amount": 7}]
    assert "The person changed the arguments." in run.saw("clerk")


def test_a_message_rejects_the_pending_approvals_as_their_reason():
    run = asked_to_pay(1, 2).say("Use the voucher.")
    assert not run.tool_runs["pay"]
    assert run.saw("clerk").count("Use the voucher.") == 2


def test_a_message_answers_the_question_that_it_names_or_else_the_oldest():
    document = team(workflow("both", "parallel", "a", "b"), agent("a", "task"), agent("b", "task"))
    run = Simulation(document, {name: [say("Well?"), finish(result="ok")] for name in "ab"}).say("Hi")
    run.say("For b", run.state.questions[1].id).say("For a")
    assert ("For a" in run.saw("a"), "For b" in run.saw("b")) == (True, True)


def test_a_message_sent_during_a_turn_waits_for_the_next():
    run = Simulation(CLERK, {"clerk": [use("look"), DONE, DONE]}).send("One").send("Two").run()
    assert ["Two" in run.saw("clerk", n) for n in range(3)] == [False, False, True]


def test_queued_messages_go_to_a_task_that_asks_before_any_later_one():
    document = team(agent("lead", sub_agents=["booker"]), agent("booker", "task"))
    scripts = {"lead": [use("booker", request="Book")], "booker": [say("Where?"), say("When?"), say("Seat?")]}
    run = Simulation(document, scripts).send("Book a flight").send("To Oslo").send("On Friday").run()
    assert [each.text for each in run.requests["booker"][-1].messages][1:] == [
        "Where?",
        "To Oslo",
        "When?",
        "On Friday",
    ]
    assert (run.status, [each.text for each in run.state.questions]) == ("waiting", ["Seat?"])
    assert not run.state.queue


def test_a_queued_message_does_not_decide_an_approval_that_came_after_it():
    run = Simulation(CLERK, {"clerk": [use("pay", amount=1), DONE, DONE]}).send("Pay").send("Thanks").run()
    assert (run.status, run.decide(True).tool_runs["pay"]) == ("waiting", [{"amount": 1}])
    assert ["Thanks" in run.saw("clerk", n) for n in range(3)] == [False, False, True]


def test_stop_closes_every_open_call_and_leaves_the_session_usable():
    document = team(
        agent("lead", sub_agents=["clerk"]), agent("clerk", "single_turn", tools=["pay", "look"]), tools=TOOLS
    )
    scripts = {
        "lead": [use("clerk", request="Go"), DONE],
        "clerk": [calls(call("pay", amount=1), call("look"))],
    }
    run = Simulation(document, scripts).send("Hi").perform().perform().stop()
    assert (run.status, run.state.pending, run.state.in_flight) == ("stopped", {}, {})
    assert all("Interrupted" in each.error for each in run.logged(events.CallFinished))
    assert run.say("Again").replies == [("lead", "Done.")]


@pytest.mark.parametrize(
    ("text", "error"),
    [(" \x00\n", commands.Refused), ("x" * 200_001, commands.TooLarge)],
    ids=["empty", "huge"],
)
def test_an_empty_or_huge_message_is_refused(text, error):
    with pytest.raises(error):
        Simulation(CLERK, {}).send(text)


def spender():
    """Each call costs 40 cents, and the limit is a dollar."""

    def reply(request):
        return ModelReply(
            calls=(RawCall("", "look", f'{{"n": {len(request.messages)}}}'),), usage=Usage(cost=0.4)
        )

    return Simulation({**CLERK, "limits": {"cost": 1}}, reply).say("Go")


def test_the_cost_limit_pauses_the_session_each_time_it_is_spent():
    run = spender()
    (pending,) = run.state.pending.values()
    assert (pending.kind, len(run.requests["clerk"])) == ("budget", 3)
    assert "$1.2" in pending.text
    assert (run.decide(True).status, len(run.requests["clerk"])) == ("waiting", 6)


def test_refusing_to_spend_more_stops_the_turn():
    run = spender().decide(False)
    assert (run.status, len(run.requests["clerk"])) == ("stopped", 3)


def test_a_message_at_the_cost_limit_is_kept_for_the_next_turn():
    run = spender().say("Be brief.")
    assert len(run.requests["clerk"]) == 3
    assert "Be brief." in run.decide(True).saw("clerk")


def test_parallel_work_asks_about_the_cost_only_once():
    document = team(workflow("both", "parallel", "a", "b"), agent("a"), agent("b"), limits={"cost": 1})
    run = Simulation(document, lambda _: ModelReply("Done.", usage=Usage(cost=1))).say("One").say("Two")
    assert len(run.state.pending) == 1
    assert len(run.decide(True).replies) == 4
