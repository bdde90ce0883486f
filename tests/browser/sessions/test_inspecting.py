"""The inspector, the selection and the search."""

import json

from playwright.sync_api import expect

from tests.support.watcher import Watcher


def test_the_inspector_shows_what_the_provider_received(page, finished, provider):
    watcher = Watcher(page, finished).open()
    for name in ("lead", "booker"):
        seqs = [e["seq"] for e in finished.events() if e["type"] == "model_called" and e["agent"] == name]
        for seq, body in zip(seqs, provider.requests[finished.models[name]], strict=True):
            watcher.open(f"?select={seq}")
            system, *history = body["messages"]
            received = [
                text
                for message in history
                for text in (
                    message.get("content"),
                    *(c["function"]["arguments"] for c in message.get("tool_calls", [])),
                )
                if text
            ]
            new, earlier, instruction = (
                watcher.inspector.locator(f"{section} p.text").all_text_contents()
                for section in (
                    "h2 ~ div.excerpt",
                    "details:has(> summary:has-text('earlier'))",
                    "details:has(> summary:has-text('Instruction'))",
                )
            )
            assert earlier + new == received
            assert "\n\n".join(instruction) == system["content"]

    watcher.inspector.get_by_role("link", name="Tools").click()
    offered = [each["function"] for each in body["tools"]]
    expect(watcher.inspector.locator(".excerpt b")).to_have_text([each["name"] for each in offered])
    for text, each in zip(watcher.inspector.locator(".text").all_text_contents(), offered, strict=True):
        assert json.loads(text.removeprefix(each["description"])) == each["parameters"]
    watcher.inspector.get_by_role("link", name="Cost").click()
    expect(watcher.inspector.get_by_role("row", name="Tokens in").get_by_role("cell")).to_have_text(
        ["10", "30", "90"]
    )


def test_a_selection_is_shared_by_the_panes_and_the_url(page, finished):
    watcher = Watcher(page, finished).open()
    expect(watcher.inspector.locator("mark")).to_have_text("Leeds")
    watcher.timeline.get_by_text("Rome: snow", exact=True).click()
    expect(watcher.tree.locator("[aria-current].node")).to_contain_text("Rome")
    expect(watcher.inspector).to_contain_text("Your conversation with the team.")
    expect(page.locator(".bar.on")).to_have_count(1)
    page.wait_for_url("**select=*")
    watcher.assert_equals_a_fresh_load()

    page.keyboard.press("k")
    expect(watcher.inspector).to_contain_text("look · event")
    page.keyboard.press("Escape")
    expect(page.locator(".event-row.on")).to_have_count(0)
    page.get_by_label("Filter by agent").select_option("booker")
    expect(watcher.timeline).not_to_contain_text("snow")


def test_a_search_tells_which_agents_saw_a_text(page, finished):
    watcher = Watcher(page, finished).open()
    page.keyboard.press("/")
    page.get_by_label("Text to find").fill("BIRTHDAY")
    expect(watcher.dialog.locator("dd")).to_have_text(["lead", "scout booker"])
    watcher.dialog.locator(".hit").click()
    expect(page.locator(".event-row.on")).to_contain_text("Plan my birthday trip.")

    watcher.tree.get_by_role("link", name="Oslo").click()
    watcher.inspector.get_by_role("link", name="Call", exact=True).click()
    watcher.inspector.get_by_text("snow", exact=True).select_text()
    watcher.press("Who saw this?")
    expect(page.get_by_label("Text to find")).to_have_value("snow")
    expect(watcher.dialog.locator("dd")).to_have_text(["scout lead", "lead scout", "booker"])
