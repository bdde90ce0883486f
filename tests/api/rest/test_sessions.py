import threading
from unittest.mock import ANY

import pytest

from agents_app.api.rest.logs import PAGE_SIZE
from tests.support.programs import until
from tests.support.server import RemoteSession
from tests.support.teams import DONE, agent, call, calls, say, schema, tool, use

PAY = tool("pay", schema(amount="integer"), require_confirmation=True)


def post(session, path, body=None):
    return session.server.http.post(f"/api/v1{session.path}/{path}", json=body or {})


def first(session, kind):
    return next(event for event in session.events() if event["type"] == kind)


def test_a_new_session_is_idle_and_has_its_starting_state(scripted):
    session = scripted({}, state={"unit": "°C", "big": 10**30, "temp:draft": 1})
    assert session.settle() == {
        "id": session.id,
        "title": "",
        "team": ANY,
        "version": 1,
        "status": "idle",
        "queued": False,
        "holder": "clerk",
        "active_agents": [],
        "pending": [],
        "state": {"unit": "°C", "big": 10**30},
        "usage": {"model_calls": 0, "input_tokens": 0, "output_tokens": 0, "cached_tokens": 0, "cost": None},
        "error": None,
        "origin": None,
        "problems": [],
        "user": None,
        "tags": [],
        "metadata": {},
    }


def test_a_message_is_accepted_and_text_stays_text(scripted):
    session = scripted({"clerk": [say("Grüß dich, 世界")]})
    body = b'\xef\xbb\xbf{"text": "a\\u0000b \\ud800 <b>"}'
    url, headers = f"/api/v1{session.path}/messages", {"Content-Type": "application/json; charset=utf-8"}
    assert session.server.http.post(url, content=body, headers=headers).status_code == 202
    assert session.settle()["usage"]["input_tokens"] == 10
    listing = session.server.http.get(url)
    assert [item["text"] for item in listing.json()["items"]] == ["ab \ufffd <b>", "Grüß dich, 世界"]
    assert "世界" in listing.text


def test_waiting_ends_with_the_time_or_with_the_turn(scripted):
    hold = threading.Event()
    session = scripted({"clerk": [say("Slowly", hold=hold)]})
    session.send("Hello")
    until(lambda: session.requests("clerk"))
    waited = session.server.api(f"{session.path}?wait=0.05")
    assert (waited["status"], waited["active_agents"]) == ("running", ["clerk"])
    threading.Timer(0.2, hold.set).start()
    assert session.settle()["status"] == "idle"


