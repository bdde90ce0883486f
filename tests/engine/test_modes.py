import pytest

from agents_app.engine import commands
from agents_app.engine.log import events
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, call, calls, finish, say, schema, team, tool, transfer, use

SCORE = schema(score="integer")


def offered(run, name):
    return {each.name: each.parameters for each in run.requests[name][-1].tools}


def test_an_agent_never_sees_another_agents_instruction():
    document = team(agent("lead", instruction="SECRET", sub_agents=["aide"]), agent("aide"))
    run = Simulation(document, {"lead": [transfer("aide")], "aide": [DONE]}).say("Hi")
    assert "SECRET" not in run.saw("aide")
    assert "[From agent lead] called transfer_to_agent" in run.saw("aide")


def test_an_agent_that_may_not_transfer_back_answers_once():
    document = team(agent("lead", sub_agents=["aide"]), agent("aide", disallow_transfer_to_parent=True))
    run = Simulation(document, {"lead": [transfer("aide")], "aide": [DONE]}).say("Hi")
    assert (run.replies, run.state.holder) == ([("aide", "Done.")], "lead")
    assert offered(run, "aide") == {}


def test_peers_can_be_ruled_out_as_targets():
    document = team(
        agent("lead", sub_agents=["a", "b"]), agent("a", disallow_transfer_to_peers=True), agent("b")
    )
    run = Simulation(document, {"lead": [transfer("a")], "a": [transfer("b"), DONE]}).say("Hi")
    assert offered(run, "a")["transfer_to_agent"]["properties"]["agent_name"]["enum"] == ["lead"]
    assert not run.requests["b"]


def test_tools_run_first_then_tasks_in_turn_then_the_first_transfer():
    members = [agent("one", "task"), agent("two", "task"), agent("a"), agent("b")]
    lead = agent("lead", sub_agents=[member["name"] for member in members], tools=["look"])
    reply = calls(
        call("transfer_to_agent", agent_name="a"),
        call("one", request="1"),
        call("transfer_to_agent", agent_name="b"),
        call("two", request="2"),
        call("look"),
    )
    scripts = {"lead": [reply], "one": [finish(result="1")], "two": [finish(result="2")], "a": [DONE]}
    run = Simulation(team(lead, *members, tools=[tool("look")]), scripts).say("Hi")
    order = [e.event for e in run.log if isinstance(e.event, events.ToolStarted | events.FrameStarted)]
    assert [getattr(e, "tool", None) or e.agent for e in order] == ["lead", "look", "one", "two", "a"]
    assert "Ignored" in run.saw("a")


def test_a_question_from_deep_in_the_tree_gets_the_answer_directly():
    document = team(
        agent("lead", sub_agents=["middle"]),
        agent("middle", "single_turn", sub_agents=["asker"]),
        agent("asker", "task"),
    )
    scripts = {
        "lead": [use("middle", request="m"), DONE],
        "middle": [use("asker", request="a"), say("Relayed.")],
        "asker": [say("Which day?"), finish(result="booked")],
    }
    run = Simulation(document, scripts).say("Hi")
    assert (run.status, run.state.next_recipient) == ("waiting", "asker")
    run.say("Friday")
    assert "Friday" in run.saw("asker")
    assert "Friday" not in run.saw("middle") + run.saw("lead")
    assert run.status == "idle"


def test_an_answer_that_misses_its_schema_goes_back_three_times_at_most():
    run = Simulation(team(agent("judge", output_schema=SCORE)), {"judge": lambda _: say("Good.")}).say("Hi")
    assert len(run.requests["judge"]) == 4
    assert "does not fit the schema" in run.saw("judge")
    assert (run.status, run.replies) == ("failed", [])


def test_a_corrected_answer_is_stored_parsed():
    judge = agent("judge", output_schema=SCORE, output_key="verdict")
    run = Simulation(team(judge), {"judge": [say('{"score": "high"}'), say('```json\n{"score": 3}\n```')]})
    assert run.say("Hi").state.values == {"verdict": {"score": 3}}


def test_a_cancelled_task_tells_its_caller():
    document = team(agent("lead", sub_agents=["asker"]), agent("asker", "task"))
    run = Simulation(document, {"lead": [use("asker", request="a"), DONE], "asker": [say("When?")]}).say("Hi")
    run.append(commands.cancel_task(run.state, run.state.questions[0].frame.id)).run()
    assert "cancelled this task" in run.saw("lead")
    assert (run.status, run.state.next_recipient) == ("idle", "lead")


def test_the_person_can_choose_another_holder_but_not_a_delegate():
    document = team(agent("lead", sub_agents=["aide", "clerk"]), agent("aide"), agent("clerk", "single_turn"))
    run = Simulation(document, {"aide": [DONE]})
    with pytest.raises(commands.Refused, match="These can: lead, aide"):
        run.append(commands.choose_holder(run.state, run.spec, "clerk"))
    assert run.append(commands.choose_holder(run.state, run.spec, "aide")).say("Hi").replies == [
        ("aide", "Done.")
    ]
