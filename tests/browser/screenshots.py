"""Takes the README's pictures: python -m tests.browser.screenshots"""

from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from tests.support.browser import chromium, tab
from tests.support.documents import pdf
from tests.support.server import Server

IMAGES = Path(__file__).parents[2] / "docs" / "images"
RECEIPT = {"name": "receipt.pdf", "mimeType": "application/pdf", "buffer": pdf("One teapot, paid by card.")}


def open_team(page, name):
    page.goto("/teams/")
    page.get_by_role("link", name=name).first.click()


def take(page, name):
    page.mouse.move(0, 0)
    page.screenshot(path=IMAGES / f"{name}.png", animations="disabled")


def session(page):
    page.set_viewport_size({"width": 1440, "height": 1250})
    open_team(page, "Support desk")
    page.get_by_role("button", name="Start a session").click()
    page.wait_for_selector("attach-files:defined")
    page.locator("attach-files input[type=file]").set_input_files(RECEIPT)
    page.get_by_placeholder("Message").fill("Please refund order 1045. It arrived broken.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_visible()
    take(page, "session")


def builder(page):
    page.set_viewport_size({"width": 1440, "height": 840})
    open_team(page, "Research brief")
    page.locator("#canvas [data-agent=writer]").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("writer")
    take(page, "builder")


def publishing(page, server):
    """A second version, which has passed the required eval set and is ready to be published."""
    team = next(each["id"] for each in server.api("/teams")["items"] if each["slug"] == "support-desk")
    server.api(f"/teams/{team}/publish", {"version": 1})
    document = server.api(f"/teams/{team}")["team"]
    policy = next(agent for agent in document["agents"] if agent["name"] == "policy")
    policy["instruction"] = policy["instruction"].replace("its figure.", "its figure, and cite the page.")
    server.api("/teams?note=Cite+every+rule", document)
    page.set_viewport_size({"width": 1440, "height": 824})
    page.goto(f"/teams/{team}/publish/")
    page.get_by_label("a version must pass").select_option(index=1)
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_role("button", name="Run it on v2").click()
    expect(page.get_by_role("button", name="Publish v2")).to_be_enabled(timeout=180_000)
    page.reload()
    page.get_by_role("radiogroup", name="Client").get_by_text("Python").click()
    take(page, "publishing")


if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        Server(folder) as server,
        chromium() as browser,
        tab(browser, server.url) as page,
    ):
        builder(page)
        session(page)
        publishing(page, server)
