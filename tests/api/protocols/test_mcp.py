"""Published teams as MCP tools, through the official client."""

import asyncio
import base64
import json
import re
from pathlib import Path

import pytest
from mcp import Client, MCPError

from agents_app.engine.transcript import AWAITS_APPROVAL
from tests.support.documents import png
from tests.support.teams import agent, finish, say, tool, use

HEADERS = {"Accept": "application/json, text/event-stream"}


@pytest.fixture
def ask(server):
    async def call(desk, message, *, mode="auto", progress=None, meta=None, **arguments):
        async with Client(f"{server.url}/mcp", mode=mode) as client:
            arguments["message"] = message
            return await client.call_tool(desk.slug, arguments, None, progress, meta=meta)

    return call


def outcome(result):
    return result.structured_content["status"], result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_published_team_is_a_tool_whose_result_gives_the_session(server, publish, ask, mode):
    desk = publish({"clerk": [say("Hello, Ada."), say("You are Ada.")]}, description="Answers customers.")
    hidden = publish({})
    server.http.delete(f"/api/v1/teams/{hidden.id}/publish").raise_for_status()
    async with Client(f"{server.url}/mcp", mode=mode) as client:
        tools = {each.name: each for each in (await client.list_tools()).tools}
        with pytest.raises(MCPError, match="no published team") as unknown:
            await client.call_tool(hidden.slug, {"message": "Hi"})
    assert (tools[desk.slug].description, hidden.slug in tools) == ("Answers customers.", False)
    assert unknown.value.code == -32602
    assert "user" not in tools[desk.slug].input_schema["properties"]
    assert (await ask(desk, "I am Bo.", mode=mode, user="c-8")).is_error
    assert (await ask(desk, "I am Bo.", mode=mode, meta={"user": 8})).is_error
    first = await ask(desk, "I am Ada.", mode=mode, session="", meta={"user": "c-7"})
    session = first.structured_content["session"]
    assert json.loads(first.content[1].text) == {"session": session, "status": "answered"}
    assert outcome(await ask(desk, "Who am I?", mode=mode, session=session)) == ("answered", "You are Ada.")
    assert "I am Ada." in desk.saw()
    assert [each.settle()["user"] for each in desk.sessions] == ["c-7"]


async def test_the_next_message_answers_a_question_and_never_decides_an_approval(publish, ask):
    scripts = {
        "lead": [use("clerk", request="Refund."), say("Refunded."), say("All done.")],
        "clerk": [say("Which order?"), use("refund"), finish(result="Done")],
    }
    agents = agent("lead", sub_agents=["clerk"]), agent("clerk", "task", tools=["refund"])
    desk = publish(scripts, *agents, tools=[tool("refund", require_confirmation=True)])
    assert outcome(await ask(desk, "Refund me.")) == ("question", "Which order?")
    [session] = desk.sessions
    for message in ("1042", "Yes, I approve."):
        assert outcome(await ask(desk, message, session=session.id)) == ("approval", AWAITS_APPROVAL)
    assert session.decide(True)["status"] == "idle"
    assert session.replies()[-2:] == [("lead", "Refunded."), ("lead", "All done.")]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_progress_names_the_session_and_a_client_that_leaves_keeps_its_turn(publish, ask, hold, mode):
    desk, reports = publish({"clerk": [say("Here at last.", hold=hold)]}), asyncio.Queue()

    async def progress(step, total, message):
        reports.put_nowait(message)

    call = asyncio.create_task(ask(desk, "Hi", mode=mode, progress=progress))
    report = await asyncio.wait_for(reports.get(), 60)
    call.cancel()
    await asyncio.wait([call])
    hold.set()
    [session] = desk.sessions
    assert session.id in report
    assert (session.settle()["status"], session.replies()) == ("idle", [("clerk", "Here at last.")])


async def test_a_failed_turn_is_an_error_that_still_gives_the_session(publish, ask):
    desk = publish({"clerk": [say("No such key.", status=401)]})
    result = await ask(desk, "Hi")
    assert (result.is_error, result.structured_content["status"]) == (True, "failed")
    assert "No such key." in result.content[0].text


async def test_files_go_in_and_come_out(publish, ask):
    script = [use("write_file", name="réponse 1.md", text="# Total"), say("Here.")]
    desk = publish({"clerk": script}, agent("clerk", tools=["write_file"]))
    files = {"orders.csv": b"id\n1042\n", "screen.png": png()}
    attached = [{"name": name, "data": base64.b64encode(data).decode()} for name, data in files.items()]
    result = await ask(desk, "Sum up.", files=attached)
    assert ("1042" in desk.saw(), "data:image/png" in desk.saw()) == (True, True)
    assert (result.structured_content["files"], result.content[2].resource.text) == (
        ["réponse 1.md"],
        "# Total",
    )


async def test_bad_arguments_are_named_and_store_nothing(server, publish, ask):
    desk, other = publish({}), publish({"clerk": [say("Hello.")]})
    foreign = (await ask(other, "Hi")).structured_content["session"]
    mistakes = [
        ({}, "message: Field required"),
        ({"message": 7}, "message: Input should be a valid string"),
        ({"message": " "}, "empty"),
        ({"message": "Hi", "version": 1}, "version: Extra inputs"),
        ({"message": "Hi", "session": "\x00"}, "no session"),
        ({"message": "Hi", "session": foreign}, "no session"),
        ({"message": "Hi", "files": [{"name": "a", "data": "!"}]}, "files.0.data: This is not Base64"),
    ]
    async with Client(f"{server.url}/mcp") as client:
        for arguments, words in mistakes:
            result = await client.call_tool(desk.slug, arguments)
            assert (result.is_error, words in result.content[0].text) == (True, True), result.content
    assert not desk.sessions


@pytest.mark.parametrize("protocol", ["mcp", "a2a"])
def test_what_is_refused_before_the_protocol_is_a_json_rpc_error_too(server, publish, protocol):
    path = "/mcp" if protocol == "mcp" else f"/a2a/{publish({}).slug}"
    as_json = {**HEADERS, "Content-Type": "application/json"}
    refusals = [
        (405, server.http.get(path, headers={"Accept": "text/html"})),
        (404, server.http.post(f"{path}/nowhere", json={})),
        (403, server.http.post(path, json={}, headers={"Origin": "https://other.test"})),
        (403, server.http.post(path, json={}, headers={"Host": "other.test"})),
        (400, server.http.post(path, content=b"[" * 5000, headers=as_json)),
        (400, server.http.post(path, content=b"\xff", headers=as_json)),
    ]
    for status, response in refusals:
        assert (response.status_code, response.json()["jsonrpc"]) == (status, "2.0")
        assert response.json()["error"]["message"]
    assert server.http.post(path, content=b"{", headers=as_json).json()["error"]["code"] == -32700
    half_a_pair = rb'{"jsonrpc": "2.0", "id": "\ud800", "method": "x"}'
    assert server.http.post(path, content=half_a_pair, headers=as_json).status_code < 500
    assert server.http.post(path, content=b"{}", headers=HEADERS).status_code in (400, 415)


def test_the_manuals_client_continues_a_session(server, publish, capsys):
    desk = publish({"clerk": [say("From nine."), say("Closed.")]})
    page = (Path(__file__).parents[3] / "docs/protocols.md").read_text()
    [program] = re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)
    exec(program.replace("http://127.0.0.1:8000", server.url).replace("support-desk", desk.slug), {})
    assert (capsys.readouterr().out, len(desk.sessions)) == ("Closed.\n", 1)
