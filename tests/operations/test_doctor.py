import re

from agents_app.adapters.tools import sandbox
from agents_app.models import Connection, secrets
from agents_app.runtime.teams import repository
from agents_app.runtime.worker import heartbeats
from tests.support.installation import retinue
from tests.support.programs import free_port
from tests.support.services import PostgreSQL, Redis
from tests.support.teams import agent, team


def levels(told):
    return {subject: level for level, subject in re.findall(r"^(\w+) +(\S+)", told, re.MULTILINE)}


def test_a_new_installation_is_well(command):
    found = levels(command("doctor"))
    assert {found[name] for name in ("Database", "Redis", "Workers", "Models", "Tools", "Sandbox")} == {"ok"}


def test_redis_and_workers_are_really_looked_for(command, settings):
    with Redis() as redis:
        settings.REDIS_URL = redis.url
        told = command("doctor", fails=True)
        assert (levels(told)["Redis"], levels(told)["Workers"]) == ("ok", "error")
        assert "retinue worker" in told
        heartbeats.beat("one")
        assert "Alive: 1" in command("doctor")
    assert "Start Redis" in command("doctor", fails=True)


def test_a_database_that_is_down_is_told_with_its_cause_and_without_its_password(tmp_path):
    env = {"DATABASE_URL": f"postgres://retinue:hunter2@127.0.0.1:{free_port()}/retinue"}
    done = retinue(tmp_path, "doctor", env=env, check=False)
    assert (done.returncode, levels(done.stdout)["Database"], levels(done.stdout)["Tools"]) == (
        1,
        "error",
        "ok",
    )
    assert "Connection refused" in done.stdout
    assert "hunter2" not in done.stdout


def test_a_postgresql_database_that_was_made_wrongly_is_told_and_gives_no_traceback(tmp_path):
    with PostgreSQL() as database:
        database.ask("CREATE DATABASE old ENCODING 'LATIN1' TEMPLATE template0")
        database.ask("CREATE USER guest")
        database.ask("REVOKE CREATE ON SCHEMA public FROM PUBLIC")  # as it is from PostgreSQL 15 on

        def told(command, url):
            return retinue(tmp_path, command, env={"DATABASE_URL": url}, check=False).stdout

        assert "Its encoding is LATIN1" in told("doctor", f"{database.url.removesuffix('postgres')}old")
        as_guest = database.url.replace("retinue@", "guest@")
        assert "may not create tables" in told("doctor", as_guest)
        [line] = told("worker", as_guest).splitlines()
        assert re.search("permission denied.*Try: retinue doctor", line)


def test_each_fault_comes_with_its_remedy(command, settings, monkeypatch):
    address = "https://models.example.com"
    Connection.objects.create(name="house", provider="openai", sealed_key=secrets.seal("sk-1", address))
    repository.store(team(agent("clerk"), name="Keyless", model="anthropic/claude"))
    settings.SECRET_KEY, settings.IS_SHARED, settings.SKILL_SCRIPTS = "another", True, ["*"]
    (settings.DATA_DIR / "mcp.json").write_text("{")
    monkeypatch.setattr(sandbox, "unavailable_reason", lambda: "bubblewrap is not installed on the server")
    told = command("doctor", fails=True)
    for pattern in [
        r"error +Keys .*connection house.*\n +Set RETINUE_SECRET_KEY",
        r"warning +Models .*Keyless.*\n.*ANTHROPIC_API_KEY",
        r"error +Sign-in .*\n.*retinue account NAME",
        r"error +Tools +mcp.json: Line 1.*\n +Fix",
        r"warning +Sandbox .*\n +Install bubblewrap",
    ]:
        assert re.search(pattern, told), told
