import pytest

from agents_app.engine.effects import ModelFailure, ModelReply, ModelTraits, ToolResult, Usage
from agents_app.engine.log import events
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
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
    note, *kept = (message.text for message in run.requests["clerk"][-1].messages)
    assert "earlier messages were left out" in note
    assert kept == ["Middle", "Done.", "Latest"]


def test_after_a_crash_only_a_tool_with_side_effects_waits_for_the_person():
    run = clerk(calls(call("look", city="Rome"), call("pay")), DONE).send("Hi").perform().crash().run()
    assert [(p.kind, p.call.name) for p in run.state.pending.values()] == [("unknown_outcome", "pay")]
    assert "outcome is unknown" in run.decide(False).saw("clerk")
    assert list(run.tool_runs) == ["look"]


def test_one_unknown_price_makes_the_cost_unknown():
    run = clerk(ModelReply("a", usage=Usage(cost=0.5)), ModelReply("b", usage=Usage(cost=None)))
    assert run.say("One").state.usage.cost == 0.5
    assert run.say("Two").state.usage.cost is None


LIMITED = ModelFailure("rate_limited", "Slow down.")


def test_a_rate_limit_is_waited_out_without_using_up_model_calls():
    run = Simulation(
        {**CLERK, "limits": {"model_calls": 2}}, {"clerk": [*[LIMITED] * 9, BUSY, LIMITED, DONE]}
    )
    assert (run.say("Hi").status, run.state.usage.model_calls) == ("idle", 2)


def test_a_rate_limit_fails_the_turn_once_the_worker_gives_up():
    run = clerk(LIMITED, ModelFailure("rate_limited", "Nothing for two minutes.", gave_up=True)).say("Hi")
    assert run.state.error.endswith("failed after 2 attempts. Nothing for two minutes.")


def test_a_rate_limit_gets_three_attempts_where_there_is_a_fallback():
    run = clerk(*[LIMITED] * 8, DONE, models={"first": ModelTraits(fallback="second")}).say("Hi")
    assert [request.model for request in run.requests["clerk"]] == ["first"] * 3 + ["second"] * 6


def test_silence_after_an_answer_and_its_tool_ends_the_turn_with_that_answer():
    document = team(agent("clerk", tools=["pay"], output_key="said"), tools=TOOLS)
    run = Simulation(document, {"clerk": [calls(call("pay"), text="Paid."), say(""), DONE]}).say("Pay")
    assert (run.status, run.replies, run.state.values) == ("idle", [("clerk", "Paid.")], {"said": "Paid."})
    assert run.say("Thanks").status == "idle"  # The simulation refuses a history with an empty reply.


@pytest.mark.parametrize(
    "before",
    [[], [use("pay")], [calls(call("look"), text="Found it.")]],
    ids=["at once", "after a silent call", "after a call that failed"],
)
def test_any_other_silence_is_nudged(before):
    run = clerk(*before, say(" "), DONE).say("Hi")
    assert run.requests["clerk"][-1].messages[-1].text.startswith("[Retinue] Your reply was empty.")
    assert run.replies[-1] == ("clerk", "Done.")


@pytest.mark.parametrize(("then", "last_told"), [(DONE, "Done."), (say(""), "Let me see.")])
def test_words_before_further_calls_are_the_answer_only_if_a_nudge_brings_nothing(then, last_told):
    run = clerk(calls(call("pay"), text="Let me see."), use("look", city="Rome"), say(""), then).say("Hi")
    assert (run.status, run.replies[-1][1]) == ("idle", last_told)
    assert verify(Recording("", run.spec, run.log), run.team).divergence is None


def test_words_beside_a_call_are_no_answer_where_they_miss_the_schema_or_were_never_told():
    checked = team(agent("clerk", tools=["pay"], output_schema=schema(n="integer")), tools=TOOLS)
    script = [calls(call("pay"), text="Paying."), say(""), say('{"n": 1}')]
    assert Simulation(checked, {"clerk": script}).say("Go").replies[-1] == ("clerk", '{"n": 1}')
    apart = team(
        agent("lead", sub_agents=["clerk"]), agent("clerk", "single_turn", tools=["pay"]), tools=TOOLS
    )
    run = Simulation(apart, {"lead": [use("clerk", request="Pay"), DONE], "clerk": script}).say("Go")
    assert run.requests["lead"][-1].messages[-1].calls[0].result == '{"n": 1}'


def test_a_cut_reply_is_still_marked_after_a_hook_has_held_it():
    document = team(agent("clerk", hooks={"after_model": "check"}))
    run = Simulation(document, {"clerk": [say("So", truncated=True)]}, hooks={"check": lambda _: None})
    assert run.say("Hi").state.transcript[-1].truncated


def test_text_that_was_cut_for_length_is_marked_wherever_it_goes():
    agents = agent("lead", sub_agents=["aide"]), agent("aide", "single_turn", output_key="notes")
    scripts = {
        "lead": [use("aide", request="Go"), say("So", truncated=True)],
        "aide": [say("Half", truncated=True)],
    }
    run = Simulation(team(*agents), scripts).say("Hi")
    assert run.state.values["notes"] == "Half\n[Cut: the reply reached the model's length limit here.]"
    assert run.state.values["notes"] in run.saw("lead")
    assert [(told.text, told.truncated) for told in run.state.transcript] == [("Hi", False), ("So", True)]
