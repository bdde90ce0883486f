"""The chat page in a browser. What it may show, and to whom, is tested in tests/accounts."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support.teams import agent, say, schema, team, tool, use


@pytest.fixture
def chat(server, provider, page):
    """Opens a new conversation with a published team, and gives its model's script."""
    model = provider.fresh("chat")
    document = team(
        agent("desk", tools=["zebra_pay", "write_file"], instruction="Be a zebra.", model=f"openai/{model}"),
        tools=[tool("zebra_pay", schema(to="string"), require_confirmation=True)],
        name=model,
    )
    saved = server.api("/teams", document)
    server.api(f"/teams/{saved['id']}/publish", {"version": 1})
    page.goto(f"/chat/with/{model}/")
    return provider.scripts.setdefault(model, [])


def send(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def test_a_conversation_streams_fails_waits_for_approval_and_stops(chat, page, server):
    frames, hold = [], threading.Event()
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    chat += [
        say(
            "**Hi** there. How can I help you with your order on this fine day?",
            reasoning="A zebra.",
            hold=hold,
            chunks=12,
        ),
        {"status": 401, "text": "The zebra key is wrong."},
        use("zebra_pay", to="zebra"),
        say("Refunded."),
        say("Never finished, since it is stopped half way.", hold=threading.Event()),
    ]
    send(page, "Hi")
    expect(page.locator(".typing strong")).to_have_text("Hi")
    hold.set()
    page.get_by_role("button", name="Not helpful").click()
    expect(page.get_by_role("button", name="Not helpful", pressed=True)).to_be_visible()
    expect(page.locator(".message")).to_have_count(2)

    send(page, "Refund it")
    page.get_by_role("button", name="Try again").press("Enter")
    expect(page.get_by_text("Waiting for approval.")).to_be_visible()
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    send(page, "Any news?")
    expect(page.get_by_text("It will be read next.")).to_be_visible()
    path = f"/sessions/{page.url.split('/')[-2]}"
    server.api(f"{path}/approvals/{server.api(path)['pending'][0]['id']}", {"approve": True})
    expect(page.locator(".typing")).to_contain_text("Never")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("This was stopped.")).to_be_visible()
    assert "Refunded." in "".join(frames)
    assert "zebra" not in "".join(frames) + page.content()


def test_a_conversation_starts_with_a_file_and_is_given_one(chat, page):
    chat += [use("write_file", name="reply.md", text="# Dear Ann"), say("Here it is.")]
    letter = {"name": "letter.txt", "mimeType": "text/plain", "buffer": b"From Ann"}
    page.locator("[type=file]").set_input_files(letter)
    send(page, "")
    expect(page.locator(".own")).to_contain_text("letter.txt")
    page.get_by_role("button", name="reply.md").click()
    expect(page.get_by_role("dialog").get_by_role("heading", name="Dear Ann")).to_be_visible()
    address = page.get_by_role("dialog").get_by_role("link", name="Download").get_attribute("href")
    assert (address.startswith("/chat/"), page.request.get(address).text()) == (True, "# Dear Ann")


def test_a_typed_message_outlasts_a_failed_send_and_a_reload(chat, page):
    chat += [say("One."), say("Two.")]
    box = page.get_by_label("Message", exact=True)
    send(page, "Hi")
    expect(page.locator(".answer")).to_contain_text("One.")
    expect(box).to_be_empty()
    page.context.set_offline(True)
    send(page, "Still there?")
    expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
    page.context.set_offline(False)
    page.reload()
    expect(box).to_have_value("Still there?")
    box.press("Enter")
    expect(page.locator(".answer").last).to_contain_text("Two.")
    page.reload()
    expect(box).to_be_empty()
