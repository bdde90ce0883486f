"""One cluster serves the whole file, since each process takes seconds to start."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from celery import Celery
from playwright.sync_api import expect
from websockets.sync.client import connect

from agents_app.runtime.sessions import commands
from tests.support.browser import chromium, tab
from tests.support.cluster import NO_SWEEPER, Cluster, Payment
from tests.support.guide import ANNS_CONVERSATION, Guide
from tests.support.programs import until
from tests.support.receiver import Receiver
from tests.support.server import RemoteSession

KEEP_LEASES_FOR_AN_HOUR = (
    "UPDATE agents_app_session SET lease_until = now() + interval '1 hour' WHERE id = %s"
)
# The commit of that reply waits for a lock, so the test can kill its worker at a known point.
HOLD_ANNS_REPLY = """
CREATE FUNCTION hold_reply() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock(1045); RETURN NEW; END';
CREATE TRIGGER hold_reply BEFORE INSERT ON agents_app_event FOR EACH ROW
    WHEN (NEW.type = 'model_replied' AND NEW.payload LIKE '%asking our staff%') EXECUTE FUNCTION hold_reply()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, provider):
    with Cluster(tmp_path_factory.mktemp("cluster"), provider) as running:
        running.webs = running.start(webs=2, workers=2)
        yield running


@pytest.fixture(scope="module", autouse=True)
def idler(cluster, provider):
    """Opened first, so that its socket idles while other tests run."""
    held = Payment(cluster.webs[1], provider, "answer")
    with watching(cluster.webs[1], held.session) as socket:
        yield held, socket, time.monotonic()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def web(cluster):
    return cluster.webs[0]


@pytest.fixture
def payment(web, provider):
    made = []

    def make(hold=None):
        made.append(Payment(web, provider, hold))
        return made[-1]

    yield make
    for each in made:
        each.release()


@contextmanager
def watching(server, session):
    with connect(
        f"ws://127.0.0.1:{server.port}/sessions/{session.id}/live/", proxy=None, max_queue=None
    ) as socket:
        socket.send("")
        assert json.loads(socket.recv(60))["whole"]
        yield socket


def wait_for_stream(socket):
    """Half an answer is in no log, so it can only have come through Redis."""
    until(lambda: any(name.startswith("stream-") for name in json.loads(socket.recv(60))["panes"]))


@contextmanager
def outage(service):
    service.stop()
    try:
        yield
    finally:
        service.start()


def test_processes_that_start_together_load_the_examples_once(cluster):
    names = [[team["name"] for team in web.api("/teams")["items"]] for web in cluster.webs]
    assert names[0] == names[1]
    assert names[0].count("Travel planner") == 1


def test_one_web_process_streams_and_stops_what_the_other_began(cluster, payment):
    held = payment("answer")
    elsewhere = RemoteSession(cluster.webs[1], held.session.id)
    with watching(cluster.webs[1], held.session) as socket:
        held.begin()
        wait_for_stream(socket)
    elsewhere.server.api(f"{elsewhere.path}/stop", {})
    assert held.session.settle()["status"] == "stopped"
    held.release()
    assert elsewhere.say("Again, please.")["status"] == "idle"


def test_messages_that_race_through_two_web_processes_each_get_one_turn(cluster, payment):
    paying = payment()
    doors = [RemoteSession(web, paying.session.id) for web in cluster.webs]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: doors[number % 2].send(f"Bill {number}"), range(8)))
    assert paying.session.settle()["status"] == "idle"
    assert (len(paying.session.replies()), paying.payments) == (8, 8)


def test_more_requests_at_once_than_the_pool_has_connections_are_all_served(web):
    team = web.api("/teams")["items"][0]["id"]
    with ThreadPoolExecutor(40) as pool:
        sessions = list(pool.map(lambda _: web.api("/sessions", {"team": team})["id"], range(40)))
    assert len(set(sessions)) == 40


def test_a_wake_up_that_arrives_again_and_again_repeats_nothing(cluster, payment):
    held = payment("tool").begin()
    with Celery(broker=cluster.redis.url, set_as_current=False, fixups=[]) as sender:
        for _ in range(10):
            sender.send_task(commands.ADVANCE_TASK, [held.session.id], queue="retinue")
    until(lambda: cluster.redis.ask("LLEN", "retinue") == 0)
    held.release()
    held.assert_paid_once()
    assert (held.model_calls, cluster.lease(held.session)[1]) == (2, 1)


