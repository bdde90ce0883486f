"""Filling a real disk takes privileges. A file-size limit and a trigger stand in for one."""

import errno
import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager, nullcontext
from types import SimpleNamespace

import pytest
from django.db import connection

from agents_app.runtime import disk
from dashboard.management import base
from tests.support.cluster import Payment
from tests.support.installation import retinue
from tests.support.programs import until
from tests.support.server import Server, provider_env
from tests.support.services import PostgreSQL

REFUSE_NEW_ROWS = """
    CREATE FUNCTION no_rows() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
    CREATE FUNCTION no_tables() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
    CREATE TRIGGER no_rows BEFORE INSERT ON agents_app_event EXECUTE FUNCTION no_rows();
    CREATE EVENT TRIGGER no_tables ON ddl_command_start WHEN TAG IN ('CREATE TABLE AS')
    EXECUTE FUNCTION no_tables()
"""


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def server(request, tmp_path, provider):
    """A server with `without_room`, a context in which its database cannot grow."""

    @contextmanager
    def size_limit():
        original = resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (20_000, original[1]))
        yield
        resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, original)

    @contextmanager
    def triggers():
        database.ask(REFUSE_NEW_ROWS)
        yield
        database.ask("DROP FUNCTION no_rows, no_tables CASCADE")

    env = provider_env(provider)
    with (
        PostgreSQL() if request.param == "PostgreSQL" else nullcontext() as database,
        Server(tmp_path, env=env | {"DATABASE_URL": database.url if database else ""}) as running,
    ):
        running.without_room = triggers if database else size_limit
        yield running


def test_a_full_disk_is_named_everywhere_and_sessions_go_on_once_there_is_room(server, provider):
    blocked, later = [Payment(server, provider, "tool").begin() for _ in range(3)], Payment(server, provider)
    server.http.get(f"{later.session.path}/")
    form = {"text": "Lost?", "csrfmiddlewaretoken": server.http.cookies["csrftoken"]}
    with server.without_room():
        for each in blocked:
            each.release()
        until(lambda: disk.REMEDY in server.log)
        until(lambda: not server.is_ready())
        answers = [
            server.http.get("/healthz"),
            server.http.post(f"/api/v1{later.session.path}/messages", json={"text": "Lost?"}),
            server.http.post(f"{later.session.path}/messages/", data=form, headers={"Accept": "text/html"}),
        ]
        assert [(each.status_code, disk.FULL in each.text) for each in answers] == [(503, True)] * 3
        until(
            lambda: (
                "continues by itself once there is room"
                in server.http.get(f"{blocked[0].session.path}/").text
            )
        )
        if server.env["DATABASE_URL"]:  # A file-size limit would bind the server's process alone.
            done = retinue(server.folder, "doctor", env=server.env, check=False)
            assert (done.returncode, disk.FULL in done.stdout) == (1, True)
    for each in blocked:
        each.assert_paid_once()
    until(server.is_ready)
    later.begin().assert_paid_once()
    assert "Traceback" not in server.log


@pytest.mark.skipif(connection.vendor != "sqlite", reason="uses a limit of SQLite's")
def test_commands_name_a_database_that_cannot_grow(command, tmp_path):
    command("doctor")
    disk._refuses_new_rows.cache_clear()
    (tmp_path / "team.yaml").write_text(
        f"name: Long\nmodel: a/b\nroot: a\nagents: [{{name: a, instruction: {'word ' * 50_000}}}]"
    )
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA max_page_count = 1")  # which stops it at its present size
    try:
        assert f"error   Database  {disk.FULL}" in command("doctor", fails=True)
        assert disk.FULL in command("import", tmp_path / "team.yaml", fails=True)
    finally:
        connection.close()
        disk._refuses_new_rows.cache_clear()


def test_a_data_folder_without_room_is_named_before_any_write_fails(command, client, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    assert "error   Disk      The disk that holds" in command("doctor", fails=True)
    assert client.get("/healthz").status_code == (503 if connection.vendor == "sqlite" else 200)
    monkeypatch.setattr(base, "migrate", refuse)
    assert disk.FULL in command("prune", "--older-than", 1, fails=True)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="is about SQLite's write lock")
def test_the_check_for_room_does_not_wait_for_another_writer(transactional_db):
    disk._refuses_new_rows.cache_clear()
    with closing(sqlite3.connect(connection.settings_dict["NAME"], isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert not disk.is_full()
