"""What each release left behind still opens. If these fail, mend the code or add a migration."""

import json
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pytest
from django.core.management import call_command

from agents_app.models import Connection, Session
from agents_app.runtime import connections
from agents_app.runtime.sessions import recordings
from tests.releases.freeze import SECRET_KEY
from tests.support.installation import PASSWORD, script_the_ending
from tests.support.server import RemoteSession, Server, provider_env

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/facts.json"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def facts(release):
    return json.loads((release / "facts.json").read_text())


def still_says(then, now):
    """Later releases may add fields to an event."""
    if isinstance(then, dict):
        return all(key in now and still_says(value, now[key]) for key, value in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(still_says, then, now))
    return then == now


def test_this_release_has_its_fixture():
    assert version("retinue") in [folder.name for folder in RELEASES], "Run: make release-fixture"


def test_its_database_is_served_and_its_waiting_session_goes_on(release, facts, tmp_path, provider):
    (tmp_path / "data").mkdir()
    with closing(sqlite3.connect(tmp_path / "data/retinue.sqlite3")) as database:
        database.executescript((release / "database.sql").read_text(encoding="utf-8"))
    with Server(tmp_path, env={"RETINUE_SECRET_KEY": SECRET_KEY, **provider_env(provider)}) as server:
        door = server.http.get("/", follow_redirects=True).url
        form = {
            "username": "ada",
            "password": PASSWORD,
            "csrfmiddlewaretoken": server.http.cookies["csrftoken"],
        }
        assert server.http.post(door, data=form).is_redirect
        pages = {"/teams/": "Bills", "/skills/": "house-style", "/tools/": "pay", "/models/": "key saved"}
        pages |= {"/overview/": "waits for approval"}
        pages |= {"/sessions/": "Pay the bill", f"/sessions/{facts['finished']['id']}/": "It is paid."}
        for path, words in pages.items():
            assert words in server.http.get(path).text, path

        server.http.headers["Authorization"] = f"Bearer {facts['token']}"
        for name in ("finished", "waiting"):
            session = RemoteSession(server, facts[name]["id"])
            assert still_says(facts[name]["events"], session.events())
        script_the_ending(provider)
        assert session.decide(True)["state"]["user:name"] == "Zoë"
        assert session.replies()[-1] == ("lead", "It is paid.")


def test_its_recording_imports_and_exports_with_nothing_lost(release, db):
    then = json.loads((release / "recording.json").read_bytes())
    now = json.loads(recordings.export(recordings.import_recording(release / "recording.json")))
    assert still_says(then, now)


def test_its_backup_restores_with_its_keys(release, facts, transactional_db):
    call_command("restore", release / "backup.zip")
    restored = json.loads(recordings.export(Session.objects.get(pk=facts["finished"]["id"])))
    assert still_says(json.loads((release / "recording.json").read_bytes()), restored)
    assert connections.endpoint_of(Connection.objects.get()).key == "sk-made-up"
