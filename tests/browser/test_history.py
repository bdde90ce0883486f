"""The list, the inbox and comparison, against a server whose sessions change meanwhile."""

import re
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.support.teams import DONE, agent, finish, say, schema, team, tool, use


@pytest.fixture
def start(server, provider, request):
    """Opens a session of a team of this test's own, whose models have these scripts."""
    name = request.node.name[-40:]
    document = team(
        agent("lead", model=f"openai/{name}-lead", sub_agents=["booker"], tools=["pay"]),
        agent("booker", "task", model=f"openai/{name}-booker"),
        tools=[tool("pay", schema(to="string"), require_confirmation=True)],
        name=name,
    )

    def session(message, **scripts):
        for role, script in scripts.items():
            provider.scripts.setdefault(f"{name}-{role}", []).extend(script)
        opened = server.start_session(document)
        opened.say(message)
        return opened

    session.team = server.api("/teams", document)["id"]
    return session


def test_the_list_follows_sessions_and_searches_renames_exports_and_deletes(page, start):
    page.goto(f"/sessions/?team={start.team}")
    expect(page.get_by_text("No session matches")).to_be_visible()
    paying = start("Pay Ada", lead=[use("pay", to="Ada"), DONE])
    rows = page.locator("tbody tr")
    expect(rows).to_contain_text(["Waiting for you"])
    paying.decide(True)
    expect(rows).to_contain_text(["Idle"])

    start("Greet Bo", lead=[DONE])
    expect(rows).to_contain_text(["Greet Bo", "Pay Ada"])
    page.get_by_role("searchbox").fill("ada")
    expect(rows).to_have_count(1)
    assert page.url.endswith(f"?team={start.team}&q=ada")
    expect(rows.locator(".title mark")).to_have_text("Ada")

    page.get_by_role("button", name="Rename Pay Ada").click()
    expect(page.get_by_label("Title")).to_be_focused()
    page.keyboard.type("Ada’s fee")
    page.keyboard.press("Enter")
    expect(rows.locator(".title")).to_have_text(["Ada’s fee"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Export Ada’s fee").click()
    page.get_by_role("button", name="Delete Ada’s fee").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(rows).to_have_count(0)

    page.get_by_role("link", name="Import").click()
    page.get_by_label("Recording").set_input_files(download.value.path())
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("heading", name="Ada’s fee")).to_be_visible()


def test_a_selection_outlasts_live_updates_and_is_exported_and_deleted(page, start):
    start("First", lead=[DONE])
    start("Waits", lead=[use("pay", to="Ada")])
    page.goto(f"/sessions/?team={start.team}")
    page.get_by_label("Select First").check()
    start("Third", lead=[DONE])
    rows, bar = page.locator("tbody tr"), page.get_by_role("region", name="Selected sessions")
    expect(rows).to_contain_text(["Third", "Waits", "First"])
    expect(page.get_by_label("Select First")).to_be_checked()
    expect(bar).to_contain_text("1 selected")
    with page.expect_download() as download:
        bar.get_by_role("link", name="Export").click()
    assert [name[:6] for name in ZipFile(download.value.path()).namelist()] == ["first-"]

    bar.get_by_role("button", name="Select all that match").click()
    bar.get_by_role("button", name="Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text(
        re.compile("Delete 2 sessions.*1 session is skipped", re.S)
    )
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(rows.locator(".title")).to_have_text(["Waits"])
    expect(bar).to_be_hidden()

    page.get_by_role("button", name="More filters").click()
    page.get_by_label("Status", exact=True).select_option("failed")
    expect(page.get_by_text("No session matches")).to_be_visible()
    page.get_by_role("link", name="Remove the filter Status Failed").click()
    expect(rows).to_have_count(1)


def test_the_inbox_counts_live_takes_answers_and_lets_the_first_win(page, start):
    def card(session):
        return page.locator("article", has=page.locator(f'footer a[href*="{session.id}"]'))

    # Other tests leave sessions waiting on this server.
    page.goto("/inbox/")
    count = page.locator("#inbox-count")
    expect(count).not_to_be_empty()
    others = int(count.text_content())
    asked = start(
        "Book", lead=[use("booker", request="x"), DONE], booker=[say("Cabin?"), finish(result="ok")]
    )
    expect(card(asked)).to_contain_text("Cabin?")
    expect(count).to_have_text(str(others + 1))
    card(asked).get_by_role("textbox").fill("Economy")
    page.keyboard.press("Enter")
    expect(card(asked)).to_contain_text("Answered Economy")
    assert asked.settle()["status"] == "idle"
    assert "Economy" in [event.get("text") for event in asked.events()]

    edited = start("Pay", lead=[use("pay", to="Ada"), DONE])
    card(edited).get_by_role("button", name="Edit").click()
    page.get_by_role("dialog").get_by_role("textbox").fill("Bo")
    page.get_by_role("button", name="Approve with these").click()
    expect(card(edited)).to_contain_text("Edited and approved")
    expect(card(edited).get_by_role("link")).to_be_focused()
    edited.settle()
    assert [event["arguments"] for event in edited.events() if event["type"] == "tool_started"] == [
        {"to": "Bo"}
    ]

    raced = start("Pay", lead=[use("pay", to="Cy"), DONE])
    card(raced).get_by_role("button", name="Reject…").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    place = card(raced).bounding_box()
    raced.decide(True)
    page.get_by_role("dialog").get_by_role("button", name="Reject").click()
    expect(page.get_by_role("dialog")).to_contain_text("already been approved")
    expect(card(raced)).to_contain_text("Approved")
    assert card(raced).bounding_box()["height"] < place["height"] / 2
    assert [event["approved"] for event in raced.events() if event["type"] == "approval_decided"] == [True]
    expect(count).to_have_text(str(others))


def test_a_page_says_when_it_is_cut_off_and_catches_up(page, start):
    is_down = True
    page.route_web_socket(
        "**/activity/", lambda socket: socket.close() if is_down else socket.connect_to_server()
    )
    page.goto(f"/sessions/?team={start.team}")
    start("Meanwhile", lead=[DONE])
    expect(page.get_by_text("may be out of date")).to_be_visible()
    is_down = False
    expect(page.locator("tbody tr")).to_contain_text(["Meanwhile"])
    expect(page.get_by_text("may be out of date")).to_be_hidden()


def test_two_sessions_are_chosen_from_the_list_and_compared(page, start):
    for answer in ("A window seat.", "An aisle seat."):
        other = start(
            "Book", lead=[use("booker", request="A seat"), say(answer)], booker=[finish(result=answer)]
        )
    page.goto(f"/sessions/?team={start.team}")
    page.get_by_role("link", name="Compare Book").last.click()
    page.get_by_role("link", name="Compare with Book").click()
    expect(page.locator(".notice:visible")).to_contain_text(
        "First divergence: in turn 1, booker made different calls."
    )
    first = page.locator("#first")
    expect(first.locator("del")).to_contain_text(["window"])
    expect(first.locator("ins")).to_contain_text(["aisle"])
    first.get_by_role("link", name="event").nth(1).click()
    page.wait_for_url(f"**/sessions/{other.id}/?select=*")
