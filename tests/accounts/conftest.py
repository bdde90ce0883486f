import pytest
from django.contrib.auth.hashers import make_password
from django.test import Client

from agents_app.models import Caller, Person, Role, Session
from agents_app.runtime.accounts import people
from agents_app.runtime.connections import Models
from agents_app.runtime.sessions import commands
from agents_app.runtime.worker.worker import Worker
from tests.support.accounts import PASSWORD
from tests.support.simulation import as_outcome
from tests.support.teams import say


@pytest.fixture
def add(db, settings, monkeypatch):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    monkeypatch.setattr(commands, "wake_worker", lambda session_id: None)

    def add_person(name, role=Role.BUILDER):
        person = Person(username=name, role=role, password=make_password(PASSWORD))
        people.add(person)
        return person

    return add_person


@pytest.fixture
def ada(add):
    return add("ada", Role.ADMINISTRATOR)


@pytest.fixture
def bo(ada, add):
    return add("bo")


@pytest.fixture
def vi(ada, add):
    return add("vi", Role.VIEWER)


@pytest.fixture
def browser_of():
    def signed_in(person):
        client = Client()
        client.force_login(person)
        return client

    return signed_in


class Office:
    """Runs turns in this process, with `replies` as the model."""

    def __init__(self):
        self.replies, self.requests, self.worker = [], [], Worker()

    async def call(self, request, on_progress):
        self.requests.append(request)
        return as_outcome(self.replies.pop(0) if self.replies else say("Done."))

    def run(self, session, *replies):
        self.replies += replies
        self.worker.advance(session.pk).result(60)
        return Session.objects.get(pk=session.pk)

    def say(self, session, by, *replies, text="Go"):
        commands.send(session.pk, text, by=Caller(by))
        return self.run(session, *replies)

    def decide(self, session, by, *replies, approve=True, **fields):
        pending = Session.objects.get(pk=session.pk).summary["pending"][0]["id"]
        commands.decide(session.pk, pending, approve, by=Caller(by), **fields)
        return self.run(session, *replies)


@pytest.fixture
def office(add, monkeypatch):
    office = Office()
    monkeypatch.setattr(Models, "call", office.call)
    yield office
    office.worker.close()
