"""What one call gives back when the provider answers."""

import json
from dataclasses import replace

import pytest

from agents_app.adapters.llm import client, private
from agents_app.adapters.llm.endpoints import Price
from agents_app.engine.effects import Usage
from tests.support.provider_formats import KEY
from tests.support.teams import DONE, call, calls, say, use


def made(reply):
    return [(each.name, json.loads(each.arguments)) for each in reply.calls]


def test_text_is_reported_as_it_arrives(wire, ask):
    seen = []
    reply = ask(wire.script(say("Clear skies.")).endpoint, lambda text, reasoning: seen.append(text))
    assert seen == ["Cle", "Clear ", "Clear ski", "Clear skies."]
    assert (reply.text, reply.truncated) == ("Clear skies.", False)


@pytest.mark.parametrize("name", ["responses", "anthropic", "gemini", "deepseek", "compatible"])
def test_reasoning_is_kept_apart_from_the_answer(name, open_wire, ask):
    reply = ask(open_wire(name).script(say("Yes.", reasoning="Let me think.")).endpoint)
    assert (reply.reasoning, reply.text) == ("Let me think.", "Yes.")


def test_a_reply_names_the_model_that_made_it(wire, ask):
    assert ask(wire.script(DONE).endpoint).private[private.MODEL] == wire.endpoint.model


def test_the_key_is_sent_in_a_header(wire, ask):
    ask(wire.script(DONE).endpoint)
    assert any(KEY in value for value in wire.stub.headers[wire.model][0].values())


def test_a_reply_that_ended_for_length_says_so(wire, ask):
    assert ask(wire.script(say("It was a dark and", finish_reason="length")).endpoint).truncated


def test_a_call_in_a_reply_that_ended_for_length_is_marked_too(wire, ask):
    assert ask(wire.script(calls(call("act", city="Os"), finish_reason="length")).endpoint).truncated


def test_an_empty_reply_is_left_for_the_engine_to_judge(wire, ask):
    reply = ask(wire.script(say("")).endpoint)
    assert (reply.text, reply.calls) == ("", ())


def test_two_equal_calls_and_one_without_arguments_stay_three(wire, ask):
    reply = ask(wire.script(calls(call("act", n=1), call("act", n=1), call("act"))).endpoint)
    assert made(reply) == [("act", {"n": 1}), ("act", {"n": 1}), ("act", {})]
    assert len({each.id for each in reply.calls}) == 3


@pytest.mark.parametrize("quirk", [{"index": 0}, {"id": None}, {"id": None, "index": 0}, {"id": "same"}])
def test_calls_stay_apart_whatever_their_ids_and_indexes(quirk, open_wire, ask):
    wire = open_wire("compatible").script(calls(call("act", n=1) | quirk, call("act", n=2) | quirk))
    assert made(ask(wire.endpoint)) == [("act", {"n": 1}), ("act", {"n": 2})]


def test_broken_arguments_are_kept_as_they_came(open_wire, ask):
    wire = open_wire("compatible").script(calls({"name": "act", "raw_arguments": '{"city": "Os'}))
    assert ask(wire.endpoint).calls[0].arguments == '{"city": "Os'


def test_text_that_no_database_holds_is_cleaned(open_wire, ask):
    wire = open_wire("compatible").script(say("a\x00b\ud83d\ude00c\ud83d", chunks=7))
    assert ask(wire.endpoint).text == "ab😀c\ufffd"


def test_a_long_run_of_equal_pieces_is_not_taken_for_a_loop(open_wire, ask):
    wire = open_wire("compatible").script(say("----" * 150, chunks=150))
    assert ask(wire.endpoint).text == "----" * 150


@pytest.mark.parametrize("name", ["openai", "responses", "anthropic", "gemini", "deepseek"])
def test_cost_comes_from_litellms_prices(name, open_wire, ask):
    wire = open_wire(name).script(use("act", city="Oslo"))
    usage = ask(wire.endpoint).usage
    from litellm import model_cost  # Only once the adapter has imported it with its settings.

    price = model_cost.get(wire.endpoint.model) or model_cost[wire.model]
    expected = 10 * price["input_cost_per_token"] + 5 * price["output_cost_per_token"]
    assert usage == Usage(10, 5, 0, pytest.approx(expected))
    assert usage.cost > 0


def test_a_reply_that_never_ends_is_ended_for_length(open_wire, ask, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_LENGTH", 100)
    reply = ask(open_wire("compatible").script(say("and so on " * 100, chunks=100)).endpoint)
    assert (reply.truncated, len(reply.text)) == (True, 110)


def test_an_unknown_price_is_not_zero(open_wire, ask):
    assert ask(open_wire("compatible").script(DONE).endpoint).usage == Usage(10, 5, 0, None)


@pytest.mark.parametrize(("price", "cost"), [(Price(2, 10), 70e-6), (Price(0, 0), 0)])
def test_a_connections_own_price_wins(price, cost, open_wire, ask):
    assert ask(open_wire("openai", price=price).script(DONE).endpoint).usage.cost == pytest.approx(cost)


def test_usage_that_is_not_reported_is_not_guessed(open_wire, ask):
    reply = ask(open_wire("openai").script(say("Hello.", usage=None)).endpoint)
    assert (reply.text, reply.usage) == ("Hello.", None)


TOTALS = {"prompt_tokens": 1000, "completion_tokens": 5, "total_tokens": 1005}


@pytest.mark.parametrize(
    ("name", "usage"),
    [
        ("openai", TOTALS | {"prompt_tokens_details": {"cached_tokens": 800}}),
        ("deepseek", TOTALS | {"prompt_cache_hit_tokens": 800, "prompt_cache_miss_tokens": 200}),
        ("anthropic", {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 5}),
    ],
)
def test_cached_tokens_are_counted_apart_and_cost_less(name, usage, open_wire, ask):
    plain = {"input_tokens": 1000, "output_tokens": 5} if name == "anthropic" else TOTALS
    wire = open_wire(name).script(say("Yes.", usage=usage), say("Yes.", usage=plain))
    cached, uncached = ask(wire.endpoint).usage, ask(wire.endpoint).usage
    assert replace(cached, cost=None) == Usage(1000, 5, 800)
    assert 0 < cached.cost < uncached.cost


def test_parameters_reach_the_provider(open_wire, ask):
    parameters = {"temperature": 0, "top_p": 0.5, "max_tokens": 99, "seed": 7, "reasoning_effort": "high"}
    wire = open_wire("compatible", parameters=parameters).script(DONE)
    ask(wire.endpoint)
    assert parameters.items() <= wire.requests[0].items()


def test_a_call_whose_every_piece_repeats_its_id_and_name_stays_one(open_wire, ask):
    pieces = [{"name": "act", "arguments": text} for text in ['{"place": ', '{"n": 1}', "}"]]
    deltas = [{"tool_calls": [{"index": 0, "id": "c1", "function": piece}]} for piece in pieces]
    assert made(ask(open_wire("compatible").script({"deltas": deltas}).endpoint)) == [
        ("act", {"place": {"n": 1}})
    ]


@pytest.mark.parametrize(("second", "count"), [('{"n": 2}', 2), ('{"n": 1}', 1), ("", 1)])
def test_whole_calls_that_share_an_id_and_an_index_stay_apart_if_they_differ(second, count, open_wire, ask):
    pieces = [{"name": "act", "arguments": text} for text in ['{"n": 1}', second]]
    deltas = [{"tool_calls": [{"index": 0, "id": "c1", "function": piece}]} for piece in pieces]
    assert len(ask(open_wire("compatible").script({"deltas": deltas}).endpoint).calls) == count
