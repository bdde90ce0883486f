"""Which errors are worth waiting for, and for how long the provider asks."""

import json
import time
from email.utils import formatdate

import pytest

from tests.support.teams import say

OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def refusal(http_status, message, **fields):
    return {"status": http_status, "body": json.dumps({"error": {"message": message, **fields}})}


def gemini_quota(period, message=OVER_QUOTA):
    details = [{"violations": [{"quotaId": f"GenerateRequests{period}PerModel"}]}, {"retryDelay": "41s"}]
    return refusal(429, message, code=429, status="RESOURCE_EXHAUSTED", details=details)


def wrapped(status, raw):
    """OpenRouter's error around that of the provider which it called."""
    metadata = {"raw": json.dumps(raw), "provider_name": "Anthropic"}
    return {"error": {"code": status, "message": "Provider returned error", "metadata": metadata}}


@pytest.mark.parametrize("status", [429, 503, 529])
def test_a_busy_provider_is_worth_waiting_for(status, wire, ask):
    failure = ask(wire.script({"status": status, "headers": {"Retry-After": 17}}).endpoint)
    assert (failure.kind, failure.retry_after) == ("rate_limited", 17)


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("anthropic", OVERLOADED),
        ("gemini", {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Later."}}),
        ("gemini", {"error": {"code": 503, "status": "UNAVAILABLE", "message": "Later."}}),
        ("openai", {"error": {"code": "rate_limit_exceeded", "message": "Later."}}),
        ("responses", {"type": "error", "code": "rate_limit_exceeded", "message": "Later."}),
        ("compatible", {"error": {"code": 429, "message": "Later."}}),
        ("compatible", wrapped(502, OVERLOADED)),
    ],
)
def test_a_provider_may_say_that_it_is_busy_in_mid_stream(name, event, open_wire, ask):
    assert ask(open_wire(name).script(say("It was a dark", error=event)).endpoint).kind == "rate_limited"


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (refusal(429, "Too many tokens, please wait before trying again."), "rate_limited"),
        (refusal(429, "On tokens per min (TPM): Limit 30000, Used 29937, Requested 385."), "rate_limited"),
        (refusal(429, "This would exceed your rate limit of 30,000 input tokens a minute."), "rate_limited"),
        (refusal(500, "The engine is currently overloaded."), "rate_limited"),
        (refusal(400, json.dumps({"error": {"code": "RateLimitReached", "message": "No."}})), "rate_limited"),
        ({"status": 502, "body": json.dumps(wrapped(502, OVERLOADED))}, "rate_limited"),
        (gemini_quota("PerMinute"), "rate_limited"),
        (
            refusal(429, "Request too large on tokens per min (TPM): Limit 30000, Requested 31538."),
            "too_long",
        ),
        (refusal(413, "Request too large on tokens per minute (TPM): Limit 60, Requested 90."), "too_long"),
        (refusal(429, "Pay up.", type="insufficient_quota", code="insufficient_quota"), "permanent"),
        (refusal(429, OVER_QUOTA), "permanent"),
        (refusal(429, "Insufficient balance. Please recharge.", code="1113"), "permanent"),
        (refusal(429, "Your team has reached its monthly spending limit."), "permanent"),
        (refusal(429, "Rate limit exceeded: free-models-per-day."), "permanent"),
        (gemini_quota("PerDay"), "permanent"),
        (gemini_quota("PerMinute", "Quota exceeded for metric: free_tier_requests, limit: 0"), "permanent"),
        (refusal(400, "Failed to call a function.", code="tool_use_failed"), "transient"),
        (refusal(400, "Invalid schema for function 'set_rate_limit'."), "permanent"),
        (say("It was", error={"error": {"code": "insufficient_quota", "message": "Pay up."}}), "permanent"),
    ],
)
def test_an_error_is_classed_by_what_would_cure_it(reply, kind, open_wire, ask):
    assert ask(open_wire("compatible").script(reply).endpoint).kind == kind


def test_exhausted_credit_is_not_called_a_rate_limit(open_wire, ask):
    failure = ask(open_wire("openai").script(refusal(429, "Pay up.", code="insufficient_quota")).endpoint)
    assert failure.reason.endswith("has no credit or quota left for this key (HTTP 429): Pay up.")


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ({"headers": {"retry-after-ms": 1500, "Retry-After": 2}}, 1.5),
        ({"headers": {"x-ms-retry-after-ms": 250}}, 0.25),
        ({"headers": {"retry-after-ms": "nan", "Retry-After": "2.5"}}, 2.5),
        ({"headers": {"Retry-After": "soon"}}, None),
        ({"headers": {"Retry-After": "-1"}}, None),
        ({"text": "Please try again in 644ms."}, 0.644),
        ({"text": "Please try again in 1m26.4s."}, 86.4),
        ({"text": "Please retry after 6 seconds."}, 6),
        (gemini_quota("PerMinute"), 41),
    ],
)
def test_the_delay_is_read_wherever_the_provider_gives_it(reply, seconds, open_wire, ask):
    failure = ask(open_wire("openai").script({"status": 429, **reply}).endpoint)
    assert failure.retry_after == pytest.approx(seconds)


def test_the_delay_may_be_a_date(open_wire, ask):
    headers = {"Retry-After": formatdate(time.time() + 1000, usegmt=True)}
    assert (
        800
        < ask(open_wire("openai").script({"status": 503, "headers": headers}).endpoint).retry_after
        <= 1000
    )


@pytest.mark.parametrize("in_mid_stream", [False, True])
def test_the_cause_behind_openrouters_error_is_quoted_and_classed(in_mid_stream, open_wire, ask):
    cause = "prompt is too long: 210000 tokens > 200000 maximum"
    error = wrapped(400, {"type": "error", "error": {"type": "invalid_request_error", "message": cause}})
    reply = say("", error=error) if in_mid_stream else {"status": 400, "body": json.dumps(error)}
    failure = ask(open_wire("openrouter").script(reply).endpoint)
    assert failure.kind == "too_long"
    assert failure.reason.endswith(f"Provider returned error: {cause}.")
