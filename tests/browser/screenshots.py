"""Takes the README's pictures: python -m tests.browser.screenshots"""

from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from tests.support.browser import chromium, tab
from tests.support.server import Server

IMAGES = Path(__file__).parents[2] / "docs" / "images"

if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        Server(folder) as server,
        chromium() as browser,
        tab(browser, server.url, viewport={"width": 1440, "height": 1080}) as page,
    ):
        page.goto("/teams/")
        page.set_viewport_size({"width": 1440, "height": 840})
        page.get_by_role("link", name="Research brief").first.click()
        page.locator("#canvas [data-agent=writer]").click()
        expect(page.get_by_label("Name", exact=True)).to_have_value("writer")
        page.mouse.move(0, 0)
        page.screenshot(path=IMAGES / "builder.png")
        page.set_viewport_size({"width": 1440, "height": 1080})
        page.goto("/teams/")
        page.get_by_role("link", name="Travel planner").first.click()
        page.get_by_role("button", name="Start a session").click()
        page.get_by_role("button", name="Plan Tokyo and Kyoto").click()
        page.get_by_role("button", name="Economy, please.").click()
        expect(page.get_by_role("button", name="Approve", exact=True)).to_be_visible()
        page.mouse.move(0, 0)
        page.screenshot(path=IMAGES / "session.png")
