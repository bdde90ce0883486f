import pytest

from agents_app.runtime.evals import sets
from agents_app.runtime.teams import repository
from tests.support.evals import lab  # noqa: F401
from tests.support.teams import agent, schema, team, tool


@pytest.fixture
def eval_set(db):
    """An empty set of a team that has a tool, a delegate and a state key."""
    document = team(
        agent("desk", tools=["refund"], sub_agents=["policy"]),
        agent("policy", "single_turn", output_key="rule"),
        tools=[tool("refund", schema(order="integer"))],
        model="m/good",
    )
    return sets.create(repository.store(document).team, "Returns")
