"""A lead with one remote member, `far`, and what such a member says in a Simulation."""

from agents_app.engine.agents import remote
from agents_app.engine.effects import Handle, RemoteProgress, RemoteReply
from tests.support.teams import agent, team, use

FAR = agent("far", kind="managed", agent_id="researcher")
RAIL = agent("far", kind="a2a", url="https://rail.test")
ASK = use("far", request="Find a train.")
JOB = Handle("job-1", "place-1")
DATE = RemoteReply("Which date?", asks=True, handle=Handle("job-1", "place-1", "first"), is_open=True)


def led(member, **fields):
    return team(agent("lead", sub_agents=["far"], **fields), member)


def answer(text, **fields):
    return RemoteReply(text, handle=JOB, **fields)


def accept(run, progress=""):
    """The call in flight is given its id."""
    (work,) = run.state.in_flight.values()
    return run.append([remote.progress_event(run.team, work.frame, RemoteProgress(progress, JOB))])
