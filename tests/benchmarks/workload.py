"""The turn that is measured: a lead, three single_turn aides at once, and the lead's answer."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.server import RemoteSession
from tests.support.teams import agent, call, calls, say, team

AIDES = ["first", "second", "third"]
TEAM = team(
    agent("lead", sub_agents=AIDES, model="openai/lead"),
    *(agent(name, "single_turn", model="openai/aide") for name in AIDES),
)
ANSWER = say("word " * 40, chunks=50)
ERRANDS = calls(*(call(name, request="Look into it.") for name in AIDES))


def script(provider, delay=0):
    """Each of the five calls takes `delay` seconds, and each answer streams in 50 chunks."""

    def reply(request):
        time.sleep(delay)
        provider.requests.clear()  # The stub would otherwise keep every history.
        is_lead = request["model"] == "lead"
        return ERRANDS if is_lead and request["messages"][-1]["role"] != "tool" else ANSWER

    provider.scripts.update(lead=reply, aide=reply)


def sessions(server, count):
    team_id = server.api("/teams", TEAM)["id"]
    return [session_of(server, team_id) for _ in range(count)]


def session_of(server, team_id):
    return RemoteSession(server, server.api("/sessions", {"team": team_id})["id"])


def take_turn(session):
    """Whether it succeeded."""
    session.send("Go.")
    while (status := session.server.api(f"{session.path}?wait=60")["status"]) == "running":
        pass
    return status == "idle"


def all_at_once(many):
    """The seconds that a turn in each takes, and how many failed."""
    started = time.monotonic()
    with ThreadPoolExecutor(len(many)) as pool:
        outcomes = list(pool.map(take_turn, many))
    return time.monotonic() - started, outcomes.count(False)


def cpu_seconds(process):
    fields = Path(f"/proc/{process.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def status(process, name):
    """A number from Linux's account of the process, such as VmRSS (in kB) or Threads."""
    lines = Path(f"/proc/{process.process.pid}/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith(f"{name}:")).split()[1])
