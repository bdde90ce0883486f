"""The event stream, and what waiting costs the server."""

import socket
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from dashboard.handler import SHARED_THREADS
from tests.support.programs import until
from tests.support.streams import drafts, open_stream, until_delta, whole_stream
from tests.support.teams import DONE, agent, call, calls, say, tool, use

ANSWER = "Your order left on Monday."


@pytest.fixture
def hold():
    held = threading.Event()
    yield held
    held.set()


def test_the_stream_has_the_log_with_deltas_between_and_resumes(server, scripted, hold):
    session = scripted({"clerk": [say(ANSWER, hold=hold)]})
    session.send("Where is it?")
    with open_stream(server.http, session.id) as stream:
        events = until_delta(stream)
        assert events[-1].data == {"agent": "clerk", "frame": 1, "offset": 0, "text": drafts(events)[0]}
        hold.set()
        events += stream
    log = [(each["seq"], each["type"], each) for each in session.events()]
    assert [event for event in events if event.name != "delta"] == log
    assert ANSWER.startswith(drafts(events)[0])
    assert drafts(events)[0] != drafts(events)[-1] == ANSWER
    assert whole_stream(server.http, session.id, "after=2") == log[2:]
    assert whole_stream(server.http, session.id, "after=2", headers={"Last-Event-ID": "4"}) == log[4:]
    assert whole_stream(server.http, session.id, "after=999") == []


def test_a_stream_says_that_it_must_not_be_buffered_and_refuses_a_bad_position(server, scripted):
    path = f"/api/v1{scripted({}).path}/stream"
    headers = server.http.get(path).headers
    assert (headers["Content-Type"].split(";")[0], headers["X-Accel-Buffering"]) == (
        "text/event-stream",
        "no",
    )
    for options in [
        {"params": {"after": -1}},
        {"headers": {"Last-Event-ID": "soon"}},
        {"params": {"view": "x"}},
    ]:
        assert server.http.get(path, **options).status_code == 422


def test_text_is_withdrawn_when_its_call_fails(server, scripted, hold):
    session = scripted({"clerk": [say("A first attempt.", hold=hold, cut=True), say(ANSWER)]})
    session.send("Where is it?")
    with open_stream(server.http, session.id, "view=user") as stream:
        events = until_delta(stream)
        hold.set()
        events += stream
    assert "" in drafts(events)
    assert [each.data["text"] for each in events if each.name == "message"] == ["Where is it?", ANSWER]


def test_the_users_view_has_no_silent_text_reasoning_or_calls(server, scripted, hold):
    scripts = {
        "clerk": [
            calls(call("scout", request="SECRET"), reasoning="SECRET"),
            say(ANSWER, reasoning="SECRET"),
        ],
        "scout": [say("SECRET " * 8, hold=hold)],
    }
    session = scripted(scripts, agent("clerk", sub_agents=["scout"]), agent("scout", "single_turn"))
    session.send("Where is it?")
    with open_stream(server.http, session.id, "view=user") as stream:
        with open_stream(server.http, session.id) as staffs:
            assert until_delta(staffs)[-1].data["agent"] == "scout"
        hold.set()
        events = list(stream)
    assert "SECRET" not in str(events)
    assert "scout" not in str(events)
    names = [each.name for each in events if each.name != "delta"]
    assert names == ["message", "turn_started", "message", "turn_ended"]


def test_what_a_guard_holds_back_is_never_streamed(server, provider, scripted, hold):
    guard = {"at": "output", "matches": "[0-9]{4}", "action": "redact"}
    session = scripted(
        {"clerk": [say("4111 is the number, I believe.", hold=hold)]}, agent("clerk", guards=[guard])
    )
    session.send("Which card?")
    with open_stream(server.http, session.id) as stream:
        until(lambda: session.requests("clerk"))
        threading.Timer(0.2, hold.set).start()
        events = list(stream)
    assert drafts(events) == []
    assert "4111" not in str([each.data.get("text") for each in events])


def test_a_stream_ends_when_the_session_waits_or_is_deleted(server, scripted, hold):
    paying = scripted(
        {"clerk": [use("pay")]}, agent("clerk", tools=["pay"]), tools=[tool("pay", require_confirmation=True)]
    )
    paying.send("Pay.")
    assert whole_stream(server.http, paying.id)[-1].name == "turn_paused"
    session = scripted({"clerk": [say(ANSWER, hold=hold)]})
    session.send("Where is it?")
    with open_stream(server.http, session.id) as stream:
        until_delta(stream)
        server.http.delete(f"/api/v1{session.path}")
        assert {each.name for each in stream} <= {"delta"}


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="counts through /proc")
def test_a_request_that_waits_holds_no_thread_and_one_descriptor(server, provider, scripted, hold):
    each = 40
    session = scripted({"clerk": lambda request: {**DONE, "hold": hold}})
    team_id = server.api("/teams", {**session.team, "name": provider.fresh("waits")})["id"]
    eval_set = server.api("/evals", {"team": team_id, "name": "Set", "cases": [{"message": "Hi"}]})["id"]
    run = server.api(f"/evals/{eval_set}/runs", {})["id"]
    until(lambda: session.requests("clerk"))  # An eval would not start beside a live turn.
    session.send("Hello")
    until(lambda: len(session.requests("clerk")) == 2)
    paths = [f"{session.path}/stream", f"{session.path}?wait=60", f"/eval-runs/{run}?wait=60"]

    def counts():
        return [len(list(Path(f"/proc/{server.process.pid}", name).iterdir())) for name in ("task", "fd")]

    threads, descriptors = counts()
    with ExitStack() as stack:
        clients = []
        for path in paths * each:
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", server.port))))
            clients[-1].sendall(f"GET /api/v1{path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        with open_stream(server.http, session.id) as stream:  # This one came last, so the rest are waiting.
            until_delta(stream)
        pooled = SHARED_THREADS + 8  # with the database's readers, each of which keeps a connection
        assert counts()[0] - threads <= pooled
        assert len(clients) <= counts()[1] - descriptors + 10 <= len(clients) + 10 + 2 * pooled
        hold.set()
        assert {client.recv(12) for client in clients} == {b"HTTP/1.1 200"}
