import json
import re
import threading
import zipfile

import pytest
from django.db import connection, models

from agents_app.models import Connection, Event, Schedule, Session, Team, secrets
from agents_app.runtime.backups import archives, tables
from agents_app.runtime.schedules import commands as schedules
from agents_app.runtime.schedules import firing
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import publishing, repository
from agents_app.runtime.teams.drafts import editing
from tests.support.installation import TEAM, fill, retinue, script_the_ending
from tests.support.server import RemoteSession, Server, provider_env
from tests.support.services import PostgreSQL
from tests.support.teams import agent, team

ADDRESS = "https://models.example.com"


def contents(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rows(path):
    """Without the encrypted columns, which differ under another secret key."""
    return {
        name: sorted(
            json.dumps({k: v for k, v in json.loads(line).items() if k not in secrets.COLUMNS})
            for line in data.splitlines()
        )
        for name, data in contents(path).items()
        if name.startswith("tables/")
    }


def test_a_laptop_moves_to_postgresql_and_back_with_nothing_lost(tmp_path, provider):
    laptop, shared, other = folders = [tmp_path / name for name in ("laptop", "shared", "other")]
    for folder in folders:
        folder.mkdir()
    with Server(laptop, env=provider_env(provider)) as server:
        facts = fill(server, provider)
        bill = {"name": "bill.txt", "text": "9 €"}
        cases = [{"message": "Pay the bill", "files": [bill], "expect": [{"contains": "paid"}]}]
        eval_set = server.api(
            "/evals", {"team": server.api("/teams", TEAM)["id"], "name": "Set", "cases": cases}
        )
        run = server.api(f"/evals/{eval_set['id']}/runs", {"model": "scripted/weather-desk"})
        result = server.api(f"/eval-runs/{run['id']}?wait=60")
        (server.data_dir / "tools").mkdir()
        (server.data_dir / "tools/mine.py").write_text("RATE = 3\n")
        retinue(laptop, "backup", tmp_path / "first.zip")
    assert (tmp_path / "first.zip").stat().st_mode & 0o777 == 0o600

    with PostgreSQL() as database:
        env = {"DATABASE_URL": database.url, "RETINUE_SECRET_KEY": "another", **provider_env(provider)}
        assert "decrypt" not in retinue(shared, "restore", tmp_path / "first.zip", env=env).stdout
        assert (shared / "data/tools/mine.py").read_text() == "RATE = 3\n"
        with Server(shared, env=env) as server:
            retinue(shared, "backup", tmp_path / "second.zip", env=env)
            server.http.headers["Authorization"] = f"Bearer {facts['token']}"
            assert server.api(f"/eval-runs/{run['id']}") == result
            tried = result["cases"][0]["runs"][0]["session"]
            assert server.http.get(f"/api/v1/sessions/{tried}/files/bill.txt").text == bill["text"]
            session = RemoteSession(server, facts["waiting"]["id"])
            assert session.events() == facts["waiting"]["events"]
            script_the_ending(provider)
            assert session.decide(True)["status"] == "idle"
            assert server.api("/teams", team(agent("new"), name="Made after the move"))["version"] == 1
        retinue(shared, "restore", tmp_path / "second.zip", "--replace", env=env)
        assert database.ask("SELECT status FROM agents_app_session WHERE id = %s", session.id) == [
            ("waiting",)
        ]
    assert rows(tmp_path / "second.zip") == rows(tmp_path / "first.zip")
    assert "sessions: 3" in retinue(other, "restore", tmp_path / "second.zip").stdout


@pytest.fixture
def session(command):
    Connection.objects.create(name="house", address=ADDRESS, sealed_key=secrets.seal("sk-1", ADDRESS))
    return commands.start(repository.store(team(agent("clerk"))))


@pytest.fixture
def backup(session, command, tmp_path):
    command("backup", tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def test_a_backup_is_one_moment_and_holds_up_no_writer(session, command, tmp_path, monkeypatch):
    def write():
        commands.send(session.pk, "Meanwhile")
        connection.close()

    def write_first(migrations, find=tables._tables):
        (writer := threading.Thread(target=write)).start()
        writer.join()
        return find(migrations)

    monkeypatch.setattr(tables, "_tables", write_first)
    command("backup", tmp_path / "backup.zip")
    assert (Event.objects.count(), len(rows(tmp_path / "backup.zip")["tables/event.jsonl"])) == (2, 1)


def test_a_restored_draft_can_still_be_undone(command, tmp_path):
    pk = repository.store(team(agent("lead"), agent("clerk"))).team_id
    with editing(pk) as draft:
        clerk = draft.agent("clerk").pk
        draft.store(team(agent("lead")), "remove clerk")
    command("backup", tmp_path / "backup.zip")
    command("restore", tmp_path / "backup.zip", "--replace")
    with editing(pk) as draft:
        assert (draft.undo(), draft.agent("clerk").pk) == ("remove clerk", clerk)


def test_nothing_is_overwritten_unasked(backup, command):
    assert "exists" in command("backup", backup, fails=True)
    repository.store(team(agent("clerk"), name="Newer"))
    assert "has its own teams, sessions, connections. Add --replace" in command("restore", backup, fails=True)
    command("restore", backup, "--replace")
    assert [each.name for each in Team.objects.all()] == ["Test team"]


@pytest.mark.parametrize("options", [[], ["--no-secret-key"]], ids=["with", "without"])
def test_keys_follow_to_another_secret_key_only_with_the_old_one(
    session, command, tmp_path, settings, options
):
    command("backup", tmp_path / "backup.zip", *options)
    assert (settings.SECRET_KEY.encode() in b"".join(contents(tmp_path / "backup.zip").values())) != bool(
        options
    )
    settings.SECRET_KEY = "another"
    told = command("restore", tmp_path / "backup.zip", "--replace")
    assert ("cannot decrypt the keys of: connection house" in told) == bool(options)
    assert secrets.is_readable(Connection.objects.get().sealed_key) != bool(options)


def test_every_encrypted_column_is_one_that_a_restore_reseals():
    fields = [field for model in Session._meta.app_config.get_models() for field in model._meta.fields]
    hidden = {field.name for field in fields if isinstance(field, models.TextField) and not field.editable}
    assert hidden == secrets.COLUMNS


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("tables/event.jsonl", lambda data: b"", "event has 0 rows, and should have 1"),
        ("tables/session.jsonl", lambda data: data[:40], "session.jsonl, line 1: This is not JSON"),
        (
            "tables/team.jsonl",
            lambda data: b"\n" + re.sub(b'"name": ".*?", ', b"", data),
            "line 2: These columns",
        ),
        (
            "tables/teamversion.jsonl",
            lambda data: data.replace(b'"team_id": ', b'"team_id": 9'),
            "cannot be stored",
        ),
        ("backup.json", lambda data: data.replace(b"0001_initial", b"9999_later"), "Upgrade to that release"),
        ("backup.json", lambda data: b"{}", "not a backup of Retinue"),
        ("files/tools/../../outside.py", lambda data: b"", "which no backup of Retinue does"),
    ],
)
def test_a_damaged_backup_is_refused_and_changes_nothing(backup, command, name, damage, words):
    files = contents(backup)
    with zipfile.ZipFile(backup, "w") as archive:
        for each, data in {**files, name: damage(files.get(name))}.items():
            archive.writestr(each, data)
    repository.store(team(agent("clerk"), name="Newer"))
    assert words in command("restore", backup, "--replace", fails=True)
    assert (Team.objects.count(), Event.objects.count()) == (2, 1)


