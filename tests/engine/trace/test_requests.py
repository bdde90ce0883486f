import random

from hypothesis import given, settings

from agents_app.engine.effects import ModelFailure, ToolResult
from agents_app.engine.log import events
from agents_app.engine.trace.requests import inspect
from agents_app.engine.trace.search import Query, find_in_requests, request_texts
from agents_app.engine.trace.spans import Trace
from tests.support import chance
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, say, team, tool, transfer, use, workflow


def inspections(run, agent_name=None):
    trace = Trace(run.log)
    calls = [
        e.seq for e in run.log if isinstance(e.event, events.ModelCalled) and agent_name in (None, e.agent)
    ]
    return [inspect(run.spec, trace.advance(seq)) for seq in calls]


def origins(inspection):
    return [(part.title, part.source) for part in inspection.history]


def who_saw(run, text):
    seen = find_in_requests(lambda seq: run.spec, Trace.of(run.log), Query(text))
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
    assert origins(lead) == [("Message", "from you"), ("Tool call", "to scout"), ("Result", "from scout")]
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
    result = ToolResult({"text": 'A "quoted" head ' + "x" * 49_000 + " middle " + "x" * 11_000 + " tail"})
    run = Simulation(document, scripts, run_tool=lambda _: result).say("One.").say("Two.")
    assert inspections(run)[1].withheld == ["The end of a long result from read, which was cut."]
    assert (
        "The ends of long texts in 1 of its messages, cut to fit the model." in inspections(run)[-1].withheld
    )
    assert who_saw(run, "x middle x") == {"lead"}
    assert who_saw(run, 'a "quoted" head') == {"lead"}
    assert who_saw(run, "x tail") == set()


def test_a_message_that_was_trimmed_away_was_still_seen():
    scripts = {"lead": [DONE, ModelFailure("too_long", "Too long."), DONE]}
    run = Simulation(team(agent("lead")), scripts).say("One.").say("Two.")
    assert inspections(run)[-1].withheld == ["The oldest 2 of its messages, trimmed to fit the model."]
    assert who_saw(run, "One.") == {"lead"}


def test_what_a_guard_redacts_is_withheld_from_that_agent_alone():
    guard = {"at": "input", "matches": r"X\d{7}", "action": "redact"}
    document = team(
        agent("lead", sub_agents=["helper"]),
        agent("helper", guards=[guard], instruction="Their passport is {passport}."),
        state={"passport": "X7654321"},
    )
    run = Simulation(document, {"lead": [transfer("helper")], "helper": [DONE]}).say("Mine is X1234567.")
    assert inspections(run)[-1].withheld == ["What a guard redacted."]
    assert who_saw(run, "X1234567") == {"lead"}
    assert who_saw(run, "X7654321") == set()


def test_a_delegates_memory_and_context_are_named():
    rules = {"scout": {"memory": "session", "context": 1}}
    document = team(
        agent("lead", sub_agents=["scout"], delegation={"rules": rules}), agent("scout", "single_turn")
    )
    run = Simulation(document, {"lead": [use("scout", request="Look."), DONE] * 2, "scout": [DONE] * 2})
    seen = inspections(run.say("One.").say("Two."), "scout")[-1]
    assert [title for title, _ in origins(seen)] == ["Memory", "Context", "Request"]
    assert seen.withheld[0].startswith("The rest of your conversation")


@settings(max_examples=40)
@given(chance.teams(), chance.seeds)
def test_the_inspector_and_the_search_agree_with_what_models_were_sent(document, seed):
    run = Simulation(
        document, chance.wild_model(seed), run_tool=chance.wild_tools(seed), hooks=chance.hooks(seed)
    )
    shown = inspections(chance.wild_person(run, seed))
    requests = [inspection.request for inspection in shown]
    assert all(request in requests for sent in run.requests.values() for request in sent)

    known = sorted({text[:80] for request in requests for text in request_texts(request) if text})
    for text in random.Random(seed).sample(known, min(len(known), 10)):
        query = Query(text)
        expected = {r.agent for r in requests if any(map(query.find, request_texts(r)))}
        assert who_saw(run, text) == expected, text
