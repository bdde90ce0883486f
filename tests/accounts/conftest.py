import pytest
from django.contrib.auth.hashers import make_password
from django.test import Client

from agents_app.models import Person, Role
from agents_app.runtime import wakeups
from agents_app.runtime.accounts import people
from tests.support.accounts import PASSWORD


@pytest.fixture
def add(db, settings, monkeypatch):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    monkeypatch.setattr(wakeups, "send", lambda session_id: None)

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
