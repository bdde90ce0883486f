import pytest

from agents_app.engine import events
from agents_app.engine.effects import ModelFailure, ModelReply, ModelTraits, ToolResult, Usage
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, call, calls, say, schema, team, tool, transfer, use

BUSY = ModelFailure("transient", "Overloaded.")
TOOLS = [
    tool("look", schema(city="string")),
    tool("pay", idempotent=False),
    tool("tag", schema(tags="array", note="string")),
]
CLERK = team(agent("clerk", tools=["look", "pay", "tag"]), tools=TOOLS, model="first")


def clerk(*replies, **options):
    return Simulation(CLERK, {"clerk": list(replies)}, **options)


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        ({"name": "look", "raw_arguments": '{"city": '}, "not a valid JSON object"),
        (call("look", city=5), "The parameters are"),
        (call("look"), "'city' is a required property"),
        (call("lok", city="Rome"), "Did you mean “look”? Your tools are: look, pay, tag."),
    ],
)
def test_a_mistake_goes_back_to_the_model_and_runs_nothing(mistake, told):
    run = clerk(calls(mistake), DONE).say("Hi")
    assert told in run.saw("clerk")
    assert (run.status, dict(run.tool_runs)) == ("idle", {})


def test_a_string_is_decoded_only_where_the_schema_wants_a_list_or_an_object():
    run = clerk(use("tag", tags='["a"]', note='["b"]'), DONE).say("Hi")
    assert run.tool_runs["tag"] == [{"tags": ["a"], "note": '["b"]'}]


def test_no_tool_runs_from_a_reply_that_ended_for_length():
    assert not clerk(calls(call("pay"), truncated=True), DONE).say("Hi").tool_runs


def test_a_transient_failure_is_tried_three_times_with_back_off():
    run = clerk(BUSY, ModelFailure("transient", "Slow down.", retry_after=9), ModelReply("")).say("Hi")
    assert [request.delay for request in run.requests["clerk"]] == [0, 1, 9]
    assert run.state.error == "The model of clerk (first) failed after 3 attempts. Its reply was empty."


def test_a_permanent_failure_is_tried_once_and_the_next_message_goes_on():
    run = clerk(ModelFailure("permanent", "Bad key."), DONE).say("One")
    assert (run.status, len(run.requests["clerk"])) == ("failed", 1)
    assert "One" in run.say("Two").saw("clerk")


def test_a_fallback_takes_over_when_a_model_has_failed_for_good():
    run = clerk(BUSY, BUSY, BUSY, DONE, models={"first": ModelTraits(fallback="second")}).say("Hi")
    assert [request.model for request in run.requests["clerk"]] == ["first"] * 3 + ["second"]


def test_a_failing_delegate_gives_its_caller_an_error_and_its_sibling_carries_on():
    document = team(
        agent("lead", sub_agents=["a", "b"]), agent("a", "single_turn"), agent("b", "single_turn")
    )
    scripts = {
        "lead": [calls(call("a", request="1"), call("b", request="2")), DONE],
        "a": [ModelFailure("permanent", "Bad key.")],
        "b": [say("From b.")],
    }
    run = Simulation(document, scripts).say("Hi")
    assert ("Bad key." in run.saw("lead"), "From b." in run.saw("lead"), run.status) == (True, True, "idle")


def test_the_fifth_identical_call_fails_the_turn_after_a_warning():
    run = Simulation(CLERK, lambda _: use("look", city="Rome")).say("Hi")
    assert ["Warning" in run.saw("clerk", n) for n in range(5)] == [False] * 4 + [True]
    assert "5 times in a row" in run.state.error


def test_the_eleventh_transfer_fails_the_turn_after_a_warning():
    document = team(agent("a", sub_agents=["b"]), agent("b"))
    run = Simulation(document, lambda request: transfer("b" if request.agent == "a" else "a")).say("Hi")
    assert len(run.logged(events.FrameStarted)) == 11
    assert "no transfers left" in run.saw("a")
    assert "10 transfers" in run.state.error


def test_the_limit_on_model_calls_counts_across_the_tree():
    document = team(
        agent("lead", sub_agents=["aide"]), agent("aide", "single_turn"), limits={"model_calls": 5}
    )
    run = Simulation(
        document, {"lead": lambda r: use("aide", request=str(len(r.messages))), "aide": lambda _: DONE}
    )
    assert run.say("Hi").state.error == "The turn reached its limit of 5 model calls."
    assert run.state.usage.model_calls == 5


def test_a_long_result_is_cut_for_the_model_and_whole_in_the_log():
    run = clerk(use("pay"), DONE, run_tool=lambda _: ToolResult("é" * 60_000)).say("Hi")
    assert run.saw("clerk").count("é") == 50_000
    assert "first 50,000 of 60,000" in run.saw("clerk")
    assert len(run.logged(events.CallFinished)[0].result) == 60_000


def test_a_history_that_is_too_long_loses_its_oldest_turns():
    run = clerk(use("pay"), DONE, DONE, ModelFailure("too_long", "Too long."), DONE)
    run.say("OLDEST " * 10).say("Middle").say("Latest")
    assert run.logged(events.HistoryTrimmed)
    assert [message.text for message in run.requests["clerk"][-1].messages] == ["Middle", "Done.", "Latest"]


def test_after_a_crash_only_a_tool_with_side_effects_waits_for_the_person():
    run = clerk(calls(call("look", city="Rome"), call("pay")), DONE).send("Hi").perform().crash().run()
    assert [(p.kind, p.call.name) for p in run.state.pending.values()] == [("unknown_outcome", "pay")]
    assert "outcome is unknown" in run.decide(False).saw("clerk")
    assert list(run.tool_runs) == ["look"]


def test_one_unknown_price_makes_the_cost_unknown():
    run = clerk(ModelReply("a", usage=Usage(cost=0.5)), ModelReply("b", usage=Usage(cost=None)))
    assert run.say("One").state.usage.cost == 0.5
    assert run.say("Two").state.usage.cost is None
