"""A team is warned of too many tools exactly when OpenAI would refuse them."""

import pytest

from agents_app.engine.team.checks import check
from tests.support.teams import DONE, agent, team, tool


def crowded(count, **fields):
    names = [f"tool_{number}" for number in range(count)]
    members = [agent("desk"), agent("scout", "single_turn"), agent("clerk", "task")]
    boss = agent("boss", tools=names, sub_agents=["desk", "scout", "clerk"], **fields)
    return team(boss, *members, tools=list(map(tool, names)), model="main")


def warnings(document):
    return [warning.message for warning in check(document).warnings if "OpenAI" in warning.message]


@pytest.mark.parametrize(
    ("count", "delegation", "is_refused"),
    [
        (125, {}, False),
        (126, {}, True),
        (126, {"style": "dispatcher"}, False),
        (127, {"style": "dispatcher"}, True),
        (126, {"rules": {"scout": {"deny": True}}}, False),
    ],
)
def test_delegations_and_the_transfer_count_as_tools(count, delegation, is_refused, open_wire, simulate):
    document, wire = crowded(count, delegation=delegation), open_wire("openai").script(DONE)
    simulate(document, {"main": wire}).say("Go.")
    assert bool(warnings(document)) == bool(wire.stub.faults) == is_refused


def test_the_tools_of_skills_count_too():
    (warning,) = warnings(crowded(124, skills=["post"]))
    assert "“boss”, tools: its model is offered up to 133 tools" in warning
