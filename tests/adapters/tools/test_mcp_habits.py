"""What published servers do and those made with the current SDK do not."""

import sys

import pytest
from mcp.types import CallToolResult

from agents_app.adapters.tools.mcp import client
from agents_app.adapters.tools.mcp.last_words import last_words
from agents_app.adapters.tools.mcp.results import value_of
from agents_app.adapters.tools.mcp.servers import StdioServer
from agents_app.runtime.tools import mcp
from tests.support import mcp_era

PICTURE = {"type": "image", "mimeType": "image/png", "data": "cGljdHVyZQ=="}
FILE = {"type": "resource", "resource": {"uri": "file:///a.zip", "blob": "emlw"}}
GROUP = """\
  + Exception Group Traceback (most recent call last):
  |   File "server.py", line 9, in serve
  | ExceptionGroup: unhandled errors in a TaskGroup (1 sub-exception)
  +-+---------------- 1 ----------------
    |   File "server.py", line 3, in connect
    |     raise DatabaseError(reason)
    | hotels.DatabaseError: It is locked.
    +------------------------------------
"""
NODE = """\
  throw err;
  ^

Error: Cannot find module 'hotels'
    at Module._load (node:internal/modules/cjs/loader:1043:27)
    at node:internal/main/run_main_module:28:49 {
  code: 'MODULE_NOT_FOUND'
}

Node.js v20.20.2
"""


@pytest.mark.parametrize(("era", "needs_task"), [("early", True), ("late", False)])
async def test_a_server_that_knows_one_era_of_the_protocol_is_understood(era, needs_task):
    try:
        (offer,) = await client.list_tools(StdioServer(era, sys.executable, ("-I", mcp_era.__file__, era)))
    finally:
        client.stop_servers()
    assert (offer.name, offer.needs_task) == ("research", needs_task)


@pytest.mark.django_db
def test_a_tool_that_runs_only_as_a_task_cannot_be_chosen():
    offer = client.Offer("research", "", {"type": "object"}, False, False, needs_task=True)
    (candidate,) = mcp.candidates("early", [offer])
    assert "only as an MCP task" in candidate.fault
    assert not mcp.choose([candidate], ["research"])


def test_binary_data_that_a_structured_result_repeats_becomes_a_note():
    result = {"content": [PICTURE, FILE], "structuredContent": {"content": [PICTURE, FILE], "size": 7}}
    value = value_of(CallToolResult.model_validate(result))
    picture, file = value["content"]
    assert (picture["data"], file["resource"]["blob"], value["size"]) == (
        "[image/png image, which is not text]",
        "[file:///a.zip, which is not text]",
        7,
    )


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"content": [{"type": "text", "text": "Done."}], "structuredContent": {}}, "Done."),
        ({"content": [{"type": "text", "text": "a\nb"}], "structuredContent": {"content": "a\nb"}}, "a\nb"),
        ({"content": [], "structuredContent": {"why": "Full."}, "isError": True}, {"why": "Full."}),
    ],
)
def test_a_result_is_what_it_says_without_empty_halves_or_wrapping(result, value):
    assert value_of(CallToolResult.model_validate(result)) == value


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (GROUP, "hotels.DatabaseError: It is locked."),
        (NODE, "Error: Cannot find module 'hotels' code: 'MODULE_NOT_FOUND'"),
        ("Error: once, long ago\none\ntwo\n\n请设置密钥\n", "one two 请设置密钥"),
    ],
)
def test_last_words_are_the_cause_and_not_the_stack(written, words):
    assert last_words(written) == words
