"""Starting a session, the user's commands, and the fork dialog."""

from uuid import uuid4

import pytest
from django.urls import reverse

from agents_app.engine.commands import MAX_MESSAGE_LENGTH
from agents_app.engine.effects import ModelFailure, ToolResult
from agents_app.engine.log import events
from agents_app.models import Session
from agents_app.runtime.sessions import store
from agents_app.runtime.teams import repository
from tests.support.session_pages import SessionPage, text_of
from tests.support.simulation import Simulation
from tests.support.teams import agent, say, schema, team, tool, transfer, use

SHOP = team(
    agent("lead", tools=["pay"], sub_agents=["asker", "helper"]),
    agent("asker", "task"),
    agent("helper"),
    tools=[tool("pay", schema(amount="integer"), require_confirmation=True, idempotent=False)],
)


def last_event(page):
    return list(store.read(page.session.pk))[-1].event


def seq_of(run, event_class):
    return next(entry.seq for entry in run.log if isinstance(entry.event, event_class))


@pytest.fixture
def approval(show):
    run = Simulation(SHOP, {"lead": [use("pay", amount=5)]}).say("Buy it.")
    return show(run), next(iter(run.state.pending))


@pytest.fixture
def paid():
    run = Simulation(
        SHOP, {"lead": [use("pay", amount=5), say("Paid.")]}, run_tool=lambda _: ToolResult({"id": 7})
    )
    return run.say("Buy it.").decide(True)


def test_a_session_starts_on_the_latest_version_or_on_a_named_one(db, client):
    first, second = repository.store(SHOP), repository.store({**SHOP, "description": "Newer."})
    for data, version in [({"team": first.team_id}, second), ({"version": first.pk}, first)]:
        response = client.post(reverse("sessions:start"), data)
        assert response.url == reverse("sessions:detail", args=[version.sessions.get().pk])


def test_a_team_without_a_version_is_sent_back_to_its_builder(db, client):
    response = client.post(reverse("sessions:start"), {"team": repository.create(SHOP).pk}, follow=True)
    assert "Save a version of this team first" in response.text
    assert not Session.objects.exists()


def test_what_does_not_exist_is_a_404(db, client):
    assert client.post(reverse("sessions:start"), {"team": "x"}).status_code == 404
    assert client.get(reverse("sessions:detail", args=[uuid4()])).status_code == 404


def test_a_message_keeps_the_line_breaks_that_were_typed(show):
    page = show(Simulation(SHOP, {}))
    assert page.post("send", text="One\r\nTwo").status_code == 204
    assert last_event(page).text == "One\nTwo"


@pytest.mark.parametrize(
    ("length", "reason"), [(0, "is empty"), (MAX_MESSAGE_LENGTH + 1, "the limit is 200,000")]
)
def test_a_refused_message_says_why(show, length, reason):
    response = show(Simulation(SHOP, {})).post("send", text="x" * length)
    assert response.status_code == 422
    assert reason in response.text


def test_the_first_decision_wins(approval):
    page, pending = approval
    assert page.post("reject", pending, reason="Too dear.").status_code == 204
    assert "already been rejected" in page.post("approve", pending).text
    assert "already been rejected" in page.get("edit_arguments", pending).text
    assert page.read().endswith("You rejected pay. Too dear.")


def test_edited_arguments_must_fit_and_are_kept_when_they_do_not(approval):
    page, pending = approval
    refused = page.post("edit_arguments", pending, **{"argument-amount": "five"})
    assert refused.status_code == 422
    assert 'value="five"' in refused.text
    assert page.post("edit_arguments", pending, **{"argument-amount": "3"}).status_code == 204
    assert last_event(page).arguments == {"amount": 3}


def test_the_user_can_cancel_a_task(show):
    page = show(Simulation(SHOP, {"lead": [use("asker", request="x")], "asker": [say("Which?")]}).say("Go."))
    assert "To asker Cancel the task of asker" in page.read("composer")
    page.post("cancel_task", 2)
    assert page.read().endswith("You cancelled the task of asker.")
    assert "To lead" in page.read("composer")


def test_the_user_can_take_the_conversation_back(show):
    page = show(Simulation(SHOP, {"lead": [transfer("helper")], "helper": [say("Hello.")]}).say("Go."))
    assert "To helper" in page.read("composer")
    assert "cannot hold the conversation" in page.post("choose_holder", agent="asker").text
    page.post("choose_holder", agent="lead")
    assert "To lead" in page.read("composer")


def test_retry_is_for_a_failed_turn(show):
    page = show(Simulation(SHOP, {"lead": [ModelFailure("permanent", "No.")]}).say("Go."))
    assert page.post("retry").status_code == 204
    assert "no failed turn" in page.post("retry").text


def fork_form(page, **fields):
    return {f"fork-{name}": value for name, value in {"version": page.session.version_id, **fields}.items()}


def test_the_fork_dialog_says_what_is_reused_rerun_and_asked(show, paid):
    page, at = show(paid), seq_of(paid, events.CallFinished)
    assert text_of(page.post("fork_plan", at, **fork_form(page, how="again")).text) == (
        "Reused, at no cost 1 model call before this point"
        " Run again, as needed lead : 1 model call and 1 tool run"
        " Needs approval to run again pay(amount: 5)"
    )
    assert Session.objects.count() == 1


def test_an_edited_result_must_be_json_where_the_original_was(show, paid, client):
    page, at = show(paid), seq_of(paid, events.CallFinished)
    refused = page.post("fork", at, **fork_form(page, how="edit", text="{id: 8}"))
    assert "That is not valid JSON" in refused.text
    assert "{id: 8}</textarea>" in refused.text

    response = page.post("fork", at, **fork_form(page, how="edit", text='{"id": 8}'))
    fork = SessionPage(client, page.session.forks.get())
    assert response.headers["HX-Redirect"] == fork.url("detail")
    assert "edited lead pay(amount: 5) ✓ id: 8" in fork.read()
    assert page.url("detail") in fork.panes()["notices"]
    assert fork.url("detail") in page.panes()["notices"]


def test_a_version_that_no_longer_fits_is_refused_with_the_reason(show, paid):
    page, at = show(paid), seq_of(paid, events.CallFinished)
    newer = repository.store(team(agent("other")))
    for view in ("fork_plan", "fork"):
        response = page.post(view, at, **fork_form(page, how="again", version=newer.pk))
        assert "lead is at work, and that version has no such agent" in response.text
    assert not page.session.forks.exists()


def test_a_fork_onto_another_team_still_shows_its_past(show, paid, client):
    page, at = show(paid), len(paid.log) + 1
    page.post("fork", at, **fork_form(page, version=repository.store(team(agent("other"))).pk))
    fork = SessionPage(client, page.session.forks.get())
    for seq in range(1, fork.session.head):
        assert "To lead" in fork.read("composer", at=seq)
    assert "To other" in fork.read("composer")
    assert 'You are the agent "lead"' in fork.read("inspector")


def test_a_fork_past_the_end_is_refused(show, paid):
    assert "has no event 99" in show(paid).get("fork", 99).text
