from playwright.sync_api import expect

from tests.support.teams import agent, team, tool, workflow


def desk(days):
    step = agent("step", kind="tool", tool="policy")
    return team(
        workflow("desk", "sequential", "step"),
        step,
        tools=[tool("policy", result=f"{days} days")],
        name="Returns desk",
    )


def test_a_version_is_published_once_it_passes_and_is_rolled_back(page, server):
    team_id = server.api("/teams", desk(90))["id"]
    cases = [{"message": "How long?", "expect": [{"contains": "30 days"}]}]
    server.api("/evals", {"team": team_id, "name": "Policy", "cases": cases})
    page.goto(f"/teams/{team_id}/publish/")
    page.get_by_role("button", name="Publish v1").click()
    server.api("/teams", desk(30))
    page.get_by_label("a version must pass").select_option(label="Policy, 1 case")
    page.get_by_role("button", name="Save", exact=True).click()

    page.get_by_label("Version", exact=True).select_option("2")
    expect(page.locator("#version ins")).to_have_text("30")
    expect(page.get_by_role("button", name="Publish v2")).to_be_disabled()
    page.get_by_role("button", name="Run it on v2").click()
    page.get_by_role("button", name="Publish v2").click()  # It waits until the run has enabled the button.
    page.get_by_role("button", name="Roll back to v1").click()
    expect(page.get_by_role("heading", name="New sessions run v1")).to_be_visible()

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("radio", name="curl").focus()
    page.keyboard.press("ArrowRight")
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    assert 'model="returns-desk"' in page.evaluate("navigator.clipboard.readText()")

    page.get_by_role("link", name="New schedule").click()
    page.get_by_label("Cron line").fill("61 6 * * *")
    expect(page.locator("#times")).to_contain_text("Bad minute")
    page.get_by_label("Cron line").fill("45 6 1 1 *")
    expect(page.locator("#times li")).to_contain_text(["06:45"] * 5)
    page.get_by_label("Message").fill("How long?")
    page.get_by_role("button", name="Save the schedule").click()
    page.get_by_role("button", name="Run now").click()
    expect(page.get_by_text("90 days").first).to_be_visible()
