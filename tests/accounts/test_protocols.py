"""Tokens on the MCP and A2A endpoints."""

import subprocess
import sys

import pytest
from asgiref.sync import async_to_sync
from django.test import Client

from agents_app.engine.transcript import Reply
from agents_app.models import Caller, Session, Team
from agents_app.runtime import conversations
from agents_app.runtime.accounts import tokens
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import publishing, repository
from tests.support.teams import agent, team

MCP_VERSION = "2026-07-28"
MCP_META = {
    "io.modelcontextprotocol/protocolVersion": MCP_VERSION,
    "io.modelcontextprotocol/clientCapabilities": {},
}
CARD = "/a2a/{}/.well-known/agent-card.json"


@pytest.fixture
def desk(transactional_db, ada):
    for name in ("desk", "payroll"):
        version = repository.store(team(agent("clerk"), name=name, model="openai/unused"))
        publishing.publish(version)
    return Team.objects.get(slug="desk")


def holder(person, teams=None):
    return Client(headers={"Authorization": f"Bearer {tokens.issue(person, 'Test', teams)}"})


def rpc(client, path, method, params, headers):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return client.post(path, body, content_type="application/json", headers=headers)


def mcp(client, method, meta=None, **params):
    headers = {"Accept": "*/*", "MCP-Protocol-Version": MCP_VERSION, "Mcp-Method": method}
    headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
    return rpc(client, "/mcp", method, {**params, "_meta": MCP_META | (meta or {})}, headers)


def a2a(client, method, slug="desk", **params):
    return rpc(client, f"/a2a/{slug}", method, params, {"A2A-Version": "1.0"})


def send(client, slug="desk", **fields):
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Hi"}], **fields}
    return a2a(client, "SendMessage", slug, message=message, configuration={"returnImmediately": True})


def test_a_stranger_and_a_cookie_get_401_and_a_viewer_starts_nothing(desk, ada, vi, browser_of):
    for client in (Client(), browser_of(ada)):
        for response in (mcp(client, "tools/list"), send(client), client.get(CARD.format("desk"))):
            assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")
            assert "Authorization: Bearer" in response.json()["error"]["message"]
    assert (send(holder(vi)).status_code, Session.objects.count()) == (403, 0)


def test_a_run_only_token_finds_only_its_teams(desk, ada):
    client = holder(ada, [desk])
    assert [each["name"] for each in mcp(client, "tools/list").json()["result"]["tools"]] == ["desk"]
    called = mcp(client, "tools/call", name="payroll", arguments={"message": "Hi"})
    assert called.json()["error"]["code"] == -32602
    assert (send(client, "payroll").status_code, client.get(CARD.format("payroll")).status_code) == (404, 404)
    schemes = client.get(CARD.format("desk")).json()["securitySchemes"]
    assert schemes["token"]["httpAuthSecurityScheme"] == {"scheme": "Bearer"}


@pytest.mark.parametrize("is_run_only", [False, True])
def test_another_tokens_session_is_not_found_even_with_the_same_owner(desk, ada, is_run_only):
    own, other = (holder(ada, [desk] if is_run_only else None) for _ in range(2))
    task = send(own).json()["result"]["task"]
    head = Session.objects.get().head
    attempts = [
        send(other, contextId=task["contextId"]),
        send(other, taskId=task["id"]),
        a2a(other, "ListTasks", contextId=task["contextId"]),
        *(a2a(other, method, id=task["id"]) for method in ("GetTask", "CancelTask", "SubscribeToTask")),
    ]
    assert {response.json()["error"]["code"] for response in attempts} == {-32001}
    called = mcp(other, "tools/call", name="desk", arguments={"message": "Hi", "session": task["contextId"]})
    assert "You have no session" in called.json()["result"]["content"][0]["text"]
    assert Session.objects.get().head == head
    assert a2a(own, "CancelTask", id=task["id"]).json()["result"]["status"]["state"] == "TASK_STATE_CANCELED"


def test_a_run_only_token_is_not_told_why_a_turn_failed(desk, ada):
    client = holder(ada, [desk])
    task = send(client).json()["result"]["task"]
    commands.abort(Session.objects.get().pk, "The tool payroll_db is down.")
    status = a2a(client, "GetTask", id=task["id"]).json()["result"]["status"]
    assert (status["state"], status["message"]["parts"]) == (
        "TASK_STATE_FAILED",
        [{"text": conversations.FAILED}],
    )


def test_the_server_starts_without_importing_the_a2a_sdk_or_the_mcp_server():
    code = (
        "import sys, dashboard.asgi, dashboard.urls\n"
        "print([name for name in ('a2a', 'mcp.server', 'google.protobuf') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("user", ["ki\x00m", "kim\ud800"], ids=ascii)
def test_an_id_that_would_have_to_be_cleaned_into_another_is_refused(desk, ada, user):
    client = holder(ada)
    body = {"model": "desk", "user": user, "messages": [{"role": "user", "content": "Hi"}]}
    completion = client.post("/v1/chat/completions", body, "application/json")
    assert (completion.status_code, completion.json()["error"]["param"]) == (400, "user")
    called = mcp(client, "tools/call", name="desk", arguments={"message": "Hi"}, meta={"user": user})
    assert called.status_code < 500
    assert "error" in called.json() or called.json()["result"]["isError"]
    assert send(client, metadata={"user": user}).json()["error"]["code"] in (-32600, -32602)
    assert not Session.objects.exists()


def test_a_transcript_that_a_later_message_has_overtaken_is_not_remembered(desk, ada, office):
    caller, said = Caller(ada), [("user", "Hi"), ("assistant", "Done.")]
    sent = async_to_sync(conversations.send)(caller, desk, "Hi", end_user="kim")
    reply = Reply(seq=office.run(sent.session).head, is_latest=True)
    commands.send(sent.session.pk, "And another thing", by=caller, via="api")
    async_to_sync(conversations.remember_transcript)(sent, reply, said)
    assert not sent.session.digests.exists()


@pytest.mark.django_db(transaction=True)
def test_without_accounts_a_protocol_does_not_reach_a_trial_of_the_draft(add):
    version = repository.store(document := team(agent("clerk"), name="desk", model="openai/unused"))
    publishing.publish(version)
    saved, trial = commands.start(version), commands.start(repository.snapshot(version.team, document))
    assert "result" in send(Client(), contextId=str(saved.pk)).json()
    assert send(Client(), contextId=str(trial.pk)).json()["error"]["code"] == -32001


def test_half_a_character_is_bad_input_in_either_version_of_a2a(desk, ada):
    client, parts = holder(ada), [{"kind": "text", "text": "\ud800"}]
    message = {"messageId": "1", "kind": "message", "role": "user", "parts": parts}
    older = rpc(client, "/a2a/desk", "message/send", {"message": message}, {})
    for answer in (older.json(), send(client, parts="\ud800").json()):
        assert (answer["id"], answer["error"]["code"]) == (1, -32602)
