"""A history only grows until it is too long, and then loses no more than it must."""

from itertools import pairwise

import pytest

from agents_app.engine.effects import ModelFailure, ModelTraits, ToolResult
from agents_app.engine.log import events
from tests.support.simulation import Simulation, texts
from tests.support.skills import carry, files
from tests.support.teams import DONE, agent, say, schema, team, tool, use, workflow

TOO_LONG = ModelFailure("too_long", "Too long.")
CAT = "My cat is called Miso."


def clerk(script, result="", models=None, **fields):
    document = team(
        agent("clerk", tools=["read"], **fields), tools=[tool("read", schema(n="integer"))], model="big"
    )
    return Simulation(
        document,
        {"clerk": script},
        run_tool=lambda r: ToolResult(f"{result}<{r.arguments['n']}>"),
        models=models,
    )


def with_context_of(size, script=lambda _: DONE):
    return lambda request: TOO_LONG if len("".join(texts(request)).encode()) > size else script(request)


def reads(times):
    script = iter([*(use("read", n=n) for n in range(times)), *[DONE] * 9])
    return lambda _: next(script)


def assert_each_extends_the_last(requests):
    for before, after in pairwise(requests):
        assert after.messages[: len(before.messages)] == before.messages


def test_a_warning_stays_in_the_history():
    run = clerk([*[use("read", n=1)] * 4, use("read", n=2), DONE, DONE]).say("Go").say("More")
    assert run.saw("clerk").count("Warning") == 1
    assert_each_extends_the_last(run.requests["clerk"])


def test_an_answer_that_was_sent_back_stays_in_its_own_agents_history():
    script = [say("No."), say('{"n": 1}'), say('{"n": 2}')]
    assert_each_extends_the_last(
        clerk(script, output_schema=schema(n="integer")).say("A").say("B").requests["clerk"]
    )


def test_the_note_between_two_replies_of_one_agent_stays():
    document = team(workflow("again", "loop", "clerk", max_iterations=3), agent("clerk"))
    assert_each_extends_the_last(Simulation(document, lambda _: DONE).say("Go").requests["clerk"])


@pytest.mark.parametrize("small", [ModelTraits(), ModelTraits(context_size=1000)], ids=["unknown", "known"])
def test_a_fallback_to_a_small_model_does_not_cut_the_history_of_the_first(small):
    def model(request):
        if request.model == "small":
            return with_context_of(3500)(request)
        return ModelFailure("permanent", "Down.") if request.messages[-1].text == "Outage" else DONE

    run = clerk(model, models={"big": ModelTraits(fallback="small"), "small": small})
    for n in range(20):
        run.say(f"Message {n}. " * 50)
    assert (run.say("Outage").status, run.requests["clerk"][-1].model) == ("idle", "small")
    assert len(run.say("Back").requests["clerk"][-1].messages) == 43


@pytest.mark.parametrize("models", [None, {"big": ModelTraits(context_size=5000)}], ids=["unknown", "known"])
def test_one_oversized_message_fails_its_turn_and_costs_no_history(models):
    run = clerk(with_context_of(20_000), models=models).say(CAT)
    for n in range(10):
        run.say(f"Message {n}. " * 50)
    assert "it needs a shorter message" in run.say("word " * 10_000).state.error
    assert (run.say("What is my cat called?").status, CAT in run.saw("clerk")) == ("idle", True)


def test_a_trim_that_cannot_help_is_not_made():
    assert not clerk(with_context_of(20_000)).say(CAT).say("word " * 10_000).logged(events.HistoryTrimmed)


@pytest.mark.parametrize("models", [None, {"big": ModelTraits(context_size=5000)}], ids=["unknown", "known"])
@pytest.mark.parametrize("word", ["lorem ", "天气"])
def test_one_result_larger_than_the_context_is_cut_and_the_history_before_it_stays(models, word):
    script = iter([DONE, use("read", n=1), DONE, DONE])
    run = clerk(with_context_of(20_000, lambda _: next(script)), word * 8000, models).say(CAT).say("Read it")
    assert (run.status, len(run.tool_runs["read"])) == ("idle", 1)
    assert ("[Cut: " in run.saw("clerk"), CAT in run.saw("clerk")) == (True, True)
    assert run.saw("clerk").count(word) > 1000
    assert run.crash().say("Thanks").status == "idle"


