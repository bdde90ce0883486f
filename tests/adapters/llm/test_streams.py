"""Streams that depart from OpenAI's format, and the reasons for which a stream ends."""

import json

import pytest

from tests.support.provider import USAGE
from tests.support.teams import call, calls, say

END = "[DONE]"
USED = {"choices": [], "usage": USAGE}


def piece(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def part(name=None, arguments=None, **fields):
    return piece(tool_calls=[{"index": 0, "function": {"name": name, "arguments": arguments}, **fields}])


@pytest.fixture(params=["openai/house-model", "hosted_vllm/house-model"])
def stream(request, open_wire, ask):
    """LiteLLM reads the first through OpenAI's SDK, and the second by itself."""

    def stream(*events):
        head = {"id": "chat-1", "object": "chat.completion.chunk", "created": 1, "model": "house-model"}
        events = [event if isinstance(event, str) else head | event for event in events]
        return ask(open_wire("compatible", model=request.param).script({"events": events}).endpoint)

    return stream


HI = piece(content="Hi")
TEXTS = {
    "a finish reason of 'null'": [piece("null", content="H"), piece("stop", content="i"), USED],
    "a finish reason in every chunk": [piece("stop", content="H"), piece("stop", content="i"), USED],
    "usage in the choice": [HI, {"choices": [{"delta": {}, "finish_reason": "stop", "usage": USAGE}]}],
    "usage under Groq's key": [HI, piece("stop") | {"x_groq": {"usage": USAGE}}],
    "usage before the end": [HI | {"usage": USAGE}, piece("stop")],
    "usage in every chunk": [
        HI | {"usage": USAGE | {"completion_tokens": 1}},
        piece("stop") | {"usage": USAGE},
    ],
    "null for the choices": [HI, piece("stop"), USED | {"choices": None}],
    "null for the delta": [HI, {"choices": [{"delta": None, "finish_reason": "stop"}]}, USED],
    "a message for a delta": [{"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}, USED],
    "the message again": [HI, {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}, USED],
    "an event without data": [HI, "", piece("stop"), USED],
}
CALLS = {
    "arguments as an object": [part("act", {"n": 1}, id="c")],
    "a number for an id": [part("act", '{"n": 1}', id=7)],
    "an id before the function": [piece(tool_calls=[{"index": 0, "id": "c"}]), part("act", '{"n": 1}')],
    "a name in pieces": [part("a", id="c"), part("ct", '{"n": 1}')],
    "an id for each piece": [part("act", '{"n"', id="c"), part(None, ": 1}", id="d")],
    "an index for each piece": [part("act", '{"n"', id="c"), part(None, ": 1}", index=1)],
    "empty arguments first": [part("act", "{}", id="c"), part(None, '{"n": 1}')],
    "the arguments again": [part("act", '{"n": 1}', id="c"), part(None, '{"n": 1}')],
    "the older function_call": [piece(function_call={"name": "act", "arguments": '{"n": 1}'})],
}


@pytest.mark.parametrize("quirk", TEXTS)
def test_text_and_usage_are_read_despite(quirk, stream):
    reply = stream(*TEXTS[quirk], END)
    assert (reply.text, reply.usage.input_tokens, reply.usage.output_tokens) == ("Hi", 10, 5)


@pytest.mark.parametrize("quirk", CALLS)
def test_a_call_is_read_despite(quirk, stream):
    reply = stream(*CALLS[quirk], piece("stop"), END)
    assert [(each.name, json.loads(each.arguments)) for each in reply.calls] == [("act", {"n": 1})]


# On its other routes LiteLLM supplies a finish reason itself.
@pytest.mark.parametrize("stream", ["openai/house-model"], indirect=True)
def test_a_stream_that_ends_without_a_finish_reason_may_hold_only_part_of_a_reply(stream):
    assert stream(HI, USED, END).kind == "transient"


def test_a_stream_with_neither_a_finish_reason_nor_an_end_was_cut(stream):
    assert "cut off" in stream(HI).reason


def test_a_server_that_cannot_stream_may_answer_all_at_once(open_wire, ask):
    made = {"id": "c", "type": "function", "function": {"name": "act", "arguments": "{}"}}
    message = {"role": "assistant", "content": "Hi", "tool_calls": [made]}
    body = {"id": "chat-1", "choices": [{"message": message, "finish_reason": "tool_calls"}], "usage": USAGE}
    reply = ask(open_wire("compatible").script({"status": 200, "body": json.dumps(body)}).endpoint)
    assert (reply.text, reply.calls[0].name, reply.usage.input_tokens) == ("Hi", "act", 10)


@pytest.mark.parametrize("reply", [say("Half an ans"), calls(call("act", city="Os"))], ids=["text", "call"])
@pytest.mark.parametrize(
    ("name", "finish", "kind"),
    [
        ("bedrock", "malformed_tool_use", "transient"),
        ("bedrock", "malformed_model_output", "transient"),
        ("gemini", "PUP_LIMITED_DISABLED", "permanent"),
        ("vertex_gemini", "MODEL_ARMOR", "permanent"),
        ("gemini", "A_NEW_REASON", "transient"),
        ("anthropic", "a_new_reason", "transient"),
        ("compatible", "a_new_reason", "transient"),
        ("openrouter", "a_new_reason", "transient"),
    ],
)
def test_a_reply_that_ends_for_a_bad_or_unknown_reason_is_a_failure(
    name, finish, kind, reply, open_wire, ask
):
    failure = ask(open_wire(name).script({**reply, "finish_reason": finish}).endpoint)
    assert (failure.kind, failure.usage.input_tokens) == (kind, 10)
    assert finish in failure.reason


@pytest.mark.parametrize(
    ("finish", "truncated"),
    [("eos", False), ("Stop", False), ("end_turn", False), ("max_length", True), ("model_length", True)],
)
def test_other_words_for_a_proper_end_and_for_length_are_understood(finish, truncated, open_wire, ask):
    assert (
        ask(open_wire("compatible").script(say("Hi", finish_reason=finish)).endpoint).truncated is truncated
    )


@pytest.mark.parametrize(
    "reply",
    [
        {"status": 429, "text": "Too many tokens, please wait before trying again."},
        say("It was", error={"throttlingException": {"message": "Too many tokens, please wait."}}),
        say("It was", error={"serviceUnavailableException": {"message": "Later."}}),
    ],
)
def test_bedrocks_throttling_is_a_rate_limit(reply, open_wire, ask):
    assert ask(open_wire("bedrock").script(reply).endpoint).kind == "rate_limited"
