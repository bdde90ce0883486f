"""The form of a history on the wire: its roles, and the reasoning that goes back with it."""

import json

import pytest
from openai.types.chat import ChatCompletionChunk
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from agents_app.adapters.llm import client
from agents_app.adapters.llm.history import ACKNOWLEDGEMENT
from agents_app.engine.effects import AnsweredCall, AssistantMessage, ModelRequest, UserMessage
from tests.adapters.llm.conftest import ACT
from tests.support.provider_anthropic import prompt_of
from tests.support.teams import DONE, agent, say, team, tool, transfer, use

SOLO = team(agent("boss", instruction="Help.", tools=["act"]), tools=[tool("act")], model="main")

GO, NOTE = UserMessage("Go.", 1), UserMessage("Mind the time.", 0)
SAID = AssistantMessage("A draft.", (), "", "", {}, 2)
ACTED = AssistantMessage("", (AnsweredCall("abcdefghi", "", "act", "{}", "ok", {}),), "", "", {}, 2)


@pytest.fixture
def send(loop):
    def send(wire, *messages):
        request = ModelRequest("boss", "any", "Be brief.", messages, (ACT,))
        return loop.run_until_complete(client.call(wire.endpoint, request, lambda *_: None))

    return send


def roles(request):
    return [message["role"] for message in request["messages"]]


def test_user_messages_in_a_row_become_one(open_wire, send):
    wire = open_wire("compatible").script(DONE)
    assert send(wire, GO, NOTE).text == "Done."
    assert wire.requests[0]["messages"][1:] == [{"role": "user", "content": "Go.\n\nMind the time."}]


def test_a_transfer_works_where_roles_must_alternate(open_wire, simulate):
    wire = open_wire("mistral").script(transfer("desk"), transfer("boss"), DONE)
    document = team(agent("boss", sub_agents=["desk"]), agent("desk"), model="main")
    assert simulate(document, {"main": wire}).say("Go.").replies == [("boss", "Done.")]


def test_two_replies_in_a_row_are_parted_and_the_earlier_request_stays_a_prefix(open_wire, simulate):
    wire = open_wire("compatible").script(say("One."), say("Two."), say("Three."))
    document = team(
        agent("again", kind="loop", max_iterations=3, sub_agents=["boss"]), agent("boss"), model="main"
    )
    simulate(document, {"main": wire}).say("Go.")
    _, second, third = (request["messages"] for request in wire.requests)
    assert (wire.stub.faults, third[: len(second)]) == ({}, second)


@pytest.mark.parametrize("name", ["openai", "responses", "anthropic", "gemini", "bedrock", "openrouter"])
def test_any_order_of_messages_is_taken_at_the_first_try(name, open_wire, send):
    wire = open_wire(name).script(DONE)
    assert send(wire, GO, NOTE, SAID, ACTED, NOTE, NOTE).text == "Done."
    assert len(wire.requests) == 1
    assert ACKNOWLEDGEMENT not in json.dumps(wire.requests)


def test_a_server_that_refuses_a_user_message_after_a_result_is_refused_only_once(open_wire, send):
    wire = open_wire("mistral").script(DONE, DONE)
    reply = send(wire, GO, ACTED, NOTE)
    assert roles(wire.requests[-1]) == ["system", "user", "assistant", "tool", "assistant", "user"]
    answered = AssistantMessage(reply.text, (), reply.provider, "", reply.private, 3)
    assert send(wire, GO, ACTED, NOTE, answered, GO).text == "Done."
    assert len(wire.stub.faults[wire.model]) == 1


def test_llama_cpp_refuses_such_a_history_as_an_error_of_its_own(open_wire, send):
    wire = open_wire("compatible").script({"status": 500, "text": "Conversation roles must alternate"}, DONE)
    assert send(wire, GO, ACTED, NOTE).text == "Done."


def test_a_template_without_a_system_role_gets_the_instruction_from_the_user(open_wire, send):
    wire = open_wire("compatible").script({"status": 400, "text": "System role not supported"}, DONE)
    assert send(wire, GO).text == "Done."
    assert wire.requests[-1]["messages"] == [{"role": "user", "content": "Be brief.\n\nGo."}]


@pytest.mark.parametrize(("messages", "tries"), [((GO,), 1), ((GO, ACTED, NOTE), 2)])
def test_the_same_history_is_not_sent_again(messages, tries, open_wire, send):
    wire = open_wire("compatible").script(*[{"status": 400, "text": "Bad role or reasoning."}] * 3)
    assert (send(wire, *messages).kind, len(wire.requests)) == ("permanent", tries)


@pytest.mark.parametrize("name", ["ollama", "groq"])
def test_reasoning_goes_back_in_the_field_that_it_came_in(name, open_wire, simulate):
    wire = open_wire(name).script({**use("act"), "reasoning": "First act."}, DONE)
    simulate(SOLO, {"main": wire}).say("Go.")
    assert (wire.requests[-1]["messages"][2]["reasoning"], wire.stub.faults) == ("First act.", {})


