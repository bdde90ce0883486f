"""The engine and LiteLLM together, against stubs that refuse what their providers refuse."""

import json
from itertools import permutations

import pytest

from agents_app.engine.effects import ModelTraits
from tests.support.teams import DONE, agent, call, calls, say, schema, team, tool, transfer, use

THINKERS = ["responses", "anthropic", "gemini", "deepseek", "compatible"]

WEATHER = tool("weather", schema(city="string"), result={"天气": "晴"})
SOLO = team(agent("boss", instruction="Help.", tools=["weather"]), tools=[WEATHER], model="main")

PLACE = {"type": "object", "properties": {"name": {"type": "string"}, "near": {"$ref": "#/$defs/place"}}}
AWKWARD_SCHEMAS = {
    "nothing": {"type": "object"},
    "open_list": schema(rows={"type": "array"}),
    "map": schema(counts={"type": "object", "additionalProperties": {"type": "integer"}}),
    "nullable": schema(note={"type": ["string", "null"]}),
    "numbers": schema(size={"enum": [1, 2, 3]}, kind={"const": "box"}),
    "recursive": {**schema(place={"$ref": "#/$defs/place"}), "$defs": {"place": PLACE}},
    "either": {"type": "object", "oneOf": [schema(city="string"), schema(zip="integer")]},
    "named_like_keywords": schema(type="string", items="string", properties="string"),
    "strict": {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema(a="string")},
    "3d-print": schema(),
}


def thinking(thought, reply):
    return {**reply, "reasoning": thought}


def marks_of(wire, request=-1):
    """The opaque values in which a provider takes its reasoning back."""
    names = {"signature", "thoughtSignature", "encrypted_content", "reasoning_content"}
    found = []

    def collect(fields):
        found.extend(value for name, value in fields.items() if name in names and value.strip())
        return fields

    json.loads(json.dumps(wire.requests[request]), object_hook=collect)
    return found


def test_tools_are_used_over_several_turns(wire, simulate):
    both = calls(call("weather", city="Oslo"), call("weather", city="苏州"), text="Looking.")
    wire.script(
        thinking("Two cities.", both),
        thinking("One more.", use("weather", city="Rome")),
        thinking("Enough.", say("All clear.")),
        thinking("Again.", use("weather", city="Lima")),
        DONE,
    )
    run = simulate(SOLO, {"main": wire}).say("How is it?").say("And Lima?")
    assert wire.stub.faults == {}
    assert [text for _, text in run.replies] == ["Looking.", "All clear.", "Done."]
    assert [each["city"] for each in run.tool_runs["weather"]] == ["Oslo", "苏州", "Rome", "Lima"]
    assert json.dumps(wire.requests[-1], ensure_ascii=False).count("晴") == 4


@pytest.mark.parametrize("name", THINKERS)
def test_reasoning_goes_back_to_its_provider_even_after_a_restart(name, open_wire, simulate):
    wire = open_wire(name).script(
        thinking("First.", use("weather", city="Oslo")),
        thinking("Second.", use("weather", city="Rome")),
        DONE,
    )
    run = simulate(SOLO, {"main": wire}).send("Go.").perform().perform().crash().run()
    assert (run.status, wire.stub.faults) == ("idle", {})
    assert len(set(marks_of(wire))) == 2


@pytest.mark.parametrize(("first", "second"), list(permutations(["openai", *THINKERS[:-1]], 2)))
def test_agents_on_two_providers_share_a_conversation_but_no_reasoning(first, second, open_wire, simulate):
    boss = open_wire(first).script(
        thinking("Boss muses.", use("weather", city="Oslo")), thinking("Boss muses.", transfer("desk")), DONE
    )
    desk = open_wire(second).script(
        thinking("Desk muses.", use("weather", city="Rome")),
        thinking("Desk muses.", say("Sunny.")),
        thinking("Desk muses.", transfer("boss")),
    )
    document = team(
        agent("boss", model="one", tools=["weather"], sub_agents=["desk"]),
        agent("desk", model="two", tools=["weather"]),
        tools=[WEATHER],
    )
    run = simulate(document, {"one": boss, "two": desk}).say("Go.").say("Back, please.")
    assert boss.stub.faults == desk.stub.faults == {}
    assert run.replies == [("desk", "Sunny."), ("boss", "Done.")]
    for own, other, thought in [(boss, desk, "Boss muses."), (desk, boss, "Desk muses.")]:
        assert not [mark for mark in [thought, *marks_of(own)] if mark in json.dumps(other.requests)]


@pytest.mark.parametrize(("first", "second"), list(permutations(["openai", *THINKERS[:-1]], 2)))
def test_a_tool_loop_goes_to_a_fallback_and_back_without_its_reasoning(first, second, open_wire, simulate):
    main = open_wire(first).script(
        thinking("Main muses.", use("weather", city="Oslo")), {"status": 402}, DONE
    )
    spare = open_wire(second).script(thinking("Spare muses.", use("weather", city="Rome")))
    wires, traits = {"main": main, "spare": spare}, {"main": ModelTraits(fallback="spare")}
    run = simulate(SOLO, wires, models=traits).say("Go.")
    assert (run.replies, len(run.tool_runs["weather"]), spare.stub.faults) == ([("boss", "Done.")], 2, {})
    assert not [mark for mark in ["Main muses.", *marks_of(main, 1)] if mark in json.dumps(spare.requests)]
    assert "Spare muses." not in json.dumps(main.requests)
    # Anthropic will not go on thinking in a loop that another model continued, so it is asked again without.
    assert len(main.stub.faults.get(main.model, [])) == (first == "anthropic")


