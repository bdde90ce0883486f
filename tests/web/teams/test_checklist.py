"""What a team lacks on this server, and the control that fixes each item."""

import json
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents_app.adapters.llm.providers import HOSTED
from agents_app.adapters.skills import reading
from agents_app.adapters.tools.mcp.client import ListedTool
from agents_app.models import Connection, Person, RemoteKey, Role, Tool
from agents_app.runtime.skills import registry
from agents_app.runtime.teams.checklist import checklist_of
from agents_app.runtime.tools import mcp
from tests.support.markup import Page
from tests.support.session_pages import text_of
from tests.support.skills import carry, encoded, files
from tests.support.teams import agent, schema, team, tool

SCRIPTED = "scripted/weather-desk"
ORDERS = {"name": "orders", "kind": "http", "url": "https://shop.test/orders", "secret_headers": ["X-Key"]}
READ = tool("read", kind="mcp", server="Files", tool="read.file")


@pytest.fixture(autouse=True)
def _bare_server(monkeypatch, settings, tmp_path):
    settings.DATA_DIR, settings.EMAIL_BACKEND = tmp_path, "django.core.mail.backends.filebased.EmailBackend"
    for provider in HOSTED.values():
        for variable in (*provider.key_variables, *provider.address_variables):
            monkeypatch.delenv(variable, raising=False)


def with_tools(*tools, **fields):
    return team(
        agent("lead", tools=[each["name"] for each in tools]), tools=tools, **{"model": SCRIPTED, **fields}
    )


def items(builder):
    return [(item.code, item.name) for item in checklist_of(builder.draft.spec).items]


def link(html, label):
    """The address of the link with this label, without its fragment."""
    before = html[: html.index(f">{label}</a>")]
    return unescape(before.rpartition('href="')[2].partition('"')[0]).partition("#")[0]


def value_of(html, name):
    return next(attrs.get("value") for _, attrs in Page("", html).elements if attrs.get("name") == name)


def test_everything_that_a_team_lacks_is_named_at_once(open_builder):
    RemoteKey.objects.create(address="https://rail.test/", sealed="sealed under another key")
    lead = agent(
        "lead",
        tools=["orders", "read", "count", "send_email"],
        skills=["tax"],
        hooks={"before_tool": "careful"},
        sub_agents=["rail", "deep"],
    )
    builder = open_builder(
        team(
            lead,
            agent("rail", kind="a2a", url="https://rail.test/"),
            agent("deep", kind="managed", agent_id="deep-research", connection="lab"),
            tools=[ORDERS, READ, tool("count", schema(text="string"), kind="python")],
            skills=[carry(files("tax", more={"scripts/sum.py": "print(1)"}))],
            model="house",
        )
    )
    assert items(builder) == [
        ("model", "house"),
        ("hook", "careful"),
        ("mcp_server", "Files"),
        ("secret_header", "orders"),
        ("python_tool", "count"),
        ("mail", "send_email"),
        ("gemini_connection", "lab"),
        ("remote_key", "https://rail.test/"),
        ("scripts", "tax"),
    ]
    html = builder.get(builder.url("builder"))
    for words in ("def count(text):", "RETINUE_EMAIL_URL=", "RETINUE_SKILL_SCRIPTS=tax@"):
        assert words in unescape(html)
    assert value_of(builder.get(link(html, "Connect Gemini")), "name") == "lab"
    card = " ".join(text_of(builder.get("/teams/")).split())
    assert "It lacks the model “house”, the hook “careful”, the MCP server “Files” and 6 more." in card
    assert "Start a session" not in card + html


def test_a_team_that_can_run_only_in_part_does_not_look_ready(open_builder):
    card = open_builder(with_tools(ORDERS)).get("/teams/")
    assert all(words in card for words in ("Part of it will not work.", "Set it up", "Start a session"))


def test_a_connection_is_made_under_the_name_that_the_team_needs(open_builder, client):
    builder = open_builder(team(agent("lead"), model="our model"))
    providers = builder.get(link(builder.get(builder.url("builder")), "Connect a model"))
    form = next(url for _, url in Page("/", providers).offers() if "/new/compatible/" in url)
    assert value_of(builder.get(form), "name") == "our model"
    saved = client.post(form, {"name": "our model", "model": "m", "address": "http://models.test/v1"})
    assert saved["HX-Redirect"] == builder.url("builder") + "#checklist"
    assert items(builder) == []


def test_a_model_string_without_a_key_gives_way_to_its_connection_and_other_models_stay(open_builder):
    lead = agent("lead", sub_agents=["aide"])
    builder = open_builder(team(lead, agent("aide", model="openai/gpt-mini-latest"), model=SCRIPTED))
    html = builder.get(builder.url("builder"))
    assert "no key for OpenAI" in html
    assert value_of(builder.get(link(html, "Connect OpenAI")), "model") == "gpt-mini-latest"
    for name, model in (("another", "other"), ("mini", "gpt-mini-latest")):
        Connection.objects.create(name=name, provider="openai", model=model, address="http://models.test/v1")
    assert "Use mini" in builder.get(builder.url("builder"))
    builder.post(builder.url("switch_model"), {"model": "mini", "replaces": "openai/gpt-mini-latest"})
    assert (builder.draft.spec.model, builder.spec_of("aide").model) == (SCRIPTED, "mini")


