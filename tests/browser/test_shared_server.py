"""A server with accounts, on which every name, message, result and file is hostile, and a key is planted."""

import json
import re
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest
from django.urls import resolve
from playwright.sync_api import expect

from agents_app.models import Role
from dashboard.access import rules
from tests.support.accounts import PASSWORD, Colleague
from tests.support.browser import tab
from tests.support.markup import crawl
from tests.support.server import Server, provider_env
from tests.support.teams import agent, say, schema, team, tool, use

# Short enough for a name. It leaves an attribute or a text area, and would then act at once.
NAME = "\"'><x-y hx-get=pwned hx-trigger=load><img src=pwned>"
TEXT = (
    f"{NAME} </textarea></title><script>location='pwned'</script> "
    '<hx-partial hx-target="body"><x-y></x-y></hx-partial> <a href="javascript:pwned">a</a> '
    "[b](javascript:pwned) [c](JaVaScRiPt&colon;pwned) ![d](#picture) <javascript:pwned>"
)
KEYS = {
    "connection": "sk-planted-4f9a1c77e2b8",
    "header": "planted-header-93d0aa51",
    "environment": "sk-stub-key",
}


def hostile_team(model):
    fields = {"title": NAME, "description": TEXT, "instruction": TEXT, "model": f"openai/{model}"}
    parameters = schema(**{NAME: {"type": "string", "description": TEXT}})
    return team(
        {**agent("lead", sub_agents=["aide"], tools=["look", "pay"], skills=["hostile"]), **fields},
        {**agent("aide", "single_turn", output_key="found"), **fields},
        tools=[
            tool("look", parameters, description=TEXT, result={NAME: TEXT}),
            tool("pay", parameters, description=TEXT, require_confirmation=True),
        ],
        name=NAME,
        description=TEXT,
        state={NAME: TEXT},
    )


def plant_keys(ada, provider):
    """Returns a session in which a tool, and then two models, echo their keys in errors."""
    model = provider.fresh("echo")

    def echo(body):
        return {"status": 401, "text": f"Bad key {provider.headers[model][-1]['Authorization']}. {TEXT}"}

    provider.scripts[model] = echo
    provider.scripts[f"{model}-lead"] = [
        use("keyed"),
        use("typed", request="Go"),
        use("given", request="Go"),
        say("Over."),
    ]
    provider.tools[model] = {"status": 401, "result": {"error": f"Bad key {KEYS['header']}"}}
    saved = ada.post(
        "/models/new/compatible/",
        name="house",
        model=model,
        address=f"{provider.url}/v1",
        key=KEYS["connection"],
    )
    assert "HX-Redirect" in saved.headers, saved.text
    keyed = tool("keyed", kind="http", url=f"{provider.url}/tools/{model}", secret_headers=["X-Key"])
    saved = ada.post(
        "/tools/new/http/",
        name="keyed",
        method="GET",
        url=keyed["url"],
        timeout=5,
        **secret_header("X-Key", KEYS["header"]),
    )
    assert saved.status_code == 302, saved.text
    session = ada.start_session(
        team(
            agent("lead", sub_agents=["typed", "given"], tools=["keyed"], model=f"openai/{model}-lead"),
            agent("typed", "single_turn", model="house"),
            agent("given", "single_turn", model=f"openai/{model}"),
            tools=[keyed],
        )
    )
    session.say("Go")
    assert [headers["Authorization"][7:] for headers in provider.headers[model]] == [
        KEYS["connection"],
        KEYS["environment"],
    ]
    assert provider.tool_runs[model]
    return session


def secret_header(name, value):
    return {"secret_headers-name": name, "secret_headers-value": value}


