import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import TeamSpec
from agents_app.runtime.teams import edits, positions
from tests.support.teams import agent, schema, team, tool, workflow


def mixed_team():
    return team(
        agent("lead", sub_agents=["desk", "steps", "clerk"]),
        agent("desk", agent_tools=["yes"]),
        agent("clerk", "task", input_schema=schema(city="string"), tools=["look"], agent_tools=["aide"]),
        agent("aide"),
        workflow("steps", "sequential", "pick", "run", mode="single_turn"),
        agent("pick", kind="switch", state_key="now", cases={"y": "yes"}, default="no"),
        agent("yes"),
        agent("no"),
        agent("run", kind="tool", tool="post"),
        tools=[tool("look"), tool("post")],
    )


def edit(document, action, name, other, fresh):
    where = positions.WHERE[len(name + other + fresh) % 3]
    match action:
        case "add":
            edits.add(document, agent(fresh, "single_turn"), edits.Slot(name, where))
        case "rename":
            edits.rename(document, name, fresh)
        case "move":
            edits.move(document, name, edits.Slot(other, where))
        case "shift":
            edits.shift(document, name, -1 if name < other else 1)
        case _:
            getattr(edits, action)(document, name)


ACTIONS = st.sampled_from(["add", "rename", "move", "shift", "remove", "duplicate", "change_root"])


@settings(max_examples=150)
@given(st.lists(st.tuples(ACTIONS, st.integers(0, 50), st.integers(0, 50)), max_size=6))
def test_no_run_of_edits_leaves_a_dangling_name_a_second_parent_or_a_cycle(steps):
    document = mixed_team()
    for number, (action, one, other) in enumerate(steps):
        names = [each["name"] for each in document["agents"]]
        with contextlib.suppress(edits.Refused):
            edit(document, action, names[one % len(names)], names[other % len(names)], f"new{number}")
    complaints = " ".join(problem.message for problem in check(document).errors)
    for broken in ("no agent named", "already a sub-agent", "already the name", "cycle", "twice"):
        assert broken not in complaints
    assert TeamSpec.model_validate(document).root in [each["name"] for each in document["agents"]]


def test_a_switch_follows_a_rename_of_its_steps():
    edits.rename(document := mixed_team(), "yes", "aye")
    edits.rename(document, "no", "nay")
    pick = edits.entry(document, "pick")
    assert (pick["cases"], pick["default"]) == ({"y": "aye"}, "nay")


@pytest.mark.parametrize("name", [each["name"] for each in mixed_team()["agents"]])
def test_any_agent_can_be_tried_alone(name):
    spec = check(edits.alone(mixed_team(), name)).valid_spec()
    assert name in spec.agents_by_name
    assert ("lead" in spec.agents_by_name) == (name == "lead")


def test_a_task_that_is_tried_alone_is_still_a_task_with_what_it_needs():
    spec = check(edits.alone(mixed_team(), "clerk")).valid_spec()
    assert spec.agents_by_name["clerk"].mode == "task"
    assert spec.agents_by_name.keys() == {"clerk", "aide", spec.root}
    assert [each.name for each in spec.tools] == ["look"]
