"""What published servers do and those made with the current SDK do not."""

import sys

import pytest
from mcp.types import CallToolResult

from agents_app.adapters.tools.errors import ToolError
from agents_app.adapters.tools.mcp import client
from agents_app.adapters.tools.mcp.results import value_of
from agents_app.adapters.tools.mcp.servers import HttpServer, StdioServer
from agents_app.adapters.tools.mcp.stdio import stderr_tail
from agents_app.runtime.tools import mcp
from tests.support import mcp_era
from tests.support.mcp_stub import McpStub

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
        (tool_info,) = await client.list_tools(
            StdioServer(era, sys.executable, ("-I", mcp_era.__file__, era))
        )
    finally:
        client.stop_servers()
    assert (tool_info.name, tool_info.needs_task) == ("research", needs_task)


@pytest.mark.django_db
def test_a_tool_that_runs_only_as_a_task_cannot_be_chosen():
    tool_info = client.ListedTool("research", "", {"type": "object"}, False, False, needs_task=True)
    (candidate,) = mcp.candidates("early", [tool_info])
    assert "only as an MCP task" in candidate.error
    assert not mcp.choose([candidate], ["research"])


@pytest.fixture
def stub():
    with McpStub() as running:
        yield running


async def called(stub, result):
    stub.result = result
    return await client.call(HttpServer("stub", stub.url), "act", {})


async def listed(stub, pages):
    stub.pages = pages
    return await client.list_tools(HttpServer("stub", stub.url))


def says(*parts, **fields):
    content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"content": content, **fields}


def embedded(uri, **fields):
    return {"type": "resource", "resource": {"uri": uri, **fields}}


async def test_binary_data_that_a_structured_result_repeats_becomes_a_note(stub):
    value = await called(stub, says(PICTURE, FILE, structuredContent={"content": [PICTURE, FILE], "size": 7}))
    picture, file = value.pop("content")
    assert (picture["data"], file["resource"]["blob"], value) == (
        "[image/png image, which is not text]",
        "[file:///a.zip, which is not text]",
        {"size": 7},
    )


@pytest.mark.parametrize(
    ("result", "value"),
    [
        (says("Done.", structuredContent={}), "Done."),
        (says("a\nb", structuredContent={"content": "a\nb"}), "a\nb"),
        (says('{\n "b": 1, "a": "\\u00e9"}', structuredContent={"a": "é", "b": 1.0}), {"a": "é", "b": 1.0}),
        (says("x", "y", structuredContent={"result": ["x", "y"]}), ["x", "y"]),
        (
            says('{"n": 1}', '{"n": 2}', structuredContent={"result": [{"n": 1}, {"n": 2}]}),
            [{"n": 1}, {"n": 2}],
        ),
        (says("42", structuredContent={"result": 42}), 42),
        (says("Hello.", structuredContent={"body": "Hello.", "size": 6}), {"body": "Hello.", "size": 6}),
    ],
)
async def test_text_that_only_repeats_the_structured_content_is_not_doubled(stub, result, value):
    assert await called(stub, result) == value


@pytest.mark.parametrize(
    ("result", "value"),
    [
        (says("Code 4417.", structuredContent={"file": "a"}), {"text": "Code 4417.", "file": "a"}),
        (says('{"n": 1}', "More follow.", structuredContent={"n": 1}), {"text": "More follow.", "n": 1}),
        (says('{"n": 1, "m": 2}', structuredContent={"n": 1}), {"text": '{"n": 1, "m": 2}', "n": 1}),
        (says("Two.", structuredContent={"result": [1, 2]}), {"text": "Two.", "data": [1, 2]}),
        (says("New.", structuredContent={"text": "Old."}), {"text": "New.", "data": {"text": "Old."}}),
        (says("1", structuredContent={"ok": True}), {"text": "1", "ok": True}),
        (says(PICTURE, structuredContent={"n": 1}), {"text": "[image/png image, which is not text]", "n": 1}),
        (says("Seats left: 12", "40 EUR each"), "Seats left: 12\n\n40 EUR each"),
        (says("[1,", "2]"), "[1,\n\n2]"),
        (says(embedded("x:a", text="A"), embedded("x:b", text="B")), "[x:a]\nA\n\n[x:b]\nB"),
        (says(embedded("x:a", mimeType="text/csv", blob="w6ksMQ==")), "[x:a]\né,1"),
        (
            says(
                {"type": "resource_link", "name": "a", "uri": "x:a", "description": "Fares"},
                structuredContent={"n": 1},
            ),
            {"text": "a: x:a (Fares)", "n": 1},
        ),
    ],
)
async def test_no_part_of_a_result_is_lost_or_fused(stub, result, value):
    assert await called(stub, result) == value


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"structuredContent": {"n": 1, "gap": None}}, {"n": 1, "gap": None}),
        ({"content": None, "structuredContent": [1, 2], "isError": None}, [1, 2]),
        ({"content": "Plain."}, "Plain."),
        ({"toolResult": "Early."}, {"toolResult": "Early."}),
        (says("Rows:", {"type": "table", "rows": [1]}), 'Rows:\n\n{"type": "table", "rows": [1]}'),
        (says({"type": "text", "text": "Hi.", "annotations": {"priority": 7}}), "Hi."),
    ],
)
async def test_a_result_that_bends_the_protocol_is_still_read(stub, result, value):
    assert await called(stub, result) == value


