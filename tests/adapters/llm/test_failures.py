"""What one call gives back when the provider fails."""

import asyncio
import socket
import threading
from dataclasses import replace

import pytest

from agents_app.adapters.llm import client
from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.engine.effects import ModelFailure, ModelRequest, UserMessage
from tests.support.provider_formats import KEY
from tests.support.teams import DONE, call, calls, say


@pytest.mark.parametrize(
    ("status", "kind"),
    [(400, "permanent"), (401, "permanent"), (404, "permanent"), (500, "transient"), (429, "rate_limited")],
)
def test_an_error_status_is_tried_once_and_told_in_the_providers_words(status, kind, wire, ask):
    failure = ask(wire.script({"status": status, "text": "Not today."}, DONE).endpoint)
    assert failure.kind == kind
    assert failure.reason.startswith(wire.endpoint.host)
    assert failure.reason.endswith(f"(HTTP {status}): Not today.")
    assert len(wire.requests) == 1


@pytest.mark.parametrize("cut", [True, "cleanly"])
@pytest.mark.parametrize("reply", [say("It was a dark night."), calls(call("act", city="Oslo"), call("act"))])
def test_a_cut_stream_is_no_reply(cut, reply, wire, ask):
    failure = ask(wire.script({**reply, "cut": cut}).endpoint)
    assert failure == ModelFailure(
        "transient", f"The reply from {wire.endpoint.host} was cut off before its end.", code="cut_off"
    )


def test_an_error_in_mid_stream_is_worth_another_attempt(wire, ask):
    failure = ask(wire.script(say("It was a dark night.", error="It broke")).endpoint)
    assert failure.kind == "transient"
    assert failure.reason.endswith(" It broke.")


UNPARSED = 'Failed to parse input at pos 22: <tool_call>[{"name": "act", "arguments": {"city": "Oslo"}'


@pytest.mark.parametrize("reply", [say("", error=UNPARSED), {"status": 500, "text": UNPARSED}])
def test_a_call_that_llama_cpp_cannot_parse_is_attributed_to_the_model_and_not_quoted(reply, open_wire, ask):
    failure = ask(open_wire("compatible").script(reply).endpoint)
    assert failure.kind == "transient"
    assert failure.reason.endswith("could not read its model’s reply, most likely a malformed call.")


@pytest.mark.parametrize("reply", [say("It was a dark night."), {"status": 500}])
def test_silence_ends_in_a_time_out(reply, open_wire, ask):
    wire = open_wire("anthropic", timeout=0.2).script({**reply, "hold": threading.Event()})
    assert ask(wire.endpoint) == ModelFailure(
        "transient", f"{wire.endpoint.host} sent nothing for 0.2 seconds.", code="timeout"
    )


def test_a_reply_may_take_longer_than_the_time_out_while_it_keeps_coming(open_wire, ask, loop, monkeypatch):
    wire = open_wire("compatible", timeout=1000).script(say("One two three four", chunks=4))
    clock, skipped, read = loop.time, [], client.ReplyBuilder.add

    def read_slowly(*given):
        skipped.append(400)
        return read(*given)

    # The socket's own time-out would take a jump of the clock between two packets for silence.
    arguments = client._arguments
    monkeypatch.setattr(client, "_arguments", lambda *given: arguments(*given) | {"timeout": 100_000})
    monkeypatch.setattr(loop, "time", lambda: clock() + sum(skipped))
    monkeypatch.setattr(client.ReplyBuilder, "add", read_slowly)
    assert ask(wire.endpoint).text == "One two three four"


def test_a_server_that_is_not_running_is_named(wire, ask):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{reserved.getsockname()[1]}"
        failure = ask(replace(wire.endpoint, address=f"http://{host}"))
    assert failure == ModelFailure(
        "transient", f"{host} could not be reached: Connection refused.", code="unreachable"
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("openai", "This model's maximum context length is 128000 tokens."),
        ("responses", "Your input exceeds the context window of this model."),
        ("anthropic", "prompt is too long: 210000 tokens > 200000 maximum"),
        ("gemini", "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."),
        ("compatible", "the request exceeds the available context size, try increasing it"),
    ],
)
def test_a_history_that_is_too_long_is_recognised(name, words, open_wire, ask):
    assert ask(open_wire(name).script({"status": 400, "text": words}).endpoint).kind == "too_long"


