"""What a user has typed survives whatever happens meanwhile, and lands only where they meant it to."""

from playwright.sync_api import expect

from tests.support.teams import DONE, agent, finish, say, tool, use, workflow
from tests.support.watcher import Watcher


def test_a_late_answer_is_refused_and_kept_until_the_user_says_what_to_do_with_it(page, trip):
    session = trip()
    session.say("Plan it.")
    watcher = Watcher(page, session).open()
    watcher.box.press_sequentially("ais")
    session.say("window")
    expect(page.get_by_text("The session moved on while you were writing")).to_be_visible()
    watcher.box.press_sequentially("le")
    watcher.box.press("Enter")
    expect(page.locator("#toasts")).to_contain_text("already been answered")
    expect(watcher.box).to_have_value("aisle")
    assert [each["tool"] for each in session.settle()["pending"]] == ["book"]

    watcher.press("Send it as a rejection")
    expect(watcher.box).to_have_value("")
    expect(page.get_by_text("The session moved on")).to_be_hidden()
    assert [event["text"] for event in session.events() if event.get("rejects")] == ["aisle"]


def test_an_answer_outlives_its_card(page, cast):
    session = cast(
        workflow("both", "parallel", "left", "right"),
        agent("left", "task"),
        agent("right", "task"),
        left=[say("Which day?"), finish(result="ok")],
        right=[say("Which seat?"), finish(result="ok")],
    )
    questions = {each["agent"]: each["id"] for each in session.say("Go.")["pending"]}
    watcher = Watcher(page, session).open()
    page.get_by_label("Answer right").fill("Window")
    session.server.api(f"{session.path}/messages", {"text": "Monday", "answers": questions["left"]})
    expect(watcher.box).to_have_value("Window")
    watcher.box.press("Enter")
    expect(watcher.box).to_have_value("")
    assert [e["text"] for e in session.events() if e.get("answers") == questions["right"]] == ["Window"]


def test_the_fork_dialog_drops_an_error_once_it_is_corrected(page, cast):
    session = cast(
        agent("lead", tools=["look"]), tools=[tool("look", result={"id": 7})], lead=[use("look"), DONE]
    )
    session.say("Go.")
    at = next(event["seq"] for event in session.events() if event["type"] == "call_finished")
    watcher = Watcher(page, session).open(f"?at={at}")
    watcher.press("Fork")
    watcher.dialog.get_by_label("Edit the result").check()
    watcher.dialog.get_by_role("textbox").fill("{id: 8}")
    with page.expect_response(f"**/fork/{at}/"):
        watcher.press("Create the fork")
    expect(watcher.dialog.locator(".notice.bad")).to_contain_text("not valid JSON")
    watcher.dialog.get_by_role("textbox").fill('{"id": 8}')
    expect(watcher.dialog).to_contain_text("Reused, at no cost")
    expect(watcher.dialog).not_to_contain_text("not valid JSON")
