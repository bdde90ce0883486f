"""What a person sees when the server turns a request away before any view."""

import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from dashboard.limits import MAX_BODY, MAX_UPLOAD
from tests.support.browser import tab
from tests.support.server import Server
from tests.support.teams import agent, team


def test_an_upload_past_the_limit_ends_on_a_page_that_names_it(page, tmp_path):
    (tmp_path / "team.zip").write_bytes(bytes(MAX_UPLOAD))
    page.goto("/teams/import/")
    page.locator("[name=file]").set_input_files(tmp_path / "team.zip")
    page.locator("main").get_by_role("button", name="Import").click()
    expect(page.get_by_text("larger than the limit of 30,000,000 bytes")).to_be_visible()


def test_a_refusal_in_the_background_is_a_toast_and_leaves_the_page_alone(page, server):
    session = server.start_session(team(agent("clerk"), name="Refused", model="openai/unused"))
    page.goto(f"/sessions/{session.id}/")
    (box := page.locator("textarea[name=text]")).fill("Keep me")
    page.evaluate(
        "size => htmx.ajax('POST', location.pathname, {target: 'body', values: {a: 'x'.repeat(size)}})",
        MAX_BODY,
    )
    expect(page.locator("#toasts")).to_contain_text("larger than the limit of 5,000,000 bytes")
    expect(box).to_have_value("Keep me")


def test_one_rate_holds_for_sockets_pages_and_the_api_but_not_for_health_checks(browser, tmp_path):
    with (
        Server(tmp_path, env={"RETINUE_REQUESTS_PER_MINUTE": "1"}) as server,
        tab(browser, server.url) as page,
    ):
        with connect(f"ws://127.0.0.1:{server.port}/activity/", proxy=None) as socket:
            socket.send("one too many")
            with pytest.raises(ConnectionClosedError, match="1013"):
                list(iter(lambda: socket.recv(60), None))
        refusal = server.http.get("/api/v1/teams")
        assert (refusal.status_code, 0 < int(refusal.headers["Retry-After"]) <= 60) == (429, True)
        assert "past its limit" in refusal.json()["errors"][0]["message"]
        page.goto("/teams/")
        expect(page.get_by_role("heading", name="Too many requests")).to_be_visible()
        assert server.is_ready()
        assert server.log.count("past the limit") == 1
        assert "Traceback" not in server.log
