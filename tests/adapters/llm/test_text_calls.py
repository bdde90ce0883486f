"""Calls that a model writes at the start of its text."""

import json

import pytest

from agents_app.adapters.llm import text_calls
from tests.support.teams import DONE, agent, say, schema, team, tool

OSLO, ROME = (json.dumps({"name": "look", "arguments": {"city": city}}) for city in ("Oslo", "Rome"))


def cities(text):
    return [json.loads(call.arguments)["city"] for call in text_calls.read(text, {"look": "look"})]


@pytest.mark.parametrize(
    "text",
    [
        f"{OSLO}\n{ROME}",
        f"{OSLO}; {ROME} \n\nIt is 16 °C in both.",
        f'{OSLO}\n{ROME}\n{{"city": "Oslo", "sky": "clear"}}',
        f"<tool_call>\n{OSLO}\n</tool_call>\n<tool_call>\n{ROME}\n</tool_call>",
        f"[TOOL_CALLS][{OSLO}, {ROME}]",
        f'<|python_tag|>{OSLO}\n{{"type": "function", "name": "look", "parameters": {{"city": "Rome"}}}}',
    ],
)
def test_a_reply_that_starts_with_calls_makes_them(text):
    assert cities(text) == ["Oslo", "Rome"]


@pytest.mark.parametrize(
    "text",
    [
        f"I would send:\n{OSLO}",
        f"```json\n{OSLO}\n```",
        f"{OSLO} is what I would send.",
        f"{OSLO}, for example.",
        OSLO[:-1],
        OSLO.replace("look", "pay"),
        f'[{OSLO}, {{"step": 2}}]',
        '{"name": "look"}',
        '{"name": "look", "description": "Looks.", "parameters": {"city": "text"}}',
        "[]",
    ],
)
def test_an_example_or_other_json_is_no_call(text):
    assert cities(text) == []


def test_the_tool_runs_and_the_invented_result_is_told_to_nobody(open_wire, simulate):
    wire = open_wire("openai")
    wire.stub.scripts["*"] = [say(f"{OSLO}\nIt is 16 °C."), DONE]
    document = team(agent("boss", tools=["look"]), tools=[tool("look", schema(city="string"))], model="main")
    run = simulate(document, {"main": wire}).say("Oslo?")
    assert (run.tool_runs["look"], run.replies) == ([{"city": "Oslo"}], [("boss", "Done.")])
    assert "16 °C" not in run.saw("boss")
