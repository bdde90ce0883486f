"""Writes each example's recording.json, by playing its script's `tour` on a real server.

python -m tests.examples.record [FOLDER_NAME ...]
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory

from agents_app.adapters.files.teams import read_team
from agents_app.adapters.scripted import EXAMPLES, scripts
from tests.support.server import RemoteSession, Server


def record(server, name):
    team, script = read_team((EXAMPLES / name / "team.yaml").read_bytes()).document, scripts()[name]
    team_id = next(each["id"] for each in server.api("/teams")["items"] if each["name"] == team["name"])
    session = RemoteSession(server, server.api("/sessions", {"team": team_id})["id"])
    for step in script.tour or script.agents[team["root"]].suggestions[:1]:
        outcome = session.say(step) if isinstance(step, str) else session.decide(step)
        assert outcome["status"] != "failed", f"{name}: {outcome['error']}"
    exported = server.http.get(f"/api/v1{session.path}/export").raise_for_status()
    (path := EXAMPLES / name / "recording.json").write_bytes(exported.content)
    return path


if __name__ == "__main__":
    names = sys.argv[1:] or [path.parent.name for path in EXAMPLES.glob("*/team.yaml")]
    with TemporaryDirectory() as folder, Server(folder) as running, ThreadPoolExecutor() as pool:
        for written in pool.map(partial(record, running), names):
            sys.stdout.write(f"Wrote {written}\n")
