"""Panes that resize and fold, a small window, a phone, and the browser's history."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.browser import tab
from tests.support.teams import agent, say
from tests.support.watcher import Watcher


def test_panes_resize_and_fold_and_remember_it(page, finished):
    watcher = Watcher(page, finished).open()
    inspector, tree = watcher.inspector.bounding_box(), watcher.tree.bounding_box()
    page.get_by_role("separator", name="Width of the inspector").press("ArrowLeft")
    page.mouse.move(tree["width"], 300)
    page.mouse.down()
    page.mouse.move(tree["width"] + 100, 300)
    page.mouse.up()
    watcher.press("Waterfall")
    assert "at=" not in page.url  # The arrow key did not also step back.

    watcher.open()
    assert watcher.inspector.bounding_box()["width"] == pytest.approx(inspector["width"] + 24, abs=1)
    assert watcher.tree.bounding_box()["width"] == pytest.approx(tree["width"] + 100, abs=1)
    expect(page.locator(".lanes")).to_be_hidden()
    page.keyboard.press("]")
    expect(watcher.inspector.get_by_text("It was sent")).to_be_hidden()
    watcher.timeline.get_by_role("link", name="Inspect event").last.click()
    expect(watcher.inspector.get_by_text("It was sent")).to_be_visible()


def test_an_approval_leaves_the_conversation_half_a_small_window_and_a_phone_has_tabs(page, trip):
    session = trip()
    session.say("Plan my trip.")
    session.say("window")
    page.set_viewport_size({"width": 1280, "height": 720})
    watcher = Watcher(page, session).open()
    assert page.locator(".timeline").bounding_box()["height"] >= 360
    for name in ("Approve", "Send", "Play"):
        expect(page.get_by_role("button", name=name, exact=True)).to_be_in_viewport(ratio=1)

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("[document.documentElement.scrollWidth, document.body.scrollHeight]") == [390, 800]
    expect(page.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)
    watcher.timeline.get_by_text("window", exact=True).click()
    expect(page.get_by_text("message received · event")).to_be_in_viewport()
    for name, pane in (("Agents", watcher.tree), ("Waterfall", page.locator(".bars"))):
        watcher.press(name)
        expect(pane).to_be_in_viewport()
        expect(page.get_by_role("button", name="Play")).to_be_in_viewport(ratio=1)


def test_back_undoes_a_selection_and_a_whole_series_of_steps(page, finished):
    watcher, head = Watcher(page, finished).open(), len(finished.events())
    page.evaluate("window.isSamePage = true")
    watcher.timeline.get_by_role("button", name="look(city: Oslo)").click()
    expect(watcher.timeline.locator(".call-body")).to_contain_text("snow")
    for _ in range(3):
        watcher.press("Previous event")
    page.wait_for_url(f"**at={head - 3}")

    page.go_back()
    watcher.reaches(head)
    expect(watcher.timeline.locator(".event-row.on")).to_contain_text("Oslo")
    page.go_back()
    expect(watcher.timeline.locator(".event-row.on, .call-body")).to_have_count(0)
    page.go_forward()
    expect(watcher.timeline.locator(".call-body")).to_be_visible()
    assert page.evaluate("window.isSamePage")


def test_a_rating_reaches_another_watcher_and_leads_to_its_answer(page, browser, server, cast):
    session = cast(agent("lead"), lead=[say("Five."), say("A line.\n\n" * 60)])
    session.say("Two and two?")
    session.say("Go on.")
    answer = next(event for event in session.events() if event["type"] == "model_replied")
    rater = Watcher(page, session).open(f"?select={answer['seq']}")
    expect(page.locator(".event-row.on")).to_be_in_viewport(ratio=1)
    with tab(browser, server.url, timezone_id="Asia/Kolkata") as other_page:
        other = Watcher(other_page, session).open()
        held = []
        page.route(lambda url: "/feedback/" in url, lambda route: held.append(route), times=1)
        rater.timeline.get_by_role("button", name="Note…").first.click()
        page.keyboard.type("It is f", delay=20)  # Before the dialog has come, and "f" is a shortcut.
        held[0].continue_()
        expect(page.get_by_label("Note")).to_be_focused()
        page.keyboard.type("our.")
        page.get_by_label("Not helpful").check()
        rater.press("Save")
        expect(rater.timeline.get_by_role("button", name="No", pressed=True)).to_be_in_viewport()

        other_page.get_by_text("1 problem", exact=True).click()
        other_page.get_by_role("link", name="It is four.").click()
        row = other_page.locator(".event-row.on")
        expect(row).to_be_in_viewport(ratio=1)
        local = datetime.fromisoformat(answer["time"]).astimezone(ZoneInfo("Asia/Kolkata"))
        expect(row.locator("time")).to_have_text(f"{local:%H:%M:%S}")

        page.get_by_role("button", name="Tags").click()
        page.get_by_label("New tag").fill("maths")
        page.keyboard.press("Enter")
        expect(other_page.get_by_role("button", name="Tags: maths")).to_be_visible()
        expect(page.get_by_label("New tag")).to_be_focused()
        other.assert_equals_a_fresh_load()
