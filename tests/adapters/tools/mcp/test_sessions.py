"""An HTTP server's state lasts through a session's turn. A new Toolbox stands for another worker."""

import asyncio
import json
from contextlib import closing
from datetime import timedelta

import pytest
from django.utils import timezone

from agents_app.engine.effects import ToolRequest
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import McpSession, Session
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from agents_app.runtime.tools import mcp_sessions
from agents_app.runtime.tools.mcp_sessions import RESET
from agents_app.runtime.tools.toolbox import Toolbox
from agents_app.runtime.worker.worker import Worker
from tests.support.mcp_server import McpOverHttp
from tests.support.mcp_stub import McpStub
from tests.support.programs import until

TOOLS = ["visit", "look", "echo", "hang"]
TEAM = {
    "name": "Browsing",
    "root": "clerk",
    "model": "openai/browsing",
    "tools": [
        {"name": name, "kind": "mcp", "server": "browser", "require_confirmation": name == "look"}
        for name in TOOLS
    ],
    "agents": [
        {"name": "clerk", "tools": TOOLS, "sub_agents": ["flow"]},
        {"name": "flow", "kind": "sequential", "description": "Visits.", "sub_agents": ["step"]},
        {"name": "step", "kind": "tool", "tool": "visit"},
    ],
}


def name_server(folder, url, **entry):
    (folder / "mcp.json").write_text(json.dumps({"mcpServers": {"browser": {"url": url, **entry}}}))


@pytest.fixture
def stub(data_dir):
    with McpStub() as running:
        name_server(data_dir, running.url)
        yield running


@pytest.fixture
def start(transactional_db):
    version = repository.store(TEAM)
    return lambda: commands.start(version)


def worker():
    return Toolbox.load(TeamSpec(**TEAM))


def request(session, tool, agent="clerk", **arguments):
    return ToolRequest(agent, tool, arguments, {}, str(session.pk))


def run(*requests, toolbox=None):
    """The results of calls that run side by side."""
    toolbox = toolbox or worker()

    async def together():
        return await asyncio.gather(*map(toolbox.run, requests))

    return [result.error or result.value for result in asyncio.run(together())]


def sweep():
    asyncio.run(mcp_sessions.close_unused())


def age(session, status, **ago):
    Session.objects.filter(pk=session.pk).update(status=status, updated=timezone.now() - timedelta(**ago))


def test_another_worker_goes_on_in_the_same_session_and_no_other_session_shares_it(stub, start):
    mine, yours = start(), start()
    run(request(mine, "visit"))
    assert run(request(mine, "look"), request(yours, "look")) == ["visit look", "look"]
    assert sorted(stub.cookies) == sorted(f"route={session}" for session, _, _ in stub.calls)
    assert stub.opened[0] not in str(list(McpSession.objects.values()))


def test_first_calls_side_by_side_open_one_session(stub, start):
    run(*[request(start(), "visit")] * 8)
    assert (len(stub.opened), len(stub.calls), stub.closed) == (1, 8, [])


@pytest.mark.parametrize("unknown", [(404, ""), (400, "Bad Request: No valid session ID provided")])
def test_an_expired_session_is_replaced_once_and_no_call_runs_twice(stub, start, unknown):
    session, stub.unknown = start(), unknown
    run(request(session, "visit"))
    stub.sessions.clear()
    texts = run(*[request(session, "look")] * 3)
    assert (len(stub.opened), len(stub.calls), sum(RESET in text for text in texts)) == (2, 4, 1)
    assert run(request(session, "visit")) == ["look look look visit"]


@pytest.mark.parametrize("refusal", [(503, ""), (400, "Invalid session_id argument")])
def test_any_other_refusal_keeps_the_session_and_is_not_repeated(stub, start, refusal):
    session = start()
    run(request(session, "visit"))
    stub.sessions.clear()
    stub.unknown = refusal
    assert f"HTTP {refusal[0]}" in run(request(session, "look"))[0]
    assert len(stub.opened) == 1


