import pytest

from agents_app.engine.effects import ToolResult
from agents_app.engine.log.state import State
from agents_app.engine.replay.matching import ExactMatcher, LooseMatcher, PositionMatcher, RecordedResults
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, call, calls, schema, team, tool

MATCHERS = (ExactMatcher, PositionMatcher, LooseMatcher)


def looking(*cities, description="Looks.", **options):
    """A run that has started one tool call for each city."""
    document = team(
        agent("lead", tools=["look"]), tools=[tool("look", schema(city="string"), description=description)]
    )
    script = [calls(*(call("look", city=city) for city in cities)), DONE]
    return Simulation(document, {"lead": script}, **options).send("Go.").perform()


def last_key(matcher, run):
    return matcher(run.team).key(run.state, run.state.in_flight[max(run.state.in_flight)])


@pytest.mark.parametrize(
    ("cities", "description", "matching"),
    [
        (["Oslo"], "Looks.", [ExactMatcher, PositionMatcher, LooseMatcher]),
        (["Oslo"], "Has changed.", [PositionMatcher, LooseMatcher]),
        (["Rome", "Oslo"], "Looks.", [ExactMatcher, LooseMatcher]),
        (["Rome"], "Looks.", []),
    ],
)
def test_each_matcher_overlooks_only_what_it_says(cities, description, matching):
    recorded, other = looking("Oslo"), looking(*cities, description=description)
    assert [each for each in MATCHERS if last_key(each, recorded) == last_key(each, other)] == matching


def test_equal_requests_get_their_results_once_each_in_the_recorded_order():
    skies = iter(["clear", "rain"])
    run = looking("Oslo", "Oslo", run_tool=lambda _: ToolResult(next(skies)))
    key = last_key(LooseMatcher, run)
    results = RecordedResults(LooseMatcher(run.team), State(), run.run().log, lambda _: True)
    assert [results.take(key, repeat_last=True).outcome.value for _ in range(3)] == ["clear", "rain", "rain"]
    assert results.take(key).outcome.value == "rain"
    assert key not in results
    assert results.take(key) is None
