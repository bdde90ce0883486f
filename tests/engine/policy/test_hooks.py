import pytest

from agents_app.engine.effects import HookResult
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, schema, team, tool, use

LOOK, ASK = use("look", city="Rome"), use("aide", request="Go")
BROKEN = HookResult(error="The hook failed.")


def hooked(point, function, *replies, **fields):
    rules = {"aide": {"context": 9}}
    lead = agent(
        "lead",
        tools=["look"],
        sub_agents=["aide"],
        hooks={point: "it"},
        delegation={"rules": rules},
        **fields,
    )
    document = team(lead, agent("aide", "single_turn"), tools=[tool("look", schema(city="string"))])
    return Simulation(
        document, {"lead": list(replies), "aide": lambda _: say("FROM AIDE")}, hooks={"it": function}
    )


def test_before_model_adds_a_note_to_each_call():
    run = hooked("before_model", lambda given: f"{len(given['messages'])} so far.", LOOK, DONE).say("Hi")
    assert [request.system[-9:] for request in run.requests["lead"]] == ["1 so far.", "2 so far."]


def test_a_refusal_before_the_model_is_the_answer():
    run = hooked("before_model", lambda _: HookResult(error="Closed today.", refused=True)).say("Hi")
    assert (run.status, run.replies) == ("idle", [("lead", "Closed today.")])


def test_after_model_changes_the_reply_before_anyone_sees_it():
    run = hooked(
        "after_model", lambda given: given["text"].upper(), say("quiet"), DONE, output_key="said"
    ).say("Hi")
    assert (run.replies, run.state.values) == ([("lead", "QUIET")], {"said": "QUIET"})
    assert "quiet" not in run.say("Again").saw("lead")
    assert not run.requests["lead"][0].streams


def test_what_a_hook_wrote_is_still_guarded():
    guards = [{"at": "output", "matches": "QUIET", "action": "redact"}]
    run = hooked("after_model", lambda given: given["text"].upper(), say("quiet"), guards=guards).say("Hi")
    assert run.replies == [("lead", "[redacted]")]


def test_before_tool_changes_the_arguments_which_must_still_fit():
    assert hooked("before_tool", lambda _: {"city": "Oslo"}, LOOK, DONE).say("Hi").tool_runs["look"] == [
        {"city": "Oslo"}
    ]
    assert not hooked("before_tool", lambda _: {"city": 5}, LOOK, DONE).say("Hi").tool_runs


@pytest.mark.parametrize(
    ("point", "reply", "original"),
    [("after_tool", LOOK, "look result"), ("delegation_complete", ASK, "FROM AIDE")],
)
def test_a_result_is_replaced_before_the_model_sees_it(point, reply, original):
    run = hooked(point, lambda given: f"{len(given['result'])} from {given['name']}", reply, DONE).say("Hi")
    assert run.requests["lead"][1].messages[-1].calls[0].result.startswith(f"{len(original)} from ")


def test_a_result_that_its_hook_never_saw_is_withheld():
    run = hooked("after_tool", lambda _: None, LOOK, DONE).send("Hi").perform().perform().stop()
    assert "look result" not in run.say("Again").saw("lead")


def test_delegation_start_changes_the_request_and_the_step_limit():
    run = hooked("delegation_start", lambda _: {"request": "Changed", "max_steps": 1}, ASK, DONE).say("Hi")
    assert "Changed" in run.saw("aide")
    assert "last step" in run.saw("aide")


def test_the_message_filter_chooses_the_context():
    def without_secrets(given):
        return [text for text in given["messages"] if "SECRET" not in text]

    text = hooked("message_filter", without_secrets, DONE, ASK, DONE).say("SECRET").say("PUBLIC").saw("aide")
    assert ("SECRET" in text, "PUBLIC" in text) == (False, True)


@pytest.mark.parametrize(
    ("point", "reply"),
    [
        ("before_tool", LOOK),
        ("after_tool", LOOK),
        ("delegation_start", ASK),
        ("delegation_complete", ASK),
        ("message_filter", ASK),
    ],
)
def test_a_hook_that_fails_blocks_its_call(point, reply):
    run = hooked(point, lambda _: BROKEN, reply, DONE).say("Hi")
    assert "The hook failed." in run.requests["lead"][1].messages[-1].calls[0].result
    assert bool(run.tool_runs or run.requests["aide"]) == (point in ("after_tool", "delegation_complete"))


@pytest.mark.parametrize("point", ["before_model", "after_model"])
def test_a_hook_that_fails_around_the_model_fails_the_turn_until_it_is_mended(point):
    run = hooked(point, lambda _: BROKEN, DONE, DONE).say("Hi")
    assert (run.state.error, run.replies) == ("The hook failed.", [])
    run.hooks["it"] = lambda _: None
    assert run.retry().replies == [("lead", "Done.")]


def test_a_recording_verifies_without_its_hooks_and_diverges_when_one_is_removed():
    run = hooked("before_tool", lambda _: {"city": "Oslo"}, LOOK, DONE).say("Hi")
    recording = Recording("", run.spec, run.log)
    assert verify(recording, run.team).divergence is None
    assert verify(recording, hooked("after_tool", None).team).divergence


@pytest.mark.parametrize(("city", "runs"), [("Oslo", [{"city": "Oslo"}]), ("Paris", [])])
def test_a_hook_may_refuse_the_arguments_that_the_person_edited_but_not_change_them(city, runs):
    def hook(given):
        city = given["arguments"]["city"]
        return HookResult(error="Not Paris.", refused=True) if city == "Paris" else {"city": f"{city}!"}

    run = hooked(
        "before_tool", hook, LOOK, DONE, guards=[{"at": "tool", "matches": ".", "action": "confirm"}]
    )
    assert run.say("Hi").decide(True, arguments={"city": city}).tool_runs["look"] == runs
