from hypothesis import given, settings

from agents_app.engine import commands
from agents_app.engine.effects import ModelFailure
from agents_app.engine.trace.spans import Trace
from tests.support import chance
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, team, tool, use

DESK = team(
    agent("lead", sub_agents=["booker"]),
    agent("booker", "single_turn", tools=["book"], hooks={"after_tool": "audit"}),
    tools=[tool("book", require_confirmation=True)],
)


def booking():
    scripts = {"lead": [use("booker", request="A seat"), DONE], "booker": [use("book"), DONE]}
    return Simulation(DESK, scripts, hooks={"audit": lambda _: None}).say("Book.")


def shape(span):
    return [
        {child.frame.agent: shape(child)} if child.kind == "agent" else child.kind for child in span.children
    ]


def test_a_turn_holds_its_agents_and_each_agent_its_work_and_waits():
    [turn] = Trace.of(booking().decide(True).log).turns
    assert shape(turn) == [
        {"lead": ["model", {"booker": ["model", "wait", "tool", "hook", "model"]}, "model"]}
    ]
    assert all(span.end for span in (turn, *turn.descendants()))


def test_a_wait_keeps_everything_above_it_open():
    [turn] = Trace.of(booking().log).turns
    assert [span.kind for span in turn.descendants() if span.end is None] == ["agent", "agent", "wait"]
    assert turn.end is None


def test_retry_reopens_the_turn_and_its_failed_agent():
    run = Simulation(DESK, {"lead": [ModelFailure("permanent", "Bad key."), DONE]}).say("Hi.")
    trace = Trace.of(run.log)
    [turn] = trace.turns
    assert turn.end == len(run.log)
    run.append(commands.retry(run.state))
    trace.advance(len(run.log))
    assert (turn.end, turn.children[0].end) == (None, None)


@settings(max_examples=30)
@given(chance.teams(), chance.seeds)
def test_every_event_is_in_one_span_and_every_span_is_within_its_parent(document, seed):
    run = Simulation(document, chance.wild_model(seed), hooks=chance.hooks(seed))
    trace = Trace.of(chance.wild_person(run, seed).log)
    spans = [span for turn in trace.turns for span in turn.descendants()]
    entries = [*trace.preamble, *(entry for span in (*trace.turns, *spans) for entry in span.entries)]
    assert sorted(entry.seq for entry in entries) == [entry.seq for entry in run.log]
    assert set(spans) == {*trace.agent_spans.values(), *trace.spans.values()}
    for span in spans:
        assert span in span.parent.children
        assert span.parent.start < span.start
        assert span.parent.end is None or span.end <= span.parent.end