def test_a_frozen_worker_that_wakes_past_its_lease_stores_nothing(cluster, payment):
    cluster.keep_workers(2)
    held = payment("tool").begin()
    frozen = cluster.worker_of(held.session)
    frozen.signal(signal.SIGSTOP)
    try:
        held.release()  # The result waits in the frozen worker's socket.
        assert [each["kind"] for each in held.session.settle()["pending"]] == ["unknown_outcome"]
        taken_over = held.session.events()
    finally:
        frozen.signal(signal.SIGCONT)
    until(lambda: f"Session {held.session.id} was taken over" in frozen.log)
    assert held.session.events() == taken_over
    held.session.decide(False)
    held.assert_paid_once()


def test_a_row_that_stays_locked_for_longer_than_a_lease_costs_no_session_its_lease(cluster, payment):
    cluster.keep_workers(2)
    blocked, beside = payment("tool").begin(), [payment("tool").begin() for _ in range(4)]
    are_overdue = "SELECT bool_and(lease_until < now() - interval '1 s') FROM agents_app_session"
    with psycopg.connect(cluster.postgres.url) as holder:
        holder.execute("SELECT 1 FROM agents_app_session WHERE id = %s FOR UPDATE", [blocked.session.id])
        blocked.release()  # Its worker's writer now waits for the row.
        until(lambda: cluster.postgres.ask(are_overdue) == [(True,)])
    for each in (blocked, *beside):
        each.release()
        each.assert_paid_once()
        assert cluster.lease(each.session)[1] == 1


def test_a_socket_that_was_idle_for_15_seconds_still_streams(idler):
    held, socket, opened = idler
    # Three times the read time-out of Redis's client, on which a channel layer may hang up.
    time.sleep(max(0, opened + 15 - time.monotonic()))
    held.begin()
    wait_for_stream(socket)
    held.release()
    held.assert_paid_once()


def test_turns_go_on_without_redis_and_streams_return_when_it_comes_back_empty(cluster, web, payment):
    cluster.keep_workers(2)
    before, during, after = payment("tool").begin(), payment(), payment("answer")
    with watching(web, after.session) as socket:
        with outage(cluster.redis):
            before.release()
            before.assert_paid_once()
            during.begin().assert_paid_once()
        after.begin()
        wait_for_stream(socket)
    after.release()
    after.assert_paid_once()
    until(lambda: [client["cmd"] for client in cluster.redis.ask("CLIENT LIST")].count("brpop") == 2)


def test_a_result_that_arrives_while_postgresql_is_down_is_kept(cluster, web, payment):
    paid, later = payment("answer").begin(), payment()
    worker, served = cluster.worker_of(paid.session), paid.session.events()
    with outage(cluster.postgres):
        paid.release()
        refusal = web.http.post(f"/api/v1{later.session.path}/messages", json={"text": "Lost?"})
        until(lambda: "waits for the database" in worker.log)
    assert refusal.status_code == 503
    assert "database" in refusal.json()["errors"][0]["message"]
    until(web.is_ready)
    paid.assert_paid_once()
    assert paid.session.events()[: len(served)] == served
    later.begin().assert_paid_once()


def test_a_worker_that_is_terminated_hands_over_without_a_lease_running_out(cluster, payment):
    cluster.keep_workers(2)
    held = payment("answer").begin()
    leaving = cluster.worker_of(held.session)
    cluster.postgres.ask(KEEP_LEASES_FOR_AN_HOUR, held.session.id)
    assert leaving.terminate() == 0
    held.release()
    held.assert_paid_once()
    assert cluster.worker_of(held.session) is not leaving
    assert cluster.postgres.ask("SELECT count(*) FROM agents_app_worker WHERE name !~ '@'") == [(1,)]


def test_the_guide_survives_a_worker_killed_between_streaming_a_reply_and_storing_it(cluster, web, tmp_path):
    cluster.keep_workers(2)
    cluster.postgres.ask(HOLD_ANNS_REPLY)
    with (
        psycopg.connect(cluster.postgres.url, autocommit=True) as gate,
        Guide(tmp_path, web.url, web) as guide,
    ):
        gate.execute("SELECT pg_advisory_lock(1045)")

        def kill_her_worker(ann):
            ann.wait_for("An item that arrives")
            until(lambda: cluster.postgres.ask("SELECT 1 FROM pg_locks WHERE objid = 1045 AND NOT granted"))
            [session] = web.api("/sessions?user=ann")["items"]
            cluster.worker_of(RemoteSession(web, session["id"])).kill()
            gate.execute("SELECT pg_advisory_unlock(1045)")

        greeting, *rest = ANNS_CONVERSATION.splitlines()
        first, broken, *others = guide.try_it(kill_her_worker).splitlines()
        assert (first, broken.endswith(" […]"), others[-len(rest) :]) == (greeting, True, rest)
        types = guide.event_types("ann")
        assert "worker_lost" in types  # An overloaded machine can cost the other worker its lease too.
        assert [types.count(name) for name in ("approval_requested", "turn_ended")] == [1, 1]
    cluster.postgres.ask("DROP FUNCTION hold_reply CASCADE")


