"""The Overview, on a server that has fourteen different bad sessions among two hundred."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest
from playwright.sync_api import expect

from agents_app.engine.log import problems
from tests.support.browser import tab
from tests.support.server import Server, provider_env
from tests.support.teams import DONE, agent, finish, team, tool, use


@pytest.fixture(scope="module")
def server(tmp_path_factory, provider):
    with Server(tmp_path_factory.mktemp("overview"), env=provider_env(provider)) as running:
        command = [sys.executable, "-m", "tests.support.troubles"]
        printed = subprocess.check_output(command, env=running.env, cwd=Path(__file__).parents[2])
        running.planted = json.loads(printed)
        yield running


def test_each_bad_session_is_found_from_the_overview_and_its_event_reached_in_two_clicks(page, server):
    assert {each["kind"] for each in server.planted} == set(get_args(problems.Kind))
    assert len({each["session"] for each in server.planted}) == 14
    page.goto("/")
    expect(page.get_by_role("region", name="Sessions").get_by_role("link").first).to_have_text("200")
    expect(page.get_by_role("region", name="With a problem")).to_contain_text("7.0% 14 sessions")
    expect(page.locator("#causes tbody tr")).to_have_count(14)

    for bad in server.planted:
        page.goto("/")
        page.locator("#causes").get_by_role("link", name=bad["words"]).click()
        expect(page.locator("table.sessions tbody tr")).to_have_count(1)
        page.locator("table.sessions a.title").click()
        page.wait_for_url(f"**/sessions/{bad['session']}/?select={bad['seq']}")
        at_fault = page.locator(".event-row.on").filter(has_text=problems.LABELS[bad["kind"]])
        expect(at_fault.first).to_be_in_viewport()


def test_bars_are_in_the_readers_zone_from_the_first_visit_and_work_by_keyboard(browser, server):
    with tab(browser, server.url, timezone_id="Australia/Adelaide") as page:
        page.goto("/overview/?period=24h")
        expect(page.get_by_text("time zone Australia/Adelaide")).to_be_visible()
        tile = page.get_by_role("region", name="Sessions")
        tile.get_by_role("link").first.focus()
        for key in ("Tab", "Home", "ArrowRight"):
            page.keyboard.press(key)
        expect(tile.locator(".chart a").nth(1)).to_be_focused()
        expect(tile.locator(".readout")).to_be_visible()
        count = re.fullmatch(r"\w+ \d\d:00: (\d+) sessions?", tile.locator(".readout").inner_text())[1]
        page.keyboard.press("Enter")
        expect(page.locator("table.sessions tbody tr")).to_have_count(int(count))


def test_a_teams_overview_follows_a_session_from_its_start_to_its_answer(page, server, provider):
    document = team(
        agent("lead", model="openai/overview-lead", sub_agents=["clerk"]),
        agent("clerk", "task", model="openai/overview-clerk", tools=["pay"]),
        tools=[tool("pay", require_confirmation=True)],
    )
    provider.scripts["overview-lead"] = [use("clerk", request="Pay"), DONE]
    provider.scripts["overview-clerk"] = [use("pay"), finish(result="Paid.")]
    page.goto(f"/teams/{server.api('/teams', document)['id']}/versions/")
    page.get_by_role("navigation", name="Pages of the team").get_by_role("link", name="Overview").click()
    expect(page.get_by_text("No sessions in the last 14 days")).to_be_visible()

    session = server.start_session(document)
    try:
        session.say("Pay Ada")
        expect(page.locator("#now tbody tr")).to_contain_text("lead › clerk waits for approval")
        clerk = page.locator("#canvas [data-agent=clerk]")
        expect(clerk).to_have_attribute("data-status", "waiting")
        session.decide(True)
        expect(page.get_by_text("Nothing is running or waiting")).to_be_visible()
        expect(page.get_by_role("region", name="Time to answer")).to_contain_text("median")
        expect(clerk).not_to_have_attribute("data-status", "waiting")
        clerk.click()
        expect(page.locator("table.sessions tbody tr")).to_contain_text("Pay Ada")
    finally:
        server.http.delete(f"/api/v1{session.path}")  # The other tests count the server's sessions.