def test_one_oversized_answer_costs_no_history():
    script = iter([DONE, say("word " * 5000), DONE, DONE])
    run = (
        clerk(with_context_of(20_000, lambda _: next(script))).say(CAT).say("Write").say("Thanks").say("Cat?")
    )
    assert (run.status, CAT in run.saw("clerk")) == ("idle", True)


def test_a_call_with_oversized_arguments_is_cut_and_stays_valid_json():
    script = iter([use("read", n=1, text="word " * 5000), DONE])
    run = clerk(with_context_of(20_000, lambda _: next(script))).say("Save")
    assert (run.status, '{"n": 1, "text": "word word' in run.saw("clerk")) == ("idle", True)


def test_a_turn_keeps_the_message_that_began_it_as_well_as_the_answer_to_its_question():
    skill = carry(files("form", {"preload": True, "strict": True}))
    document = team(
        agent("clerk", tools=["read"], skills=["form"]),
        tools=[tool("read", schema(n="integer"), result="x" * 2000)],
        skills=[skill],
    )
    script = iter([use("ask_user", question="Who?"), *(use("read", n=n) for n in range(12)), DONE])
    run = Simulation(document, with_context_of(15_000, lambda _: next(script))).say("ORIGINAL").say("ANN")
    assert [message.text for message in run.requests["clerk"][-1].messages[1:3]] == ["ORIGINAL", "ANN"]


def test_a_result_that_is_passed_to_a_later_step_is_cut_to_fit_too():
    step = {"name": "fetch", "kind": "tool", "tool": "read"}
    agents = workflow("flow", "sequential", "fetch", "clerk"), step, agent("clerk")
    run = Simulation(team(*agents, tools=[tool("read", result="x" * 40_000)]), with_context_of(9000))
    assert run.say("Go").replies == [("clerk", "Done.")]


@pytest.mark.parametrize("length", [3000, 12_000])
def test_a_long_tool_loop_sheds_its_oldest_results_and_keeps_its_request_and_its_latest(length):
    run = clerk(with_context_of(20_000, reads(20)), "x" * length).say("Read them all")
    assert (run.status, len(run.tool_runs["read"])) == ("idle", 20)
    assert [part in run.saw("clerk") for part in ("Read them all", "<0>", "<19>")] == [True, False, True]


def test_a_model_of_known_size_is_never_sent_too_much_and_is_not_trimmed_for_every_call():
    run = clerk(with_context_of(17_500, reads(60)), "x" * 500, {"big": ModelTraits(context_size=5000)})
    assert not run.say("Go").logged(events.ModelFailed)
    assert 0 < len(run.logged(events.HistoryTrimmed)) < 8


def test_what_was_trimmed_comes_back_when_the_connection_gets_a_larger_context():
    models = {"big": ModelTraits(context_size=1000)}
    run = clerk(lambda _: DONE, models=models).say(CAT)
    for n in range(10):
        run.say(f"Message {n}. " * 50)
    assert CAT not in run.saw("clerk")
    models["big"] = ModelTraits(context_size=100_000)
    assert CAT in run.say("And now?").saw("clerk")


def test_a_trim_stored_by_the_first_release_is_shown_as_it_was_and_holds_no_later_call():
    run = clerk([DONE, DONE]).say(CAT).send("Second")
    frame = run.state.turn.root.id
    called = run.logged(events.ModelCalled)[-1]
    stored = Simulation(run.spec.document(), {"clerk": [DONE, DONE]}, log=run.log[:-1])
    first_version = {**vars(called), "history_version": 1}
    stored.append(
        [events.HistoryTrimmed(frame=frame, start=2, dropped=2), events.ModelCalled(**first_version)]
    )
    assert CAT not in stored.run().saw("clerk")
    assert CAT in stored.say("Third").saw("clerk")
