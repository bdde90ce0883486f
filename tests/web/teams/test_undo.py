import pytest

from agents_app.adapters.files.teams import write_team
from agents_app.models import Agent, Connection, TriggerTest
from agents_app.runtime.teams import history, repository
from tests.support.teams import agent, team, tool


def undo(builder):
    return builder.post(builder.url("undo")).text


def redo(builder):
    return builder.post(builder.url("redo")).text


def state(builder):
    draft = builder.draft
    rows = [(row.pk, row.shelved, row.unapplied) for row in draft.agents]
    return draft.document(), rows, draft.team.source, draft.team.unapplied


def yaml(builder):
    return write_team(builder.draft.document())


def test_every_kind_of_edit_is_undone_back_to_the_start_and_redone(builder):
    Connection.objects.create(name="local", provider="ollama", model="qwen3")
    changes = [
        lambda: builder.set("scout", "name", "ranger"),
        lambda: builder.set("ranger", "instruction", "Look."),
        lambda: builder.set("ranger", "name", "no good!"),
        lambda: builder.post(builder.url_for("ranger", "pick_tools"), {"tool": "fetch_url"}),
        lambda: builder.post(builder.url("add"), {"name": "aide", "slot": "after:lead", "role": "chat"}),
        lambda: builder.post(builder.url_for("clerk", "move"), {"slot": "after:aide"}),
        lambda: builder.post(builder.url_for("aide", "duplicate")),
        lambda: builder.post(builder.url_for("ranger", "remove")),
        lambda: builder.post(builder.url("switch_model"), {"model": "local"}),
        lambda: builder.type_yaml("# Mine\n" + yaml(builder).replace("clerk", "porter")),
        lambda: builder.set("aide", "instruction", "Help."),
        lambda: builder.type_yaml("agents: ["),
        lambda: builder.post(builder.url("restore", 1)),
    ]
    states = [state(builder)]
    for change in changes:
        change()
        assert state(builder) != states[-1]
        states.append(state(builder))
    for earlier in reversed(states[:-1]):
        undo(builder)
        assert state(builder) == earlier
    assert "nothing to undo" in undo(builder)
    for later in states[1:]:
        redo(builder)
        assert state(builder) == later
    assert "nothing to redo" in redo(builder)


def test_the_buttons_name_their_steps(builder):
    builder.post(builder.url_for("clerk", "up"))
    builder.set("scout", "instruction", "Look.")
    html = undo(builder)
    assert 'aria-label="Undo: move clerk"' in html
    assert 'aria-label="Redo: change scout’s instruction"' in html


def test_saves_of_one_field_are_one_step_until_something_else_happens(builder):
    for text in ("L", "Look"):
        builder.set("scout", "instruction", text)
    builder.post(builder.url("save"))
    for text in ("Look a", "Look around"):
        builder.set("scout", "instruction", text)
    undo(builder)
    assert builder.spec_of("scout").instruction == "Look"
    undo(builder)
    assert builder.spec_of("scout").instruction == ""


def test_an_edit_that_is_typed_away_again_leaves_no_step(builder):
    for text in ("Look", ""):
        builder.set("scout", "instruction", text)
    assert not builder.draft.step_to_undo


def test_a_new_edit_ends_what_could_be_redone(builder):
    builder.set("scout", "instruction", "First.")
    undo(builder)
    builder.set("clerk", "instruction", "Second.")
    assert not builder.draft.step_to_redo


def test_a_tab_that_has_missed_a_step_cannot_undo_it(builder):
    seen = builder.draft.team.revision
    builder.set("scout", "instruction", "From the other tab.")
    assert builder.post(builder.url("undo"), revision=seen).status_code == 409
    assert builder.spec_of("scout").instruction == "From the other tab."


@pytest.mark.parametrize("limit", ["MAX_STEPS", "MAX_SIZE"])
def test_the_oldest_steps_go_and_take_the_agents_that_only_they_had(builder, monkeypatch, limit):
    builder.post(builder.url_for("clerk", "remove"))
    size = builder.draft.step_to_undo.size
    monkeypatch.setattr(history, limit, 2 if limit == "MAX_STEPS" else 2 * size)
    builder.set("scout", "instruction", "One.")
    assert Agent.with_removed.filter(name="clerk").exists()
    builder.set("lead", "instruction", "Two.")
    assert builder.draft.team.steps.count() == 2
    assert not Agent.with_removed.filter(name="clerk").exists()


