from datetime import timedelta

import pytest
from django.utils import timezone

from agents_app.models import Event, Session
from agents_app.runtime.sessions import commands, pruning
from agents_app.runtime.teams import repository
from tests.support.teams import agent, team


@pytest.fixture
def aged(command):
    def make(title, days, name="Desk", **columns):
        session = commands.start(repository.store(team(agent("clerk"), name=name)))
        updated = timezone.now() - timedelta(days=days)
        Session.objects.filter(pk=session.pk).update(title=title, updated=updated, **columns)
        return session

    return make


def titles():
    return sorted(Session.objects.values_list("title", flat=True))


def test_old_sessions_go_with_their_events_but_not_those_under_way_or_their_forks(aged, command):
    aged("fork", 29, origin=aged("old", 31))
    aged("recording", 31, status="waiting", source="imported")
    aged("running", 31, status="running")
    aged("waiting", 31, status="waiting")
    told = command("prune", "--older-than=30")
    assert "Deleted 2 sessions" in told
    assert "Kept 2 sessions" in told
    assert (titles(), Event.objects.count()) == (["fork", "running", "waiting"], 3)


def test_a_dry_run_only_counts_and_a_team_can_be_named(aged, command):
    aged("ours", 9)
    aged("theirs", 9, name="Other")
    assert "Would delete 2 sessions" in command("prune", "--older-than=1", "--dry-run")
    assert "no team named “Dsek”" in command("prune", "--older-than=1", "--team=Dsek", fails=True)
    assert "takes 1 to" in command("prune", "--older-than=0", fails=True)
    command("prune", "--older-than=1", "--team=Desk")
    assert titles() == ["theirs"]


def test_a_session_that_is_written_to_while_pruning_runs_is_kept(aged, command, monkeypatch):
    def write_first(due, session_ids, delete=pruning._delete):
        commands.send(*session_ids, "I am back")
        return delete(due, session_ids)

    aged("revived", 9)
    monkeypatch.setattr(pruning, "_delete", write_first)
    assert "Deleted 0 sessions" in command("prune", "--older-than=1")
