import asyncio
import threading

import httpx2
import pytest

from agents_app.adapters.llm import failures, probe
from agents_app.adapters.llm.endpoints import Endpoint
from tests.support.provider_formats import capable
from tests.support.teams import calls, say, use

CALL = use("get_locker_code", locker="B7")
WEB_PAGE = {"status": 200, "body": "<h1>Welcome</h1>"}


def test_a_model_that_calls_the_tool_and_uses_its_result_passes(wire, loop):
    wire.stub.scripts[wire.model] = capable
    report = loop.run_until_complete(probe.run(wire.endpoint))
    assert (report.passed, report.problem, report.tokens, wire.stub.faults) == (3, "", 30, {})
    assert (report.cost is None) == (wire.model == "house-model")


@pytest.mark.parametrize(
    ("script", "passed", "problem", "advice"),
    [
        ([{"status": 401, "text": "Revoked."}], 0, "Revoked.", "Check the key"),
        ([{"status": 404}], 0, "no such model or address", "/v1"),
        ([{"status": 429, "text": "You exceeded your quota."}], 0, "quota", "credit"),
        ([{"status": 400, "text": "gemma does not support tools"}], 0, "gemma", "cannot use tools"),
        ([{"status": 400, "text": "Unsupported value: temperature"}], 0, "temperature", "Clear"),
        ([WEB_PAGE], 0, "nothing that reads as", "not of a web page"),
        ([say("", finish_reason="length")], 0, "ran out of tokens", "Longest reply"),
        ([say("It is 1234.")], 1, "without calling the tool", "drops them"),
        ([say('{"name": "get_locker_code"}')], 1, "as plain text", "--tool-call-parser"),
        ([use("open_locker", locker="B7")], 1, "does not fit", "Choose a model"),
        ([calls({"name": "get_locker_code", "raw_arguments": "{"})], 1, "does not fit", "Choose a model"),
        ([CALL, say("I cannot know.")], 2, "out of its answer", "chat template"),
        ([CALL, CALL], 2, "called the tool again", "chat template"),
    ],
)
def test_a_failure_is_explained_at_its_step(script, passed, problem, advice, open_wire, loop):
    report = loop.run_until_complete(probe.run(open_wire("compatible").script(*script).endpoint))
    assert [result for _, result in report.steps] == [*[True] * passed, False, None, None][:3]
    assert problem in report.problem
    assert advice in report.advice


@pytest.mark.parametrize(
    ("error", "advice"),
    [(TimeoutError(), "still be loading"), (httpx2.ConnectError("Refused"), "can reach it")],
)
def test_advice_follows_the_cause_and_not_the_words_of_our_own_message(error, advice):
    failure = failures.from_error(error, Endpoint("openai/model", "http://tools.credit.test/v1"))
    assert "tools.credit.test" in failure.reason
    assert advice in probe.advice_for(failure)


def test_a_test_does_not_wait_as_long_as_a_session_would(open_wire, loop, monkeypatch):
    monkeypatch.setattr(probe, "TIME_LIMIT", 0.1)
    wire = open_wire("compatible").script(say("Slowly.", hold=threading.Event()))
    assert "not over after 0.1 seconds" in loop.run_until_complete(probe.run(wire.endpoint)).problem


def test_a_model_that_answered_before_time_ran_out_is_called_slow_and_not_broken(
    open_wire, loop, monkeypatch
):
    deadlines, timeout = [], asyncio.timeout
    monkeypatch.setattr(
        asyncio, "timeout", lambda seconds: deadlines.append(timeout(seconds)) or deadlines[-1]
    )

    def script(body):
        if len(wire.requests) == 1:
            return CALL
        loop.call_soon_threadsafe(deadlines[0].reschedule, 0)
        return say("Slowly.", hold=threading.Event())

    wire = open_wire("compatible")
    wire.stub.scripts[wire.model] = script
    report = loop.run_until_complete(probe.run(wire.endpoint))
    assert (report.passed, report.advice) == (2, probe.TOO_SLOW)
