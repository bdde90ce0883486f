import re

import pytest

from tests.support.teams import agent, team, tool, workflow

RULE = {"required": True, "max_steps": 6}
GUARD = {"at": "tool", "matches": "card", "tool": "refunds"}


@pytest.fixture
def builder(open_builder):
    return open_builder(
        team(
            workflow("flow", "sequential", "sorter", "route", "each", description="Sorts, then answers."),
            agent("sorter", output_key="topic"),
            agent("route", kind="switch", state_key="topic", cases={"order": "desk", "other": "porter"}),
            agent(
                "desk",
                sub_agents=["refunds", "policy"],
                delegation={"rules": {"refunds": RULE}},
                guards=[GUARD],
            ),
            agent("refunds", "task"),
            agent("policy", "single_turn"),
            agent("porter", tools=["look"]),
            workflow("each", "for_each", "reader", items="pages"),
            agent("reader", "task"),
            tools=[tool("look")],
            state={"pages": []},
        )
    )


def add(builder, slot, role="chat", **fields):
    return builder.post(f"{builder.url('add')}?slot={slot}", {"name": "new", "role": role, **fields}).text


def move(builder, name, slot, **fields):
    return builder.post(builder.url_for(name, "move"), {"slot": slot, **fields}).text


@pytest.mark.parametrize(
    ("slot", "chosen", "left_out"),
    [
        ("after:sorter", "chat", set()),
        ("inside:desk", "single_turn", {"tool"}),
        ("inside:policy", "single_turn", {"tool", "chat"}),
        ("inside:refunds", "single_turn", {"tool", "chat", "task"}),
    ],
)
def test_the_dialog_offers_what_fits_the_slot(builder, slot, chosen, left_out):
    html = builder.get(f"{builder.url('add')}?slot={slot}")
    offered = set(re.findall(r'name="role" value="(\w+)"', html))
    assert {"chat", "task", "single_turn", "tool", "switch", "loop", "for_each", "a2a"} - offered == left_out
    assert f'value="{chosen}" checked' in html


@pytest.mark.parametrize("slot", ["inside:each", "after:nobody", "beside:writer", "under:desk"])
def test_a_slot_that_does_not_exist_is_refused(builder, slot):
    assert 'class="toast error"' in add(builder, slot)
    assert not builder.draft.agent("new")


def test_a_branch_needs_a_case_of_its_own_or_anything_else(builder):
    assert "Enter the value" in add(builder, "inside:route")
    assert "already leads to desk" in add(builder, "inside:route", case=" Order ")
    add(builder, "inside:route", case="bug")
    add(builder, "inside:route", name="rest", is_default="on")
    assert (builder.spec_of("route").cases["bug"], builder.spec_of("route").default) == ("new", "rest")


def test_a_workflow_needs_no_name_and_takes_only_its_own_setting(builder):
    add(builder, "after:sorter", "switch", name="", state_key="topic", items="pages")
    assert builder.spec_of("flow").sub_agents == ["sorter", "route_2", "route", "each"]
    assert (builder.spec_of("route_2").state_key, builder.spec_of("route_2").items) == ("topic", "")
    assert "Give it a name" in add(builder, "after:sorter", name="")


def test_a_tool_step_works_as_it_is_added(builder):
    assert "name of its tool" in add(builder, "before:sorter", "tool", name="fetch_url", tool="fetch_url")
    add(builder, "before:sorter", "tool", tool="look")
    assert builder.spec_of("new").tool == "look"
    assert not builder.draft.report.errors


def test_a_step_beside_a_branch_makes_one_sequence_which_goes_with_it(builder):
    before = builder.draft.document()
    add(builder, "after:porter")
    add(builder, "before:steps", name="first")
    assert builder.spec_of("route").cases["other"] == "steps"
    assert builder.spec_of("steps").sub_agents == ["first", "porter", "new"]
    builder.post(builder.url_for("first", "remove"))
    move(builder, "new", "after:sorter")
    builder.post(builder.url_for("new", "remove"))
    assert builder.draft.document()["agents"][3:] == before["agents"][3:]
    assert builder.spec_of("route").cases["other"] == "porter"


