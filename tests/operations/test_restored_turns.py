"""The installation ran on after its backup was made, so a restored session may not go on by itself."""

import asyncio

import pytest

from agents_app.engine.effects import ModelReply, RawCall, ToolResult
from agents_app.models import Session
from agents_app.runtime.backups import archives
from agents_app.runtime.sessions import commands, store
from agents_app.runtime.teams import repository
from agents_app.runtime.tools.toolbox import Toolbox
from tests.support.cluster import Payment
from tests.support.installation import retinue
from tests.support.programs import until
from tests.support.server import Server, provider_env
from tests.support.teams import agent, team, tool

PAY = ModelReply("", (RawCall("one", "pay", "{}"),))


@pytest.fixture
def runs(monkeypatch, model):
    """The tools that ran. While `runs.hangs`, they never end."""

    class Runs(list):
        hangs = False

    async def run(self, request):
        found.append(request.tool)
        if found.hangs:
            await asyncio.Event().wait()
        return ToolResult("Paid.")

    found = Runs()
    monkeypatch.setattr(Toolbox, "run", run)
    return found


def start(**fields):
    document = team(agent("clerk", tools=["pay"]), tools=[tool("pay", **fields)], model="openai/unused")
    session = commands.start(repository.store(document))
    commands.send(session.pk, "Pay")
    return session.pk


@pytest.fixture
def restore(command, tmp_path):
    def back_up_and_restore():
        command("backup", tmp_path / "all.zip")
        return command("restore", tmp_path / "all.zip", "--replace")

    return back_up_and_restore


def assert_held(session_id, worker, model):
    calls = model.calls
    worker.advance(session_id).result(60)
    row = Session.objects.get(pk=session_id)
    assert (row.status, row.summary["error"], model.calls) == ("failed", archives.HELD_REASON, calls)


def test_queued_messages_are_kept_and_none_runs_until_the_person_retries(worker, model, runs, restore):
    session_id = start()
    commands.send(session_id, "And again")
    model.replies.append(PAY)
    assert "are stopped, so that no tool runs twice (sessions: 1)" in restore()
    assert_held(session_id, worker, model)
    assert [getattr(entry.event, "text", "") for entry in store.read(session_id, 1, 3)] == [
        "Pay",
        "And again",
    ]
    commands.retry(session_id)
    worker.advance(session_id).result(60)
    assert (Session.objects.get(pk=session_id).status, runs) == ("idle", ["pay"])


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_tool_that_was_running_is_not_repeated(new_worker, model, runs, restore, idempotent):
    session_id, first, runs.hangs = start(idempotent=idempotent), new_worker(), True
    model.replies.append(PAY)
    first.advance(session_id)
    until(lambda: runs)
    first.stop().result(60)
    restore()
    assert_held(session_id, new_worker(), model)
    assert runs == ["pay"]


def test_a_call_that_was_approved_does_not_run(worker, model, runs, restore):
    session_id = start(require_confirmation=True)
    model.replies.append(PAY)
    worker.advance(session_id).result(60)
    commands.decide(session_id, Session.objects.get(pk=session_id).summary["pending"][0]["id"], True)
    restore()
    assert_held(session_id, worker, model)
    assert runs == []


def test_an_approval_stays_open_with_a_warning_unless_a_message_is_queued_behind_it(worker, model, restore):
    alone, followed = start(require_confirmation=True), start(require_confirmation=True)
    commands.send(followed, "And again")
    model.replies += [PAY, PAY]
    for session_id in (alone, followed):
        worker.advance(session_id).result(60)
    assert [row.status for row in Session.objects.all()] == ["waiting", "waiting"]
    assert "open again (sessions: 1)" in restore()
    assert Session.objects.get(pk=alone).status == "waiting"
    assert_held(followed, worker, model)


def test_a_remote_member_is_not_called_again(new_worker, model, restore, monkeypatch):
    async def run(member, agent, request, notes, on_text):
        sent.append(request)
        await asyncio.Event().wait()

    sent, first = [], new_worker()
    monkeypatch.setattr("agents_app.runtime.worker.remote.run", run)
    remote = agent("booker", "single_turn", kind="a2a", url="http://127.0.0.1:1")
    session = commands.start(
        repository.store(team(agent("clerk", sub_agents=["booker"]), remote, model="a/b"))
    )
    commands.send(session.pk, "Book")
    model.replies.append(ModelReply("", (RawCall("one", "booker", '{"request": "Book"}'),)))
    first.advance(session.pk)
    until(lambda: sent)
    first.stop().result(60)
    restore()
    assert_held(session.pk, new_worker(), model)
    assert len(sent) == 1


def test_a_restore_that_cannot_hold_its_sessions_changes_nothing(version, command, tmp_path, monkeypatch):
    command("backup", tmp_path / "all.zip")
    newer = commands.start(version)
    monkeypatch.setattr(archives, "hold_turns", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        command("restore", tmp_path / "all.zip", "--replace")
    assert Session.objects.get() == newer


def test_a_restore_is_refused_under_serve_and_follows_its_kill_without_paying_twice(tmp_path, provider):
    with Server(tmp_path, env=provider_env(provider)) as server:
        paying = Payment(server, provider, "tool").begin()
        paying.session.send("And the other bill.")
        retinue(tmp_path, "backup", "all.zip")
        paying.release()
        assert (paying.session.settle()["status"], paying.payments) == ("idle", 2)
        refused = retinue(tmp_path, "restore", "all.zip", "--replace", check=False)
        assert (refused.returncode, "Retinue is running on this data" in refused.stdout) == (1, True)
        server.kill()
        retinue(tmp_path, "restore", "all.zip", "--replace")
        server.start()
        assert (paying.session.settle()["error"], paying.payments) == (archives.HELD_REASON, 2)
        assert "restored from a backup" in server.http.get(f"{paying.session.path}/").text
        assert (paying.session.say("Pay a third.")["status"], paying.payments) == ("idle", 3)