@pytest.mark.parametrize(
    ("name", "finish", "kind"),
    [
        ("openai", "content_filter", "permanent"),
        ("anthropic", "refusal", "permanent"),
        ("gemini", "SAFETY", "permanent"),
        ("gemini", "MALFORMED_FUNCTION_CALL", "transient"),
        ("gemini", "MISSING_THOUGHT_SIGNATURE", "transient"),
        ("deepseek", "insufficient_system_resource", "transient"),
    ],
)
def test_a_stream_that_ends_in_a_failure_is_no_reply_but_is_paid_for(name, finish, kind, open_wire, ask):
    failure = ask(open_wire(name).script(say("Half an ans", finish_reason=finish)).endpoint)
    assert (failure.kind, failure.usage.input_tokens) == (kind, 10)


def test_a_stream_that_ends_with_the_reason_error_is_worth_another_attempt(open_wire, ask):
    assert (
        ask(open_wire("compatible").script(say("Half", finish_reason="error")).endpoint).kind == "transient"
    )


def test_a_key_that_the_provider_quotes_appears_nowhere(wire, ask, caplog, capfd):
    failure = ask(wire.script({"status": 401, "text": f"Incorrect API key: {KEY}."}).endpoint)
    assert failure.reason.endswith("Incorrect API key: [key].")
    assert KEY not in "".join([caplog.text, *capfd.readouterr(), repr(wire.endpoint)])


def test_a_proxys_error_page_is_reduced_to_its_words(open_wire, ask):
    page = "<html><style>p{color:red}</style><h1>Bad Gateway</h1>" + "<p>nginx</p>" * 900
    reason = ask(open_wire("openai").script({"status": 502, "body": page}).endpoint).reason
    assert "(HTTP 502): Bad Gateway nginx" in reason
    assert len(reason) < 600


def test_an_address_that_answers_with_a_web_page_gives_no_reply(wire, ask):
    page = {"status": 200, "body": "<h1>Welcome</h1>", "headers": {"Content-Type": "text/html"}}
    assert ask(wire.script(page).endpoint).kind == "transient"


def test_a_redirect_does_not_take_the_key_to_another_origin(wire, open_wire, ask):
    other = open_wire("compatible").stub
    other.reply_to = lambda path, headers, body: other.headers["any"].append(headers) or {"status": 500}
    ask(wire.script({"status": 307, "headers": {"Location": f"{other.url}/v1"}}).endpoint)
    assert len(wire.requests) == 1
    assert not any(KEY in str(headers) for headers in other.headers["any"])


def test_a_parameter_that_the_model_does_not_take_is_named(open_wire, ask):
    wire = open_wire("anthropic", parameters={"seed": 7})
    failure = ask(wire.endpoint)
    assert (failure.kind, wire.requests) == ("permanent", [])
    assert "seed" in failure.reason
    assert "litellm" not in failure.reason.lower()


def test_a_provider_that_litellm_does_not_know_fails_for_good(ask):
    failure = ask(Endpoint("opnai/gpt-4o"))
    assert failure.kind == "permanent"
    assert "opnai" in failure.reason


def test_a_call_can_be_stopped_in_mid_stream(open_wire, loop):
    wire = open_wire("openai").script(say("It was a dark night.", hold=threading.Event()))
    request = ModelRequest("boss", "any", "", (UserMessage("Hello.", 1),), ())
    task = loop.create_task(client.call(wire.endpoint, request, lambda *progress: task.cancel()))
    with pytest.raises(asyncio.CancelledError):
        loop.run_until_complete(task)
