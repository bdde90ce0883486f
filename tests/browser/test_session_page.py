"""The session page against a real server, whose models are the provider stub."""

import json
import threading
from datetime import datetime, timedelta
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support.teams import agent, call, calls, finish, say, schema, team, tool, use

MARKUP = '<img src=x onerror="alert(1)"><script>alert(2)</script> </div> ![p](http://127.0.0.1:9/p.png)'

# Attributes are sorted, and those that htmx keeps for itself are left out.
PANES = """() => {
  const isOurs = ({ name, value }) => value && name !== "data-htmx-powered";
  const plain = (node) => node.nodeType === Node.TEXT_NODE ? node.data.trim() : [
    node.localName,
    [...node.attributes].filter(isOurs).map(({ name, value }) => `${name}=${value.trim()}`).sort(),
    ...[...node.childNodes].map(plain).filter(Boolean),
  ];
  const panes = [...document.querySelectorAll("[data-pane]")];
  return Object.fromEntries(panes.map((pane) => [pane.dataset.pane, plain(pane)]));
}"""


class Watcher:
    def __init__(self, page, session):
        self.page, self.session = page, session
        self.timeline = page.get_by_role("group", name="Events")
        self.tree = page.get_by_role("region", name="Delegation")
        self.inspector = page.get_by_role("region", name="Inspector")
        self.box = page.get_by_label("Message", exact=True)
        self.dialog = page.get_by_role("dialog")
        self.view = page.locator("session-view")

    def open(self, query=""):
        self.page.goto(f"/sessions/{self.session.id}/{query}")
        expect(self.view).to_have_attribute("data-connection", "live")
        return self

    def send(self, text):
        self.box.fill(text)
        self.box.press("Enter")
        expect(self.box).to_have_value("")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def reaches(self, seq):
        expect(self.view).to_have_attribute("data-at", str(seq))

    def assert_equals_a_fresh_load(self):
        self.session.settle()
        self.reaches(len(self.session.events()))
        fresh = self.page.context.new_page()
        fresh.route("**/session/index.js", lambda route: route.abort())  # the server's HTML as it came
        fresh.goto(self.page.url)
        live, loaded = (json.dumps(each.evaluate(PANES), indent=1) for each in (self.page, fresh))
        assert live == loaded
        fresh.close()


@pytest.fixture
def cast(server, provider):
    """Starts a session in which each agent follows its own script. `models` names them in the stub."""

    def start(*agents, tools=(), state=None, **scripts):
        models = {each["name"]: f"{each['name']}-{uuid4().hex[:8]}" for each in agents}
        provider.scripts.update({models[name]: script for name, script in scripts.items()})
        members = [{**each, "model": f"openai/{models[each['name']]}"} for each in agents]
        session = server.start_session(team(*members, tools=tools, name=uuid4().hex, state=state or {}))
        session.models = models
        return session

    return start


def scout(request):
    city, last = request["messages"][1]["content"], request["messages"][-1]
    return say(f"{city}: {last['content']}") if last["role"] == "tool" else use("look", city=city)


