from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from agents_app.engine.team.spec import TeamSpec
from agents_app.web.teams.map import draw
from tests.support.teams import agent, team, workflow


def test_transfers_delegations_calls_and_the_order_of_steps_are_told_apart():
    document = team(
        agent("lead", sub_agents=["desk", "steps"]),
        agent("desk", agent_tools=["second"]),
        workflow("steps", "sequential", "first", "second", mode="single_turn"),
        agent("first"),
        agent("second"),
    )
    edges = [edge for edge in draw(TeamSpec.model_validate(document)).edges if edge.kind != "trunk"]
    assert [(edge.kind, edge.order) for edge in edges] == [
        ("transfer", None),
        ("delegation", None),
        ("call", None),
        ("step", 1),
        ("step", 2),
    ]


@settings(max_examples=60)
@given(st.lists(st.lists(st.integers(0, 35), max_size=4), min_size=1, max_size=35))
def test_every_agent_gets_a_box_of_its_own_whatever_the_references(members):
    agents = [agent(f"a{index}", sub_agents=[f"a{n}" for n in own]) for index, own in enumerate(members)]
    boxes = draw(TeamSpec.model_validate(team(*agents))).boxes
    assert sorted(box.name for box in boxes) == sorted(each["name"] for each in agents)
    for one, other in combinations(boxes, 2):
        side_by_side = one.x + one.width <= other.x or other.x + other.width <= one.x
        assert side_by_side or abs(one.y - other.y) >= one.height
