"""Against real servers made with the official SDK."""

import asyncio
import os
import re
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp import client
from agents_app.adapters.tools.mcp.servers import HttpServer, StdioServer
from agents_app.adapters.tools.names import local_name
from agents_app.engine.team.spec import NAME_PATTERN
from tests.support.mcp_server import HOTEL, LONG_NAME, McpOverHttp, stdio_entry

TOKEN = "tok-0123456789"


def over_stdio(name):
    entry = stdio_entry(HOTELS_TOKEN=f"Bearer {TOKEN}")
    return StdioServer(name, entry["command"], tuple(entry["args"]), entry["env"], secrets=(TOKEN,))


@pytest.fixture(scope="module", autouse=True)
def stop_stdio_servers():
    yield
    client.stop_servers()


@pytest.fixture(scope="module", params=["http", "stdio"])
def hotels(request):
    if request.param == "stdio":
        yield over_stdio("hotels")
    else:
        with McpOverHttp(token=TOKEN) as running:
            yield HttpServer("hotels", running.url, {"Authorization": f"Bearer {TOKEN}"}, (TOKEN,))


async def test_tools_are_listed_with_their_parameters_and_hints(hotels):
    listed_tools = {tool_info.name: tool_info for tool_info in await client.list_tools(hotels)}
    find, cancel = listed_tools["find_hotels"], listed_tools["cancel_booking"]
    assert (find.description, find.parameters["required"]) == ("Finds a hotel in a city.", ["city"])
    assert [(tool_info.repeatable, tool_info.destructive) for tool_info in (find, cancel)] == [
        (True, False),
        (False, True),
    ]


async def test_structured_text_and_picture_results_are_read(hotels):
    assert await client.call(hotels, "find_hotels", {"city": "京都"}) == {
        "hotel": HOTEL,
        "city": "京都",
        "price": 120,
    }
    assert await client.call(hotels, LONG_NAME, {}) == "Quiet and clean."
    assert await client.call(hotels, "fetch_url", {}) == "The lobby:\n\n[image/png image, which is not text]"


async def test_a_failing_or_unknown_tool_is_an_error_in_the_servers_words(hotels):
    with pytest.raises(ToolError, match="There is no booking X1"):
        await client.call(hotels, "cancel_booking", {"reference": "X1"})
    with pytest.raises(ToolError, match="nonesuch"):
        await client.call(hotels, "nonesuch", {})


async def test_the_secret_reaches_the_server_and_does_not_come_back(hotels):
    result = await client.call(hotels, "whoami", {})
    assert (result["token"], result["length"]) == ("Bearer [secret]", len(f"Bearer {TOKEN}"))


async def test_a_call_that_hangs_holds_up_no_other_and_can_be_given_up(hotels):
    hung = asyncio.create_task(client.call(hotels, "hang", {}))
    first = await client.call(hotels, "whoami", {})
    hung.cancel()
    with pytest.raises(asyncio.CancelledError):
        await hung
    assert (await client.call(hotels, "whoami", {}))["process"] == first["process"]


async def test_a_stdio_server_that_dies_gives_its_last_output_and_is_started_again():
    server = over_stdio("hotels")
    with pytest.raises(ToolError, match=r"It stopped\. Its last output: .*Out of rooms\."):
        await client.call(server, "crash", {})
    assert await client.call(server, LONG_NAME, {}) == "Quiet and clean."


async def test_a_command_that_cannot_start_or_exits_at_once_says_why(tmp_path):
    with pytest.raises(ToolError, match="could not be started: No such file"):
        await client.list_tools(StdioServer("missing", str(tmp_path / "nothing")))
    with pytest.raises(ToolError, match="its arguments go in “args”"):
        await client.list_tools(StdioServer("joined", "hotels-server --quiet"))
    with pytest.raises(ToolError, match="Its last output: Set HOTELS_TOKEN"):
        await client.list_tools(StdioServer("quitter", sys.executable, ("-c", "exit('Set HOTELS_TOKEN')")))


async def test_stopping_ends_a_stdio_servers_process():
    process = (await client.call(over_stdio("hotels"), "whoami", {}))["process"]
    client.stop_servers()
    with pytest.raises(ProcessLookupError):
        os.kill(process, 0)


async def test_an_http_server_that_refuses_or_is_gone_says_why():
    with McpOverHttp(token=TOKEN) as running:
        server = HttpServer("hotels", running.url)
        with pytest.raises(ToolError, match="HTTP 401"):
            await client.list_tools(server)
    with pytest.raises(ToolError, match="the connection was refused"):
        await client.call(server, "find_hotels", {"city": "Kyoto"})


async def test_a_web_page_is_not_taken_for_a_server(site):
    site.answer("/", "<h1>Welcome</h1>", headers={"Content-Type": "text/html"})
    with pytest.raises(ToolError, match="text/html"):
        await client.list_tools(HttpServer("page", site.url))


@pytest.mark.parametrize(
    ("path", "status", "advice"),
    [("/", 404, "which is often /mcp"), ("/sse", 405, "old SSE transport"), ("/mcp", 401, "a valid key")],
)
async def test_a_refusal_says_what_to_check(site, path, status, advice):
    site.answer(path, status=status)
    with pytest.raises(ToolError, match=f"HTTP {status}.*{advice}"):
        await client.list_tools(HttpServer("wrong", site.url + path))


def test_a_name_is_kept_where_it_can_be():
    assert local_name("hotels", "search", set()) == "search"
    assert local_name("hotels", "rooms.search", set()) == "rooms_search"
    assert local_name("My hotels", "search", {"search"}) == "My_hotels_search"


@given(st.text(max_size=100), st.lists(st.text(max_size=130) | st.just(LONG_NAME) | st.just("a"), max_size=6))
def test_any_names_map_to_distinct_ones_that_providers_accept(server, names):
    taken = set()
    for name in names:
        taken.add(local_name(server, name, taken))
    assert len(taken) == len(names)
    assert all(re.fullmatch(NAME_PATTERN, name) and name[0].isalpha() for name in taken)
