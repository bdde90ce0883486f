"""Describe it, from the sentence to the draft, against a stub provider."""

import json
import threading
import time
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from agents_app.models import CallSlot, Connection, Person, Proposal, Role, Team
from agents_app.runtime.proposals import asking, commands, prompt
from agents_app.runtime.worker import worker
from agents_app.web.teams.forms.describe import proposal_url
from tests.support.provider import ProviderStub
from tests.support.teams import agent

pytestmark = pytest.mark.django_db(transaction=True)

SENTENCE = "Add an agent that checks <b>the sources</b>"
LEAD = agent("lead", sub_agents=["scout", "clerk", "checker"])
GOOD = {"summary": "Adds <i>a checker</i>.", "agents": [LEAD, agent("checker", "single_turn")]}
BAD = {"agents": [LEAD]}


def says(answer, **fields):
    return {"text": json.dumps(answer), **fields}


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def finished():
    return until(lambda: Proposal.objects.exclude(status="working").first())


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    monkeypatch.setattr("agents_app.runtime.connections.HOSTED", {})


@pytest.fixture
def stub(monkeypatch):
    own = worker.Worker()
    monkeypatch.setattr(worker, "process_worker", lambda: own)
    monkeypatch.setattr(asking, "HEARTBEAT_INTERVAL", 0.05)
    with ProviderStub() as provider:
        Connection.objects.create(
            name="local", provider="compatible", model="m", address=provider.url, max_concurrent_calls=1
        )
        yield provider
    own.close()
    assert not provider.faults


@pytest.fixture
def ask(stub, builder):
    def ask(*replies, url=None):
        stub.scripts["m"] = list(replies)
        return builder.client.post(
            url or builder.url("describe"), {"request": SENTENCE, "model": "local"}
        ).url

    return ask


def accept(client, proposal, **data):
    return client.post(proposal_url(proposal, "proposal_accept"), data, follow=True)


def test_a_change_is_shown_and_then_accepted_as_one_step(ask, builder, client):
    Connection.objects.update(input_price=1000, output_price=2000)
    before = builder.draft.document()

    url = ask({"text": f"<think>Perhaps {json.dumps(BAD)}</think>```json\n{json.dumps(GOOD)}\n```"})
    proposal = finished()

    page = builder.get(url)
    for shown in (
        "Agent checker (added)",
        "15 tokens · $0.020",
        "&lt;b&gt;the sources",
        "&lt;i&gt;a checker",
    ):
        assert shown in page
    assert url in builder.get(builder.url("builder"))
    assert builder.draft.document() == before

    accept(client, proposal, revision=builder.draft.team.revision)
    assert builder.spec_of("checker").mode == "single_turn"
    assert not Proposal.objects.exists()

    builder.post(builder.url("undo"))
    assert builder.draft.document() == before


def test_the_checks_go_back_to_the_model(ask, stub, builder):
    url = ask(says(GOOD, finish_reason="length"), says(BAD), says(GOOD))

    assert finished().status == "ready"
    _, second, third = (body["messages"][-1]["content"] for body in stub.requests["m"])
    assert "cut off" in second
    assert "there is no agent named “checker”" in third
    assert "3 attempts · 45 tokens · cost unknown" in builder.get(url)


def test_after_three_attempts_the_user_is_told_what_was_wrong_and_keeps_the_sentence(
    ask, stub, builder, client
):
    url = ask({"text": ""}, {"text": "No JSON."}, says(BAD), says(GOOD))
    proposal = finished()

    page = builder.get(url)
    assert len(stub.requests["m"]) == 3
    assert "no valid team in 3 attempts" in page
    assert "there is no agent named “checker”" in page
    assert "the sources&lt;/b&gt;</textarea>" in page
    assert "no finished proposal" in accept(client, proposal).text


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ({"status": 401, "text": "The key is wrong."}, "The key is wrong."),
        (says({"summary": "No tool can do that."}), "It says: No tool can do that."),
    ],
)
def test_a_failure_or_a_refusal_is_shown_at_once(ask, stub, builder, reply, shown):
    url = ask(reply)

    assert finished().status == "failed"
    assert shown in builder.get(url)
    assert len(stub.requests["m"]) == 1


def test_a_rate_limit_is_waited_out_without_using_an_attempt(ask):
    ask({"status": 429, "headers": {"Retry-After": "0.1"}}, says(GOOD))

    assert (finished().status, finished().attempt) == ("ready", 1)


