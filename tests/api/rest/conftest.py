import pytest

from tests.support.teams import agent, team


@pytest.fixture
def scripted(server, provider):
    """Opens a session on the shared server, with a list of replies for each agent."""

    def start(scripts, *agents, state=None, **fields):
        name = provider.fresh("api")
        agents = [{**each, "model": f"openai/{name}-{each['name']}"} for each in agents or [agent("clerk")]]
        provider.scripts.update({f"{name}-{who}": replies for who, replies in scripts.items()})
        document = team(*agents, name=name, **fields)
        session = server.start_session(document, state=state)
        session.team, session.requests = document, lambda who: provider.requests[f"{name}-{who}"]
        return session

    return start
