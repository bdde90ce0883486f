"""Simulated sessions in each state that lists show."""

from agents_app.engine.effects import ModelFailure, ModelReply, Usage
from tests.support.simulation import Simulation
from tests.support.teams import DONE, agent, call, calls, say, schema, team, tool, use


def desk(name="Desk", **fields):
    return team(
        agent("lead", sub_agents=["booker"], tools=["pay", "look"]),
        agent("booker", "task"),
        tools=[tool("pay", schema(to="string"), require_confirmation=True), tool("look")],
        name=name,
        **fields,
    )


def answered(message="Hello", answer="Done.", cost=0.25, name="Desk"):
    return Simulation(desk(name), {"lead": [ModelReply(answer, usage=Usage(100, 20, cost=cost))]}).say(
        message
    )


def failed(message="Break"):
    return Simulation(desk(), {"lead": [ModelFailure("permanent", "The key was refused.")]}).say(message)


def asking(question="Which cabin?"):
    return Simulation(desk(), {"lead": [use("booker", request="Book")], "booker": [say(question)]}).say(
        "Book"
    )


def paying(*payees):
    return Simulation(desk(), {"lead": [calls(*(call("pay", to=each) for each in payees)), DONE]}).say("Pay")
