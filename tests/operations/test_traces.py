"""Against a stub of a collector, which decodes OTLP with the protocol's own classes."""

import json
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from agents_app.adapters.llm import private
from agents_app.adapters.scripted import EXAMPLES
from agents_app.adapters.tracing import content, genai
from agents_app.engine.effects import ModelFailure, ModelReply
from agents_app.engine.log import events
from agents_app.engine.trace.spans import Trace
from agents_app.runtime.sessions import recordings
from tests.support.installation import retinue
from tests.support.programs import until
from tests.support.server import RemoteSession, Server, provider_env
from tests.support.simulation import Simulation
from tests.support.site import Site
from tests.support.teams import agent, say, schema, team, tool, use

TEAM = team(
    agent("lead", model="openai/traced-lead", instruction="PRIVATE rule", sub_agents=["scout"]),
    agent("scout", "single_turn", model="openai/traced-scout", tools=["look"]),
    tools=[tool("look", schema(at="string"), result="PRIVATE result")],
    name="Traced",
)


@pytest.fixture(scope="module")
def collector():
    with Site() as site:
        site.answer("/v1/traces")
        site.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": site.url, "OTEL_EXPORTER_OTLP_HEADERS": "x-team=ours"}
        yield site


@pytest.fixture(scope="module")
def traced(tmp_path_factory, provider, collector):
    env = {**provider_env(provider), **collector.env, "RETINUE_LOG_FORMAT": "json"}
    with Server(tmp_path_factory.mktemp("traced"), env=env) as server:
        yield server


@pytest.fixture
def session(traced, provider, collector):
    collector.visits.clear()
    provider.scripts["traced-lead"] = [use("scout", request="PRIVATE request"), say("PRIVATE answer")]
    provider.scripts["traced-scout"] = [use("look", at="PRIVATE argument"), say("PRIVATE report")]
    return traced.start_session(TEAM)


def received(collector, place):
    until(lambda: len(collector.visits) > place)
    [resource] = ExportTraceServiceRequest.FromString(collector.visits[place].body).resource_spans
    service = facts_of(resource.resource)["service.name"]
    return [
        SimpleNamespace(raw=span, facts=facts_of(span), service=service)
        for span in resource.scope_spans[0].spans
    ]


def facts_of(owner):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in owner.attributes}


def outline(found, parent=b"", depth=0):
    for span in (each.raw for each in found if each.raw.parent_span_id == parent):
        yield "  " * depth + span.name
        yield from outline(found, span.span_id, depth + 1)


def test_a_turn_arrives_as_the_delegation_tree_with_nothing_that_was_said(session, collector):
    session.say("PRIVATE message")
    found = received(collector, 0)
    assert list(outline(found)) == [
        "invoke_workflow Traced",
        "  invoke_agent lead",
        "    chat traced-lead",
        "    invoke_agent scout",
        "      chat traced-scout",
        "      execute_tool look",
        "      chat traced-scout",
        "    chat traced-lead",
    ]
    wanted = {
        "gen_ai.provider.name": "openai",
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.conversation.id": session.id,
    }
    assert wanted.items() <= found[2].facts.items()
    assert all(0 < span.raw.start_time_unix_nano <= span.raw.end_time_unix_nano for span in found)
    assert collector.visits[0].headers["x-team"] == "ours"
    assert b"PRIVATE" not in collector.visits[0].body


def test_sent_again_with_content_it_is_the_same_trace_under_the_conventions_names(session, collector, traced):
    session.say("PRIVATE message")
    first = received(collector, 0)
    env = {**collector.env, "RETINUE_TRACE_CONTENT": "true", "OTEL_RESOURCE_ATTRIBUTES": "service.name=ours"}
    assert "sent 1 turn." in retinue(traced.folder, "trace", session.id, env=env).stdout
    again = received(collector, 1)
    assert (first[0].service, again[0].service) == ("retinue", "ours")
    assert [(s.raw.trace_id, s.raw.span_id) for s in again] == [
        (s.raw.trace_id, s.raw.span_id) for s in first
    ]
    assert {key for span in again for key in span.facts if key.startswith("gen_ai.")} <= {
        value for value in vars(gen_ai_attributes).values() if isinstance(value, str)
    }
    assert again[5].facts["gen_ai.tool.call.result"] == "PRIVATE result"
    sent = json.loads(again[-1].facts["gen_ai.input.messages"])
    assert [(m["role"], m["parts"][0]["type"]) for m in sent] == [
        ("user", "text"),
        ("assistant", "tool_call"),
        ("tool", "tool_call_response"),
    ]
    assert "PRIVATE answer" in again[0].facts["gen_ai.output.messages"]