def test_a_builder_is_told_that_only_an_administrator_adds_connections(open_builder, client):
    builder = open_builder(team(agent("lead"), model="house"))
    client.force_login(Person.objects.create(username="bo", role=Role.BUILDER))
    html = builder.get(builder.url("builder"))
    assert "Ask an administrator" in html
    assert "Connect a model" not in html


def test_a_secret_is_entered_and_the_team_comes_back(open_builder, client):
    builder = open_builder(with_tools(ORDERS))
    form = link(builder.get(builder.url("builder")), "Enter the secret")
    typed = {"url": ORDERS["url"], "method": "GET", "timeout": 60, "name": "orders"}
    saved = client.post(form, {**typed, "secret_headers-name": "X-Key", "secret_headers-value": "sesame"})
    assert saved.url == builder.url("builder") + "#checklist"
    assert items(builder) == []


@pytest.mark.parametrize("shared", [None, {**ORDERS, "url": "https://other.test/"}, tool("orders")])
def test_a_tool_with_no_place_for_its_secret_is_given_one_first(open_builder, shared):
    builder = open_builder(with_tools(ORDERS))
    Tool.objects.all().delete()
    if shared:
        Tool.objects.create(definition=shared)
    html, edit = builder.get(builder.url("settings")), builder.url_for("lead", "edit_tool", "orders")
    assert (f'hx-get="{edit}">Edit the tool' in html, "Enter the secret" in html) == (True, False)
    assert "Enter the secret" in builder.post(edit, {"name": "our_orders"}).text


def test_an_mcp_server_is_added_by_name_and_asked_which_tools_it_has(open_builder, client, monkeypatch):
    offered = []

    async def list_tools(server):
        return offered

    monkeypatch.setattr(mcp, "list_tools", list_tools)
    builder = open_builder(with_tools(READ))
    form = link(builder.get(builder.url("builder")), "Add the server")
    assert value_of(builder.get(form), "name") == "Files"
    html = client.post(form, {"name": "Files", "url": "https://files.test/mcp"}, follow=True).text
    assert "did not offer read.file" in html
    offered.append(ListedTool("read.file", "", schema(), False, False, False))
    assert "Files offers 1 tool." in builder.get(link(html, "Ask it again"))
    assert items(builder) == []


@pytest.mark.parametrize("elsewhere", ["https://other.test/", "//other.test/", "/\\other.test", "/a\nb"])
def test_a_form_returns_only_to_this_server(db, client, elsewhere):
    typed = {"name": "house", "model": "m", "address": "http://models.test/v1"}
    saved = client.post("/models/new/compatible/", typed, query_params={"next": elsewhere})
    assert saved["HX-Redirect"] == "/models/"


def test_updates_are_offered_but_the_team_lacks_nothing(open_builder):
    look = tool("look")
    document = team(agent("lead", tools=["look"], skills=["tax"]), tools=[look], model=SCRIPTED)
    builder = open_builder({**document, "skills": [carry(files("tax"))]})
    Tool.objects.filter(name="look").update(definition={**look, "require_confirmation": True})
    registry.store(reading.read(encoded(files("tax", body="Newer."))).skill)
    assert items(builder) == [("tool_update", "look"), ("skill_update", "tax")]
    assert "It lacks" not in builder.get("/teams/")
    builder.post(builder.url("update_tool", "look"))
    builder.post(builder.url("update_skill", "tax"))
    assert items(builder) == []


def test_a_pin_that_this_server_lacks_can_take_the_latest(open_builder):
    document = team(agent("lead", skills=["tax"]), model=SCRIPTED)
    builder = open_builder({**document, "skills": [carry(files("tax"))]})
    builder.type_yaml(json.dumps({**document, "skills": [{"name": "tax", "hash": "elsewhere"}]}))
    assert items(builder) == [("skill_update", "tax")]


def test_the_queries_do_not_grow_with_the_team(open_builder):
    def queries(size):
        numbers = range(size)
        members = [agent(f"a{n}", "task", model=f"m{n}", tools=[f"t{n}"], skills=[f"s{n}"]) for n in numbers]
        members += [agent(f"r{n}", kind="a2a", url=f"https://r{n}.test/") for n in numbers]
        tools = [{**(ORDERS if n % 2 else READ), "name": f"t{n}"} for n in numbers]
        lead = agent("lead", sub_agents=[member["name"] for member in members])
        skills = [carry(files(f"s{n}")) for n in numbers]
        spec = open_builder(team(lead, *members, tools=tools, skills=skills, name=f"Of {size}")).draft.spec
        checklist_of(spec)  # reads the skills' files, once in a process
        with CaptureQueriesContext(connection) as captured:
            assert len(checklist_of(spec).missing) > size
        return len(captured)

    assert queries(2) == queries(20) <= 10
