"""What each release left behind still opens. If these fail, mend the code or add a migration."""

import json
import sqlite3
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path

import pytest
from django.core.management import call_command

from agents_app.engine.log.events import TYPES
from agents_app.models import Connection, Delivery, Person, Role, Session, Team
from agents_app.runtime import connections
from agents_app.runtime.sessions import recordings
from agents_app.runtime.skills import pins
from agents_app.runtime.teams.drafts import editing
from tests.releases import contents
from tests.releases.contents import bearer
from tests.releases.freeze import ENV
from tests.support.installation import PASSWORD, retinue, script_the_ending
from tests.support.programs import until
from tests.support.provider import ProviderStub
from tests.support.receiver import Receiver
from tests.support.server import RemoteSession, Server, provider_env
from tests.support.services import PostgreSQL

FIXTURES = Path(__file__).parent
RELEASES = sorted(path.parent for path in FIXTURES.glob("*/facts.json"))
# 0.1.0 had nothing of what `contents` adds.
WITH_CONTENTS = RELEASES[1:]


def each(paths):
    return [pytest.param(path, id=path.relative_to(FIXTURES).as_posix()) for path in sorted(paths)]


def read_json(path):
    return json.loads(path.read_bytes())


def still_says(then, now):
    """Later releases may add fields."""
    if isinstance(then, dict):
        return all(key in now and still_says(value, now[key]) for key, value in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(still_says, then, now))
    return then == now


def test_this_release_has_its_fixture():
    assert version("retinue") in [folder.name for folder in RELEASES], "Run: make release-fixture"


def test_the_command_gives_the_release(tmp_path):
    assert retinue(tmp_path, "--version").stdout == f"{version('retinue')}\n"


def test_the_fixture_of_0_2_0_has_the_events_that_it_added():
    files = FIXTURES.glob("0.2.0/recording*.json")
    stored = {event["type"] for path in files for event in read_json(path)["events"]}
    added = "history_compacted items_listed message_imported model_consulted pictures_withheld"
    assert {*added.split(), "skill_job_ended", "skill_preloaded"} <= stored <= TYPES.keys()


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
@pytest.mark.parametrize("release", each(RELEASES))
def test_its_data_is_served_and_its_sessions_go_on(release, database, tmp_path):
    """SQLite gets the release's own database, and PostgreSQL its backup."""
    facts = read_json(release / "facts.json")
    with ExitStack() as stack:
        provider = stack.enter_context(ProviderStub())
        env = ENV | provider_env(provider)
        if database == "SQLite":
            (tmp_path / "data").mkdir()
            with closing(sqlite3.connect(tmp_path / "data/retinue.sqlite3")) as file:
                file.executescript((release / "database.sql").read_text(encoding="utf-8"))
        else:
            env |= {"DATABASE_URL": stack.enter_context(PostgreSQL()).url, "RETINUE_SECRET_KEY": "another"}
            retinue(tmp_path, "restore", release / "backup.zip", env=env)
        server = stack.enter_context(Server(tmp_path, env=env))
        assert_its_pages_open(server, facts)
        server.http.headers.update(bearer(facts["token"]))
        for path, answer in facts.get("answers", {}).items():
            assert still_says(answer, server.api(path)), path
        for name in ("finished", "waiting"):
            session = RemoteSession(server, facts[name]["id"])
            assert still_says(facts[name]["events"], session.events())
        script_the_ending(provider)
        assert session.decide(True)["state"]["user:name"] == "Zoë"
        assert session.replies()[-1] == ("lead", "It is paid.")
        if release in WITH_CONTENTS:
            contents.script_the_models(provider)
            assert_the_customer_is_still_served(server, facts)
            assert_the_other_sessions_go_on(server, facts, provider)


def assert_its_pages_open(server, facts):
    door = server.http.get("/", follow_redirects=True).url
    form = {"username": "ada", "password": PASSWORD, "csrfmiddlewaretoken": server.http.cookies["csrftoken"]}
    assert server.http.post(door, data=form).is_redirect
    pages = {"/teams/": "Bills", "/skills/": "house-style", "/tools/": "pay", "/models/": "key saved"}
    pages |= {"/overview/": "waits for approval"}
    pages |= {"/sessions/": "Pay the bill", f"/sessions/{facts['finished']['id']}/": "It is paid."}
    for path, words in pages.items():
        assert words in server.http.get(path).text, path
    for name, session_id in facts.get("sessions", {}).items():
        assert server.http.get(f"/sessions/{session_id}/").is_success, name


