"""Webhooks: what is announced, how it is delivered and retried, and how administrators manage them."""

import re
from contextlib import ExitStack
from datetime import datetime, timedelta

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from agents_app.adapters import webhooks as adapter
from agents_app.engine.effects import ModelFailure
from agents_app.models import Delivery, Session, Webhook
from agents_app.runtime import wakeups
from agents_app.runtime.sessions import cache, commands, forks, recordings
from agents_app.runtime.teams import repository
from agents_app.runtime.webhooks import outbox
from agents_app.runtime.worker import webhooks
from agents_app.runtime.worker.worker import Worker
from tests.support.programs import until
from tests.support.receiver import Receiver
from tests.support.session_pages import text_of
from tests.support.teams import agent, finish, say, team, tool, use

pytestmark = pytest.mark.django_db(transaction=True)

ALL = Webhook.Event.values
DESK = team(
    agent("lead", tools=["refund"], sub_agents=["asker"]),
    agent("asker", "task"),
    tools=[tool("refund", require_confirmation=True)],
    model="openai/unused",
)


@pytest.fixture(autouse=True)
def every_task_is_lost(monkeypatch):
    monkeypatch.setattr(wakeups, "send", lambda *arguments: None)
    monkeypatch.setattr(webhooks, "SWEEP_INTERVAL", 0.05)


@pytest.fixture
def version():
    return repository.store(DESK)


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def start_worker():
    with ExitStack() as stack:

        def start():
            (worker := Worker()).start()
            stack.callback(worker.close)
            return worker

        yield start


def api(method, path, body=None):
    return getattr(Client(), method)(f"/api/v1{path}", body or {}, content_type="application/json")


def subscribe(url, events=ALL, **fields):
    response = api("post", "/webhooks", {"url": url, "events": events, **fields})
    assert response.status_code == 201, response.text
    return response.json()


def send_test(webhook):
    return api("post", f"/webhooks/{webhook['id']}/test").json()["id"]


def once_attempted(delivery_id, times=1):
    return until(lambda: len((row := Delivery.objects.get(pk=delivery_id)).attempts) >= times and row)


def announced():
    return list(Delivery.objects.order_by("pk").values_list("type", flat=True))


def test_each_event_is_delivered_signed_although_its_task_was_lost(office, version, receiver, start_worker):
    secret = subscribe(receiver.url, team=version.team.slug)["secret"]
    session = commands.start(version, end_user="kim")
    approval = office.say(session, None, use("refund")).summary["pending"][0]["id"]
    question = office.decide(session, None, use("asker", request="Ask"), say("Why?")).summary["pending"][0][
        "id"
    ]
    office.say(session, None, finish(result="So"), say("Done."))
    office.say(session, None, ModelFailure("permanent", "Down."))
    assert announced() == ALL

    start_worker()
    messages = {each["type"]: each for each in (receiver.next().verified(secret) for _ in ALL)}
    assert [messages[event]["data"].get("pending") for event in ALL] == [approval, question, None, None]
    for message in messages.values():
        assert list(message) == ["type", "timestamp", "data"]
        assert (message["data"]["session"], message["data"]["user"]) == (str(session.pk), "kim")
        assert message["data"]["url"] == "http://testserver" + reverse("sessions:detail", args=[session.pk])
    assert secret not in str(list(Webhook.objects.values()))


def test_a_webhook_hears_only_of_its_team_and_events_while_it_is_on(office, version, receiver, settings):
    other = repository.store({**DESK, "name": "Other"})
    subscribe(receiver.url, team=other.team_id)
    subscribe(receiver.url, ["turn.failed"])
    subscribe(receiver.url, enabled=False)
    wanted = subscribe(receiver.url, ["turn.ended"])
    settings.SITE_URL = "https://retinue.example"
    office.say(session := commands.start(version), None)
    delivery = Delivery.objects.get()
    assert delivery.webhook_id == wanted["id"]
    assert delivery.payload["data"]["url"] == f"https://retinue.example/sessions/{session.pk}/"


def test_trials_evals_recordings_and_what_a_fork_copied_are_not_announced(office, version, receiver):
    session = commands.start(version)
    office.say(session, None)
    session = office.say(session, None, use("refund"))
    subscribe(receiver.url)

    office.say(commands.start(repository.snapshot(version.team, DESK)), None)
    recordings.import_recording(recordings.export(session).encode())
    attempt = commands.start(version, messages=["Go"])
    Session.objects.filter(pk=attempt.pk).update(source=Session.Source.EVAL)
    cache.forget(attempt.pk)
    assert office.run(attempt).status == "idle"
    fork = office.run(forks.fork(session, session.head + 1))
    assert (fork.status, announced()) == ("waiting", [])

    office.decide(fork, None)
    assert announced() == ["turn.ended"]


