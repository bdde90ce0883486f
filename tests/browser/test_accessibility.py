"""Follows every link from the first page, and checks one page of each kind with axe-core.

With SCREENSHOTS=FOLDER it also keeps a picture of each.
"""

import os
from collections import deque
from urllib.parse import parse_qs, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

from tests.support.browser import tab
from tests.support.server import Server, provider_env
from tests.support.teams import agent, call, calls, say, schema, team, tool, use

# The main ones, so that a broken link cannot shrink the walk unnoticed.
EXPECTED = {
    *("teams:list", "teams:builder", "teams:versions", "sessions:detail", "history:list", "history:inbox"),
    *("history:charts", "history:compare", "skills:list", "skills:detail", "tools:list", "tools:detail"),
    *("connections:list", "connections:new"),
}
VIEWS = {
    "light-wide": {"color_scheme": "light", "viewport": {"width": 1440, "height": 900}},
    "dark-narrow": {"color_scheme": "dark", "viewport": {"width": 390, "height": 844}},
}
LINKS = "[...document.querySelectorAll('a[href]:not([download], svg a)')].map(link => link.href)"


@pytest.fixture(scope="module")
def lived_in(tmp_path_factory, provider):
    """A server with the examples, a session that failed and one that waits for an approval."""
    document = team(
        agent("lead", sub_agents=["scout", "clerk"], model="openai/axe-lead"),
        agent("scout", "single_turn", model="openai/axe-scout"),
        agent("clerk", "task", tools=["pay"], model="openai/axe-clerk"),
        tools=[tool("pay", schema(amount="integer"), require_confirmation=True)],
    )
    errands = calls(
        call("scout", request="Oslo"), call("scout", request="Rome"), call("clerk", request="Pay")
    )
    provider.scripts["axe-lead"] = [{"status": 401, "text": "The key is wrong."}, errands]
    provider.scripts["axe-scout"] = [say("It is **sunny**.", reasoning="Let me see.")] * 2
    provider.scripts["axe-clerk"] = [use("pay", amount=12)]
    with Server(tmp_path_factory.mktemp("axe"), env=provider_env(provider)) as server:
        statuses = [server.start_session(document).say("Go.")["status"] for _ in range(2)]
        assert statuses == ["failed", "waiting"]
        yield server


def kind_of(url):
    parts = urlsplit(url)
    name, query = resolve(parts.path).view_name, parse_qs(parts.query)
    return name, *query.get("tab", ()), *(["pair"] if "b" in query else [])


def pages(server, page):
    queue, seen = deque([f"{server.url}/teams/"]), {("home",)}
    while queue:
        if (kind := kind_of(url := queue.popleft())) in seen:
            continue
        seen.add(kind)
        response = server.http.get(url, follow_redirects=True)
        assert response.is_success, url
        if response.headers["content-type"].startswith("text/html") and not kind[0].startswith("api:"):
            page.goto(url)
            yield kind
            queue += [link for link in page.evaluate(LINKS) if link.startswith(server.url)]


@pytest.mark.parametrize("view", VIEWS)
def test_every_page_passes_axe_and_fits_its_window(browser, lived_in, view):
    faults, visited = [], set()
    with tab(browser, lived_in.url, reduced_motion="reduce", **VIEWS[view]) as page:
        for kind in pages(lived_in, page):
            visited.add(kind[0])
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{view}-{'-'.join(kind).replace(':', '-')}.png")
            for violation in Axe().run(page).response["violations"]:
                faults.append(
                    (kind, violation["id"], [node["html"][:120] for node in violation["nodes"][:3]])
                )
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                faults.append((kind, "scrolls sideways"))
    assert faults == []
    assert EXPECTED - visited == set()
