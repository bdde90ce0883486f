import pytest
from playwright.sync_api import expect

from agents_app.adapters.files.teams import read_team
from tests.support.builder import BuilderPage
from tests.support.teams import agent, team


def start(page, server, name):
    team_id = next(each["id"] for each in server.api("/teams")["items"] if name in each["name"])
    page.goto(f"/teams/{team_id}/")
    page.get_by_role("button", name="Start a session").click()
    return page.get_by_role("group", name="Events")


def suggest(page, words):
    page.get_by_role("button", name=words).click()


def test_the_travel_supervisor_is_held_to_its_review_and_its_planner_can_be_made_to_forget(page, server):
    timeline = start(page, server, "旅行主管")
    suggest(page, "不用审核")
    expect(timeline).to_contain_text("had its answer held back by the delegation policy")
    expect(timeline).to_contain_text("审核结论")
    page.get_by_role("link", name="State").click()
    memory, dialog = page.get_by_role("button", name="What planner remembers"), page.get_by_role("dialog")
    memory.click()
    expect(dialog).to_contain_text("起草东京两日游")
    dialog.get_by_role("button", name="Clear its memory").click()
    expect(timeline).to_contain_text("You cleared the memory of planner.")
    memory.click()
    expect(dialog).to_contain_text("Nothing.")


def test_the_weather_desk_shows_its_guards_at_work(page, server):
    timeline = start(page, server, "Weather desk")
    suggest(page, "My password is")
    expect(timeline).to_contain_text("Please keep passwords out of this chat.")
    suggest(page, "sam@example.com")
    expect(timeline.locator(".message .guard-label")).to_have_text(["blocked", "redacted for lead"])
    expect(timeline).to_contain_text("Stopped by a guard. This desk does not serve Sydney.")
    expect(timeline).to_contain_text("Lisbon: clear, 24 °C")


def test_the_writer_revises_until_the_critic_ends_the_loop(page, server):
    timeline = start(page, server, "Writer and critic")
    suggest(page, "the lift is out of order")
    expect(timeline).to_contain_text("ended the loop revision")
    expect(timeline).to_contain_text("The stairs are on your left.")


@pytest.fixture
def builder(page, server, request):
    lead = agent("lead", sub_agents=["scout"])
    document = team(lead, agent("scout", "single_turn"), name=request.node.name, model="openai/any")
    return BuilderPage.of(page, server.api("/teams", document)["id"])


def test_a_policy_and_guards_are_set_tried_and_removed_in_the_builder(builder, page):
    builder.unfold("Delegation")
    builder.editor.get_by_role("radio", name="One tool for all").check()
    builder.editor.get_by_role("link", name="Rule for scout").click()
    rule = builder.editor.get_by_role("group", name="Rule of lead")
    rule.get_by_label("Must run before any answer").check()
    rule.get_by_label("Most model calls").fill("3")

    builder.open("lead")
    builder.unfold("Guards and hooks")
    first, second = (builder.editor.get_by_role("group", name=f"Guard {n}", exact=True) for n in (1, 2))
    builder.editor.get_by_role("button", name="Add a guard").click()
    expect(first).to_contain_text("Give it a pattern")
    page.keyboard.type("(?=a)")
    expect(first).to_contain_text("no look-around")
    builder.editor.get_by_role("button", name="Add a guard").click()
    page.keyboard.type(r"X\d+")
    second.get_by_role("combobox", name="On a match").select_option("redact")
    builder.editor.get_by_label("Try them on a text").fill("It is X12.")
    results = page.locator("#guard-results")
    expect(results).to_have_text("Guard 1 has an error. Guard 2 redacts it: It is [redacted].")
    builder.settle()
    first.get_by_role("button", name="Remove guard 1").click()
    expect(results).to_have_text("Guard 1 redacts it: It is [redacted].")
    builder.save(2)

    lead = read_team(builder.export()).document["agents"][0]
    assert lead["guards"] == [{"at": "input", "matches": r"X\d+", "action": "redact"}]
    assert lead["delegation"] == {
        "style": "dispatcher",
        "rules": {"scout": {"max_steps": 3, "required": True}},
    }
