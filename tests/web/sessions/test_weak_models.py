"""What small models do, and what the page makes of it."""

import pytest

from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, calls, say, schema, team, tool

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


@pytest.mark.parametrize(
    "reply",
    [
        say('{"name": "look"}'),
        say("speed(metres, seconds)"),
        say("I can look (if you like)."),
        calls({"name": "look", "arguments": {"city": "Oslo"}}, text='look(city="Oslo")'),
    ],
)
def test_other_text_is_not_taken_for_a_call(show, reply):
    assert "as text" not in show(played(reply, DONE)).read()
