"""How the page shows the mistakes that small models make."""

import pytest

from agents_app.engine.effects import ModelFailure
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, call, calls, say, schema, team, tool

DESK = team(agent("lead", tools=["look"]), tools=[tool("look", schema(city="string"))], model="small")
POINTED_OUT = "lead wrote a call to look as text, so nothing ran"


def played(*replies):
    return Simulation(DESK, {"lead": replies}).say("Go.")


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>[{"name": "look", "arguments": {"city": "Oslo"}}]</tool_call>',
        '```json\n{\n  "name": "look",\n  "parameters": {"city": "Oslo"}\n}\n```',
        'Let me see.\n[look(city="Oslo")]',
    ],
)
def test_a_call_written_as_text_is_pointed_out(show, text):
    assert POINTED_OUT in show(played(say(text))).read(level="conversation")


def test_so_is_a_written_call_to_a_tool_that_was_not_offered(show):
    shown = show(played(say('<tool_call>[{"name": "load_skill", "arguments": {}}]</tool_call>'))).read()
    assert "wrote a call to load_skill as text, so nothing ran: It was not offered that tool" in shown


@pytest.mark.parametrize(
    "reply",
    [
        say('{"name": "look"}'),
        say("speed(metres, seconds)"),
        say("I can look (if you like)."),
        calls(call("look", city="Oslo"), text='look(city="Oslo")'),
    ],
)
def test_other_text_is_not_taken_for_a_call(show, reply):
    assert "as text" not in show(played(reply, DONE)).read()


def test_a_run_of_calls_that_was_cut_tells_both_the_model_and_the_user_what_to_do(show):
    cut = calls(call("look", city="Oslo"), {"name": "look", "raw_arguments": '{"city": "Os'}, truncated=True)
    run = played(cut, DONE)
    assert not run.tool_runs
    assert "Call again, with fewer calls" in run.saw("lead")
    assert "cut short: The limit is the connection’s “Longest reply”" in show(run).read(level="conversation")


def test_a_message_that_alone_fills_the_context_fails_its_turn_and_not_the_session(show):
    full = ModelFailure("too_long", "The request (8198 tokens) exceeds the available context size.")
    run = played(full, full, DONE)
    assert "No more history can be left out: it needs a shorter message" in show(run).read()
    assert show(run.say("Briefly.")).read().endswith("it no longer sees the oldest message. lead Done.")
