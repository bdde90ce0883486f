"""`retinue serve` alone, on SQLite, as it is stopped and started again."""

import signal
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

from tests.support.cluster import NO_SWEEPER, Payment
from tests.support.programs import until
from tests.support.server import RETINUE, RemoteSession, Server, provider_env
from tests.support.teams import agent, say, team, workflow


@pytest.fixture(scope="module")
def server(tmp_path_factory, provider):
    with Server(tmp_path_factory.mktemp("serve"), env=provider_env(provider) | NO_SWEEPER) as running:
        yield running


def restart(server, **env):
    server.env = {name: value for name, value in server.env.items() if name not in NO_SWEEPER} | env
    server.start()


def test_a_wake_up_in_memory_starts_a_turn_without_the_sweeper(server, provider):
    Payment(server, provider).begin().assert_paid_once()


def test_sigterm_keeps_a_tools_result_and_gives_up_the_leases(server, provider):
    answering, paying = Payment(server, provider, "answer").begin(), Payment(server, provider, "tool").begin()
    server.signal(signal.SIGTERM)
    until(lambda: not server.is_ready())
    paying.release()
    server.process.wait(60)
    assert "Traceback" not in server.log
    with closing(sqlite3.connect(server.data_dir / "retinue.sqlite3")) as database:
        running = "SELECT lease_until FROM agents_app_session WHERE status = 'running'"
        assert database.execute(running).fetchall() == [(None,), (None,)]
    answering.release()
    restart(server)
    answering.assert_paid_once()
    paying.assert_paid_once()


def test_after_kill_9_every_session_resumes_and_no_payment_is_repeated_unasked(server, provider):
    answering, paying = Payment(server, provider, "answer").begin(), Payment(server, provider, "tool").begin()
    served, acknowledged = answering.session.events(), Payment(server, provider, "answer")
    acknowledged.session.send("Pay the bill.")
    server.kill()
    for each in (answering, paying, acknowledged):
        each.release()
    restart(server)
    answering.assert_paid_once()
    assert answering.session.events()[: len(served)] == served
    assert [each["kind"] for each in paying.session.settle()["pending"]] == ["unknown_outcome"]
    assert paying.payments == 1
    assert (paying.session.decide(True)["status"], paying.payments) == ("idle", 2)
    if acknowledged.session.settle()["pending"]:  # The kill fell into its payment.
        acknowledged.session.decide(False)
    assert acknowledged.session.replies() == [("clerk", Payment.ANSWER)]


def test_ctrl_c_does_not_wait_for_litellm_to_be_imported(tmp_path):
    (tmp_path / "litellm.py").write_text(
        "import threading\nopen('importing', 'w').close()\nthreading.Event().wait()"
    )
    with Server(tmp_path, env={"PYTHONPATH": str(tmp_path)}) as server:
        until((tmp_path / "importing").exists)
        server.signal(signal.SIGINT)
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log


@pytest.mark.parametrize(
    ("arguments", "env", "words"),
    [
        (["serve", "--port", "{port}"], {}, "Choose another with --port"),
        (["worker"], {}, "Set REDIS_URL"),
        (["serve"], {"DATABASE_URL": "mysql://127.0.0.1/retinue"}, "must begin with postgres://"),
        (["serve"], {"RETINUE_WORKER_CAPACITY": "many"}, "RETINUE_WORKER_CAPACITY"),
    ],
)
def test_a_command_that_cannot_start_says_why(server, arguments, env, words):
    argv = [RETINUE, *(each.format(port=server.port) for each in arguments)]
    ended = subprocess.run(
        argv, env=server.env | env, cwd=server.folder, capture_output=True, text=True, timeout=60
    )
    assert ended.returncode == 1
    assert words in ended.stderr
    assert "Traceback" not in ended.stderr


def test_a_for_each_goes_on_after_kill_9_and_can_then_be_forked_at_one_item(server, provider):
    gate, model = threading.Event(), provider.fresh("reader")

    def item_of(request):
        return request["messages"][-1]["content"]

    provider.scripts[model] = lambda request: say(
        f"About {item_of(request)}.", hold=gate if item_of(request) == "bats" else None
    )
    each = workflow("each", "for_each", "reader", items="topics", concurrency=1, output_key="found")
    document = team(each, agent("reader", instruction="{today}"), name=model, model=f"openai/{model}")
    session = server.start_session(document, state={"topics": ["owls", "bats", "moths"]})
    session.send("Go.")
    until(lambda: len(provider.requests[model]) == 2)
    server.kill()
    gate.set()
    restart(server)
    assert session.settle()["state"]["found"] == ["About owls.", "About bats.", "About moths."]
    assert list(map(item_of, provider.requests[model])) == ["owls", "bats", "bats", "moths"]

    at = next(event["seq"] for event in session.events() if event["type"] == "model_replied")
    fork = server.api(f"{session.path}/forks", {"at": at, "edit": {"text": "No owls."}})
    assert RemoteSession(server, fork["id"]).settle()["state"]["found"][:2] == ["No owls.", "About bats."]
    assert len(provider.requests[model]) == 4