@pytest.fixture(scope="module")
def shared(tmp_path_factory, provider):
    env = {**provider_env(provider), "RETINUE_PRIVATE_HOSTS": "127.0.0.1", "RETINUE_LOG_LEVEL": "DEBUG"}
    with Server(tmp_path_factory.mktemp("shared"), env=env) as server:
        ada = Colleague.first(server, "ada")
        vi = ada.add("vi", Role.VIEWER)
        ada.post("/account/tokens/", name=NAME)
        manifest = f"---\nname: hostile\ndescription: {json.dumps(TEXT)}\n---\n# {NAME}\n{TEXT}"
        ada.api(
            "/skills",
            {"files": {"SKILL.md": manifest, "references/page.html": TEXT, "assets/<x-y>.svg": TEXT}},
        )
        ada.post("/tools/mcp/new/", name=NAME, url=f"{provider.url}/tools/mcp")
        ada.post("/models/new/compatible/", name=NAME, model=NAME, address=provider.url)
        model, given = provider.fresh("hostile"), {NAME: TEXT}
        provider.scripts[model] = [
            {**use("look", **given), "text": TEXT, "reasoning": TEXT},
            use("load_skill", skill_name="hostile"),
            use("load_skill_resource", skill_name="hostile", file_path="references/page.html"),
            use(NAME),
            *(use("aide", request=TEXT), say(TEXT)),
            *[use("pay", **given)] * 2,
            say(TEXT),
        ]
        session = ada.start_session(hostile_team(model))
        session.say(TEXT)
        assert session.decide(False, reason=TEXT)["status"] == "waiting"
        yield SimpleNamespace(
            server=server, ada=ada, vi=vi, session=session, echoed=plant_keys(ada, provider)
        )


def pages_of(person, shared):
    """The examples are left out: they have the same pages, and no hostile text."""
    (ours,) = (each["id"] for each in shared.ada.api("/teams")["items"] if each["name"] == NAME)
    kinds = {(event["type"], event.get("tool")): event["seq"] for event in shared.session.events()}
    inspected = [f"{shared.session.path}/?level=everything&select={seq}" for seq in kinds.values()]
    unwanted = rf"/teams/(?!{ours}/)\d|/skills/agents/|/api/"
    return list(crawl(person.pages, "/", *(inspected if person is shared.ada else ()), skip=unwanted))


@pytest.fixture(scope="module")
def everything(shared):
    return pages_of(shared.ada, shared)


@pytest.fixture
def page(browser, shared):
    with tab(browser, shared.server.url) as opened:
        yield opened


def test_no_page_makes_markup_of_what_people_models_and_tools_wrote(everything):
    showing = set()
    for response, page in everything:
        assert response.status_code < 500, page.url
        assert "default-src 'self'" in response.headers["Content-Security-Policy"]
        for tag, attrs in page.elements:
            acting = [
                value
                for name, value in attrs.items()
                if name in ("href", "src", "action", "hx-get", "hx-post")
            ]
            assert tag not in ("x-y", "img"), page.url
            assert not [value for value in acting if value.lower().startswith(("javascript", "pwned"))], (
                page.url
            )
        if "&lt;x-y" in page.markup:
            showing.add(resolve(response.url.path).namespace)
        if "pwned" in response.text and not page.markup:
            assert response.headers["Content-Disposition"].startswith("attachment"), page.url
    assert showing >= {"teams", "sessions", "history", "skills", "tools", "connections", "accounts"}


def test_a_viewer_is_offered_nothing_that_would_be_refused(shared):
    shared.ada.api(f"/sessions/{shared.echoed.id}/forks", {"at": 1})
    pages = pages_of(shared.vi, shared)
    assert len(pages) > 20
    assert any("An approver or a builder can decide this." in page.markup for _, page in pages)
    for response, page in pages:
        assert response.status_code == 200, page.url
        for method, address in page.offers():
            rule = rules.ROUTES[resolve(unquote(urlsplit(address).path)).view_name]
            assert rule.instead or rule.needs(method) in (None, Role.CHAT, Role.VIEWER), (
                page.url,
                method,
                address,
            )


def test_a_browser_shows_it_as_text_when_it_loads_and_when_it_arrives_live(shared, everything, page):
    asked = []
    page.on("request", lambda request: asked.append(urlsplit(request.url).path))
    shared.ada.lend_cookies(page)
    whole = [
        each for _, each in everything if "&lt;x-y" in each.markup and each.markup.startswith("<!doctype")
    ]
    # The server's markup has been read above. What is left is what each set of scripts makes of it.
    for url in {tuple(re.findall('<script.* src="(.*?)"', each.markup)): each.url for each in whole}.values():
        page.goto(url)
        expect(page.locator("x-y")).to_have_count(0)
    page.goto(f"{shared.session.path}/")
    page.get_by_label("Message", exact=True).fill(f"Live {TEXT}")
    page.keyboard.press("Enter")
    expect(page.locator(".event-row.message").last).to_contain_text(f"Live {TEXT}")
    expect(page.locator(".event-row.reply").last).to_contain_text("<script>location='pwned'</script>")
    expect(page.locator("x-y, a[href^='javascript' i], .timeline img")).to_have_count(0)
    assert not [path for path in asked if path.endswith("/pwned")]