def test_a_delivery_that_a_kill_cut_short_and_a_time_that_passed_meanwhile_are_made_up(cluster, web, payment):
    cluster.keep_workers(1)
    team = web.api(payment().session.path)["team"]
    schedule = web.api("/schedules", {"team": team, "cron": "0 0 29 2 *", "message": "Pay the bill."})
    with Receiver() as receiver:
        webhook = web.api("/webhooks", {"url": receiver.url, "team": team, "events": ["turn.ended"]})
        receiver.may_answer.clear()
        web.api(f"/webhooks/{webhook['id']}/test", {})
        cut_short = receiver.next().headers["webhook-id"]
        cluster.workers[0].kill()
        receiver.may_answer.set()
        cluster.postgres.ask("UPDATE agents_app_delivery SET due = now() WHERE due IS NOT NULL")
        cluster.postgres.ask("UPDATE agents_app_schedule SET next_time = now()")
        cluster.keep_workers(1)
        received = {}
        while len(received) < 2:
            each = receiver.next()
            received[each.headers["webhook-id"]] = each.verified(webhook["secret"])
        web.http.delete(f"/api/v1/webhooks/{webhook['id']}").raise_for_status()
    [run] = web.api(f"/schedules/{schedule['id']}")["runs"]
    assert received.pop(cut_short)["type"] == "webhook.test"
    assert [each["data"]["session"] for each in received.values()] == [run["session"]]


def test_when_the_last_worker_is_killed_pages_say_so_and_the_next_one_resumes(cluster, web, browser, payment):
    cluster.keep_workers(1)
    answering, paying, queued = payment("answer").begin(), payment("tool").begin(), payment()
    with tab(browser, web.url) as page:
        page.goto(f"{queued.session.path}/")
        notice = page.get_by_text("No worker is running.")
        expect(notice).to_be_hidden()
        cluster.workers[0].kill()
        expect(notice).to_be_visible()
        queued.begin()
        assert web.is_ready()
        assert (web.api(queued.session.path)["status"], queued.model_calls) == ("running", 0)
        cluster.keep_workers(1, **NO_SWEEPER)
        queued.assert_paid_once()
        expect(page.locator(".event-rows").get_by_text(Payment.ANSWER)).to_be_visible()
        expect(notice).to_be_hidden()
    answering.release()
    answering.assert_paid_once()
    assert answering.types.count("worker_lost") == 1
    assert [each["kind"] for each in paying.session.settle()["pending"]] == ["unknown_outcome"]
    paying.session.decide(False)
    paying.assert_paid_once()


def test_a_wake_up_through_redis_starts_a_turn_without_the_sweeper(cluster, payment):
    if not all(NO_SWEEPER.items() <= worker.env.items() for worker in cluster.workers):
        cluster.keep_workers(0)
    cluster.keep_workers(1, **NO_SWEEPER)
    payment().begin().assert_paid_once()


def test_a_browser_that_was_offline_catches_up_with_no_gap_and_no_duplicate(cluster, web, browser, payment):
    cluster.keep_workers(1)
    paying = payment()
    paying.session.say("Bill 0")
    with tab(browser, web.url) as page:
        page.goto(f"{paying.session.path}/")
        said = page.locator(".event-row.message > p")
        page.context.set_offline(True)
        expect(page.get_by_text("The server cannot be reached.")).to_be_visible()
        for number in (1, 2):
            paying.session.say(f"Bill {number}")
        expect(said).to_have_text(["Bill 0"])
        page.context.set_offline(False)
        paying.session.say("Bill 3")
        expect(said).to_have_text([f"Bill {number}" for number in range(4)])
        expect(page.locator(".event-row.reply")).to_have_count(4)
        expect(page.get_by_text("The server cannot be reached.")).to_be_hidden()
        caught_up = page.locator(".event-row").all_inner_texts()
        page.reload()
        assert page.locator(".event-row").all_inner_texts() == caught_up
