import json
from pathlib import Path

from playwright.sync_api import expect

from tests.support.documents import pdf, png
from tests.support.teams import agent, say, use

PHOTO = {"name": "photo.png", "mimeType": "image/png", "buffer": png()}
LEASE = {"name": "lease.pdf", "mimeType": "application/pdf", "buffer": pdf("Parties", "The rent is 900.")}
# Gives an element a paste or a drop of files with these names and sizes.
GIVE = """(target, [type, sizes]) => {
  const data = new DataTransfer();
  for (const [name, size] of Object.entries(sizes)) data.items.add(new File(["x".repeat(size)], name));
  const options = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
  target.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
}"""


def downloaded(page, link):
    with page.expect_download() as started:
        link.click()
    return Path(started.value.path()).read_text()


def test_attach_a_picture_and_a_pdf_download_a_written_file_and_rewind_it_in_a_fork(page, cast, provider):
    drafts = [use("write_file", name="notes.md", text=text) for text in ("# First", "# Second")]
    script = [drafts[0], say("Written."), drafts[1], say("Changed."), say("Left as it was.")]
    session = cast(agent("desk", tools=["write_file"]), desk=script)
    page.goto(f"/sessions/{session.id}/?side=files")
    with page.expect_file_chooser() as opened:
        page.get_by_role("button", name="Attach files").press("Enter")
    opened.value.set_files([PHOTO, LEASE])
    expect(page.locator("#composer canvas")).to_be_visible()
    page.locator("#message").fill("Take notes.")
    page.locator("#message").press("Enter")
    timeline, listed = page.locator(".timeline"), page.locator("#file-list")
    expect(timeline).to_contain_text("Written.")
    expect(page.locator("#composer .file-chip")).to_have_count(0)
    asked = json.dumps(provider.requests[session.models["desk"]][0])
    assert "data:image/png;base64," in asked
    assert "The rent is 900." in asked
    expect(timeline.locator(".message img")).to_have_js_property("naturalWidth", 8)

    timeline.locator(".message").get_by_role("button", name="lease.pdf").click()
    page.get_by_role("button", name="Next page").click()
    expect(page.locator("dialog[open]")).to_contain_text("The rent is 900.")
    expect(page.get_by_role("button", name="Next page")).to_be_focused()
    page.keyboard.press("Escape")

    session.say("Change them.")
    expect(listed).to_contain_text("Written by desk, version 2")
    assert downloaded(page, listed.get_by_role("link", name="Download notes.md")) == "# Second"
    second = [event["seq"] for event in session.events() if event["type"] == "message_received"][1]
    page.goto(f"/sessions/{session.id}/?side=files&at={second}")
    assert downloaded(page, listed.get_by_role("link", name="Download notes.md")) == "# First"
    page.goto(f"/sessions/{session.id}/?select={second}")
    page.get_by_role("button", name="Fork", exact=True).first.click()
    page.locator("dialog[open] button.main").click()
    expect(timeline).to_contain_text("Left as it was.")
    page.get_by_role("link", name="Files 3").click()
    assert downloaded(page, listed.get_by_role("link", name="Download notes.md")) == "# First"


def test_pasted_and_dropped_files_keep_to_the_limits_and_outlast_a_failed_send(page, cast):
    session = cast(agent("desk"), desk=[say("Got them.")])
    page.goto(f"/sessions/{session.id}/")
    box, chips = page.locator("#message"), page.locator("#composer .file-chip")
    box.evaluate(GIVE, ["paste", {"a.txt": 5}])
    page.locator(".timeline").evaluate(GIVE, ["drop", {"b.txt": 1500, "c.txt": 1, "big.txt": 20_000_001}])
    expect(page.locator("#composer [role=alert]")).to_contain_text("“big.txt” was not attached")
    page.get_by_role("button", name="Remove c.txt").click()
    expect(page.get_by_role("button", name="Remove b.txt")).to_be_focused()

    page.route("**/messages/", lambda route: route.abort(), times=1)
    box.fill("Two files.")
    box.press("Enter")
    expect(page.locator("#composer [role=alert]")).to_contain_text("The files were not sent.")
    expect(chips).to_have_text(["a.txt5 bytes", "b.txt1.5 kB"])
    expect(box).to_have_value("Two files.")
    box.fill("")
    box.press("Enter")
    expect(page.locator(".timeline")).to_contain_text("Got them.")
    expect(page.locator(".timeline .message .file-chip")).to_have_count(2)
