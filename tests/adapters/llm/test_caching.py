"""Claude's prompt cache, and what cached tokens cost."""

import json

import pytest

from agents_app.adapters.llm import private
from agents_app.adapters.llm.endpoints import Price
from agents_app.engine.log.events import ModelReplied
from tests.support.teams import DONE, agent, call, calls, say, team, tool, use

WORDY = team(agent("boss", instruction="Help well. " * 500, tools=["act"]), tools=[tool("act")], model="main")
CLAUDES = ["anthropic", "bedrock", "vertex_claude"]
MIXED = {
    "input_tokens": 100,
    "cache_read_input_tokens": 700,
    "cache_creation_input_tokens": 200,
    "output_tokens": 5,
}
TOTALS = {"prompt_tokens": 1000, "completion_tokens": 5, "total_tokens": 1005}


@pytest.mark.parametrize("name", CLAUDES)
def test_each_call_reads_all_of_the_one_before_from_the_cache(name, open_wire, simulate):
    many = calls(*(call("act", n=n) for n in range(12)))  # More blocks than Claude looks back over.
    replies = [use("act"), many, say("Yes."), DONE]
    wire = open_wire(name).script(*({**reply, "reasoning": "Hm."} for reply in replies))
    run = simulate(WORDY, {"main": wire}).say("Go.").say("Thanks.")
    used = [entry.event.usage for entry in run.log if isinstance(entry.event, ModelReplied)]
    assert wire.stub.faults == {}
    assert [usage.cached_tokens for usage in used] == [0, *(usage.input_tokens for usage in used[:3])]


def test_a_new_session_reads_the_instruction_from_the_cache(open_wire, simulate):
    wire = open_wire("anthropic").script(DONE, DONE)
    simulate(WORDY, {"main": wire}).say("Go.")
    assert simulate(WORDY, {"main": wire}).say("Something else.").state.usage.cached_tokens > 1000


@pytest.mark.parametrize(("model", "marks"), [("anthropic/claude-sonnet-4.5", 3), ("google/gemini-3-pro", 0)])
def test_openrouter_is_sent_cache_marks_for_claude_alone(model, marks, open_wire, simulate):
    wire = open_wire("openrouter", model=f"openrouter/{model}").script(use("act"), DONE)
    simulate(WORDY, {"main": wire}).say("Go.")
    parts = [m["content"][-1] for m in wire.requests[-1]["messages"] if isinstance(m.get("content"), list)]
    assert sum("cache_control" in part for part in parts) == marks
    assert json.dumps(wire.requests[-1]).count("cache_control") == marks


@pytest.mark.parametrize("name", CLAUDES)
def test_reads_cost_a_tenth_and_writes_a_quarter_more_at_listed_prices(name, open_wire, ask):
    plain = {"input_tokens": 100 + 70 + 250, "output_tokens": 5}
    wire = open_wire(name).script(say("Yes.", usage=MIXED), say("Yes.", usage=plain))
    reply, same_cost = ask(wire.endpoint), ask(wire.endpoint).usage.cost
    assert (reply.usage.input_tokens, reply.usage.cached_tokens) == (1000, 700)
    assert reply.private[private.CACHE_WRITE_TOKENS] == 200
    assert reply.usage.cost == pytest.approx(same_cost)
    assert same_cost > 0


@pytest.mark.parametrize(
    ("model", "price", "input_cost"),
    [
        ("claude-sonnet-4-5", Price(2, 10, cache_read=1, cache_write=4), 200 + 700 + 800),
        ("claude-sonnet-4-5", Price(2, 10, cache_read=0, cache_write=0), 200),
        ("claude-sonnet-4-5", Price(2, 10), 200 + 140 + 500),
        ("claude-sonnet-latest", Price(2, 10, cache_read=1), 200 + 700 + 500),
        ("house-model", Price(2, 10), 2000),
    ],
)
def test_a_connections_own_prices_cover_the_cache(model, price, input_cost, open_wire, ask):
    wire = open_wire("anthropic", model=f"anthropic/{model}", price=price, parameters={})
    wire.stub.scripts["*"] = [say("Yes.", usage=MIXED)]
    assert ask(wire.endpoint).usage.cost == pytest.approx((input_cost + 50) / 1e6)


def test_openrouters_cache_writes_are_counted(open_wire, ask):
    usage = TOTALS | {"prompt_tokens_details": {"cached_tokens": 700, "cache_write_tokens": 200}}
    wire = open_wire("openrouter", price=Price(2, 10, 1, 4)).script(say("Yes.", usage=usage))
    assert ask(wire.endpoint).usage.cost == pytest.approx((200 + 700 + 800 + 50) / 1e6)


@pytest.mark.parametrize(
    ("name", "usage"),
    [
        ("gemini", {"cachedContentTokenCount": 8}),
        ("responses", {"input_tokens_details": {"cached_tokens": 8}}),
    ],
)
def test_caches_that_need_no_mark_are_counted_and_cost_less(name, usage, open_wire, ask):
    wire = open_wire(name).script(say("Yes.", usage=usage), DONE)
    cached, plain = ask(wire.endpoint).usage, ask(wire.endpoint).usage
    assert (cached.cached_tokens, 0 < cached.cost < plain.cost) == (8, True)


@pytest.mark.parametrize(
    ("fee", "is_byok", "cost"), [(0.05, True, 1.05), (0, True, 1), (1, False, 1), (0.9, False, 0.9)]
)
def test_with_the_users_own_key_openrouters_cost_is_only_its_fee(fee, is_byok, cost, open_wire, ask):
    usage = TOTALS | {"cost": fee, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 1}}
    assert ask(open_wire("openrouter").script(say("Yes.", usage=usage)).endpoint).usage.cost == pytest.approx(
        cost
    )
