"""Follows every link from the first page, and checks one page and one dialog of each kind with axe-core.

With SCREENSHOTS=FOLDER it also keeps a picture of each.
"""

import os
from base64 import b64encode
from collections import deque
from itertools import chain
from urllib.parse import parse_qs, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.template.loader import render_to_string
from django.urls import resolve
from playwright.sync_api import expect

from tests.support.accounts import PASSWORD, retinue
from tests.support.browser import tab
from tests.support.server import Server, provider_env
from tests.support.teams import agent, call, calls, say, schema, team, tool, use

# The main ones, so that a broken link cannot shrink the walk unnoticed.
EXPECTED = {
    *("overview:index", "overview:team"),
    *("teams:list", "teams:builder", "teams:versions", "sessions:detail", "history:list", "history:inbox"),
    *("history:compare", "skills:list", "skills:detail", "tools:list", "tools:detail"),
    "skills:new_documents",
    *("connections:list", "connections:new", "accounts:sign_in", "accounts:own", "accounts:person"),
    *("teams:add", "teams:move", "teams:remove", "teams:delete", "sessions:fork", "history:delete"),
    *("evals:index", "evals:set", "evals:case", "evals:start", "evals:run", "evals:from_sessions"),
    *("chat:index", "chat:new", "chat:conversation"),
    *("publishing:index", "publishing:new_schedule", "publishing:schedule", "publishing:unpublish"),
    "sessions:file",
    *("webhooks:list", "webhooks:new", "webhooks:detail", "webhooks:delivery"),
}
VIEWS = {"dark": {"width": 390, "height": 844}, "light": {"width": 1440, "height": 900}}
LINKS = "[...document.querySelectorAll('a[href]:not([download], svg a)')].map(link => link.href)"
OPENERS = "button:is([hx-get], [data-opens]):enabled:visible"
# Where each opener's dialog comes from or posts to, or else its id.
ADDRESSES = """buttons => buttons.map(button => button.getAttribute("hx-get")
    ?? document.querySelector(`#${button.dataset.opens} form`)?.action ?? `#${button.dataset.opens}`)"""
POST = """action => document.body
    .appendChild(Object.assign(document.createElement("form"), {action, method: "post"})).submit()"""
AXE = "async part => (await axe.run(part, {resultTypes: ['violations']})).violations"


@pytest.fixture(scope="module")
def lived_in(tmp_path_factory, provider):
    """A server with the examples, a session that failed, one that waits for an approval, and an eval run."""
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
        sessions = [server.start_session(document) for _ in range(2)]
        statuses = []
        for session in sessions:
            table = {"name": "trips.csv", "data": b64encode(b"city,days\nOslo,3").decode()}
            server.api(f"/sessions/{session.id}/messages", {"text": "Go.", "files": [table]})
            statuses.append(session.settle()["status"])
        assert statuses == ["failed", "waiting"]
        run_an_eval(server, provider, team_id := server.api("/teams", document)["id"])
        server.api(f"/teams/{team_id}/publish", {"version": 1})
        server.api("/schedules", {"team": team_id, "cron": "0 0 29 2 *", "message": "Go."})
        server.start_session(document, user="kim", tags=["web"], metadata={"plan": "gold"})
        webhook = server.api("/webhooks", {"url": f"{server.url}/nowhere", "events": ["turn.failed"]})
        server.api(f"/webhooks/{webhook['id']}/test", {})
        yield server


def run_an_eval(server, provider, team_id):
    """One case that gets worse, with repeats and a judge."""
    provider.scripts["axe-lead"] = lambda body: say("It is sunny in Oslo.")
    provider.scripts["axe-worse"] = lambda body: say("It is wet in Oslo.")
    provider.scripts["axe-judge"] = lambda body: say('{"reason": "It is short.", "verdict": "pass"}')
    expectations = [{"contains": "sunny"}, {"judge": "Brief."}, {"never_calls": "pay", "with": {"amount": 1}}]
    case = {"message": "Oslo?", "expect": expectations, "tools": {"pay": {"result": {"id": 1}}}}
    eval_set = server.api("/evals", {"team": team_id, "name": "Weather", "cases": [case]})["id"]
    settings = {"model": "openai/axe-worse", "baseline": {}, "judge": "openai/axe-judge", "repeat": 2}
    run = server.api(f"/evals/{eval_set}/runs", settings)["id"]
    assert server.api(f"/eval-runs/{run}?wait=120")["failed"] == 2


def kind_of(url):
    parts = urlsplit(url)
    route, query = resolve(parts.path), parse_qs(parts.query)
    tabs = [route.kwargs["tab"]] if "tab" in route.kwargs else query.get("tab", [])
    return route.view_name, *tabs, *(["pair"] if "b" in query else [])


