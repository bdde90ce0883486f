"""A newcomer's first two minutes with evals: a regression is caught, and its cause is found, with no key."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

A_RUN = 180_000  # milliseconds; this only ends a test that hangs


def assert_accessible(page):
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()


def test_the_worse_model_of_the_support_desk_is_caught_and_the_agent_at_fault_is_named(page, server):
    [team] = [each["id"] for each in server.api("/teams")["items"] if each["name"] == "Support desk"]
    page.goto(f"/teams/{team}/evals/")
    page.get_by_role("link", name="Run Returns").click()
    expect(page.get_by_label("Model", exact=True).first).to_have_value("scripted/support-desk-worse")
    page.get_by_role("button", name="Start the run").click()
    expect(page.locator("#verdict .total")).to_have_text("Worse", timeout=A_RUN)

    page.get_by_role("link", name="Return after 45 days").click()
    expect(page.locator("#selected-title")).to_have_text("Return after 45 days")
    page.get_by_role("link", name="Find the cause").click()
    expect(page.get_by_label("Reference model")).to_have_value("scripted/support-desk")
    page.get_by_label("Most forks").fill("40")
    expect(page.locator("#estimate")).to_contain_text("This costs nothing, because the models are scripted.")
    expect(page.locator("#estimate")).to_contain_text("at most 40 forks")
    assert_accessible(page)
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#counts-title")).to_have_text("The agent at fault is policy", timeout=A_RUN)
    assert_accessible(page)

    page.get_by_role("link", name="Eval run").click()
    expect(page.locator("#counts")).to_contain_text(
        "Run again from the start, the session passed 0 of 8 times."
    )
    page.locator("#counts .is-cause").get_by_role("link", name="3 of 3").click()
    expect(page.locator(":target .repeats a")).to_have_count(3)
    page.locator(":target").get_by_role("link", name="Open").first.click()
    expect(page.get_by_text("Returns end after 30 days").first).to_be_visible()
    expect(page.get_by_role("link", name="Back to the diagnosis")).to_be_visible()
