"""Requests made up from the API's own OpenAPI document, valid and not, are never answered with a 5xx."""

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.support.installation import SKILL
from tests.support.server import Server, provider_env
from tests.support.teams import DONE, agent, schema, team, tool, use

TEAM = team(
    agent("clerk", sub_agents=["payer", "scout"], delegation={"rules": {"scout": {"memory": "session"}}}),
    agent("payer", "task", tools=["pay"], model="openai/made-up-payer"),
    agent("scout", "single_turn"),
    tools=[tool("pay", schema(amount="integer"), require_confirmation=True)],
    model="openai/made-up",
)


@pytest.fixture
def target(tmp_path, provider):
    provider.scripts["made-up"] = lambda request: use("payer", request="Pay")
    provider.scripts["made-up-payer"] = lambda request: use("pay", amount=1)
    provider.scripts["made-up-answer"] = lambda request: DONE
    with Server(tmp_path, env=provider_env(provider)) as server:
        server.api("/skills", {"files": SKILL})
        yield server


def try_out(operation, server):
    """Made-up ids would find nothing, so half of the requests name what exists."""
    session = server.start_session(TEAM)
    real = {
        "session": session.id,
        "team_id": 1,
        "number": 1,
        "frame": 2,
        "agent": "scout",
        "name": "house-style",
        "seq": 2,
        "tag": "late",
    }
    real["pending"] = session.say("Pay")["pending"][0]["id"]
    if "/files/" in operation.path:
        server.api(f"{session.path}/messages", {"files": [{"name": real["name"], "data": "YQ=="}]})
    if "eval" in operation.path:
        cases = [{"message": "Pay"}]
        real["eval_set"] = server.api("/evals", {"team": 1, "name": "Set", "cases": cases})["id"]
        real["case"] = server.api(f"/evals/{real['eval_set']}/cases")["items"][0]["id"]
        real["run"] = server.api(f"/evals/{real['eval_set']}/runs", {"model": "scripted/weather-desk"})["id"]
        server.api(f"/eval-runs/{real['run']}/cancel", {})  # Otherwise a made-up `wait` could time out.
    if "{schedule}" in operation.path:
        body = {"team": 1, "cron": "@yearly", "message": "Pay"}
        real["schedule"] = server.api("/schedules", body)["id"]
    if "{webhook_id}" in operation.path:
        real["webhook_id"] = server.api("/webhooks", {"url": server.url, "events": ["turn.failed"]})["id"]
        real["delivery_id"] = server.api(f"/webhooks/{real['webhook_id']}/test", {})["id"]
    if "{diagnosis}" in operation.path:
        answered = server.start_session(team(agent("desk"), name="Answers", model="openai/made-up-answer"))
        answered.say("Pay")
        body = {"expect": [{"contains": "Paid"}], "max_forks": 1}
        real["diagnosis"] = server.api(f"{answered.path}/diagnoses", body)["id"]
        server.api(f"/diagnoses/{real['diagnosis']}/cancel", {})
    cases = st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
    statuses = set()

    @settings(max_examples=10)
    @given(cases, st.booleans())
    def send(case, is_made_up):
        if not is_made_up:
            case.path_parameters = {name: real[name] for name in case.path_parameters or {}}
        if (
            "webhooks" in operation.path
            and isinstance(case.body, dict)
            and "://" in str(case.body.get("url"))
        ):
            case.body["url"] = server.url  # Nothing may be delivered to a made-up host.
        response = case.call(base_url=server.url, proxies={"http": ""})
        assert response.status_code < 500, f"{case.as_curl_command()}\n{server.log[-3000:]}"
        statuses.add(response.status_code)

    send()
    return statuses


def test_no_request_makes_the_api_fail(target):
    document = schemathesis.openapi.from_dict(target.api("/openapi.json"))
    operations = [found.ok() for found in document.get_all_operations()]
    statuses = {operation.label: try_out(operation, target) for operation in operations}
    assert len(statuses) >= 20
    assert [label for label, seen in statuses.items() if seen <= {404, 415}] == []
