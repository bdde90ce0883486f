"""Addresses that people type. Every one here leads to a server that the test has started."""

from ipaddress import ip_address

import pytest
from asgiref.sync import async_to_sync

from agents_app.adapters.llm.providers import PROVIDERS
from agents_app.adapters.remote.exchange import RemoteError
from agents_app.adapters.tools.addresses import AddressRules
from agents_app.engine.effects import Handle, ModelReply, ModelRequest, ToolRequest, UserMessage
from agents_app.engine.team.builtin_tools import BUILTINS
from agents_app.engine.team.checks import check
from agents_app.engine.team.spec import HttpTool, McpTool
from agents_app.models import Connection, McpServer
from agents_app.runtime import remote_agents
from agents_app.runtime.connections import Models
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.site import Site
from tests.support.teams import agent, say, team

# PostgreSQL would end a transaction that is idle while a client library is imported.
pytestmark = pytest.mark.django_db(transaction=True)

REFUSED = "RETINUE_PRIVATE_HOSTS"


@pytest.fixture
def site():
    with Site() as running:
        yield running


def run(tool):
    return async_to_sync(Toolbox([tool]).run)(ToolRequest("", tool.name, {}, {})).error or ""


def by_get(url):
    return run(HttpTool(kind="http", name="look", url=url))


def by_post(url):
    return run(HttpTool(kind="http", name="look", url=url, method="POST"))


def by_mcp(url):
    McpServer.objects.update_or_create(name="desk", url=url)
    return run(McpTool(kind="mcp", name="look", server="desk"))


def by_a2a(url):
    with pytest.raises(RemoteError) as error:
        async_to_sync(remote_agents.at_address(url).introduce)()
    return str(error.value)


def ask(url, provider="compatible", model="house"):
    Connection.objects.update_or_create(name="house", provider=provider, model=model, address=url)
    models = Models.load(check(team(agent("clerk"), model="house")).valid_spec())
    request = ModelRequest("clerk", "house", "Be brief.", (UserMessage("Hi", 1),), ())
    return async_to_sync(models.call)(request, lambda *text: None)


def by_connection(url):
    return ask(url).reason


def by_managed_agent(url):
    Connection.objects.update_or_create(name="house", provider="gemini", model="house", address=url)
    spec = check(
        team(agent("lead", sub_agents=["far"]), agent("far", kind="managed", agent_id="x"), model="house")
    ).spec
    with pytest.raises(RemoteError) as error:
        async_to_sync(remote_agents.load(spec)["far"].cancel)(Handle("job"))
    return str(error.value)


@pytest.mark.parametrize("reach", [by_get, by_post, by_mcp, by_a2a, by_connection, by_managed_agent])
def test_with_accounts_a_private_address_is_reached_only_if_it_is_listed(add, site, settings, reach):
    add("ada")
    assert REFUSED in reach(site.url)
    assert not site.visits
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    assert REFUSED not in reach(site.url)
    assert site.visits


@pytest.mark.parametrize(
    ("listed", "host", "is_reached"),
    [
        ("127.0.0.0/8", "127.0.0.1", True),
        ("localhost", "127.0.0.1", False),
        ("10.0.0.0/8", "127.0.0.1", False),
        ("127.0.0.2", "localhost", False),
    ],
)
def test_the_list_takes_names_addresses_and_networks(ada, site, settings, listed, host, is_reached):
    settings.PRIVATE_HOSTS = [listed]
    by_get(f"http://{host}:{site.port}/")
    assert bool(site.visits) == is_reached


def test_a_listed_name_lets_through_whatever_it_stands_for():
    rules = AddressRules.public_or(["wiki.internal"])
    assert rules.allows("Wiki.Internal.", ip_address("10.0.0.7"))
    assert not rules.allows("other.internal", ip_address("10.0.0.7"))


def test_the_list_does_not_hold_for_an_address_that_a_model_chose(ada, site, settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    fetching = Toolbox([BUILTINS["fetch_url"]]).run
    assert "not allowed" in async_to_sync(fetching)(ToolRequest("", "fetch_url", {"url": site.url}, {})).error
    assert not site.visits


def test_a_listed_connection_answers(ada, provider, settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    provider.scripts[model := provider.fresh("house")] = [say("Here.")]
    reply = ask(f"{provider.url}/v1", model=model)
    assert isinstance(reply, ModelReply)
    assert reply.text == "Here."


@pytest.mark.parametrize("kind", list(PROVIDERS))
def test_a_connection_follows_no_redirect_past_the_check(ada, site, settings, kind):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    with Site() as beyond:
        ask(site.url, kind)
        site.redirect(site.visits[0].target.partition("?")[0], beyond.url, 307)
        ask(site.url, kind)
        assert len(site.visits) > 1
        assert not beyond.visits