def test_events_come_in_pages_without_gaps(scripted):
    many = calls(*[call("look", n=n) for n in range(PAGE_SIZE // 2)])
    session = scripted(
        {"clerk": [many, DONE]}, agent("clerk", tools=["look"]), tools=[tool("look", schema(n="integer"))]
    )
    session.say("Hello")
    seqs = [event["seq"] for event in session.events()]
    assert len(session.server.api(f"{session.path}/events")["items"]) == PAGE_SIZE < len(seqs)
    assert seqs == list(range(1, len(seqs) + 1))


def test_an_approval_is_decided_once_and_with_arguments_that_fit(scripted):
    session = scripted({"clerk": [use("pay", amount=9), DONE]}, agent("clerk", tools=["pay"]), tools=[PAY])
    [pending] = session.say("Pay")["pending"]
    path = f"approvals/{pending.pop('id')}"
    assert pending == {"kind": "approval", "agent": "clerk", "tool": "pay", "arguments": {"amount": 9}}
    misfit = post(session, path, {"approve": True, "arguments": {"amount": "five"}})
    assert (misfit.status_code, misfit.json()["errors"][0]["path"]) == (422, "arguments")
    assert post(session, path, {"approve": True, "arguments": {"amount": 5}}).status_code == 202
    assert post(session, path, {"approve": False}).status_code == 409
    assert session.settle()["status"] == "idle"
    assert first(session, "tool_started")["arguments"] == {"amount": 5}


def test_stop_ends_the_turn_and_the_session_stays_usable(scripted):
    session = scripted({"clerk": [say("Endless", hold=threading.Event()), DONE]})
    session.send("Hello")
    until(lambda: session.requests("clerk"))
    assert post(session, "stop").status_code == 202
    assert session.server.api(session.path)["status"] == "stopped"
    assert (session.say("Again")["status"], session.replies()) == ("idle", [("clerk", "Done.")])


def test_retry_goes_on_from_a_failure(scripted):
    session = scripted({"clerk": [{"status": 400, "text": "Out of credit"}, DONE]})
    failed = session.say("Hello")
    assert (failed["status"], "Out of credit" in failed["error"]) == ("failed", True)
    assert post(session, "retry").status_code == 202
    assert (session.settle()["error"], session.replies()) == (None, [("clerk", "Done.")])


def test_a_task_can_be_cancelled_once_and_another_holder_chosen(scripted):
    scripts = {
        "boss": [use("booker", request="Book"), DONE],
        "booker": [say("When?")],
        "desk": [say("Desk.")],
    }
    session = scripted(
        scripts, agent("boss", sub_agents=["booker", "desk"]), agent("booker", "task"), agent("desk")
    )
    asking = session.say("Book a seat")
    assert (asking["holder"], asking["pending"][0]["text"]) == ("booker", "When?")
    path = f"tasks/{first(session, 'question_asked')['frame']}/cancel"
    assert [post(session, path).status_code for _ in range(2)] == [202, 409]
    assert session.settle()["holder"] == "boss"
    assert post(session, "holder", {"agent": "desk"}).status_code == 202
    session.say("Who is there?")
    assert session.replies()[-1] == ("desk", "Desk.")


def test_deleting_a_running_session_ends_a_wait_for_it(scripted):
    session = scripted({"clerk": [say("Endless", hold=threading.Event())]})
    session.send("Hello")
    http, url, deleted = session.server.http, f"/api/v1{session.path}", []
    deleting = threading.Timer(0.2, lambda: deleted.append(http.delete(url).status_code))
    deleting.start()
    assert http.get(f"{url}?wait=300").status_code == 404
    deleting.join()
    assert (deleted, http.delete(url).status_code, http.get(f"{url}/events").status_code) == ([204], 404, 404)


@pytest.fixture
def looked_up(scripted):
    def clerk(request):
        last = request["messages"][-1]
        return say(f"It is {last['content']}") if last["role"] == "tool" else use("look")

    session = scripted({"clerk": clerk}, agent("clerk", tools=["look"]), tools=[tool("look", result="sunny")])
    session.say("Weather?")
    return session


def fork(origin, **body):
    response = post(origin, "forks", body)
    assert (response.status_code, response.json().get("status")) == (201, "running"), response.text
    forked = RemoteSession(origin.server, response.json()["id"])
    assert forked.settle()["origin"] == origin.id
    return forked


def test_a_fork_goes_on_from_an_edited_result_and_leaves_its_origin_alone(looked_up):
    before, at = looked_up.events(), first(looked_up, "call_finished")["seq"]
    forked = fork(looked_up, at=at, edit={"result": "hailing"})
    assert "hailing" in forked.replies()[0][1]
    assert forked.events()[: at - 1] == before[: at - 1]
    assert (looked_up.events(), len(looked_up.requests("clerk"))) == (before, 3)


def test_a_fork_can_run_on_another_version_and_outlives_its_origin(looked_up):
    looked_up.team["tools"][0]["result"] = "foggy"
    version = looked_up.server.api("/teams", looked_up.team)["version"]
    forked = fork(looked_up, at=first(looked_up, "tool_started")["seq"], team_version=version)
    looked_up.server.http.delete(f"/api/v1{looked_up.path}")
    assert "foggy" in forked.replies()[0][1]
    assert forked.say("And now?")["origin"] is None


def test_an_export_holds_the_team_and_every_event_but_no_key(looked_up):
    exported = looked_up.server.http.get(f"/api/v1{looked_up.path}/export")
    recording = exported.json()
    assert (recording["recording"], recording["team"]["name"]) == (1, looked_up.team["name"])
    assert [event["type"] for event in recording["events"]] == [event["type"] for event in looked_up.events()]
    assert looked_up.server.env["OPENAI_API_KEY"] not in exported.text
