"""What can be known of deploy/ without a Docker engine."""

import re
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.installation import retinue
from tests.support.server import Process, Server
from tests.support.services import PostgreSQL, Redis

ROOT = Path(__file__).parents[2]
SERVICES = YAML(typ="safe").load(ROOT / "deploy/compose.yaml")["services"]


def test_all_that_the_image_copies_exists_and_reaches_the_builder():
    lines = re.findall(r"^COPY (?!--)(.+) \S+$", (ROOT / "deploy/Dockerfile").read_text(), re.MULTILINE)
    let_in = re.findall(r"^!(.+)", (ROOT / "deploy/Dockerfile.dockerignore").read_text(), re.MULTILINE)
    copied = " ".join(lines).split()
    assert {"agents_app", "dashboard", "static", "templates"} <= set(copied)
    for name in copied:
        assert (ROOT / name).exists()
        assert any(fnmatch(name, pattern) for pattern in let_in), name


def test_the_services_come_up_healthy_on_their_commands_and_variables(tmp_path):
    """As processes, with loopback addresses in place of the containers' names and ports."""
    web, worker = SERVICES["web"], SERVICES["worker"]
    typed = dict(re.findall(r"^(\w+)=(.*)", (ROOT / "deploy/env.example").read_text(), re.MULTILINE))
    typed = {name: value or "made-up" for name, value in typed.items()}

    def fill(found):
        name, operator, default = found.groups()
        return typed[name] if operator == "?" else default

    env = {name: re.sub(r"\$\{(\w+):([?-])(.*?)}", fill, value) for name, value in web["environment"].items()}
    with PostgreSQL() as database, Redis() as redis:
        database.ask("CREATE DATABASE retinue")
        env["DATABASE_URL"] = env["DATABASE_URL"].replace("@postgres/", f"@127.0.0.1:{database.port}/")
        env["REDIS_URL"] = env["REDIS_URL"].replace("redis:6379", f"127.0.0.1:{redis.port}")
        server = Server(tmp_path, env=env)
        server.argv += [word.replace("0.0.0.0", "127.0.0.1") for word in web["command"][2:]]
        health_check = [sys.executable, "-c", web["healthcheck"]["test"][3].replace("8000", str(server.port))]
        with server, Process(tmp_path, *worker["command"][1:], env=env):
            assert subprocess.call(health_check) == 0
            told = retinue(tmp_path, "doctor", env=env, check=False).stdout
            assert re.findall(r"^(?:error|warning) +(\S+)", told, re.MULTILINE) == ["Sign-in"]
            assert "retinue account NAME" in told
            database.stop()
            assert subprocess.call(health_check) == 1
