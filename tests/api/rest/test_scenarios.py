"""The recorded scenarios again, through HTTP, the database, Celery and LiteLLM."""

import json

import pytest

from tests.support.scenarios import PATHS, Scenario


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_the_server_behaves_as_recorded(server, provider, path):
    scenario = Scenario(path)
    models = {name: f"{path.stem}-{name}" for name in scenario.modes}
    for agent in scenario.team["agents"]:
        if agent["kind"] == "llm":
            agent["model"] = f"openai/{models[agent['name']]}"
    provider.scripts.update({models[name]: replies for name, replies in scenario.script.items()})
    session = server.start_session(scenario.team, state=scenario.state)
    for number, turn in enumerate(scenario.turns, 1):
        now = session.say(turn["user"]) if "user" in turn else session.decide(turn["approve"])
        requests = {name: list(map(as_sent, provider.requests[model])) for name, model in models.items()}
        scenario.assert_matches(number, requests, session.replies())
    assert (now["status"], now["state"]) == ("idle", scenario.observed["state"])
    assert not provider.faults.keys() & models.values()


def as_sent(body):
    return [tool["function"]["name"] for tool in body.get("tools", [])], json.dumps(body["messages"])
