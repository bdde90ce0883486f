"""Following a session live, and taking part in it."""

import threading
from datetime import datetime, timedelta

from playwright.sync_api import expect

from tests.support.teams import agent, say, schema, tool, use
from tests.support.watcher import Watcher

MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script> </div> ![p](http://127.0.0.1:9/p.png)'


def test_a_run_is_watched_answered_and_approved_and_equals_a_fresh_load(page, trip):
    hold = threading.Event()
    watcher = Watcher(page, trip(say("First half, second half.", chunks=2, hold=hold))).open()
    watcher.send("Plan my trip.")
    expect(watcher.tree).to_contain_text("waiting on booker")
    expect(watcher.tree.locator(".node.active")).to_contain_text("needs you")
    oslo, rome, seat = (card.bounding_box() for card in page.locator(".frame-card").all())
    assert oslo["y"] == rome["y"] < seat["y"]
    assert oslo["x"] + oslo["width"] < rome["x"]
    watcher.assert_equals_a_fresh_load()

    page.get_by_role("link", name="Team map").click()
    expect(page.locator("#team-map .handle[data-status=waiting]")).to_have_attribute("data-agent", "booker")
    page.get_by_role("link", name="Run", exact=True).click()

    expect(watcher.box).to_have_attribute("placeholder", "Answer booker")
    watcher.send("window")
    watcher.box.fill("half a thought")
    watcher.press("Edit")
    watcher.dialog.get_by_label("seat").fill("aisle")
    watcher.press("Approve with these")
    expect(watcher.dialog).to_be_hidden()
    expect(watcher.timeline).to_contain_text("book(seat: aisle) ✓")

    second = Watcher(page.context.new_page(), watcher.session).open()
    for each in (watcher, second):
        expect(each.timeline.locator(".typing")).to_have_text("First half,")
    hold.set()
    for each in (second, watcher):
        expect(each.timeline.get_by_text("First half, second half.")).to_have_count(1)
        each.assert_equals_a_fresh_load()
    expect(watcher.box).to_have_value("half a thought")


def test_a_failed_turn_is_retried_and_a_running_one_stopped(page, cast):
    hold = threading.Event()
    script = [{"status": 401, "text": "Bad key."}, say("Slowly now.", hold=hold, reasoning="Let me see.")]
    watcher = Watcher(page, cast(agent("lead"), lead=script)).open()
    expect(watcher.box).to_be_focused()
    watcher.send("Go.")
    expect(watcher.timeline).to_contain_text("The turn failed.")
    page.keyboard.press("Shift+Tab")  # to the button that attaches files
    page.keyboard.press("Shift+Tab")
    expect(page.get_by_role("button", name="Retry")).to_be_focused()
    page.keyboard.press("Enter")
    expect(watcher.box).to_be_focused()
    expect(watcher.timeline.get_by_text("Let me see.")).to_be_hidden()
    watcher.timeline.get_by_text("Reasoning").click()
    expect(watcher.timeline.get_by_text("Let me see.")).to_be_visible()
    watcher.press("Stop")
    expect(watcher.timeline).to_contain_text("You stopped the turn.")
    hold.set()
    watcher.assert_equals_a_fresh_load()


def test_a_slow_model_is_named_and_timed_but_not_in_a_replay(page, cast):
    session = cast(agent("lead"), lead=[say("At last.", hold=(hold := threading.Event()))])
    watcher = Watcher(page, session).open()
    watcher.send("Hello.")
    clocks = page.locator("running-clock")
    expect(clocks).to_have_count(2)
    asked = session.events()[-1]
    page.clock.set_fixed_time(datetime.fromisoformat(asked["time"]) + timedelta(seconds=1))
    expect(watcher.timeline.locator("slot")).to_have_count(0)
    page.clock.set_fixed_time(datetime.fromisoformat(asked["time"]) + timedelta(seconds=3725.5))
    expect(clocks.first).to_contain_text("1:02:")
    expect(clocks.last).to_contain_text(f"Waiting for openai/{session.models['lead']} · 1:02:05")
    expect(clocks.last).to_be_visible()

    hold.set()
    expect(clocks).to_have_count(0)
    expect(watcher.open(f"?at={asked['seq']}").timeline).to_contain_text("thinking")
    expect(clocks).to_have_count(0)


def test_a_browser_that_was_offline_catches_up_with_no_gap_and_no_duplicate(page, cast):
    session = cast(agent("lead"), lead=lambda request: say(f"Heard {request['messages'][-1]['content']}"))
    watcher = Watcher(page, session).open()
    watcher.send("one")
    expect(watcher.timeline).to_contain_text("Heard one")
    page.context.set_offline(True)
    expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
    watcher.box.fill("four")
    watcher.box.press("Enter")
    session.say("two")
    session.say("three")
    expect(watcher.timeline).not_to_contain_text("two")

    page.context.set_offline(False)
    expect(watcher.view).to_have_attribute("data-connection", "live")
    watcher.box.press("Enter")
    expect(watcher.timeline.locator(".prose")).to_have_text(
        [f"Heard {n}" for n in ("one", "two", "three", "four")]
    )
    watcher.assert_equals_a_fresh_load()


def test_without_a_socket_the_page_says_so_and_still_works(page, cast):
    page.add_init_script(
        "WebSocket = class extends WebSocket { constructor(url) { super(`${url}nowhere`) } }"
    )
    watcher = Watcher(page, cast(agent("lead"), lead=[say("Still here.")]))
    page.goto(f"/sessions/{watcher.session.id}/")
    expect(page.get_by_text("The live connection is down.")).to_be_visible()
    watcher.send("Hello?")
    expect(watcher.timeline).to_contain_text("Still here.")


def test_scrolling_up_stops_following_and_counts_what_is_new(page, cast):
    session = cast(
        agent("lead"), lead=lambda request: say("A line.\n\n" * 40 + request["messages"][-1]["content"] + "!")
    )
    session.say("First")
    watcher = Watcher(page, session).open()
    expect(watcher.timeline.get_by_text("First!")).to_be_in_viewport()
    watcher.timeline.hover()
    page.mouse.wheel(0, -5000)
    top = watcher.timeline.get_by_text("First", exact=True)
    expect(top).to_be_in_viewport()
    session.say("Second")
    expect(page.get_by_role("button", name="7 new events")).to_be_visible()
    expect(top).to_be_in_viewport()
    watcher.press("↓ 7 new events")
    session.say("Third")
    expect(watcher.timeline.get_by_text("Third!")).to_be_in_viewport()


def test_enter_sends_but_not_while_composing_or_with_shift(page, cast):
    watcher = Watcher(page, cast(agent("lead"), lead=[say("好")])).open()
    watcher.box.fill("你好")
    watcher.box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    watcher.box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    watcher.box.press("Shift+Enter")
    watcher.box.press_sequentially("p?")
    watcher.box.press("Enter")
    expect(watcher.timeline.locator(".prose")).to_have_text("好")
    assert [e["text"] for e in watcher.session.events() if e["type"] == "message_received"] == ["你好\np?"]


def test_markup_from_people_models_and_tools_stays_text(page, cast):
    session = cast(
        agent("lead", tools=["read"], instruction="{note}"),
        tools=[tool("read", schema(page="string"), result=MARKUP, require_confirmation=True)],
        state={"note": MARKUP},
        lead=[
            use("read", page=MARKUP),
            say(f"**Bold** [link](javascript:alert(3)) {MARKUP}", reasoning=MARKUP),
        ],
    )
    injected = page.locator("main :is(img, script, [onerror], [href^='javascript'])")
    watcher = Watcher(page, session).open()
    watcher.send(MARKUP)
    expect(page.locator(".pending-item dd")).to_have_text(MARKUP)
    watcher.press("Approve")
    expect(watcher.timeline.locator("strong")).to_have_text("Bold")
    expect(watcher.timeline.locator(".message p")).to_have_text(MARKUP)
    expect(watcher.inspector.locator("mark")).to_have_text(MARKUP)
    page.get_by_role("button", name="Search").click()
    page.get_by_label("Text to find").fill("<script>")
    expect(watcher.dialog.locator(".hit mark").first).to_have_text("<script>")
    expect(injected).to_have_count(0)
    watcher.assert_equals_a_fresh_load()


def test_a_short_window_keeps_an_approval_and_the_composer_within_their_pane(page, trip):
    session = trip()
    session.say("Plan my trip.")
    session.say("window")
    page.set_viewport_size({"width": 1024, "height": 700})
    Watcher(page, session).open()
    pane = page.get_by_role("region", name="Timeline").bounding_box()
    assert pane["y"] + pane["height"] < 700
    for name in ("Approve", "Everything", "Talk to another agent"):
        box = page.get_by_text(name, exact=True).bounding_box()
        assert box["x"] + box["width"] <= pane["x"] + pane["width"]
        assert box["y"] + box["height"] <= pane["y"] + pane["height"]


def test_a_session_is_renamed_on_its_page(page, cast):
    session = cast(agent("lead"), lead=[say("Hello.")])
    session.say("First words")
    watcher = Watcher(page, session).open()
    menu = page.get_by_label("More", exact=True)
    menu.press("Enter")
    page.get_by_role("button", name="Rename the session").press("Enter")
    expect(page.get_by_label("Title")).to_be_focused()
    page.keyboard.type("A greeting\n")
    expect(page).to_have_title("A greeting · Retinue")
    expect(watcher.dialog).to_be_hidden()
    expect(menu).to_be_focused()