def test_undo_does_not_take_back_a_name_that_another_team_now_has(builder):
    builder.post(builder.url("settings"), {"field": "name", "name": "Renamed"})
    repository.store(team(agent("lead")))
    undo(builder)
    assert builder.draft.team.name == "Renamed"


def test_agents_that_swapped_names_get_their_own_back(builder):
    before = state(builder)
    for old, new in (("scout", "spare"), ("clerk", "scout"), ("spare", "clerk")):
        builder.type_yaml(yaml(builder).replace(f"name: {old}", f"name: {new}"))
    assert builder.draft.agent("clerk").description == "The scout."
    undo(builder)
    assert state(builder) == before


def test_a_trigger_test_stays_with_its_agent(builder):
    test = TriggerTest.objects.create(agent=builder.draft.agent("scout"), should="Look around")
    original = yaml(builder)
    builder.type_yaml(original.replace("name: scout", "name: ranger"))
    assert builder.draft.agent("ranger").triggertest == test
    builder.post(builder.url_for("ranger", "remove"))
    undo(builder)
    assert builder.draft.agent("ranger").triggertest == test

    builder.type_yaml(original)
    builder.type_yaml(write_team(team(agent("lead"))))  # as when a block is cut, to be pasted elsewhere
    builder.type_yaml(original)
    assert builder.draft.agent("scout").triggertest == test


@pytest.mark.parametrize("passing", ["look", "fetch_url"])
def test_a_rename_that_passes_through_a_tools_name_leaves_its_guard_alone(open_builder, passing):
    guards = [{"at": "tool", "matches": "x", "tool": name} for name in (passing, "scout")]
    agents = agent("lead", sub_agents=["scout"], tools=["look"]), agent("scout", "task")
    builder = open_builder(team(*agents, tools=[tool("look")], guards=guards))
    address = builder.url_for("scout", "agent", "role")
    assert "taken by a tool" in builder.post(address, {"field": "name", "name": passing}).text
    builder.post(address, {"field": "name", "name": f"{passing}er"})
    assert [guard.tool for guard in builder.draft.spec.guards] == [passing, f"{passing}er"]


def save_over(builder, text, base):
    return builder.post(builder.url("source"), {"source": text, "base": base})


def test_yaml_that_is_saved_over_other_changes_keeps_those_it_does_not_touch(builder):
    base = yaml(builder)
    builder.post(builder.url("add"), {"name": "aide", "slot": "after:scout", "role": "task"})
    builder.set("scout", "name", "ranger")
    builder.set("ranger", "instruction", "Theirs.")
    builder.set("clerk", "description", "Theirs.")
    save_over(builder, base.replace("The scout.", "Mine.").replace("The clerk.", "Mine too."), base)
    assert builder.spec_of("lead").sub_agents == ["ranger", "aide", "clerk"]
    assert (builder.spec_of("ranger").description, builder.spec_of("ranger").instruction) == (
        "Mine.",
        "Theirs.",
    )
    assert builder.spec_of("clerk").description == "Mine too."
    assert not builder.draft.report.errors


def test_an_agent_that_the_yaml_itself_removes_goes_in_a_merge(builder):
    base = yaml(builder)
    builder.post(builder.url("add"), {"name": "aide", "slot": "inside:lead", "role": "task"})
    mine = team(agent("lead", sub_agents=["scout"]), agent("scout", "single_turn"))
    save_over(builder, write_team(mine), base)
    assert builder.spec_of("lead").sub_agents == ["scout", "aide"]
    assert not builder.draft.agent("clerk")


def test_a_merge_from_unreadable_yaml_removes_nothing(builder):
    save_over(builder, write_team(team(agent("lead"))), "agents: [")
    assert builder.spec_of("lead").sub_agents == ["scout", "clerk"]


def test_broken_yaml_cannot_be_saved_over_other_changes(builder):
    before = state(builder)
    response = save_over(builder, "agents: [", yaml(builder))
    assert response.status_code == 409
    assert "cannot%20be%20merged" in response["Retinue-Problem"]
    assert state(builder) == before
