"""Most of a stream is read beneath LiteLLM. That must give what LiteLLM's documented iteration gives."""

import itertools
from dataclasses import replace

import pytest

from agents_app.adapters.llm import library, streams
from agents_app.engine.effects import ModelFailure, ModelReply
from tests.support.provider import USAGE
from tests.support.provider_formats import DIALECTS, FORMATS, only_litellm
from tests.support.teams import call, calls, say

TEXT = "Order 1042 left the warehouse on Monday, 你好, and should arrive within three days."
THOUGHT = "The customer wants to know where the order is, so look it up first."
CALLS = calls(call("act", city="Saint-Rémy-de-Provence"), call("act"), call("act", city="Oslo"))
REPLIES = {
    "text": say(TEXT, chunks=30),
    "reasoning and text": say(TEXT, reasoning=THOUGHT),
    "reasoning in tags": say(f"<think>{THOUGHT}</think>{TEXT}", chunks=40),
    "reasoning, text and calls": {**CALLS, "text": TEXT, "reasoning": THOUGHT},
    "reasoning between calls": {"parts": [{**CALLS, "reasoning": THOUGHT}, say(TEXT, reasoning=TEXT)]},
    "repeats": say("=" * 20 + TEXT + " " * 20, chunks=120),
    "a field that is not standard, half way": {
        "deltas": [{"content": "One"}, {"content": " two", "audio": {"id": "a"}}, {"content": " three"}]
    },
    "a call that repeats a piece": {
        "deltas": [
            {"tool_calls": [{"index": 0, "id": "c", "function": {"name": "act", "arguments": '{"city": "'}}]},
            *({"tool_calls": [{"index": 0, "function": {"arguments": each}}]} for each in [*"Aarrhus", '"}']),
        ]
    },
    "nothing": say(""),
    "too long": say(TEXT, finish_reason="length"),
    "a dropped connection": say(TEXT, chunks=30, cut=True),
    "an early end": say(TEXT, reasoning=THOUGHT, cut="cleanly"),
    "an error half way": say(TEXT, chunks=30, error="The server is overloaded."),
    "an error at once": {"status": 503, "text": "Come back later."},
}
# LiteLLM reads these formats into objects of its own before Retinue can see them.
THROUGH_LITELLM = {"responses", "azure", "bedrock"}


@pytest.fixture
def through_litellm(monkeypatch):
    """Counts the chunks that LiteLLM's wrapper builds."""
    library.start_loading().result()
    from litellm import CustomStreamWrapper

    seen, create = [], CustomStreamWrapper.chunk_creator
    monkeypatch.setattr(
        CustomStreamWrapper, "chunk_creator", lambda self, chunk: seen.append(chunk) or create(self, chunk)
    )
    return seen


def outcome_and_progress(ask, wire, reply):
    wire.stub._numbers = itertools.count(1)  # so that both runs get the same ids and signatures
    shown = []
    outcome = ask(wire.script(reply).endpoint, lambda *progress: shown.append(progress))
    if isinstance(outcome, ModelReply) and "gemini" in wire.model:  # LiteLLM makes up its calls' ids.
        outcome = replace(outcome, calls=tuple(replace(each, id="") for each in outcome.calls))
    return outcome, shown


@pytest.mark.parametrize("name", FORMATS | DIALECTS)
def test_both_ways_of_reading_give_the_same_outcome_and_progress(name, open_wire, ask):
    wire = open_wire(name)
    direct = {case: outcome_and_progress(ask, wire, reply) for case, reply in REPLIES.items()}
    with only_litellm():
        assert direct == {case: outcome_and_progress(ask, wire, reply) for case, reply in REPLIES.items()}
    assert direct["text"][0].text == TEXT
    assert direct["text"][0].usage.output_tokens == 5
    assert isinstance(direct["a dropped connection"][0], ModelFailure)


def chunk(text="", reason=None, **fields):
    delta = {"role": "assistant", "content": text}
    return {"id": "chat-1", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}], **fields}


@pytest.mark.parametrize(
    ("events", "text_or_code"),
    [
        pytest.param([chunk("a"), chunk("", "stop"), "[DONE]"], "a", id="no usage"),
        pytest.param([chunk("a"), chunk("", "stop", usage=USAGE)], "a", id="no end mark"),
        pytest.param([chunk("a"), chunk("b", "stop", usage=USAGE), "[DONE]"], "ab", id="text in the ending"),
        pytest.param(
            [chunk("a", usage=USAGE), chunk("b", usage=USAGE), chunk("", "stop", usage=USAGE), "[DONE]"],
            "ab",
            id="usage throughout",
        ),
        pytest.param([chunk()], "cut_off", id="an end before the first word"),
    ],
)
def test_both_ways_of_reading_agree_on_an_unusual_ending(events, text_or_code, open_wire, ask):
    wire = open_wire("compatible")
    direct = ask(wire.script({"events": events}).endpoint)
    with only_litellm():
        assert direct == ask(wire.script({"events": events}).endpoint)
    assert (direct.text if isinstance(direct, ModelReply) else direct.code) == text_or_code


