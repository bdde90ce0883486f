"""Writes what this release stores to a folder named after it: `make release-fixture`.

The folder of a release that is out must never change again.
"""

import json
import re
import shutil
import sqlite3
import sys
import tomllib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.releases import contents
from tests.support.installation import fill, retinue
from tests.support.provider import ProviderStub
from tests.support.receiver import Receiver
from tests.support.server import Server, provider_env

SECRET_KEY = "only-for-the-fixtures-of-releases"
ENV = {"RETINUE_SECRET_KEY": SECRET_KEY, "RETINUE_PRIVATE_HOSTS": "127.0.0.1", "REDIS_URL": ""}


def dump(database):
    """An FTS5 table cannot be filled by the script that makes it. Its data is in tables of its own anyway."""
    return "".join(
        f"{each}\n" for each in database.iterdump() if not re.match(r'INSERT INTO "\w+_fts" ', each)
    )


def freeze(scratch, target):
    """Writes the fixture to `target`, from an installation that it makes in `scratch`."""
    with (
        ProviderStub() as provider,
        Receiver() as receiver,
        Server(scratch, env=ENV | provider_env(provider)) as server,
    ):
        facts = fill(server, provider) | contents.add_to(server, provider, receiver)
        facts["answers"] = {path: server.api(path) for path in facts.pop("paths")}
        recorded = {f"recording-{name}.json": each for name, each in facts["sessions"].items()}
        for name, session_id in {"recording.json": facts["finished"]["id"], **recorded}.items():
            recording = server.http.get(f"/api/v1/sessions/{session_id}/export").raise_for_status()
            (target / name).write_bytes(recording.content)
        server.terminate()
    (target / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    with closing(sqlite3.connect(server.data_dir / "retinue.sqlite3")) as database:
        (target / "database.sql").write_text(dump(database), encoding="utf-8")
    retinue(scratch, "backup", target / "backup.zip", env=ENV)
    retinue(scratch, "export", "Shop", "--folder", target / "teams/shop", env=ENV)
    for name in ("brief", "diary"):
        retinue(scratch, "export", name, "--output", target / f"teams/{name}.yaml", env=ENV)


if __name__ == "__main__":
    # Not the installed version, which may still be the last release's, whose folder would then be replaced.
    here = Path(__file__).resolve()
    project = tomllib.loads((here.parents[2] / "pyproject.toml").read_text())["project"]
    final = here.with_name(project["version"])
    with TemporaryDirectory() as folder:
        (written := Path(folder, "fixture")).mkdir()
        freeze(folder, written)
        shutil.rmtree(final, ignore_errors=True)
        shutil.move(written, final)
    sys.stdout.write(f"Wrote {final}\n")