def test_a_workflow_step_gets_its_result_without_the_note(stub, start):
    session = start()
    run(request(session, "visit"))
    stub.sessions.clear()
    assert run(request(session, "visit", agent="step")) == ["visit"]


def test_a_session_opened_with_another_key_is_not_used(stub, start, data_dir):
    session = start()
    run(request(session, "visit"))
    name_server(data_dir, stub.url, headers={"Authorization": "Bearer another-key"})
    assert run(request(session, "look")) == [f"{RESET}\n\nlook"]


def test_a_servers_pings_are_answered_between_calls(stub, start):
    stub.pings = True
    run(request(start(), "visit"))
    until(lambda: len(stub.pongs) >= 3)
    assert set(stub.pongs) == set(stub.opened)


def test_a_trial_closes_its_session_at_once(stub, transactional_db):
    run(ToolRequest("", "visit", {}, {}))
    assert stub.closed == stub.opened != []


@pytest.mark.parametrize(
    ("status", "minutes", "is_closed"),
    [
        ("idle", 29, False),
        ("failed", 31, True),
        ("waiting", 600, False),
        ("waiting", 1500, True),
        ("running", 9000, False),
    ],
)
def test_a_session_is_closed_only_long_after_its_last_event(stub, start, status, minutes, is_closed):
    session = start()
    run(request(session, "visit"))
    age(session, status, minutes=minutes)
    sweep()
    sweep()
    assert stub.closed == (stub.opened if is_closed else [])
    assert run(request(session, "look")) == [f"{RESET}\n\nlook" if is_closed else "visit look"]


def test_past_the_limit_the_longest_idle_are_closed(stub, start, monkeypatch):
    monkeypatch.setattr(mcp_sessions, "MAX_IDLE", 1)
    for status, minutes in [("idle", 3), ("idle", 1), ("idle", 2), ("waiting", 9)]:
        run(request(session := start(), "visit"))
        age(session, status, minutes=minutes)
    sweep()
    assert set(stub.closed) == {stub.opened[0], stub.opened[2]}


def test_deleting_a_session_closes_its_mcp_session(stub, start):
    run(request(session := start(), "visit"))
    commands.delete(session.pk)
    sweep()
    assert (stub.closed, McpSession.objects.count()) == (stub.opened, 0)


def test_a_worker_closes_them_by_itself(stub, start):
    run(request(session := start(), "visit"))
    commands.delete(session.pk)
    with closing(Worker()) as worker:
        worker.start()
        assert until(lambda: stub.closed) == stub.opened


@pytest.fixture
def hotels(data_dir):
    with McpOverHttp() as running:
        name_server(data_dir, running.url)
        yield running


def test_overlapping_calls_to_the_sdks_server_each_get_their_own_answer(hotels, start):
    session, words = start(), list("abcd")
    assert run(*(request(session, "echo", text=word, seconds=0.2) for word in words)) == words


def test_giving_a_call_up_cancels_it_at_the_server_and_keeps_the_session(hotels, start):
    session, toolbox = start(), worker()

    async def give_up():
        call = asyncio.create_task(toolbox.run(request(session, "hang")))
        await asyncio.to_thread(until, lambda: hotels.calls)
        call.cancel()

    asyncio.run(give_up())
    until(lambda: ("hang", "ended") in hotels.calls)
    assert run(request(session, "echo", text="Still here.")) == ["Still here."]


def test_a_turn_that_waits_for_approval_keeps_its_state_in_a_running_server(server, provider):
    calls = [{"tool_calls": [{"name": name, "arguments": {}}]} for name in ("visit", "look")]
    provider.scripts["browsing"] = [*calls, {"text": "Done."}]
    with McpStub() as stub:
        name_server(server.data_dir, stub.url)
        session = server.start_session(TEAM)
        assert session.say("Go.")["status"] == "waiting"
        assert session.decide(True)["status"] == "idle"
    (server.data_dir / "mcp.json").unlink()
    assert "visit look" in provider.requests["browsing"][-1]["messages"][-1]["content"]