INTERLEAVED = {
    "parts": [
        {"reasoning": "One.", "text": "First this."},
        {"reasoning": "Two.", **use("act", n=1)},
        {"reasoning": "Three.", **use("act", n=2)},
    ]
}


@pytest.mark.parametrize("name", ["anthropic", "bedrock", "vertex_claude"])
def test_claudes_interleaved_thinking_goes_back_in_its_order(name, open_wire, simulate):
    wire = open_wire(name).script(INTERLEAVED, DONE)
    run = simulate(SOLO, {"main": wire}).say("Go.")
    assert (run.replies[-1], wire.stub.faults) == (("boss", "Done."), {})  # Each signature binds its place.
    assert all(thought in json.dumps(wire.requests[-1]) for thought in ["One.", "Two.", "Three."])


def test_claude_is_sent_each_result_once_after_interleaved_thinking(open_wire, simulate):
    wire = open_wire("anthropic").script(INTERLEAVED, DONE)
    simulate(SOLO, {"main": wire}).say("Go.")
    kinds = [block["type"] for block in prompt_of(wire.requests[-1])[-8:]]
    assert kinds == ["thinking", "text", *["thinking", "tool_use"] * 2, *["tool_result"] * 2]


@pytest.mark.parametrize("name", ["responses", "azure"])
def test_openais_interleaved_reasoning_goes_back_in_its_order(name, open_wire, simulate):
    wire = open_wire(name).script(INTERLEAVED, DONE)
    simulate(SOLO, {"main": wire}).say("Go.")
    kinds = [item["type"] for item in wire.requests[-1]["input"][-8:-2]]
    assert (kinds, wire.stub.faults) == (["reasoning", "message", *["reasoning", "function_call"] * 2], {})


def test_commentary_is_not_fused_into_the_final_answer(open_wire, ask):
    parts = [say("Let me check.", phase="commentary"), say('{"sky": "clear"}', phase="final_answer")]
    reply = ask(open_wire("responses").script({"parts": parts}).endpoint)
    assert (reply.text, reply.reasoning) == ('{"sky": "clear"}', "Let me check.")


def test_each_message_goes_back_with_its_phase(open_wire, simulate):
    looking = {**use("act"), "text": "Looking.", "phase": "commentary"}
    wire = open_wire("responses").script(looking, say("Clear.", phase="final_answer"), DONE)
    run = simulate(SOLO, {"main": wire}).say("Go.").say("Thanks.")
    assert [text for _, text in run.replies] == ["Looking.", "Clear.", "Done."]
    replies = [item for item in wire.requests[-1]["input"] if item.get("role") == "assistant"]
    assert [item["phase"] for item in replies] == ["commentary", "final_answer"]


def test_fields_of_the_responses_api_stay_out_of_chat_completions(open_wire, send):
    wire = open_wire("openai").script(DONE)
    private = {"phase": "final_answer", "reasoning_items": [{"id": "rs_1", "encrypted_content": "x"}]}
    assert send(wire, GO, AssistantMessage("Hi.", (), wire.endpoint.provider, "Hm.", private, 2), GO).text
    assert wire.stub.faults == {}


def test_a_gateway_is_told_that_tools_are_not_strict(open_wire, ask):
    wire = open_wire("compatible").script(DONE)
    ask(wire.endpoint)
    assert wire.requests[0]["tools"][0]["function"]["strict"] is False


def test_a_refused_signature_is_cured_through_openrouter_too(open_wire, simulate):
    raw = json.dumps({"error": {"type": "invalid_request_error", "message": "Invalid `signature` in block"}})
    error = {"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}}}
    signed = {"reasoning_details": [{"type": "reasoning.text", "text": "Hm.", "signature": "void"}]}
    refusals = [{"status": 400, "body": json.dumps(error)}, say("", error=error)]
    for refusal in refusals:
        wire = open_wire("openrouter").script({"deltas": [signed, {"content": "Yes."}]}, refusal, DONE)
        assert simulate(SOLO, {"main": wire}).say("One.").say("Two.").replies[-1] == ("boss", "Done.")
        assert "void" not in json.dumps(wire.requests[-1])


@pytest.mark.parametrize(
    ("name", "event_type"), [("openai", ChatCompletionChunk), ("responses", ResponseStreamEvent)]
)
def test_the_stubs_of_openai_send_what_its_sdk_declares(name, event_type, open_wire):
    body = {"model": "any", "stream_options": {"include_usage": True}}
    content, ending = open_wire(name).stub.events(
        body, {**use("act", n=1), "text": "Hi.", "reasoning": "Hm."}
    )
    events = [event for event in content + ending if event != "[DONE]"]
    assert len(TypeAdapter(list[event_type]).validate_python(events)) > 5
