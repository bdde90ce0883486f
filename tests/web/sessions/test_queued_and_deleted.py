"""The pages of a session that waits for a slot, or is deleted while they load."""

from datetime import timedelta
from itertools import count

import pytest
from django.db import connection
from django.db.models import F

from agents_app.models import Session
from agents_app.runtime.sessions import commands
from agents_app.runtime.teams import repository
from agents_app.runtime.worker import leases
from tests.support.session_pages import SessionPage, text_of
from tests.support.teams import agent, team


@pytest.fixture
def version(db, monkeypatch):
    monkeypatch.setattr(commands, "wake_worker", lambda _: None)
    return repository.store(team(agent("clerk"), model="openai/unused"))


def test_a_session_that_no_worker_has_taken_says_so(client, version):
    page = SessionPage(client, commands.start(version, messages=["Hello"]))

    def says_so():
        listed = text_of(client.get("/sessions/").text.partition("<tbody")[2])
        return ["Queued" in page.read("header"), "free slot" in page.read("notices"), "Queued" in listed]

    Session.objects.update(updated=F("updated") - timedelta(seconds=2))
    assert says_so() == [True] * 3
    assert leases.claim(page.session.pk, "a worker")
    assert says_so() == [False] * 3


def test_a_queued_session_can_be_stopped(client, version):
    page = SessionPage(client, commands.start(version, messages=["Hello"]))
    assert 'id="stop"' in page.panes()["header"]
    page.post("stop")
    assert Session.objects.get().status == "stopped"
    assert 'id="stop"' not in page.panes()["header"]


@pytest.mark.parametrize(
    "path",
    [
        "/sessions/{}/",
        "/sessions/{}/picture/",
        "/sessions/{}/export/",
        "/api/v1/sessions/{}/events",
        "/api/v1/sessions/{}/messages",
    ],
)
def test_a_session_that_is_deleted_between_any_two_queries_is_shown_or_not_found(client, version, path):
    statuses = set()
    for moment in count():
        session, passed = commands.start(version, messages=["Hello"]), count()

        def delete_first(execute, *arguments, session=session, passed=passed, moment=moment):
            if next(passed) == moment:
                Session.objects.filter(pk=session.pk).delete()
            return execute(*arguments)

        with connection.execute_wrapper(delete_first):
            statuses.add(client.get(path.format(session.pk)).status_code)
        if Session.objects.filter(pk=session.pk).exists():
            break
    assert statuses == {200, 404}
