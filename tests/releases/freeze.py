"""Writes this release's database, backup and recording to a folder named after it: `make release-fixture`.

The folder of a release that is out must never change again.
"""

import json
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.installation import fill, retinue
from tests.support.provider import ProviderStub
from tests.support.server import Server, provider_env

SECRET_KEY = "only-for-the-fixtures-of-releases"


def dump(database):
    """An FTS5 table cannot be filled by the script that makes it. Its data is in tables of its own anyway."""
    return "".join(
        f"{each}\n" for each in database.iterdump() if not re.match(r'INSERT INTO "\w+_fts" ', each)
    )


def freeze(scratch, target):
    env = {"RETINUE_SECRET_KEY": SECRET_KEY, "REDIS_URL": ""}
    with ProviderStub() as provider, Server(scratch, env=env | provider_env(provider)) as server:
        facts = fill(server, provider)
        recording = server.http.get(f"/api/v1/sessions/{facts['finished']['id']}/export").raise_for_status()
        server.terminate()
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    (target / "recording.json").write_bytes(recording.content)
    (target / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    with closing(sqlite3.connect(server.data_dir / "retinue.sqlite3")) as database:
        (target / "database.sql").write_text(dump(database), encoding="utf-8")
    retinue(scratch, "backup", target / "backup.zip", env=env)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        freeze(folder, written := Path(__file__).resolve().with_name(version("retinue")))
    sys.stdout.write(f"Wrote {written}\n")
