"""`retinue serve` alone, on SQLite, as it is stopped and started again."""

import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.cluster import NO_SWEEPER, Payment
from tests.support.programs import until
from tests.support.server import RETINUE, Server, provider_env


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