def booker(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        return finish(result="Seat 4A")
    return use("book", seat=last["content"]) if len(request["messages"]) > 2 else say("Window or aisle?")


@pytest.fixture
def trip(cast):
    def start(ending=None):
        errands = [
            call("scout", request="Oslo"),
            call("scout", request="Rome"),
            call("booker", request="A seat"),
        ]

        def lead(request):
            results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
            return (ending or say(f"All set. {results[0]}")) if results else calls(*errands)

        return cast(
            agent("lead", sub_agents=["scout", "booker"], instruction="They live in {home}."),
            agent("scout", "single_turn", tools=["look"]),
            agent("booker", "task", tools=["book"], output_key="booking"),
            tools=[
                tool("look", schema(city="string"), result="snow"),
                tool("book", schema(seat="string"), require_confirmation=True, idempotent=False),
            ],
            state={"home": "Leeds"},
            lead=lead,
            scout=scout,
            booker=booker,
        )

    return start


@pytest.fixture
def finished(trip):
    session = trip()
    session.say("Plan my birthday trip.")
    session.say("window")
    session.decide(True)
    return session


def test_a_run_is_watched_answered_and_approved_and_equals_a_fresh_load(page, trip):
    hold = threading.Event()
    watcher = Watcher(page, trip(say("First half, second half.", chunks=2, hold=hold))).open()
    watcher.send("Plan my trip.")
    expect(watcher.tree).to_contain_text("waiting on booker")
    expect(watcher.tree.locator(".node.active")).to_contain_text("needs you")
    oslo, rome, seat = (card.bounding_box() for card in page.locator(".frame").all())
    assert oslo["y"] == rome["y"] < seat["y"]
    assert oslo["x"] + oslo["width"] < rome["x"]
    watcher.assert_equals_a_fresh_load()

    page.get_by_role("link", name="Team map").click()
    expect(page.locator(".team-map .box.on")).to_have_attribute("data-agent", "booker")
    page.get_by_role("link", name="Run", exact=True).click()

    expect(watcher.box).to_have_attribute("placeholder", "Answer booker")
    watcher.send("window")
    watcher.box.fill("half a thought")
    watcher.press("Edit arguments")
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
    watcher.send("Go.")
    expect(watcher.timeline).to_contain_text("The turn failed.")
    watcher.press("Retry")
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
            shown = watcher.inspector.locator(".text").all_text_contents()
            assert shown[-len(received) :] == received
            assert "\n\n".join(shown[: -len(received)]) == system["content"]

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
    expect(page.locator(".line.on")).to_have_count(0)
    page.get_by_label("Filter by agent").select_option("booker")
    expect(watcher.timeline).not_to_contain_text("snow")


def test_a_search_tells_which_agents_saw_a_text(page, finished):
    watcher = Watcher(page, finished).open()
    page.keyboard.press("/")
    page.get_by_label("Text to find").fill("BIRTHDAY")
    expect(watcher.dialog.locator("dd")).to_have_text(["lead", "scout booker"])
    watcher.dialog.locator(".hit").click()
    expect(page.locator(".line.on")).to_contain_text("Plan my birthday trip.")

    watcher.tree.get_by_role("link", name="Oslo").click()
    watcher.inspector.get_by_role("link", name="Sent").click()
    watcher.inspector.get_by_text("snow", exact=True).select_text()
    watcher.press("Who saw this?")
    expect(page.get_by_label("Text to find")).to_have_value("snow")
    expect(watcher.dialog.locator("dd")).to_have_text(["lead scout", "booker"])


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

    lanes, bar = page.locator(".lanes > svg").bounding_box(), page.locator(".bar.person").first.bounding_box()
    page.mouse.move(lanes["x"] + 2, lanes["y"] + 4)
    page.mouse.down()
    page.mouse.move(bar["x"] + bar["width"] / 2, lanes["y"] + 4, steps=5)
    page.mouse.up()
    expect(watcher.tree).to_contain_text("needs you")
    expect(watcher.timeline).to_contain_text("Window or aisle?")
    expect(watcher.tree).not_to_contain_text("booking")
    page.wait_for_url(f"**at={watcher.view.get_attribute('data-at')}*")

    watcher.press("16×")
    watcher.press("Play")
    expect(page.get_by_text("● Live")).to_be_visible()
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    expect(watcher.tree).to_contain_text("booking")
    assert calls_made() == before


def test_a_fork_with_an_edited_result_reuses_work_and_asks_before_a_repeat(page, finished, provider):
    watcher, origin = Watcher(page, finished).open(), finished.events()
    watcher.timeline.get_by_text("look(city: Oslo)").click()
    expect(watcher.inspector).to_contain_text("look · event")
    watcher.press("Edit and fork from here")
    watcher.dialog.get_by_role("textbox", name="Result").fill("a heatwave")
    expect(watcher.dialog).to_contain_text("that ran in parallel")
    expect(watcher.dialog).to_contain_text("book(seat: window)")
    watcher.press("Create the fork")

    expect(watcher.timeline).to_contain_text("Oslo: a heatwave")
    expect(watcher.timeline.locator(".speech", has_text="Rome: snow")).to_contain_text("reused")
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
    expect(page.locator(".ask dd")).to_have_text(MARKUP)
    watcher.press("Approve")
    expect(watcher.timeline.locator("strong")).to_have_text("Bold")
    expect(watcher.timeline.locator(".said p")).to_have_text(MARKUP)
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
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