def test_a_key_that_its_provider_echoes_is_in_no_page_event_export_log_or_file(shared, everything):
    ada, echoed = shared.ada, shared.echoed
    events = json.dumps(echoed.events())
    assert events.count("Bad key") >= 3
    tried = [ada.post("/models/2/test/"), ada.post("/tools/keyed/try/")]
    assert all("Bad key" in response.text for response in tried)
    inspected = [
        ada.pages.get(f"{echoed.path}/?select={event['seq']}&tab=raw")
        for event in echoed.events()
        if "Bad key" in str(event)
    ]
    exported = [ada.http.get(f"/api/v1{echoed.path}{rest}") for rest in ("", "/export", "/messages")]
    places = {
        str(each.url): each.content for each in [*tried, *inspected, *exported, *(r for r, _ in everything)]
    }
    with ada.socket(f"{echoed.path}/live/") as socket:
        socket.send("level=everything")
        places["socket"] = socket.recv(60).encode()
    places |= {"events": events.encode(), "log": shared.server.log.encode()}
    places |= {str(path): path.read_bytes() for path in shared.server.data_dir.rglob("*") if path.is_file()}
    secrets = [*KEYS.values(), PASSWORD, ada.token]
    assert not [
        (place, secret)
        for place, content in places.items()
        for secret in secrets
        if secret.encode() in content
    ]


def test_an_administrator_adds_a_builder_who_signs_in_and_is_then_disabled(shared, browser, page):
    shared.ada.lend_cookies(page)
    page.goto("/people/")
    page.get_by_role("link", name="Add a person").click()
    page.get_by_label("Name").fill("bo")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_label("Password again").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="bo Builder")).to_be_visible()

    page.goto("/tools/look/")
    page.get_by_label("Only certain people").check()
    page.get_by_role("checkbox", name="ada").check()
    page.get_by_role("button", name="Save who may use it").click()
    expect(page.get_by_text("look is limited to ada.")).to_be_visible()

    with tab(browser, shared.server.url) as his:
        his.goto("/account/")
        his.get_by_label("Name").fill("bo")
        his.get_by_label("Password").fill(PASSWORD)
        his.keyboard.press("Enter")
        his.get_by_label("What will use it?").fill("Nightly")
        his.keyboard.press("Enter")
        expect(his.get_by_label("Copy your new token")).to_have_value(re.compile("^rtn_"))
        his.context.grant_permissions(["clipboard-read", "clipboard-write"])
        his.get_by_role("button", name="Copy", exact=True).click()
        expect(his.locator("#toasts")).to_contain_text("Copied.")
        assert his.evaluate("navigator.clipboard.readText()") == his.locator("#new-token").input_value()
        his.goto("/tools/look/")
        expect(his.get_by_text("you are not one of them")).to_be_visible()

        page.goto("/people/")
        page.get_by_role("link", name="bo", exact=True).click()
        page.get_by_role("button", name="Disable", exact=True).click()
        page.get_by_role("button", name="Disable the account").click()
        expect(his.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_builder_who_is_demoted_while_editing_is_told_why_nothing_saves(shared, browser):
    cy = shared.ada.add("cy", Role.BUILDER)
    team_id = cy.api("/teams", team(agent("lead"), name="Demoted"))["id"]
    with tab(browser, shared.server.url) as page:
        cy.lend_cookies(page)
        page.goto(f"/teams/{team_id}/")
        shared.ada.post(f"/people/{cy.pk}/", role=Role.VIEWER)
        page.get_by_label("What does it do?").fill("Typed")
        expect(page.locator("#toasts")).to_contain_text("cy is a viewer")
        expect(page.get_by_label("What does it do?")).to_have_value("Typed")


def test_a_builder_who_is_demoted_while_writing_a_message_keeps_the_text(shared, browser):
    di = shared.ada.add("di", Role.BUILDER)
    team_id = di.api("/teams", team(agent("lead"), name="Unsent"))["id"]
    with tab(browser, shared.server.url) as page:
        di.lend_cookies(page)
        page.goto(f"/sessions/{di.api('/sessions', {'team': team_id})['id']}/")
        page.get_by_label("Message", exact=True).fill("Typed")
        shared.ada.post(f"/people/{di.pk}/", role=Role.VIEWER)
        expect(page.locator("#unsent").get_by_text("Typed")).to_be_visible()
        shared.ada.post(f"/people/{di.pk}/", role=Role.BUILDER)
        expect(page.get_by_label("Message", exact=True)).to_have_value("Typed")
        expect(page.locator("#unsent")).to_be_hidden()