def test_a_delivery_is_stored_with_its_event_or_not_at_all(version, receiver):
    subscribe(receiver.url)
    session = commands.start(version)
    with transaction.atomic(), CaptureQueriesContext(connection) as queries:
        commands.send(session.pk, "Go")
        assert not [query for query in queries if "webhook" in query["sql"]]
        commands.stop(session.pk)
        assert announced() == ["turn.ended"]
        transaction.set_rollback(True)
    assert announced() == []


def test_a_failure_is_retried_after_five_seconds_and_then_for_a_day(receiver, start_worker):
    receiver.statuses = [302, *[500] * len(webhooks.RETRY_DELAYS)]
    delivery_id, waits = send_test(webhook := subscribe(receiver.url)), []
    start_worker()
    while (delivery := once_attempted(delivery_id, len(waits) + 1)).due:
        waits.append(delivery.due - datetime.fromisoformat(delivery.attempts[-1]["time"]))
        Delivery.objects.update(due=timezone.now())
    assert webhooks.RETRY_DELAYS[0] == 5
    assert all(
        wait.total_seconds() >= delay for wait, delay in zip(waits, webhooks.RETRY_DELAYS, strict=True)
    )
    assert sum(waits, timedelta()) > timedelta(days=1)
    assert (delivery.status, delivery.attempts[0]["status"]) == ("failed", 302)
    assert "Redirects are not followed" in delivery.attempts[0]["error"]

    assert api("post", f"/webhooks/{webhook['id']}/deliveries/{delivery_id}/resend").status_code == 202
    received = [receiver.next() for _ in range(len(waits) + 2)]
    assert {(each.path, each.headers["webhook-id"]) for each in received} == {("/hook", delivery.message_id)}
    once_attempted(delivery_id, len(received))
    (listed,) = api("get", f"/webhooks/{webhook['id']}/deliveries").json()["items"]
    assert (listed["status"], listed["next_attempt"]) == ("delivered", None)


def test_a_slow_receiver_holds_up_no_other_and_a_stopped_worker_loses_nothing(receiver, start_worker):
    with Receiver() as slow:
        slow.may_answer.clear()
        webhook = subscribe(slow.url)
        backlog = [send_test(webhook) for _ in range(webhooks.MAX_AT_ONCE + 2)]
        worker = start_worker()
        for _ in range(webhooks.MAX_AT_ONCE):
            slow.next()
        assert once_attempted(send_test(subscribe(receiver.url))).status == "delivered"
        assert slow.received.empty()

        worker.stop().result()
        assert Delivery.objects.filter(due__lte=timezone.now()).count() == len(backlog)
        slow.may_answer.set()
        start_worker()
        assert {once_attempted(each).status for each in backlog} == {"delivered"}


def test_what_a_dead_worker_had_taken_is_sent_once_its_lease_is_over(receiver, start_worker, monkeypatch):
    monkeypatch.setattr(webhooks, "LEASE", timedelta(seconds=0.5))
    delivery_id = send_test(webhook := subscribe(receiver.url))
    with transaction.atomic():
        (taken,) = webhooks._take(webhook["id"], 1)
    start_worker()
    assert datetime.fromisoformat(once_attempted(delivery_id).attempts[0]["time"]) >= taken.due


def test_a_receiver_that_keeps_silent_is_a_failure(receiver, start_worker, monkeypatch):
    monkeypatch.setattr(adapter, "TIMEOUT", 0.1)
    receiver.may_answer.clear()
    start_worker()
    delivery = once_attempted(send_test(subscribe(receiver.url)))
    assert (delivery.status, delivery.attempts[0]["error"]) == (
        "pending",
        "The receiver did not answer in 0.1 s.",
    )


