"""Reasoning that arrives inside the text of a reply."""

import json

import pytest

from agents_app.adapters.llm import thinking
from tests.support.teams import DONE, agent, call, calls, say, team, tool

SOLO = team(agent("boss", tools=["act"]), tools=[tool("act")], model="main")


def split(text):
    found = thinking.split(text, is_whole=True, may_start_inside=True)
    return found.reasoning, found.answer


@pytest.mark.parametrize(
    "text",
    [
        *(f"{opening}\nA crash.\n{closing}\n\nbug" for opening, closing in thinking.TAGS.items()),
        "\n <think>A crash.</think>bug",
        "<think> A crash. </think> bug",
        "<think></think><think>A crash.</think>\r\nbug",
        "A crash.\n</think>\n\nbug",
        "A crash.</think>bug",
        "A crash. </think> bug",
    ],
)
def test_tagged_reasoning_is_no_part_of_the_answer(text):
    assert split(text) == ("A crash.", "bug")


@pytest.mark.parametrize(
    "text",
    [
        "Qwen writes <think>its thoughts</think> before it answers.",
        "`<think>…</think>` holds the thoughts.",
        "<think> is the tag that opens them.",
        "<think> and </think> mark the thoughts.",
        "<think>...</think> marks the thoughts.",
        "Cut the text at </think> and keep the rest.",
        "Cut the text at `</think>`.",
        'Use text.split("</think>")[-1].',
        "</think> closes them.",
        "They end at **</think>** or at “</think>” alike.",
        "The closing tag (</think>) ends them.",
        "The output was:\n```\nA crash.\n</think>\n```",
        '{"end": "a.</think>b"}',
        "<thinker>Rodin</thinker>",
        "  Indented < text [",
    ],
)
def test_an_answer_that_only_mentions_a_tag_stays_whole(text):
    assert split(text) == ("", text)


def test_tags_may_be_quoted_in_the_reasoning_and_in_the_answer():
    text = "<think>They ask about `</think>`.</think>It closes <think>, as in <think>x</think>."
    assert split(text) == ("They ask about `</think>`.", "It closes <think>, as in <think>x</think>.")


@pytest.mark.parametrize("chunks", [1, 5, 100])
def test_reasoning_is_never_shown_as_the_answer_however_the_tags_are_split(chunks, open_wire, ask):
    seen = []
    wire = open_wire("compatible").script(say("<think>\nA crash.\n</think>\n\nbug", chunks=chunks))
    reply = ask(wire.endpoint, lambda *progress: seen.append(progress))
    assert (reply.text, reply.reasoning) == seen[-1] == ("bug", "A crash.")
    assert all("bug".startswith(text) and "A crash.".startswith(thought) for text, thought in seen)


@pytest.mark.parametrize("text", ["<think>\nA crash, or", "<think> A crash, or"])
def test_reasoning_that_was_cut_for_length_is_no_answer(text, open_wire, ask):
    reply = ask(open_wire("compatible").script(say(text, finish_reason="length")).endpoint)
    assert (reply.text, reply.reasoning, reply.truncated) == ("", "A crash, or", True)


def test_a_server_that_separates_reasoning_may_leave_the_closing_tag(open_wire, ask):
    reply = ask(open_wire("compatible").script(say("</think>\n\nbug", reasoning="A crash.")).endpoint)
    assert (reply.text, reply.reasoning) == ("bug", "A crash.")


def test_tagged_reasoning_goes_back_with_its_call_but_not_with_an_answer(open_wire, simulate):
    acts = calls(call("act"), text="<think>\nFirst act.\n</think>\n\n")
    wire = open_wire("openai").script(acts, say("<think>Now answer.</think>Yes."), DONE)
    run = simulate(SOLO, {"main": wire}).say("Go.").say("Thanks.")
    assert (run.replies, wire.stub.faults) == ([("boss", "Yes."), ("boss", "Done.")], {})
    replies = [each["content"] for each in wire.requests[-1]["messages"] if each["role"] == "assistant"]
    assert replies == [acts["text"], "Yes."]


@pytest.mark.parametrize("model", ["openai/magistral", "mistral/magistral-medium-latest"])
def test_content_may_be_a_list_of_typed_parts(model, open_wire, ask, simulate):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "A crash."}]}
    reply = {
        "deltas": [{"content": [thought]}, {"content": [{"type": "text", "text": "b"}]}, {"content": "ug"}]
    }
    wire = open_wire("mistral", model=model).script(reply, reply, DONE)
    answer = ask(wire.endpoint)
    assert (answer.text, answer.reasoning) == ("bug", "A crash.")
    simulate(SOLO, {"main": wire}).say("Go.").say("Thanks.")
    assert wire.stub.faults == {}
    assert "A crash." not in json.dumps(wire.requests[-1])
