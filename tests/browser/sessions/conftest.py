"""Sessions on a real server, whose models are the provider stub."""

from uuid import uuid4

import pytest

from tests.support.teams import agent, call, calls, finish, say, schema, team, tool, use


@pytest.fixture(scope="module")
def cast(server, provider):
    """Starts a session in which each agent follows its own script. `models` names them in the stub."""

    def start(*agents, tools=(), state=None, **scripts):
        models = {each["name"]: f"{each['name']}-{uuid4().hex[:8]}" for each in agents}
        provider.scripts.update({models[name]: script for name, script in scripts.items()})
        members = [
            each if "kind" in each else {**each, "model": f"openai/{models[each['name']]}"} for each in agents
        ]
        session = server.start_session(team(*members, tools=tools, name=uuid4().hex, state=state or {}))
        session.models = models
        return session

    return start


def scout(request):
    city, last = request["messages"][1]["content"], request["messages"][-1]
    return say(f"{city}: {last['content']}") if last["role"] == "tool" else use("look", city=city)


def booker(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        return finish(result="Seat 4A")
    return use("book", seat=last["content"]) if len(request["messages"]) > 2 else say("Window or aisle?")


@pytest.fixture(scope="module")
def trip(cast):
    def start(ending=None):
        delegations = [
            call("scout", request="Oslo"),
            call("scout", request="Rome"),
            call("booker", request="A seat"),
        ]

        def lead(request):
            results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
            return (ending or say(f"All set. {results[0]}")) if results else calls(*delegations)

        return cast(
            agent("lead", sub_agents=["scout", "booker"], instruction="They live in {home}."),
            agent("scout", "single_turn", tools=["look"]),
            agent("booker", "task", tools=["book"], output_key="booking"),
            tools=[
                tool("look", schema(city="string"), result="snow"),
                tool("book", schema(seat="string"), require_confirmation=True, idempotent=False),
            ],
            state={"home": "Leeds"},
            lead=lead,
            scout=scout,
            booker=booker,
        )

    return start


@pytest.fixture(scope="module")
def finished(trip):
    """The tests of a file share it, so none may add to it."""
    session = trip()
    session.say("Plan my birthday trip.")
    session.say("window")
    session.decide(True)
    return session
