import copy

import pytest

from agents_app.engine.effects import ModelFailure, ModelReply, ModelTraits, RawCall, Usage
from agents_app.engine.replay.recordings import Recording
from agents_app.engine.replay.verify import verify
from tests.support.simulation import Simulation, as_outcome
from tests.support.teams import DONE, agent, say, schema, team, tool, transfer, use, workflow

LINE = team(
    workflow("line", "sequential", "finder", "writer"),
    agent("finder", tools=["find"], instruction="Find it."),
    agent("writer", output_key="draft"),
    tools=[tool("find", schema(item="string"))],
    state={"unit": "metres"},
)
SCRIPTS = {"finder": [use("find", item="tea"), say("Found.")], "writer": [say("Written.")]}


def record(document=LINE, scripts=SCRIPTS, **options):
    run = Simulation(document, scripts, **options).say("Hi")
    return Recording("", run.spec, run.log)


def team_with(change):
    document = copy.deepcopy(LINE)
    change(document)
    return Simulation(document, {}).team


def test_a_changed_prompt_is_listed_and_is_no_divergence():
    verdict = verify(record(), team_with(lambda d: d["agents"][1].update(instruction="Seek it.")))
    (change,) = verdict.changed_prompts
    assert verdict.divergence is None
    assert (change.agent, change.recorded[:8], change.now[:8]) == ("finder", "Find it.", "Seek it.")


@pytest.mark.parametrize(
    ("change", "recorded", "instead"),
    [
        (lambda d: d["agents"][0]["sub_agents"].reverse(), "starts as step 1", "starts as step 1"),
        (lambda d: d["agents"][0]["sub_agents"].pop(), "starts as step 2", None),
        (lambda d: d["agents"][1].update(tools=[]), 'calls find({"item": "tea"})', "call to find refused"),
        (lambda d: d["tools"][0].update(require_confirmation=True), "calls find", "waits for approval"),
        (lambda d: d["agents"][2].update(output_key="text"), "sets state “draft”", "sets state “text”"),
        (lambda d: d["state"].update(unit="feet"), '"metres"', '"feet"'),
    ],
)
def test_other_routing_tool_calls_or_state_diverge(change, recorded, instead):
    divergence = verify(record(), team_with(change)).divergence
    assert recorded in divergence.recorded.text
    assert instead in divergence.instead.text if instead else divergence.instead is None


def test_a_step_that_the_recording_lacks_diverges():
    def add_step(document):
        document["agents"][0]["sub_agents"].append("editor")
        document["agents"].append(agent("editor"))

    assert verify(record(), team_with(add_step)).divergence.instead.path == "line > editor"


def test_a_transfer_that_is_no_longer_allowed_diverges():
    document = team(agent("lead", sub_agents=["a", "b"]), agent("a"), agent("b"))
    recording = record(document, {"lead": [transfer("a")], "a": [transfer("b")], "b": [DONE]})
    document["agents"][1]["disallow_transfer_to_peers"] = True
    assert verify(recording, Simulation(document, {}).team).divergence.recorded.path == "lead > a > b"


def test_failures_that_a_fallback_overcame_do_not_count():
    scripts = {**SCRIPTS, "writer": [ModelFailure("permanent", "Bad key."), DONE]}
    recording = record(scripts=scripts, models={"": ModelTraits(fallback="spare")})
    assert verify(recording, team_with(lambda _: None)).divergence is None


def live(**scripts):
    requests = []

    def ask(request):
        requests.append(request)
        return as_outcome(scripts[request.agent].pop(0))

    return verify(record(), team_with(lambda d: d["tools"][0].update(result="NEW")), ask), requests


def test_live_models_get_the_recorded_results_and_may_use_other_words():
    verdict, requests = live(finder=[use("find", item="tea"), say("Got it.")], writer=[say("Other words.")])
    assert verdict.divergence is None
    assert requests[1].messages[-1].calls[0].result == "find result"


def test_a_live_run_shows_an_answer_that_differs():
    verdict, _ = live(finder=[use("find", item="tea"), say("Found.")], writer=[say("90 days.")])
    assert (verdict.divergence, verdict.changed_answer) == (None, ("Written.", "90 days."))


def test_a_live_call_that_waits_for_an_approval_which_was_never_given_is_shown_with_its_arguments():
    document = team(
        agent("clerk", tools=["pay"]), tools=[tool("pay", schema(sum="integer"), require_confirmation=True)]
    )
    run = Simulation(document, {"clerk": [use("pay", sum=1), DONE]}).say("Pay.").decide(True)
    found = verify(Recording("", run.spec, run.log), run.team, lambda _: as_outcome(use("pay", sum=2)))
    assert found.divergence.recorded.text == 'calls pay({"sum": 1})'
    assert found.divergence.instead.text == 'waits for approval to call pay({"sum": 2})'


def test_a_live_model_that_calls_with_other_arguments_diverges():
    verdict, _ = live(finder=[use("find", item="coffee")])
    assert verdict.divergence.instead.text == 'calls find({"item": "coffee"})'


def costly(request):
    """Three calls of a dollar each."""
    found = sum(len(getattr(message, "calls", ())) for message in request.messages)
    calls = (RawCall("", "find", f'{{"item": "{found}"}}'),) if found < 2 else ()
    return ModelReply("" if calls else "Found.", calls, usage=Usage(1, 1, cost=1))


def finder(limit):
    document = team(agent("finder", tools=["find"]), tools=LINE["tools"], limits={"cost": limit})
    return Simulation(document, costly)


@pytest.mark.parametrize(("limit", "calls", "reached"), [(1.5, 2, 1.5), (3, 3, None), (None, 3, None)])
def test_a_live_run_stops_at_the_teams_cost_limit(limit, calls, reached):
    run, asked = finder(None).say("Hi"), []
    recording = Recording("", run.spec, run.log)
    verdict = verify(recording, finder(limit).team, lambda request: asked.append(request) or costly(request))
    assert (len(asked), verdict.reached_cost_limit, verdict.divergence) == (calls, reached, None)


def test_a_live_run_may_spend_what_the_user_allowed_in_the_recording():
    run = finder(1.5).say("Hi").decide(True)
    verdict = verify(Recording("", run.spec, run.log), run.team, costly)
    assert (verdict.reached_cost_limit, verdict.divergence) == (None, None)