def test_with_accounts_a_private_address_is_refused_when_saved_and_when_sent(
    receiver, start_worker, add, browser_of, settings
):
    delivery_id = send_test(subscribe(receiver.url))
    browser, form = browser_of(add("ada")), {"url": receiver.url, "events": "turn.ended", "is_enabled": "on"}
    start_worker()
    assert "RETINUE_PRIVATE_HOSTS" in once_attempted(delivery_id).attempts[0]["error"]
    assert receiver.received.empty()
    refused = browser.post("/webhooks/new/", form)
    assert (refused.status_code, Webhook.objects.count()) == (422, 1)
    assert "RETINUE_PRIVATE_HOSTS" in refused.text
    assert receiver.url in refused.text

    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    assert browser.post("/webhooks/new/", form).status_code == 302
    browser.post(reverse("webhooks:resend", args=[Delivery.objects.get().webhook_id, delivery_id]))
    assert until(lambda: Delivery.objects.get().status == "delivered")


@pytest.mark.parametrize(
    ("fields", "path", "words"),
    [
        ({"url": "ftp://hooks.example/"}, "url", "http:// or https://"),
        ({"url": "https://kim:secret@hooks.example/"}, "url", "password"),
        ({"url": "https://hooks.example/" + "x" * 2_000}, "url", "the limit is 2,000"),
        ({"events": []}, "events", "one or more"),
        ({"events": ["turn.endet"]}, "events", "Did you mean “turn.ended”?"),
        ({"team": 10**30}, "team", "no team"),
        ({"team": True}, "team", "id or its slug"),
        ({"secret": "mine"}, "secret", "not permitted"),
    ],
)
def test_bad_settings_are_refused_and_change_nothing(receiver, fields, path, words):
    webhook = subscribe(receiver.url)
    before = api("get", "/webhooks").json()
    for method, route in ("post", "/webhooks"), ("patch", f"/webhooks/{webhook['id']}"):
        response = api(method, route, {"url": receiver.url, "events": ["turn.ended"], **fields})
        (error,) = response.json()["errors"]
        assert (response.status_code, error["path"], words in error["message"]) == (422, path, True)
    assert api("get", "/webhooks").json() == before


def test_a_webhook_keeps_its_secret_until_that_is_replaced(version, receiver, start_worker):
    with Receiver() as earlier:
        webhook = subscribe(earlier.url, team=version.team_id)
    path, secret = f"/webhooks/{webhook['id']}", webhook.pop("secret")
    assert (
        api("patch", path, {"url": receiver.url}).json()
        == api("get", path).json()
        == {**webhook, "url": receiver.url}
    )
    start_worker()
    send_test(webhook)
    assert receiver.next().verified(secret)["type"] == "webhook.test"

    replaced = api("post", f"{path}/secret").json()["secret"]
    send_test(webhook)
    assert replaced != secret
    assert receiver.next().verified(replaced)["data"]["url"] == "http://testserver" + reverse(
        "webhooks:detail", args=[webhook["id"]]
    )
    assert api("delete", path).status_code == 204
    assert (api("get", path).status_code, Delivery.objects.count()) == (404, 0)


def test_the_log_is_paged_and_pruned(receiver, monkeypatch):
    monkeypatch.setattr("agents_app.api.rest.webhooks.PAGE_SIZE", 2)
    webhook = subscribe(receiver.url)
    old, *recent = [send_test(webhook) for _ in range(3)]
    first = api("get", f"/webhooks/{webhook['id']}/deliveries").json()
    second = api("get", f"/webhooks/{webhook['id']}/deliveries", {"cursor": first["next"]}).json()
    assert [[each["id"] for each in page["items"]] for page in (first, second)] == [recent[::-1], [old]]
    assert second["next"] is None

    Delivery.objects.filter(pk=old).update(created=timezone.now() - timedelta(days=31))
    outbox.prune()
    assert sorted(Delivery.objects.values_list("pk", flat=True)) == recent


def test_the_page_shows_the_secret_once_and_why_a_delivery_failed(client, version, receiver, start_worker):
    form = {"url": receiver.url, "team": version.team_id, "events": ["turn.ended"], "is_enabled": "on"}
    made = client.post("/webhooks/new/", form, follow=True)
    secret, page = re.search(r"whsec_[^\"]+", made.text)[0], made.redirect_chain[0][0]
    assert secret not in client.get(page).text
    assert receiver.url in client.get(reverse("publishing:index", args=[version.team_id])).text

    receiver.statuses = [503, 503]
    start_worker()
    client.post(f"{page}test/")
    receiver.next().verified(secret)
    delivery = once_attempted(Delivery.objects.get().pk)
    for path in page, f"{page}deliveries/{delivery.pk}/":
        assert "The receiver answered 503 Service Unavailable." in text_of(client.get(path).text)