def test_a_sequence_with_a_setting_of_its_own_stays(builder):
    for name in ("route", "each"):
        builder.post(builder.url_for(name, "remove"))
    assert builder.spec_of("flow").sub_agents == ["sorter"]


@pytest.mark.parametrize(("slot", "caller"), [("inside:porter", "porter"), ("after:policy", "desk")])
def test_a_moved_delegate_keeps_its_mode_rule_and_guard(builder, slot, caller):
    move(builder, "refunds", slot)
    holder = builder.spec_of(caller)
    assert (holder.sub_agents[-1], builder.spec_of("refunds").mode) == ("refunds", "task")
    assert holder.delegation.rule("refunds").max_steps == 6
    assert [guard.tool for guard in holder.guards] == ["refunds"]


@pytest.mark.parametrize(
    ("name", "slot", "losses"),
    [
        ("refunds", "after:sorter", ["rule for it is removed (max_steps: 6, required)", "removed (“card”)"]),
        ("refunds", "inside:reader", ["from task to single_turn"]),
        ("porter", "after:sorter", ["route no longer has a branch for “other”"]),
    ],
)
def test_a_move_that_loses_something_says_what_and_waits(builder, name, slot, losses):
    before = builder.draft.document()
    html = move(builder, name, slot, confirmed="after:each")
    assert [loss for loss in losses if loss not in html] == []
    assert builder.draft.document() == before
    move(builder, name, slot, confirmed=slot)
    assert builder.draft.step_to_undo.label == f"move {name}"
    assert not builder.draft.report.errors


def test_a_move_among_branches_asks_for_the_case(builder):
    html = move(builder, "policy", "inside:route")
    assert "It runs when topic is" in html
    assert "errorlist" not in html
    move(builder, "policy", "inside:route", confirmed="inside:route", case="rules")
    assert builder.spec_of("route").cases["rules"] == "policy"


def test_a_drag_is_told_where_it_may_end(builder):
    slots = builder.client.get(builder.url_for("desk", "move_targets")).json()["slots"]
    assert "after:sorter" in slots
    assert not {"inside:refunds", "inside:each", "after:desk"} & set(slots)


def test_a_duplicate_has_the_rule_and_the_guard_of_the_original(builder):
    builder.post(builder.url_for("refunds", "duplicate"))
    desk = builder.spec_of("desk")
    assert desk.delegation.rule("refunds_2") == desk.delegation.rule("refunds")
    assert [guard.tool for guard in desk.guards] == ["refunds", "refunds_2"]


@pytest.mark.parametrize("name", ["porter", "reader"])
def test_a_duplicate_of_a_branch_or_of_an_items_step_is_valid_and_can_run(builder, name):
    builder.post(builder.url_for(name, "duplicate"))
    assert not [issue for issue in builder.draft.issues() if issue.is_error or issue.code == "unreachable"]


def test_branches_are_reordered_with_their_cases_and_the_default_stays_last(open_builder):
    cases = {"1": "a", "2": "b", "3": "c"}
    route = agent("route", kind="switch", state_key="kind", cases=cases, default="rest")
    builder = open_builder(team(route, *map(agent, ["a", "b", "c", "rest"])))

    def offered(name):
        slots = builder.client.get(builder.url_for(name, "move_targets")).json()["slots"]
        return {slot for slot in slots if slot.startswith("beside:") or slot == "inside:route"}

    assert offered("a") == {"beside:c", "beside:rest", "inside:route"}
    assert (offered("c"), offered("rest")) == ({"beside:a", "beside:b"}, set())
    builder.post(builder.url_for("c", "move"), {"slot": "beside:a"})
    builder.post(builder.url_for("a", "move"), {"slot": "inside:route"})
    builder.post(builder.url_for("a", "down"))
    route = builder.spec_of("route")
    assert (route.members, route.cases, route.default) == (["c", "b", "a", "rest"], cases, "rest")
