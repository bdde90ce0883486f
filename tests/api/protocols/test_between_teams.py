"""One team calls another on the same server."""

import base64
import json

import pytest

from agents_app.engine.commands import MAX_CALL_DEPTH
from tests.support.programs import until
from tests.support.server import RemoteSession
from tests.support.teams import agent, finish, say, schema, team, tool, use, workflow


def start(server, desk):
    return RemoteSession(server, server.api("/sessions", {"team": desk.slug})["id"])


@pytest.fixture
def own_mcp_server(server):
    path = server.data_dir / "mcp.json"
    before = path.read_text() if path.exists() else None
    path.write_text(json.dumps({"mcpServers": {"own": {"type": "http", "url": f"{server.url}/mcp"}}}))
    yield "own"
    path.unlink() if before is None else path.write_text(before)


def test_as_an_mcp_tool(server, publish, own_mcp_server):
    inner = publish({"clerk": [say("It takes 30 days.")]})
    policy = tool("policy", schema(message="string"), kind="mcp", server=own_mcp_server, tool=inner.slug)
    script = [use("policy", message="How long do refunds take?"), say("A month.")]
    outer = publish({"lead": script}, agent("lead", tools=["policy"]), tools=[policy])
    assert start(server, outer).say("Refunds?")["status"] == "idle"
    assert "How long do refunds take?" in inner.saw()
    assert ("It takes 30 days." in outer.saw("lead"), inner.sessions[0].id in outer.saw("lead")) == (
        True,
        True,
    )


def test_as_an_a2a_member_with_a_question_an_approval_and_files(server, publish):
    write = use("write_file", name="receipt.md", text="# Receipt")
    scripts = {
        "lead": [use("clerk", request="Refund."), say("Refund R-1 is made.")],
        "clerk": [say("Which order?"), use("refund"), write, finish(result="Done")],
    }
    agents = agent("lead", sub_agents=["clerk"]), agent("clerk", "task", tools=["refund", "write_file"])
    inner = publish(scripts, *agents, tools=[tool("refund", require_confirmation=True)])
    far = agent("far", kind="a2a", url=f"{server.url}/a2a/{inner.slug}")
    script = [use("far", request="Refund this.", files=["claim.txt"]), say("Done.")]
    session = start(server, outer := publish({"lead": script}, agent("lead", sub_agents=["far"]), far))
    claim = {"name": "claim.txt", "data": base64.b64encode(b"The lamp broke.").decode()}
    server.api(f"{session.path}/messages", {"text": "Refund me.", "files": [claim]})
    assert [each["text"] for each in session.settle()["pending"]] == ["Which order?"]
    [theirs] = inner.sessions
    assert server.http.get(f"/api/v1{theirs.path}/files/claim.txt").content == b"The lamp broke."
    session.send("1042")
    until(lambda: [each["kind"] for each in theirs.settle()["pending"]] == ["approval"])
    theirs.decide(True)
    assert session.settle()["status"] == "idle"
    assert ("Refund R-1 is made." in outer.saw("lead"), "Which order?" in outer.saw("lead")) == (True, False)
    assert [file["name"] for file in server.api(f"{session.path}/messages")["items"][-1]["files"]] == [
        "receipt.md"
    ]
    assert server.http.get(f"/api/v1{session.path}/files/receipt.md").content == b"# Receipt"


@pytest.mark.parametrize("protocol", ["mcp", "a2a", "openai"])
def test_a_team_that_calls_itself_comes_to_an_end(server, provider, own_mcp_server, protocol):
    slug = provider.fresh("loop")
    if protocol == "openai":
        server.add_team_as_model(slug)
    again = tool("again", schema(message="string"), kind="mcp", server=own_mcp_server, tool=slug)
    step = {
        "mcp": agent("step", kind="tool", tool="again", arguments={"message": "Go"}),
        "a2a": agent("step", kind="a2a", url=f"{server.url}/a2a/{slug}"),
        "openai": agent("step", model=slug),
    }[protocol]
    document = team(workflow("flow", "sequential", "step"), step, tools=[again], name=slug)
    team_id = server.api("/teams", document)["id"]
    server.api(f"/teams/{team_id}/publish", {"version": 1})
    first = RemoteSession(server, server.api("/sessions", {"team": slug})["id"])
    assert "Does a team call itself?" in first.say("Go")["error"]
    assert len(server.api(f"/sessions?team={team_id}")["items"]) == 1 + MAX_CALL_DEPTH
