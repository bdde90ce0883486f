from playwright.sync_api import expect

from tests.support.teams import agent, team


def test_the_api_page_can_try_a_request_under_the_content_policy(page, server):
    session, requested = server.start_session(team(agent("clerk"), name="API page")), []
    page.on("request", lambda request: requested.append(request.url))
    page.goto("/api/v1/docs")
    page.get_by_text("Stop Turn").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_placeholder("session").fill(session.id)
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("202")
    assert [url for url in requested if not url.startswith((server.url, "data:"))] == []
