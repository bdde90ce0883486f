"""Calls that a model writes in its text."""

import json
import threading

import pytest

from agents_app.adapters.llm import text_calls
from agents_app.adapters.llm.text_calls import before_any_call
from tests.support.teams import DONE, agent, say, schema, team, tool, use

OSLO, ROME = (json.dumps({"name": "look", "arguments": {"city": city}}) for city in ("Oslo", "Rome"))


def cities(text):
    return [
        json.loads(call.arguments)["city"]
        for call in text_calls.TextCallParser({"look": "look"}).read(text)[1]
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"[{OSLO}, {ROME}] \n\nIt is 16 °C in both.",
        f"<tool_call>\n{OSLO}\n</tool_call>\n<tool_call>\n{ROME}\n</tool_call>",
        f"Let me look.\n<tool_call>{OSLO}</tool_call><tool_call>{ROME}</tool_call>",
        f"I have looked.\n\n{OSLO}\n</tool_call>\n{ROME}\n</tool_call>",
        f"[TOOL_CALLS][{OSLO}, {ROME}]",
        f'<|python_tag|>{OSLO}<|python_tag|>{{"name": "look", "parameters": {{"city": "Rome"}}}}',
    ],
)
def test_calls_in_a_list_or_in_a_templates_marks_are_all_made(text):
    assert cities(text) == ["Oslo", "Rome"]


@pytest.mark.parametrize(
    "rest", ["", f"\n{ROME}", f"; {ROME}", ' \n{"city": "Oslo", "sky": "clear"}', ' returns {"sky": "clear"}']
)
def test_of_bare_calls_only_the_first_is_made(rest):
    assert cities(OSLO + rest) == ["Oslo"]


def test_a_call_with_an_invented_result_in_it_is_made():
    assert cities(OSLO[:-1] + ', "result": "snow"}') == ["Oslo"]


@pytest.mark.parametrize(
    "text",
    [
        f"I would send:\n{OSLO}",
        f"```json\n{OSLO}\n```",
        f"Qwen writes:\n```\n<tool_call>{OSLO}</tool_call>\n```",
        f"Qwen writes <tool_call>{OSLO}</tool_call>",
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


@pytest.fixture
def played(open_wire, simulate):
    def play(*script, **fields):
        wire = open_wire("openai")
        wire.stub.scripts["*"] = list(script)
        document = team(
            agent("boss", tools=["look"]), tools=[tool("look", schema(city="string"), **fields)], model="main"
        )
        return simulate(document, {"main": wire}).say("Oslo?")

    return play


def test_the_tool_runs_and_the_invented_result_is_told_to_nobody(played):
    run = played(say(f"{OSLO}\nIt is 16 °C."), DONE)
    assert (run.tool_runs["look"], run.replies) == ([{"city": "Oslo"}], [("boss", "Done.")])
    assert "16 °C" not in run.saw("boss")


def test_a_reply_that_runs_on_after_its_call_is_ended_there(played):
    run = played(say(OSLO + f"\n{ROME}" * 50, chunks=10, hold=threading.Event()), DONE)
    assert (run.tool_runs["look"], run.status, run.state.usage.cost) == ([{"city": "Oslo"}], "idle", None)


def test_a_call_that_is_repeated_in_the_report_of_its_result_does_not_run_again(played):
    quoted = json.dumps({"name": "look", "arguments": '{"days": 2, "city": "Oslo"}', "result": "snow"})
    run = played(use("look", city="Oslo", days=2), say(""), say(f"{quoted}\nIt snows."))
    assert (len(run.tool_runs["look"]), run.status) == (1, "idle")


def test_a_tool_with_side_effects_waits_for_approval_if_the_call_may_only_have_been_shown(played):
    run = played(say(f"{OSLO}\nThat is what I would send. Shall I?"), idempotent=False)
    assert (run.status, run.tool_runs["look"]) == ("waiting", [])
    assert played(say(OSLO), DONE, idempotent=False).status == "idle"


@pytest.mark.parametrize(
    "call",
    ['<tool_call>\n{"name": "pay"}', '[TOOL_CALLS][{"name": "pay"}]', '{"name": "pay"}</tool_call>'],
)
def test_no_part_of_a_call_in_unfinished_text_is_for_the_user(call):
    for words in ("", "One moment.\n"):
        shown = {before_any_call(words + call[:length]) for length in range(len(call) + 1)}
        assert shown == {words}


def test_text_that_only_began_like_a_call_is_for_the_user():
    text = "See\n[the guide](/guide) and\n<b>this</b> {too}."
    assert before_any_call(text) == text
