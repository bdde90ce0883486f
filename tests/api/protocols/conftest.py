import threading

import pytest

from tests.support.server import RemoteSession
from tests.support.teams import agent, team


class Published:
    """A published team on the shared server, with a script for each agent."""

    def __init__(self, server, provider, scripts, *agents, **fields):
        self.server, self.provider, self.slug = server, provider, provider.fresh("desk")
        agents = [
            each if "kind" in each else {"model": f"openai/{self.slug}-{each['name']}", **each}
            for each in agents or [agent("clerk")]
        ]
        provider.scripts.update({f"{self.slug}-{who}": replies for who, replies in scripts.items()})
        self.id = server.api("/teams", team(*agents, name=self.slug, **fields))["id"]
        server.api(f"/teams/{self.id}/publish", {"version": 1})

    def saw(self, who="clerk"):
        return str(self.provider.requests[f"{self.slug}-{who}"][-1]["messages"])

    @property
    def sessions(self):
        listed = self.server.api(f"/sessions?team={self.id}")["items"]
        return [RemoteSession(self.server, each["id"]) for each in listed]


@pytest.fixture
def publish(server, provider):
    return lambda *given, **fields: Published(server, provider, *given, **fields)


@pytest.fixture
def hold():
    held = threading.Event()
    yield held
    held.set()
