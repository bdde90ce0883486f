"""Teams and a run that these tests share."""

from tests.support.simulation import Simulation
from tests.support.teams import agent, call, calls, finish, say, schema, team, tool, transfer, use

SOLO = team(agent("lead", tools=["act"]), tools=[tool("act", idempotent=False)], model="first")
TRIP = team(
    agent("lead", sub_agents=["scout", "booker", "greeter"]),
    agent("scout", "single_turn", tools=["look"], output_key="sky"),
    agent("booker", "task"),
    agent("greeter"),
    tools=[tool("look", schema(city="string"))],
)


def trip():
    scripts = {
        "lead": [
            calls(
                call("scout", request="Oslo"), call("scout", request="Rome"), call("booker", request="A seat")
            ),
            transfer("greeter"),
        ],
        "scout": [use("look", city="Oslo"), use("look", city="Rome"), say("Snow."), say("Sun.")],
        "booker": [say("Window or aisle?"), finish(result="Seat 4A")],
        "greeter": [say("Safe travels.")],
    }
    return Simulation(TRIP, scripts).say("Plan it.").say("Window.")


def seq_of(run, event_class, agent_name=None):
    return next(e.seq for e in run.log if isinstance(e.event, event_class) and agent_name in (None, e.agent))
