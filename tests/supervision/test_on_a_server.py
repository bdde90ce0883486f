"""Hooks, memory and guarded streams through a real server, with a stub for the provider."""

import json
import re
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from websockets.sync.client import connect

from tests.support.programs import until
from tests.support.server import RemoteSession
from tests.support.session_pages import text_of
from tests.support.teams import DONE, agent, say, schema, team, tool, use

MANUAL = Path(__file__).parents[2] / "docs" / "supervision.md"


@pytest.fixture
def model(provider):
    """Gives the name of a model that follows a script, and the list of the requests that it gets."""

    def scripted(script):
        name = provider.fresh("supervised")
        provider.scripts[name] = script
        return f"openai/{name}", provider.requests[name]

    return scripted


def test_the_manuals_hook_runs_from_the_operators_folder_and_blocks_once_it_is_broken(server, model):
    (server.data_dir / "tools").mkdir(exist_ok=True)
    file = server.data_dir / "tools" / "refund_rules.py"
    file.write_text(re.search(r"(?s)```python\n(.*?)```", MANUAL.read_text())[1])
    name, requests = model([use("refund", amount=900), *[use("refund", amount=40), DONE] * 2])
    clerk = agent("clerk", tools=["refund"], hooks={"before_tool": "small_refunds"})
    document = team(clerk, tools=[tool("refund", schema(amount="number"))], name="Hooked", model=name)
    session = server.start_session(document)

    def refunded():
        return [event["arguments"] for event in session.events() if event["type"] == "tool_started"]

    assert session.say("Refund me.")["status"] == "idle"
    assert refunded() == [{"amount": 40}]
    assert "Refunds over 500 need a manager." in requests[1]["messages"][-1]["content"]

    file.write_text(file.read_text().replace("context.name", "context.misspelt"))
    session.say("And again.")
    file.unlink()
    assert refunded() == [{"amount": 40}]
    assert "The hook small_refunds failed: AttributeError" in requests[-1]["messages"][-1]["content"]


def test_user_memory_outlasts_a_session_until_it_is_cleared(server, model):
    def lead(request):
        latest = request["messages"][-1]
        return DONE if latest["role"] == "tool" else use("aide", request=latest["content"].split()[0])

    (boss, _), (helper, requests) = model(lead), model(lambda _: say("Noted."))
    document = team(
        agent("lead", model=boss, sub_agents=["aide"], delegation={"rules": {"aide": {"memory": "user"}}}),
        agent("aide", "single_turn", model=helper),
        name="Remembering",
    )
    team_id = server.api("/teams", document)["id"]
    first, second, third = (
        RemoteSession(server, server.api("/sessions", {"team": team_id})["id"]) for _ in range(3)
    )
    first.say("Vegetarian (private)")
    assert "Request Vegetarian Answer Noted." in text_of(server.http.get(f"{second.path}/memory/aide/").text)
    second.say("Dinner")
    assert "Vegetarian" in json.dumps(requests[-1])
    assert "private" not in json.dumps(requests)

    server.http.delete(f"/api/v1{third.path}/memory/aide").raise_for_status()
    first.say("Lunch")
    assert not re.search("Vegetarian|Dinner", json.dumps(requests[-1]))


def listen(socket, words, seconds):
    """All that arrives until the words do, or until it has been quiet for that long."""
    heard = ""
    with suppress(TimeoutError):
        while words not in heard:
            heard += socket.recv(seconds)
    return heard


@pytest.mark.parametrize("is_guarded", [False, True])
def test_a_watcher_is_streamed_a_reply_unless_a_guard_must_pass_it_first(server, model, is_guarded):
    hold = threading.Event()
    name, requests = model([say("It is X1234567, and there is much more to say of it.", hold=hold, chunks=8)])
    guards = [{"at": "output", "matches": r"X\d{7}", "action": "redact"}] if is_guarded else []
    session = server.start_session(team(agent("lead", guards=guards), name=f"Streaming {name}", model=name))
    address = f"ws://127.0.0.1:{server.port}{session.path}/live/"
    with connect(address, proxy=None, max_queue=None) as socket:
        socket.send("")
        socket.recv(60)
        session.send("What is my number?")
        early = listen(socket, "thinking", 30)
        # Half of the reply leaves the provider, and if nothing stops it, it reaches the page at once.
        until(lambda: requests)
        early += "" if "X1234567" in early else listen(socket, "X1234567", 2 if is_guarded else 30)
        hold.set()
        late = listen(socket, "to say of it", 30)
    assert ("X1234567" in early) is not is_guarded
    assert "to say of it" in late
    assert ("X1234567" in late + json.dumps(session.events())) is not is_guarded
