from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import TeamSpec
from agents_app.runtime.skills import pins
from agents_app.runtime.teams import edits
from agents_app.runtime.teams.edits import Slot
from tests.support import chance
from tests.support.teams import agent, team, workflow


@st.composite
def tangled_teams(draw):
    """Random teams in which agents also share output keys, and call agents that sit elsewhere."""
    document = draw(chance.teams())
    agents = st.integers(0, len(document["agents"]) - 1)
    for one, other, shares_key in draw(st.lists(st.tuples(agents, agents, st.booleans()), max_size=4)):
        changed = deepcopy(document)
        first, second = changed["agents"][one], changed["agents"][other]
        if shares_key:
            first["output_key"] = second["output_key"] = "shared"
        else:
            first["agent_tools"] = [*first.get("agent_tools", []), second["name"]]
        if not pins.check(changed).errors:
            document = changed
    return document


@pytest.mark.django_db
@settings(max_examples=40, deadline=None)
@given(tangled_teams(), st.randoms(use_true_random=False))
def test_every_offered_drop_gives_a_valid_team_with_the_same_agents(document, rng):
    spec = pins.check(document).valid_spec()
    name = rng.choice(list(spec.agents_by_name))
    kept = {each.name for each in spec.agents if each.kind != "sequential"}
    for slot in edits.move_targets(spec, name):
        edits.move(moved := spec.document(), name, slot)
        report = pins.check(moved)
        assert not report.errors, f"{name} to {slot}"
        assert kept <= report.spec.agents_by_name.keys()
        assert not [issue for issue in report.issues if issue.code == "unreachable" and name in issue.message]


@settings(max_examples=15, deadline=None)
@given(chance.teams())
def test_an_agent_can_be_added_at_every_slot(document):
    spec = check(document).valid_spec()
    for slot in edits.slots(spec):
        edits.add(grown := spec.document(), agent("new", "single_turn"), slot)
        assert "new" in check(grown).valid_spec().callers


def test_a_slot_is_read_as_it_is_written():
    assert Slot.parse(str(Slot("planner", "after"))) == Slot("planner", "after")
    for text in ("", "after:", "planner", "under:planner"):
        with pytest.raises(ValueError, match="not a position"):
            Slot.parse(text)


def targets(name, *agents):
    return {str(slot) for slot in edits.move_targets(TeamSpec.model_validate(team(*agents)), name)}


def test_a_step_is_offered_every_place_but_its_own():
    assert targets("b", workflow("all", "sequential", "a", "b", "c"), agent("a"), agent("b"), agent("c")) == {
        *("before:all", "after:all", "inside:all"),
        *("before:a", "inside:a", "after:c", "inside:c"),
    }


def test_a_writer_is_not_offered_a_lane_beside_another_writer_of_its_key():
    offered = targets(
        "late",
        workflow("all", "sequential", "lanes", "late"),
        workflow("lanes", "parallel", "left", "right"),
        agent("left", output_key="draft"),
        agent("right"),
        agent("late", output_key="draft"),
    )
    assert "after:left" in offered
    assert not offered & {"after:right", "inside:right", "inside:lanes"}


def test_the_only_step_of_a_workflow_stays():
    assert not targets("a", agent("lead", sub_agents=["all"]), workflow("all", "sequential", "a"), agent("a"))