@pytest.mark.parametrize(
    ("result", "error"),
    [
        (says("Full.", structuredContent={"retry": 30}), '{"text": "Full.", "retry": 30}'),
        (says(structuredContent={"why": "Full."}), '{"why": "Full."}'),
        (says("line\n" * 2000 + "The cause."), "line\n" * 2000 + "The cause."),
    ],
    ids=["both", "structured", "long"],
)
async def test_an_error_is_given_whole(stub, result, error):
    with pytest.raises(ToolError) as caught:
        await called(stub, {**result, "isError": True})
    assert str(caught.value) == error


async def test_a_protocol_error_keeps_its_data(stub):
    with pytest.raises(ToolError, match=r'Invalid params \({"field": "city"}\)'):
        await called(
            stub, {"error": {"code": -32602, "message": "Invalid params", "data": {"field": "city"}}}
        )


async def test_arguments_arrive_as_they_were_given(stub):
    arguments = {"gap": None, "deep": {"gap": None}, "big": 2**60, "_meta": ""}
    await client.call(HttpServer("stub", stub.url), "a.b/c d", arguments)
    assert stub.calls[-1][1:] == ("a.b/c d", arguments)


@pytest.mark.parametrize(
    ("hints", "repeatable", "destructive"),
    [
        (None, False, True),
        ({"title": "Act"}, False, True),
        ({"idempotentHint": True}, True, True),
        ({"destructiveHint": False}, False, False),
        ({"readOnlyHint": True}, True, False),
        ({"readOnlyHint": True, "destructiveHint": True}, True, False),
    ],
)
async def test_missing_hints_have_the_specifications_defaults(stub, hints, repeatable, destructive):
    (tool_info,) = await listed(
        stub, {None: {"tools": [{"name": "act", "inputSchema": {}, "annotations": hints}]}}
    )
    assert (tool_info.repeatable, tool_info.destructive) == (repeatable, destructive)
    assert mcp._as_tool("stub", tool_info, "act").runs_in_evals == ("readOnlyHint" in (hints or {}))


def page(names, cursor=None):
    return {
        "tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names],
        "nextCursor": cursor,
    }


@pytest.mark.parametrize(
    "pages",
    [
        {None: page("a", ""), "": page("b", "2"), "2": page("c")},
        {None: page("a", "1"), "1": page("", "2"), "2": page("bc")},
        {None: page("ab", "1"), "1": page("c", ""), "": page("ab", "1")},
        {None: page("abc", "")},
        {None: page("ab", "1"), "1": page("c", "1")},
    ],
    ids=["empty cursor", "empty page", "starts again", "empty cursor refused", "stuck"],
)
async def test_every_page_of_tools_is_read_and_the_list_ends(stub, pages):
    assert [tool_info.name for tool_info in await listed(stub, pages)] == ["a", "b", "c"]


async def test_one_odd_tool_hides_no_other(stub):
    tools = [
        {"name": "bare"},
        {"name": "untyped", "inputSchema": {"properties": {"a": True}}, "outputSchema": {"type": "array"}},
        {"name": "empty", "description": None, "inputSchema": {"properties": [], "required": None}},
    ]
    assert [tool_info.parameters for tool_info in await listed(stub, {None: {"tools": tools}})] == [
        {"type": "object"},
        {"type": "object", "properties": {"a": True}},
        {"type": "object"},
    ]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (GROUP, "hotels.DatabaseError: It is locked."),
        (NODE, "Error: Cannot find module 'hotels' code: 'MODULE_NOT_FOUND'"),
        ("Error: once, long ago\none\ntwo\n\n请设置密钥\n", "one two 请设置密钥"),
    ],
)
def test_the_stderr_tail_is_the_cause_and_not_the_stack(written, words):
    assert stderr_tail(written) == words


@pytest.mark.parametrize(
    ("structured", "value"), [({"result": True}, True), ({"stock": 3}, {"text": "In stock.", "stock": 3})]
)
def test_text_never_changes_the_shape_of_a_workflow_steps_value(structured, value):
    result = CallToolResult.model_validate(says("In stock.", structuredContent=structured))
    assert value_of(result, for_model=False) == value
