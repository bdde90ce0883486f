import pytest

from tests.support.scenarios import PATHS, Scenario
from tests.support.simulation import Simulation, sent


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_the_engine_behaves_as_recorded(path):
    scenario = Scenario(path)
    run = Simulation(scenario.team, scenario.script, state=scenario.state)
    for number, turn in enumerate(scenario.turns, 1):
        run.say(turn["user"]) if "user" in turn else run.decide(turn["approve"])
        requests = {
            name: [([tool.name for tool in request.tools], sent(request)) for request in run.requests[name]]
            for name in scenario.modes
        }
        scenario.assert_matches(number, requests, run.replies)
    assert run.status == "idle"
    assert run.state.values == scenario.observed["state"]
