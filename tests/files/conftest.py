import base64

import pytest
from django.test import Client

from agents_app.runtime.connections import Models
from agents_app.runtime.sessions import commands, store
from agents_app.runtime.teams import repository
from agents_app.runtime.worker.worker import Worker
from tests.support.evals import lab  # noqa: F401
from tests.support.simulation import as_outcome, sent
from tests.support.teams import DONE, agent, team


def attached(files):
    return [{"name": name, "data": base64.b64encode(data).decode()} for name, data in files]


class Desk:
    """A worker in this process, a model that follows `script`, and the API."""

    def __init__(self, worker):
        self.worker, self.script, self.requests = worker, [], []
        self.client = Client()

    async def answer(self, request, on_progress):
        self.requests.append(request)
        return as_outcome(self.script.pop(0) if self.script else DONE)

    @property
    def saw(self):
        return sent(self.requests[-1])

    def start(self, *agents, **fields):
        document = team(*agents or [agent("clerk")], model="openai/unused", **fields)
        return commands.start(repository.store(document)).pk

    def post(self, path, body):
        return self.client.post(f"/api/v1{path}", body, content_type="application/json")

    def send(self, session, text, *files):
        return self.post(f"/sessions/{session}/messages", {"text": text, "files": attached(files)})

    def say(self, session, text, *files, script=()):
        self.script += script
        response = self.send(session, text, *files)
        assert response.status_code == 202, response.content
        self.worker.advance(session).result(60)

    def get(self, session, path):
        return self.client.get(f"/api/v1/sessions/{session}/{path}")

    def files(self, session):
        return {item["name"]: item for item in self.get(session, "files").json()["items"]}

    def logged(self, session, event_class):
        return [entry for entry in store.read(session) if isinstance(entry.event, event_class)]


@pytest.fixture
def desk(transactional_db, monkeypatch):
    desk = Desk(Worker())
    monkeypatch.setattr(commands, "wake_worker", lambda session: None)
    monkeypatch.setattr(Models, "call", desk.answer)
    yield desk
    desk.worker.close()
