"""Going back in a session, and forking it there."""

from playwright.sync_api import expect

from tests.support.watcher import Watcher


def test_a_replay_steps_jumps_drags_and_plays_without_calling_a_model(page, finished, provider):
    def calls_made():
        return [len(provider.requests[model]) for model in finished.models.values()]

    watcher, log, before = Watcher(page, finished).open(), finished.events(), calls_made()
    watcher.press("Previous event")
    watcher.reaches(len(log) - 1)
    expect(watcher.box).to_be_hidden()

    page.get_by_label("Playhead").fill("3")
    watcher.reaches(3)
    expect(watcher.timeline).not_to_contain_text("scout")
    page.keyboard.press("d")
    watcher.reaches(next(e["seq"] for e in log if e["agent"] == "scout"))

    lanes, bar = page.locator(".lanes > .bars").bounding_box(), page.locator(".bar.wait").first.bounding_box()
    page.mouse.move(lanes["x"] + 2, lanes["y"] + 1)
    page.mouse.down()
    page.mouse.move(bar["x"] + bar["width"] / 2, lanes["y"] + 1, steps=5)
    page.mouse.up()
    expect(watcher.tree).to_contain_text("needs you")
    expect(watcher.timeline).to_contain_text("Window or aisle?")
    expect(watcher.tree).not_to_contain_text("booking")
    page.wait_for_url(f"**at={watcher.view.get_attribute('data-at')}*")

    watcher.press("16×")
    watcher.press("Play")
    expect(page.get_by_text("At the end")).to_be_visible()
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    expect(watcher.tree).to_contain_text("booking")
    assert calls_made() == before


def test_a_fork_with_an_edited_result_reuses_work_and_asks_before_a_repeat(page, finished, provider):
    watcher, origin = Watcher(page, finished).open(), finished.events()
    watcher.timeline.get_by_text("look(city: Oslo)").click()
    expect(watcher.inspector).to_contain_text("look · event")
    watcher.press("Edit and fork: result")
    watcher.dialog.get_by_role("textbox", name="Result").fill("a heatwave")
    expect(watcher.dialog).to_contain_text("that ran in parallel")
    expect(watcher.dialog).to_contain_text("book(seat: window)")
    watcher.press("Create the fork")

    expect(watcher.timeline).to_contain_text("Oslo: a heatwave")
    expect(watcher.timeline.locator(".reply", has_text="Rome: snow")).to_contain_text("reused")
    assert len(provider.requests[finished.models["scout"]]) == 5
    expect(watcher.box).to_have_attribute("placeholder", "Answer booker")
    watcher.send("window")
    expect(page.get_by_role("group", name="booker wants to repeat book")).to_be_visible()
    watcher.press("Do not repeat…")
    watcher.press("Do not repeat")
    expect(watcher.timeline).to_contain_text("All set. Oslo: a heatwave")

    page.get_by_role("link", name="Plan my birthday trip.", exact=True).click()
    expect(page.get_by_role("link", name="Fork at event")).to_be_visible()
    assert finished.events() == origin
