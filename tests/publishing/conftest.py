import pytest

from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from tests.support.evals import lab  # noqa: F401
from tests.support.teams import agent, team


@pytest.fixture
def save(db, monkeypatch):
    """Stores the next version of the team “Desk”, whose one agent has this instruction."""
    monkeypatch.setattr(commands, "wake_worker", lambda session_id: None)

    def store(instruction="Help.", **fields):
        fields = {"name": "Desk", "model": "m/a", **fields}
        return repository.store(team(agent("clerk", instruction=instruction), **fields))

    return store


@pytest.fixture
def api(client):
    """Makes a request such as "POST /teams", checks its status, and returns the answer."""

    def request(line, body=None, status=200):
        method, path = line.split(" ")
        response = getattr(client, method.lower())(f"/api/v1{path}", body, content_type="application/json")
        assert response.status_code == status, response.text
        return response.json() if response.content else None

    return request
