import random
from dataclasses import asdict

from hypothesis import given, settings

from agents_app.engine import events
from agents_app.engine.effects import ModelFailure, ToolResult
from agents_app.engine.inspection import inspect
from agents_app.engine.moments import Moment
from agents_app.engine.sightings import Needle, history_texts, sightings
from agents_app.engine.text import to_json
from tests.support import chance
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, team, tool, transfer, use, workflow


def inspections(run, agent_name=None):
    moment = Moment(run.log)
    calls = [
        e.seq for e in run.log if isinstance(e.event, events.ModelCalled) and agent_name in (None, e.agent)
    ]
    return [inspect(run.spec, moment.advance(seq)) for seq in calls]


def origins(inspection):
    return [(part.title, part.source) for part in inspection.history]


def who_saw(run, text):
    seen = sightings(lambda seq: run.spec, Moment(run.log).advance(len(run.log)), Needle(text))
    return {name for name, seq in seen.items() if seq}


def test_an_instruction_is_marked_where_state_filled_it():
    document = team(agent("lead", instruction="Use {unit} in {city}."), state={"unit": "°C", "pin": 1})
    (seen,) = inspections(Simulation(document, {"lead": [DONE]}).say("Go."))
    assert seen.system[0].pieces == (("Use ", ""), ("°C", "unit"), (" in {city}.", ""))
    assert "\n\n".join(part.text for part in seen.system) == seen.request.system
    assert seen.withheld == ["State that its instruction does not name: pin."]


def test_a_delegate_and_its_caller_are_each_told_what_they_missed():
    document = team(agent("lead", sub_agents=["scout"]), agent("scout", "single_turn"))
    run = Simulation(document, {"lead": [use("scout", request="Look."), DONE], "scout": [say("Seen.")]})
    _, scout, lead = inspections(run.say("My secret."))
    assert origins(scout) == [("Request", "from lead")]
    assert scout.withheld[0].startswith("Your conversation with the team.")
    assert origins(lead) == [("Message", "from you"), ("Own call", "to scout"), ("Result", "from scout")]
    assert lead.withheld == ["How scout worked. A caller gets a delegate’s result alone."]
    assert who_saw(run, "my SECRET") == {"lead"}
    assert who_saw(run, "Look.") == {"lead", "scout"}


def test_another_agents_work_is_named_as_quoted():
    document = team(agent("lead", sub_agents=["helper"]), agent("helper"))
    run = Simulation(document, {"lead": [transfer("helper")], "helper": [DONE]}).say("[Retinue] Go.")
    assert origins(inspections(run)[-1]) == [("Message", "from you"), ("Quoted", "from lead")]


def test_a_parallel_sibling_is_withheld():
    document = team(workflow("both", "parallel", "left", "right"), agent("left"), agent("right"))
    run = Simulation(document, lambda request: say(f"From the {request.agent}!")).say("One.").say("Two.")
    assert inspections(run, "left")[-1].withheld == [
        "The work of right. Parallel branches never see each other."
    ]
    assert who_saw(run, "From the right!") == {"right"}


def test_what_was_cut_was_never_seen_and_what_was_trimmed_once_was():
    document = team(agent("lead", tools=["read"]), tools=[tool("read")])
    scripts = {"lead": [use("read"), DONE, ModelFailure("too_long", "Too long."), DONE]}
    result = ToolResult({"text": 'A "quoted" head ' + "x" * 60_000 + " tail"})
    run = Simulation(document, scripts, run_tool=lambda _: result).say("One.").say("Two.")
    assert inspections(run)[1].withheld == ["The end of a long result from read, which was cut."]
    assert inspections(run)[-1].withheld == ["The oldest 3 of its messages, trimmed to fit the model."]
    assert who_saw(run, 'a "quoted" head') == {"lead"}
    assert who_saw(run, "x tail") == set()


@settings(max_examples=40)
@given(chance.teams(), chance.seeds)
def test_the_inspector_and_the_search_agree_with_what_models_were_sent(document, seed):
    run = Simulation(document, chance.wild_model(seed), run_tool=chance.wild_tools(seed))
    shown = inspections(chance.wild_person(run, seed))
    requests = [inspection.request for inspection in shown]
    assert all(request in requests for sent in run.requests.values() for request in sent)

    texts = sorted({text[:80] for request in requests for text in history_texts(request) if text})
    for text in random.Random(seed).sample(texts, min(len(texts), 8)):
        needle = Needle(text)
        expected = {r.agent for r in requests if any(map(needle.find, [r.system, *history_texts(r)]))}
        by_tools = {r.agent for r in requests if needle.find(to_json([asdict(each) for each in r.tools]))}
        assert who_saw(run, text) == expected | by_tools
