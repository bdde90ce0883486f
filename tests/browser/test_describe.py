import json
import threading

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from agents_app.runtime.proposals.prompt import EXAMPLE
from tests.support.server import Server
from tests.support.teams import agent, say, team


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A server of its own, because the test starts with no model."""
    with Server(tmp_path_factory.mktemp("describe")) as running:
        yield running


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def node(page, name):
    return page.locator(f"#canvas [data-agent={name}]")


def assert_accessible(page):
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()


def test_a_team_is_drafted_from_a_sentence_and_then_changed(page, server, provider):
    page.goto("/teams/new/")
    page.get_by_role("link", name="connect a model").click()
    page.get_by_role("link", name="OpenAI-compatible").click()
    page.get_by_label("Name", exact=True).fill("drafter")
    page.get_by_label("Model", exact=True).fill("drafter-model")
    page.get_by_label("Address").fill(f"{provider.url}/v1")
    press(page, "Save")
    expect(page.get_by_role("heading", name="drafter", exact=True)).to_be_visible()

    hold = threading.Event()
    answer = say(json.dumps(EXAMPLE), hold=hold)
    provider.scripts["drafter-model"] = [say("Gladly!"), answer, answer]
    page.goto("/teams/new/")
    page.get_by_label("Describe the team").fill("A desk for questions about orders")
    press(page, "Propose a team")
    expect(page.get_by_text("Waiting for drafter, attempt 2 of 3")).to_be_visible()
    expect(page.get_by_text("It has written")).to_be_visible()
    assert_accessible(page)
    press(page, "Cancel")
    expect(page.get_by_label("Describe the team")).to_have_value("A desk for questions about orders")
    press(page, "Ask again")
    expect(page.get_by_text("attempt 1 of 3")).to_be_visible()
    page.reload()
    hold.set()
    expect(page.locator("#stand-ins")).to_contain_text("find_order")
    expect(node(page, "orders")).to_contain_text("added")
    press(page, "Create this team")

    expect(page.get_by_role("heading", name="Order desk")).to_be_visible()
    node(page, "orders").click()
    expect(page.get_by_role("region", name="Tools")).to_contain_text("stand-in")

    guarded = agent("lead", sub_agents=["old"], guards=[{"at": "input", "matches": "password"}])
    saved = server.api("/teams", team(guarded, agent("old", "single_turn"), model="drafter"))
    change = {"agents": [agent("lead", sub_agents=["checker"]), agent("checker", "task")], "remove": ["old"]}
    provider.scripts["drafter-model"] = [say(json.dumps(change))]
    page.goto(f"/teams/{saved['id']}/")
    page.get_by_label("Describe a change").fill("Check the sources instead")
    page.keyboard.press("Enter")
    for name, mark in {"lead": "changed", "checker": "added", "old": "removed"}.items():
        expect(node(page, name)).to_contain_text(mark)
    expect(page.locator("#lost-safeguards")).to_contain_text("loses the guard that blocks “password”")
    assert_accessible(page)

    page.get_by_role("link", name="Test team").click()
    expect(node(page, "checker")).to_have_count(0)
    page.get_by_role("link", name="Open the proposal").click()
    press(page, "Accept the change")
    expect(page.get_by_label("Describe a change")).to_be_empty()
    expect(node(page, "old")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    expect(node(page, "old")).to_be_visible()
    expect(node(page, "checker")).to_have_count(0)