def test_the_page_says_what_it_waits_for_and_cancel_ends_the_call(ask, builder, client):
    url = ask(says(BAD), says(GOOD, hold=threading.Event()))
    proposal = until(lambda: Proposal.objects.filter(attempt=2, activity__contains="written").first())

    assert "Waiting for local</b>, attempt 2 of 3" in builder.get(url)
    assert "no agent named “checker”" in builder.get(proposal_url(proposal, "proposal_progress"))
    assert CallSlot.objects.count() == 1

    page = client.post(proposal_url(proposal, "proposal_cancel"), follow=True).text

    until(lambda: not CallSlot.objects.exists())
    assert "Cancelled" in page
    assert "the sources&lt;/b&gt;</textarea>" in page
    assert client.get(proposal_url(proposal, "proposal_progress"))["HX-Refresh"] == "true"


def test_a_proposal_whose_server_stopped_does_not_wait_for_ever(client):
    proposal = Proposal.objects.create(request="A help desk", model="local")
    Proposal.objects.update(heartbeat=timezone.now() - commands.MAX_SILENCE - timedelta(seconds=1))

    page = client.get(proposal_url(proposal)).text

    assert commands.INTERRUPTED in page
    assert "A help desk</textarea>" in page


def test_an_edit_made_meanwhile_is_never_overwritten(ask, builder, client):
    url = ask(says(GOOD))
    proposal, seen = finished(), builder.draft.team.revision

    def edit(name):
        draft = builder.draft
        document = draft.document()
        next(each for each in document["agents"] if each["name"] == name)["instruction"] = "Mine."
        draft.store(document)

    edit("scout")
    page = accept(client, proposal, revision=seen).text
    assert "the draft changed while this page was open" in page
    assert "Accepting keeps those edits" in page

    edit("lead")
    assert "Accept the change" not in builder.get(url)
    assert "Agent “lead” has been edited since." in accept(client, proposal).text
    assert (builder.spec_of("lead").instruction, builder.draft.agent("checker")) == ("Mine.", None)


def test_a_new_team_exists_only_once_it_is_accepted(ask, builder, client):
    answer = says({**prompt.EXAMPLE, "name": builder.draft.team.name})

    ask(answer, url=reverse("teams:describe"))
    client.post(proposal_url(finished(), "proposal_discard"))
    assert (Team.objects.count(), Proposal.objects.count()) == (1, 0)

    url = ask(answer, url=reverse("teams:describe"))
    proposal = finished()
    assert "Stand-in:</b> <code>find_order</code>" in builder.get(url)
    assert url in builder.get(reverse("teams:new"))

    accept(client, proposal)
    assert "already been accepted" in accept(client, proposal).text
    made = Team.objects.exclude(pk=builder.id).get()
    assert (made.name, made.model, made.root) == ("Test team 2", "local", "desk")


@pytest.mark.parametrize(
    ("text", "model", "error"),
    [
        (" \r\n", "local", "Say what you want"),
        ("x" * 4001, "local", "at most 4000 characters"),
        ("Add a critic", "scripted/weather-desk", "can no longer be used"),
    ],
    ids=["blank", "long", "model"],
)
def test_a_bad_request_is_refused_and_kept(stub, builder, client, text, model, error):
    page = client.post(builder.url("describe"), {"request": text, "model": model}).text

    assert error in page
    assert text.strip() in page
    assert not Proposal.objects.exists()


def test_without_a_model_the_box_links_to_models(builder):
    for url in (builder.url("builder"), reverse("teams:new")):
        page = builder.get(url)

        assert ">connect a model</a>" in page
        assert 'name="request"' not in page


def test_a_proposal_is_its_owners_alone_and_a_viewer_cannot_ask(builder, client):
    owner, other = (Person.objects.create(username=name, role=Role.BUILDER) for name in ("owner", "other"))
    proposal = Proposal.objects.create(owner=owner, request="A private idea", model="local", status="failed")

    client.force_login(other)
    assert "A private idea" not in builder.get(proposal_url(proposal)) + builder.get(reverse("teams:new"))
    client.post(proposal_url(proposal, "proposal_discard"))
    assert Proposal.objects.exists()

    client.force_login(Person.objects.create(username="viewer", role=Role.VIEWER))
    assert client.post(builder.url("describe"), {"request": "Add", "model": "local"}).status_code == 403