def test_two_servers_of_one_format_are_two_providers(open_wire, simulate):
    wires = {"main": open_wire("compatible").script(thinking("A private thought.", say("Hello.")))}
    run = simulate(SOLO, wires).say("Hello.")
    wires["main"] = moved = open_wire("compatible").script(DONE)
    assert run.say("Again.").status == "idle"
    assert "A private thought." not in json.dumps(moved.requests)


def test_reasoning_whose_signature_has_become_void_is_left_out_from_then_on(open_wire, simulate):
    wire = open_wire("anthropic").script(*(thinking(f"Thought {n}.", say("Yes.")) for n in range(3)))
    run = simulate(SOLO, {"main": wire}).say("One.")
    wire.stub.account = "another"
    run.say("Two.").say("Three.")
    assert len(run.replies) == 3
    assert len(wire.stub.faults[wire.model]) == 1
    last = json.dumps(wire.requests[-1])
    assert "Thought 0." not in last
    assert "Thought 1." in last


def test_redacted_thinking_goes_back_as_it_came(open_wire, simulate):
    wire = open_wire("anthropic").script({**use("weather", city="Oslo"), "redacted": "opaque-bytes"}, DONE)
    assert simulate(SOLO, {"main": wire}).say("Go.").status == "idle"
    assert wire.requests[-1]["messages"][1]["content"][0] == {
        "type": "redacted_thinking",
        "data": "opaque-bytes",
    }


def test_awkward_tool_schemas_are_accepted(wire, simulate):
    tools = [tool(name, parameters) for name, parameters in AWKWARD_SCHEMAS.items()]
    document = team(agent("boss", tools=list(AWKWARD_SCHEMAS)), tools=tools, model="main")
    run = simulate(document, {"main": wire.script(DONE)}).say("Go.")
    assert (run.status, wire.stub.faults) == ("idle", {})
    assert all(word in json.dumps(wire.requests[0]["tools"]) for word in [*AWKWARD_SCHEMAS, "zip", "near"])


def test_a_tool_that_gemini_knows_by_another_name_still_runs(open_wire, simulate):
    wire = open_wire("gemini").script(use("_3d-print"), DONE)
    document = team(agent("boss", tools=["3d-print"]), tools=[tool("3d-print")], model="main")
    run = simulate(document, {"main": wire}).say("Go.")
    assert (run.status, run.tool_runs["3d-print"]) == ("idle", [{}])


@pytest.mark.parametrize("mode", ["single_turn", "task"])
def test_an_output_schema_works_beside_tools(mode, wire, simulate):
    def answer(value):
        return use("finish_task", sky=value) if mode == "task" else say(json.dumps({"sky": value}))

    aide = agent("aide", mode, tools=["weather"], output_schema=schema(sky="string"), output_key="report")
    document = team(agent("boss", sub_agents=["aide"]), aide, tools=[WEATHER], model="main")
    replies = [use("aide", request="Oslo?"), use("weather", city="Oslo"), answer([]), answer("clear"), DONE]
    run = simulate(document, {"main": wire.script(*(thinking("Hm.", each) for each in replies))}).say("Go.")
    assert (run.status, wire.stub.faults) == ("idle", {})
    assert run.state.values["report"] == {"sky": "clear"}
    assert "sky" in json.dumps(wire.requests[1])


@pytest.mark.parametrize("name", ["openai", "anthropic", "gemini", "deepseek"])
def test_a_history_with_a_made_up_tool_is_accepted_though_the_agent_has_no_tools(name, open_wire, simulate):
    wire = open_wire(name).script(use("web.search", query="x"), DONE)
    run = simulate(team(agent("boss"), model="main"), {"main": wire}).say("Go.")
    assert (run.replies, wire.stub.faults) == ([("boss", "Done.")], {})


def one_call(**fields):
    function = {"name": "weather", "arguments": '{"city": "Oslo"}'}
    return {"tool_calls": [{"index": 0, "id": "c1", "type": "function", "function": function, **fields}]}


def test_openrouters_reasoning_details_go_back_whole(open_wire, simulate):
    block = {"type": "reasoning.text", "index": 0}
    parts = [{"text": "Let me "}, {"text": "see."}, {"signature": "signed"}]
    deltas = [{"reasoning": part.get("text"), "reasoning_details": [block | part]} for part in parts]
    wire = open_wire("compatible", model="openrouter/maker/model").script(
        {"deltas": [*deltas, one_call()]}, DONE
    )
    assert simulate(SOLO, {"main": wire}).say("Go.").status == "idle"
    sent = wire.requests[-1]["messages"][2]
    assert sent["reasoning_details"] == [block | {"text": "Let me see.", "signature": "signed"}]


def test_geminis_signature_goes_back_through_its_openai_compatible_address_too(open_wire, simulate):
    extra = {"google": {"thought_signature": "signed"}}
    wire = open_wire("compatible").script({"deltas": [one_call(extra_content=extra)]}, DONE)
    assert simulate(SOLO, {"main": wire}).say("Go.").status == "idle"
    assert wire.requests[-1]["messages"][2]["tool_calls"][0]["extra_content"] == extra
