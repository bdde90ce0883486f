import pytest
from playwright.sync_api import expect

from tests.support.builder import BuilderPage
from tests.support.teams import agent, team


@pytest.fixture
def team_id(server, request):
    agents = agent("lead", sub_agents=["scout"]), agent("scout", "single_turn")
    return server.api("/teams", team(*agents, name=request.node.name, model="openai/any"))["id"]


@pytest.fixture
def builder(page, team_id):
    return BuilderPage.of(page, team_id)


def names(builder):
    return builder.outline.locator(".tree b")


def test_undo_survives_a_reload_and_closes_the_agent_that_it_removes(builder, page):
    builder.add("clerk", "May ask")
    builder.field("Instruction").fill("File it.")
    builder.settle()
    page.reload()
    page.get_by_role("button", name="Undo: change clerk’s instruction").click()
    expect(builder.field("Instruction")).to_have_value("")
    page.keyboard.press("Control+z")
    expect(names(builder)).to_have_text(["lead", "scout"])
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    page.keyboard.press("Control+Shift+z")
    page.keyboard.press("Control+Shift+z")
    expect(page.get_by_role("button", name="Redo")).to_have_attribute("title", "Nothing to redo")
    builder.open("clerk")
    expect(builder.field("Instruction")).to_have_value("File it.")


def test_a_text_box_keeps_its_own_undo(builder, page):
    builder.add("clerk", "May ask")
    builder.field("Instruction").press_sequentially("x")
    page.keyboard.press("Control+z")
    expect(builder.field("Instruction")).to_have_value("")
    builder.settle()
    expect(page.get_by_role("button", name="Undo: add clerk")).to_be_visible()


@pytest.mark.parametrize("pause", [0, 400])
def test_a_double_click_duplicates_once(builder, page, pause):
    builder.open("scout")
    page.get_by_role("button", name="Duplicate").dblclick(delay=pause)
    expect(builder.field("Name")).to_have_value("scout_2")
    builder.open("lead")
    expect(names(builder)).to_have_text(["lead", "scout", "scout_2"])


def test_yaml_saved_over_another_tab_keeps_the_agent_made_there(builder, page, team_id):
    builder.open_yaml()
    text = builder.field("YAML").input_value()
    builder.field("YAML").fill(text.replace("The lead.", "Saved earlier."))
    builder.settle()
    BuilderPage.of(page.context.new_page(), team_id).add("clerk", "May ask")

    builder.field("YAML").fill("agents: [")
    page.get_by_role("button", name="Save mine over them").click()
    expect(page.get_by_text("cannot be merged")).to_be_visible()
    builder.field("YAML").fill(text.replace("The scout.", "Mine."))
    with page.expect_navigation():
        page.get_by_role("button", name="Save mine over them").click()
    merged = builder.field("YAML").input_value()
    assert [part for part in ("name: clerk", "Mine.", "The lead.") if part not in merged] == []


def test_a_note_can_be_typed_straight_after_a_save(builder, page, server, team_id):
    builder.field("Instruction").fill("Lead.")
    builder.save(2)
    expect(page.get_by_label("Note on v2")).to_be_focused()
    page.keyboard.type("Gave the lead its instruction\n")
    expect(page.get_by_label("Note on v2")).to_be_hidden()
    assert server.api(f"/teams/{team_id}")["note"] == "Gave the lead its instruction"
