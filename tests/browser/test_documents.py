from playwright.sync_api import expect

from tests.support.builder import BuilderPage
from tests.support.documents import pdf, png
from tests.support.skills import write_tree
from tests.support.teams import agent, say, team, use

FOLDER = {
    "hr/leave.pdf": pdf("Welcome.", "Staff get 25 days of holiday."),
    "scan.pdf": pdf(""),
    "logo.png": png(),
    ".DS_Store": b"\0",
}


def drop(page, folder):
    """Drag a real folder onto the page, as from a file manager."""
    data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 700, "y": 250, "data": data})


def test_a_dropped_folder_is_searched_and_its_citation_opens_the_passage(page, server, provider, tmp_path):
    provider.scripts["citing"] = [
        use("search_skill", skill_name="staff-handbook", query="holidays"),
        say("You get 25 days [leave.pdf, page 2], or so [leave.pdf, page 1]."),
    ]
    team_id = server.api("/teams", team(agent("clerk"), name="Citing", model="openai/citing"))["id"]
    BuilderPage.of(page, team_id).unfold("Choose")
    page.get_by_role("link", name="add a folder of documents").click()
    page.wait_for_selector("documents-input:defined")
    drop(page, write_tree(tmp_path / "Staff Handbook", FOLDER))
    expect(page.get_by_text("Staff Handbook: 2 files")).to_be_visible()
    expect(page.get_by_text("Left out as pictures")).to_contain_text("logo.png")
    page.get_by_label("What are they about?").fill("Leave and expenses of our staff.")
    page.get_by_role("button", name="Create the skill").click()

    expect(page.get_by_role("region", name="Index")).to_contain_text("scan.pdf")
    page.get_by_label("Search the documents").fill("How long is my holiday?")
    expect(page.locator(".passages")).to_contain_text("leave.pdf, page 2")

    page.get_by_role("link", name="Back to clerk").click()
    BuilderPage(page).show_side("Try it")
    page.locator("#trial-form").get_by_role("textbox").fill("How long is my holiday?")
    page.keyboard.press("Enter")
    expect(page.locator("a.citation")).to_have_text(["leave.pdf, page 2"])
    page.locator("a.citation").press("Enter")
    expect(page.get_by_role("dialog", name="leave.pdf, page 2").locator("mark")).to_contain_text("25 days")
    page.keyboard.press("Escape")
    expect(page.locator("a.citation")).to_be_focused()