def test_a_failure_its_retry_and_a_fork_are_each_traced_and_logged_once(session, collector, traced, provider):
    provider.scripts["traced-lead"] = [{"status": 400, "text": "PRIVATE\nno"}, say("Better."), say("Other.")]
    assert session.say("Hello")["status"] == "failed"
    assert [span.facts["error.type"] for span in received(collector, 0)] == ["failed", "failed", "permanent"]
    assert b"PRIVATE" not in collector.visits[0].body
    traced.api(f"{session.path}/retry", {})
    assert [span.raw.status.code for span in received(collector, 1)] == [0, 0, 0]

    last_call = [event["seq"] for event in session.events() if event["type"] == "model_called"][-1]
    fork = RemoteSession(traced, traced.api(f"{session.path}/forks", {"at": last_call})["id"])
    assert [span.facts["gen_ai.conversation.id"] for span in received(collector, 2)] == [fork.id] * 3
    lines = [json.loads(line) for line in traced.log.splitlines() if session.id in line or fork.id in line]
    assert [(line["session"], line["level"], line["status"]) for line in lines] == [
        (session.id, "WARNING", "failed"),
        (session.id, "INFO", "idle"),
        (fork.id, "INFO", "idle"),
    ]


def test_a_collector_that_refuses_costs_the_turn_nothing_and_the_log_says_what_to_do(
    session, collector, traced
):
    collector.answer("/v1/traces", status=401)
    assert session.say("Hello")["status"] == "idle"
    until(lambda: f"retinue trace {session.id}" in traced.log)
    env = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url.replace('//', '//me:pw@')}/v1/traces?key=k"}
    told = retinue(traced.folder, "trace", session.id, env=env, check=False).stdout
    assert f" {collector.url}/v1/traces did not take" in told
    collector.answer("/v1/traces")


def test_a_call_on_a_connection_is_named_for_its_model():
    noted = {private.MODEL: "anthropic/claude-then", private.CACHE_WRITE_TOKENS: 200}
    script = [ModelFailure("transient", "Busy."), ModelReply("Hi.", private=noted)]
    run = Simulation(team(agent("boss"), model="fast"), {"boss": script}).say("Hello.")
    failed, answered = genai.turn_spans(
        run.team.spec, Trace.of(run.log), len(run.log), {"fast": "gemini/gemini-now"}
    )[-2:]
    names = ("gen_ai.provider.name", "gen_ai.request.model", "retinue.connection")
    assert [failed.attributes[name] for name in names] == ["gcp.gemini", "gemini-now", "fast"]
    assert [answered.attributes[name] for name in names] == ["anthropic", "claude-then", "fast"]
    assert answered.name == "chat claude-then"
    assert answered.attributes[gen_ai_attributes.GEN_AI_USAGE_CACHE_CREATION_INPUT_TOKENS] == 200


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/recording.json")), ids=lambda path: path.parent.name)
def test_the_examples_give_a_closed_span_for_each_model_call(path):
    recording, found = recordings.read_recording(path), []
    log = recording.entries
    for entry in log:
        if isinstance(entry.event, events.TurnEnded):
            found += (turn := genai.turn_spans(recording.spec, Trace.of(log), entry.seq, {}))
            content.add_content(turn, recording.spec, Trace(log).advance)
    assert all(span.closing for span in found)
    chats = [span for span in found if span.name.startswith("chat ")]
    assert [span.opening for span in chats] == [e for e in log if isinstance(e.event, events.ModelCalled)]
    assert all(json.loads(span.attributes["gen_ai.input.messages"]) for span in chats)