def sign_in(page, name, password):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def doors(server, page):
    """What no link leads to, on the way from local mode to being signed in."""
    page.goto("/people/")
    expect(page.get_by_role("heading", name="Only this machine")).to_be_visible()
    yield ("local-people",)
    # Drawn here, since it would take a second server, shared and without an account.
    markup = render_to_string("accounts/sign_in.html", {"has_accounts": False})
    page.route("/no-account/", lambda route: route.fulfill(body=markup, content_type="text/html"))
    page.goto("/no-account/")
    expect(page.get_by_role("heading", name="no account yet")).to_be_visible()
    yield ("no-account",)
    assert retinue(server, "account", "ada").returncode == 0
    page.evaluate(POST, "/teams/new/")
    expect(page.get_by_role("heading", name="You are signed out")).to_be_visible()
    yield ("signed-out",)
    page.goto("/sign-in/")
    sign_in(page, "ada", "wrong")
    expect(page.get_by_role("alert")).to_be_visible()
    yield ("accounts:sign_in",)
    sign_in(page, "ada", PASSWORD)
    page.wait_for_url("/overview/")
    page.goto("/teams/0/")
    yield ("not-found",)


def pages(server, page):
    page.goto("/teams/")
    page.get_by_role("link", name="Test team").click()
    # Left to itself, the walk would open only the lead, which cannot be moved or removed.
    member = page.locator("#outline .tree a").last.evaluate("link => link.href")
    queue, seen = deque([member]), {("home",)}
    while queue:
        if (kind := kind_of(url := queue.popleft())) in seen:
            continue
        seen.add(kind)
        if not kind[0].startswith("api:"):
            assert page.goto(url).ok, url
            queue += [link for link in page.evaluate(LINKS) if link.startswith(server.url)]
            yield kind
        if kind == ("chat:new",):
            page.get_by_label("Message").fill("Oslo?")
            page.keyboard.press("Enter")
            expect(page.get_by_role("button", name="Not helpful")).to_be_visible()
            yield ("chat:conversation",)
        if kind == ("evals:import",):
            sheet = {
                "name": "a.csv",
                "mimeType": "text/csv",
                "buffer": b"message,contains,owner\nHi,Hello,Bo",
            }
            page.get_by_label("Files").set_input_files(sheet)
            page.get_by_role("button", name="Import").click()
            expect(page.get_by_role("heading", name="Preview")).to_be_visible()
            yield ("evals:columns",)


def forbidden(server, page):
    assert retinue(server, "account", "vi", "--role", "viewer").returncode == 0
    page.goto("about:blank")  # An open page would notice the sign-out, and leave by itself.
    page.context.clear_cookies()
    page.goto("/people/")
    sign_in(page, "vi", PASSWORD)
    expect(page.get_by_role("heading", name="You may not do this")).to_be_visible()
    yield ("forbidden",)


def dialogs(page, seen):
    """Opens in turn each of the page's dialogs whose kind is not yet in `seen`."""
    dialog, openers = page.locator("dialog[open]"), page.locator(OPENERS)
    for index, address in enumerate(openers.evaluate_all(ADDRESSES)):
        if (name := address if address[0] == "#" else kind_of(address)[0]) not in seen:
            openers.nth(index).press("Enter")
            expect(dialog).to_be_visible()
            yield (name,)
            page.keyboard.press("Escape")
            expect(dialog).to_have_count(0)


def faults_of(page, kind, part):
    """In each view in turn, which is quicker than a walk for each."""
    expect(page.locator(".htmx-request")).to_have_count(0)  # What is still loading is dimmed.
    for scheme, size in VIEWS.items():
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{scheme}-{'-'.join(kind).replace(':', '-')}.png")
        for violation in page.evaluate(AXE, part):
            yield kind, scheme, violation["id"], [node["html"][:120] for node in violation["nodes"][:3]]
        if page.locator(part).evaluate("part => part.scrollWidth > part.clientWidth"):
            yield kind, scheme, "scrolls sideways"


@pytest.fixture
def page(browser, lived_in):
    with tab(browser, lived_in.url, reduced_motion="reduce") as opened:
        opened.add_init_script(Axe().axe_script)
        yield opened


def test_every_page_and_dialog_passes_axe_and_fits_its_window(page, lived_in):
    faults, visited = [], set()
    for kind in chain(doors(lived_in, page), pages(lived_in, page), forbidden(lived_in, page)):
        visited.add(kind[0])
        faults += faults_of(page, kind, "html")
        for dialog in dialogs(page, visited):
            visited.add(dialog[0])
            faults += faults_of(page, dialog, "dialog[open]")
    assert faults == []
    assert EXPECTED - visited == set()


def test_the_check_finds_a_fault_in_a_dialog(page):
    page.set_content("<dialog open><input></dialog>")
    page.evaluate(Axe().axe_script)
    assert [fault[2] for fault in faults_of(page, ("made-up",), "dialog[open]")] == ["label", "label"]