@pytest.mark.parametrize(
    ("model", "served"),
    [
        ("gpt-4o-mini", "gpt-4o-mini-2024-07-18"),
        ("gpt-4o", "gpt-4o-2024-05-13"),  # This snapshot costs more than the alias.
        ("gpt-4.1", "a-name-of-our-own"),
        ("a-name-of-our-own", "gpt-4.1"),
        ("ft:gpt-4o-mini-2024-07-18:shop::a1b2", "ft:gpt-4o-mini-2024-07-18:shop::a1b2"),
        ("claude-sonnet-4-5", "claude-sonnet-4-5"),
        ("a-name-of-our-own", "deepseek/deepseek-chat"),
        ("a-name-of-our-own", "/models/tiny.gguf"),
    ],
)
def test_both_ways_of_reading_give_the_same_price(model, served, open_wire, ask):
    wire = open_wire("compatible", model=f"openai/{model}")
    events, fields = wire.stub.events, {}

    def as_served(body, reply):
        content, [*ending, mark] = events(body, reply)
        return [each | fields for each in content], [*(each | fields for each in ending), mark]

    wire.stub.events = as_served
    plain = {"prompt_tokens": 300_000, "completion_tokens": 900}
    details = {
        "prompt_tokens_details": {"cached_tokens": 200_000, "audio_tokens": None},
        "completion_tokens_details": {"reasoning_tokens": 400},
    }
    for tier, usage in itertools.product([None, "priority", "flex"], [plain, plain | details]):
        fields.update(model=served, service_tier=tier)
        direct = ask(wire.script(say(TEXT, usage=usage)).endpoint).usage
        with only_litellm():
            assert direct == ask(wire.script(say(TEXT, usage=usage)).endpoint).usage
        assert direct.cost or "gpt" not in model


@pytest.mark.parametrize("name", sorted(set(FORMATS | DIALECTS) - THROUGH_LITELLM))
def test_a_longer_text_costs_litellm_nothing_more(name, open_wire, ask, through_litellm):
    counts = []
    for chunks in (5, 50):
        assert ask(open_wire(name).script(say(TEXT * 3, chunks=chunks)).endpoint).text == TEXT * 3
        counts.append(len(through_litellm))
        through_litellm.clear()
    assert counts[0] == counts[1]
    assert (counts[0] == 0) == (FORMATS | DIALECTS)[name][1].startswith("openai/")


def test_a_stream_whose_insides_are_unknown_is_read_the_documented_way(
    wire, ask, monkeypatch, through_litellm
):
    monkeypatch.setattr(streams.Stream, "read", streams.Stream._read_through)
    reply = ask(wire.script({**CALLS, "text": TEXT, "chunks": 20}).endpoint)
    assert (reply.text, len(reply.calls), reply.usage.output_tokens) == (TEXT, 3, 5)


def test_text_that_litellm_changes_keeps_going_through_it(open_wire, ask, monkeypatch):
    library.start_loading().result()
    from litellm import CustomStreamWrapper

    create = CustomStreamWrapper.chunk_creator

    def shout(self, chunk):
        for choice in chunk.choices:
            choice.delta.content = choice.delta.content and choice.delta.content.upper()
        return create(self, chunk)

    monkeypatch.setattr(CustomStreamWrapper, "chunk_creator", shout)
    monkeypatch.setattr(library, "can_price", lambda _: False)
    assert ask(open_wire("compatible").script(say("abcdefgh", chunks=8)).endpoint).text == "ABCDEFGH"


def test_a_model_that_is_stuck_fails_but_one_that_often_repeats_a_piece_does_not(open_wire, ask):
    def reply_with(pieces):
        deltas = [{"content": piece} for piece in pieces]
        return ask(open_wire("compatible").script({"deltas": deltas}).endpoint)

    assert "repeating" in reply_with(["Go", " on", *[" and on"] * 1100]).reason
    assert reply_with(["x", "---", "---", "y"] * 1100).text == "x------y" * 1100


def test_litellm_does_not_search_a_history_for_what_it_never_has(open_wire, ask, monkeypatch):
    litellm, skipped = library.start_loading().result(), set()
    names = {
        litellm.utils: "messages_without_foreign_thought_signatures",
        litellm.main: "_history_without_unanswered_tool_search_calls",
    }
    for module, name in names.items():
        assert getattr(module, name) is library._no_change
        monkeypatch.setattr(module, name, lambda *_, name=name, **__: skipped.add(name))
    assert ask(open_wire("openai").script(say(TEXT)).endpoint).text == TEXT
    assert skipped == set(names.values())


def test_litellm_prices_a_call_once(open_wire, ask, monkeypatch):
    library.start_loading().result()
    from litellm.litellm_core_utils.litellm_logging import Logging

    priced, price = [], Logging.response_cost_calculator

    def counted(self, result, **options):
        priced.append(result)
        return price(self, result, **options)

    monkeypatch.setattr(Logging, "response_cost_calculator", counted)
    assert ask(open_wire("openai").script(say(TEXT)).endpoint).usage.cost > 0
    assert len(priced) == 1
