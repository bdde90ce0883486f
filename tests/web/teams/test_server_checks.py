"""Which model a new team gets, and what the pages say of one whose cost cannot be counted."""

import pytest

from agents_app.adapters.llm.providers import HOSTED
from agents_app.models import Connection, Team
from tests.support.teams import agent, team


@pytest.fixture(autouse=True)
def _no_keys(monkeypatch):
    for provider in HOSTED.values():
        for variable in (*provider.key_variables, *provider.address_variables):
            monkeypatch.delenv(variable, raising=False)


def connect(name="house", provider="compatible", model="house-model", **fields):
    return Connection.objects.create(
        name=name, provider=provider, model=model, **{"address": "http://models.test/v1", **fields}
    )


def test_a_new_team_starts_on_a_model_that_is_ready(db, client):
    connect("a-keyless", "openai", address="")
    connect()
    client.post("/teams/new/", {"start": "blank"})
    assert Team.objects.get().model == "house"


def test_a_cost_limit_that_cannot_be_reached_is_pointed_out_until_there_is_a_price(open_builder):
    connection, builder = connect(), open_builder(team(agent("lead"), model="house"))
    assert "No price" not in builder.get(builder.url("settings"))
    html = builder.post(builder.url("settings"), {"field": "cost", "cost": "2"}).text
    assert "for house, so the cost limit is never reached" in html.split('id="id_cost_notes"')[1]
    assert "No problems" not in builder.get(builder.url("source"))
    assert "Saved as v2, with 1 warning." in builder.post(builder.url("save")).text
    connection.input_price = connection.output_price = 1
    connection.save()
    assert "No price" not in builder.get(builder.url("settings"))


def test_only_the_models_without_a_price_are_named(open_builder):
    suggested = [(name, model) for name, provider in HOSTED.items() for model in provider.models]
    priced = [connect(f"m{index}", *each).name for index, each in enumerate(suggested)]
    members = [agent(name, "single_turn", model=name) for name in priced]
    lead = agent("lead", sub_agents=priced, model=connect().name)
    builder = open_builder(team(lead, *members, limits={"cost": 1}))
    assert "known for house, so the cost limit leaves some calls out" in builder.get(builder.url("settings"))