def assert_the_customer_is_still_served(server, facts):
    session, shop = RemoteSession(server, facts["sessions"]["customer"]), bearer(facts["tokens"]["run_only"])
    assert server.http.get(f"/api/v1{session.path}/files/answer.md", headers=shop).text == "# 30 days"
    assert server.http.get(f"/api/v1{session.path}/export", headers=shop).status_code == 403
    approver = bearer(facts["tokens"]["approver"])
    assert server.http.get(f"/api/v1{session.path}/export", headers=approver).is_success
    assert server.http.delete(f"/api/v1{session.path}", headers=approver).status_code == 403
    until(lambda: server.api("/sessions?q=return&tag=web")["items"])

    with Receiver() as receiver:
        change = {"url": receiver.url, "enabled": True}
        server.http.patch(f"/api/v1{facts['webhook']['path']}", json=change).raise_for_status()
        started = server.http.post("/api/v1/sessions", json={"team": "shop", "user": "ann"}, headers=shop)
        session = RemoteSession(server, started.json()["id"])
        assert (session.settle()["version"], session.settle()["state"]) == (
            1,
            {"user:answer": contents.CITED},
        )
        assert session.say("And this?")["status"] == "idle"
        found = next(event for event in session.events() if event["type"] == "call_finished")
        assert "Returns end after 30 days." in json.dumps(found["result"])
        assert receiver.next().verified(facts["webhook"]["secret"])["data"]["session"] == session.id


def assert_the_other_sessions_go_on(server, facts, provider):
    RemoteSession(server, facts["sessions"]["compacted"]).say("And today?")
    assert contents.SUMMARY in json.dumps(provider.requests["kept-small"][0])

    body = {
        "model": "diary",
        "user": "bo",
        "messages": [*facts["transcript"], {"role": "user", "content": "?"}],
    }
    chat = server.http.post("/v1/chat/completions", json=body).raise_for_status()
    assert chat.headers["Retinue-Session"] == facts["sessions"]["chat"]

    schedule = server.api(facts["schedule"])
    assert (schedule["timezone"], schedule["runs"][0]["session"]) == (
        "Asia/Tokyo",
        facts["sessions"]["scheduled"],
    )
    scheduled = RemoteSession(server, server.api(f"{facts['schedule']}/run", {})["id"])
    assert scheduled.settle()["state"]["findings"] == ["Noted.", "Noted."]


@pytest.mark.parametrize("path", each(FIXTURES.glob("*/recording*.json")))
def test_its_recordings_import_and_export_with_nothing_lost(path, db):
    assert still_says(read_json(path), json.loads(recordings.export(recordings.import_recording(path))))


@pytest.mark.parametrize("release", each(WITH_CONTENTS))
def test_its_team_files_and_eval_files_import(release, db):
    call_command("import", *(release / "teams").iterdir())
    answers = read_json(release / "facts.json")["answers"].values()
    then = next(answer["team"] for answer in answers if answer.get("note") == "Not published")
    assert still_says(then, pins.embed_skills(Team.objects.get(name="Shop").latest_version().spec).document())
    assert Team.objects.get(name="Shop").eval_sets.get().cases.count() == 2
    assert Team.objects.get(name="Brief").latest_version().spec.agents_by_name["polish"].result == "draft"
    assert Team.objects.get(name="Diary").latest_version().spec.compaction.keep_turns == 0


@pytest.mark.parametrize("release", each(RELEASES))
def test_its_backup_restores_with_its_keys(release, transactional_db):
    facts = read_json(release / "facts.json")
    call_command("restore", release / "backup.zip")
    restored = json.loads(recordings.export(Session.objects.get(pk=facts["finished"]["id"])))
    assert still_says(read_json(release / "recording.json"), restored)
    assert connections.endpoint_of(Connection.objects.get()).key == "sk-made-up"
    if release in WITH_CONTENTS:
        roles = dict(Person.objects.values_list("username", "role"))
        assert roles == {"ada": Role.ADMINISTRATOR, "amir": Role.APPROVER, "chen": Role.CHAT}
        assert len(Delivery.objects.get(type="turn.ended").attempts) == 1
        with editing(Team.objects.get(name="Brief").pk) as draft:
            assert draft.undo() == "describe the team"
