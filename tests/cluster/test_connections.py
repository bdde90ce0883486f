"""Redis over TLS, and PostgreSQL behind PgBouncer."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from websockets.sync.client import connect

from tests.support.cluster import NO_SWEEPER, Payment
from tests.support.installation import retinue
from tests.support.programs import until
from tests.support.server import Process, Server, provider_env
from tests.support.services import PgBouncer, PostgreSQL, RedisWithTls

TRY_EACH_CLIENT = """
import asyncio
from channels.layers import get_channel_layer
from dashboard import doctor
from dashboard.celery import app

def health():
    finding = doctor._redis()
    assert finding.level != "error", finding.text

for client in (
    lambda: app.connection_for_write().default_channel.client.ping(),
    lambda: app.connection_for_read().default_channel.client.ping(),
    lambda: asyncio.run(get_channel_layer().group_send("group", {"type": "changed"})),
    health,
):
    try:
        client()
        print("connected")
    except Exception as error:
        print("refused" if "certificate verify failed" in str(error) else repr(error))
"""
SHOW_THE_TIME_OUT = """
from django.db import connection, transaction
with transaction.atomic(), connection.cursor() as cursor:
    cursor.execute("SHOW idle_in_transaction_session_timeout")
    print(*cursor.fetchone())
"""


@pytest.fixture(scope="module")
def redis():
    with RedisWithTls() as running:
        yield running


@pytest.mark.parametrize(
    ("address", "outcome"),
    [
        ("127.0.0.1:{port}/0", "refused"),
        ("localhost:{port}/0?ssl_ca_certs={authority}", "refused"),
        ("127.0.0.1:{port}/0?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={authority}", "connected"),
        ("127.0.0.1:{port}/0?ssl_cert_reqs=none", "connected"),
    ],
    ids=["unknown CA", "another host's", "private CA", "checks turned off"],
)
def test_every_redis_client_checks_the_certificate(redis, tmp_path, address, outcome):
    env = {"REDIS_URL": f"rediss://{address.format(port=redis.port, authority=redis.authority)}"}
    assert retinue(tmp_path, "shell", "-v0", "-c", TRY_EACH_CLIENT, env=env).stdout.split() == [outcome] * 4


@pytest.mark.parametrize("option", ["ssl_ca_certs=/no/such.pem", "ssl_cert_reqs=maybe"])
def test_a_tls_option_that_cannot_work_is_named(tmp_path, option):
    done = retinue(tmp_path, "doctor", env={"REDIS_URL": f"rediss://127.0.0.1/0?{option}"}, check=False)
    assert (done.returncode, done.stdout.split()[:3]) == (1, [option.partition("=")[0], "in", "REDIS_URL"])


def test_a_cluster_runs_through_pgbouncer_and_tls(redis, tmp_path, provider):
    with PostgreSQL() as database, PgBouncer(database) as bouncer, ExitStack() as processes:
        env = {"DATABASE_URL": bouncer.url, "REDIS_URL": redis.url, "RETINUE_SECRET_KEY": "shared"}
        env |= provider_env(provider) | NO_SWEEPER
        web, worker = Server(tmp_path, env=env), Process(tmp_path, "worker", env=env)
        with ThreadPoolExecutor() as pool:  # Both find the database empty, and one migrates it.
            list(pool.map(processes.enter_context, [web, worker]))
        assert database.ask("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]

        held = Payment(web, provider, "answer")
        with connect(f"ws://127.0.0.1:{web.port}{held.session.path}/live/", proxy=None) as socket:
            socket.send("")
            held.begin()
            until(lambda: any(name.startswith("stream-") for name in json.loads(socket.recv(60))["panes"]))
        held.release()
        held.assert_paid_once()
        assert retinue(tmp_path, "shell", "-v0", "-c", SHOW_THE_TIME_OUT, env=env).stdout == "4s\n"

        retinue(tmp_path, "backup", "all.zip", env=env)
        assert worker.terminate() == 0
        assert "serve@" in retinue(tmp_path, "restore", "all.zip", "--replace", env=env, check=False).stdout
        web.terminate()
        assert "sessions: 1" in retinue(tmp_path, "restore", "all.zip", "--replace", env=env).stdout
        assert "Traceback" not in web.log + worker.log