def test_a_file_that_was_cut_short_or_is_missing_is_named(backup, command):
    backup.write_bytes(backup.read_bytes()[:-100])
    assert "It is damaged" in command("restore", backup, "--replace", fails=True)
    assert "No such file" in command("restore", backup.with_name("none.zip"), fails=True)
    assert "Name the zip itself" in command("restore", backup.parent, fails=True)
    assert "was not written" in command("backup", backup.parent / "none/backup.zip", fails=True)
    assert "is not a folder" in command("backup", backup.parent / "nightly", fails=True)


def test_a_zip_that_was_packed_again_with_a_password_is_named(backup, command):
    with zipfile.ZipFile(backup, "w") as archive:
        archive.writestr("backup.json", "")
        archive.getinfo("backup.json").flag_bits |= 1
    assert "password required" in command("restore", backup, "--replace", fails=True)


def test_a_file_that_cannot_be_written_leaves_the_database_as_it_was(backup, command, settings):
    with zipfile.ZipFile(backup, "a") as archive:
        archive.writestr("files/tools/mine.py", "")
    (settings.DATA_DIR / "tools").touch()
    repository.store(team(agent("clerk"), name="Newer"))
    assert "mine.py cannot be written" in command("restore", backup, "--replace", fails=True)
    assert Team.objects.count() == 2


def test_a_restore_keeps_what_is_published_and_runs_no_schedule_that_was_due(command, tmp_path):
    publishing.publish(version := repository.store(team(agent("clerk"))))
    schedules.create(version.team, "@yearly", "", "Hello")
    Schedule.objects.update(next_time=version.created)
    archives.write(tmp_path / "backup.zip")
    archives.restore(tmp_path / "backup.zip", replace=True)
    firing.fire_due()
    schedule = Schedule.objects.get()
    assert (schedule.team.published, schedule.team.publications.count()) == (version, 1)
    assert [run.reason for run in schedule.runs.all()] == [firing.RESTORED]
