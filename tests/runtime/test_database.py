import asyncio
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction
from django.utils import timezone

from agents_app.adapters.tools import threads
from agents_app.models import Event, LoadedExample
from agents_app.runtime import database
from agents_app.runtime.worker import waiting
from tests.support.programs import until

pytestmark = pytest.mark.django_db(transaction=True)

on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="needs TEST_DATABASE_URL")


def add(name):
    return lambda: LoadedExample.objects.create(name=name).name


def names():
    return sorted(LoadedExample.objects.values_list("name", flat=True))


def as_one_batch(*jobs):
    """Queue them, in order, while the writer is busy. A job may be a pair with its session."""
    busy, free = threading.Event(), threading.Event()
    with ThreadPoolExecutor(len(jobs) + 1) as callers:
        callers.submit(database.write, lambda: (busy.set(), free.wait(60)))
        busy.wait(60)
        futures = []
        for job in jobs:
            futures.append(callers.submit(database.write, *(job if isinstance(job, tuple) else [job])))
            until(lambda: len(database._queue) == len(futures))
        free.set()
    return [future.exception() or future.result() for future in futures]


def test_jobs_that_queue_during_a_commit_share_the_next_one():
    order = []

    def job():
        order.append("run")
        transaction.on_commit(lambda: order.append("committed"))

    as_one_batch(job, job, job)
    assert order == ["run"] * 3 + ["committed"] * 3


def test_a_batch_locks_sessions_in_one_order_and_keeps_the_order_within_each():
    order = []
    queued = [("b", 1), (None, 2), ("a", 3), ("b", 4)]
    as_one_batch(*[(lambda n=number: order.append(n), session) for session, number in queued])
    assert order == [3, 1, 4, 2]


def test_a_job_that_fails_is_undone_alone():
    def clash():
        add("half")()
        add("first")()

    first, failed, last = as_one_batch(add("first"), clash, add("last"))
    assert (first, type(failed), last) == ("first", IntegrityError, "last")
    assert names() == ["first", "last"]


def test_a_job_that_loses_the_transaction_fails_alone():
    def lose_connection():
        connection.connection.close()
        add("never")()

    first, failed, last = as_one_batch(add("first"), lose_connection, add("last"))
    assert (first, isinstance(failed, Exception), last) == ("first", True, "last")
    assert names() == ["first", "last"]


def test_a_job_whose_rows_are_refused_only_at_the_commit_fails_alone():
    def orphan():
        Event.objects.create(session_id=uuid.uuid4(), seq=1, time=timezone.now())

    first, failed, last = as_one_batch(add("first"), orphan, add("last"))
    assert (first, type(failed), last) == ("first", IntegrityError, "last")
    assert names() == ["first", "last"]


def test_no_job_is_acknowledged_or_repeated_when_the_commit_may_have_happened():
    runs = []

    def lose_connection_at_commit():
        def commit():
            del connection.commit
            connection.commit()
            raise OperationalError("The server went away.")

        runs.append(1)
        connection.commit = commit

    results = as_one_batch(lambda: runs.append(0), lose_connection_at_commit)
    assert ([type(result) for result in results], runs) == ([OperationalError] * 2, [0, 1])


def test_a_small_write_waits_for_one_large_write_at_most():
    order, busy, free = [], threading.Event(), threading.Event()
    first = database._submit(lambda: (busy.set(), free.wait(60)), None, True)
    busy.wait(60)
    large = [database._submit(lambda: order.append("large"), None, True) for _ in range(3)]
    small = database._submit(lambda: order.append("small"), None, False)
    if connection.vendor == "postgresql":  # There it waits for none.
        small.result(60)
    free.set()
    for future in (first, small, *large):
        future.result(60)
    assert order == ["small", "large", "large", "large"]


def test_a_write_inside_a_transaction_is_part_of_it():
    with transaction.atomic():
        database.write(add("kept only if all is"))
        assert names() == ["kept only if all is"]
        transaction.set_rollback(True)
    assert names() == []


@on_postgresql
def test_a_transaction_that_the_server_ends_for_its_silence_counts_as_an_outage():
    def freeze():
        with connection.cursor() as cursor:
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '10ms'")
        time.sleep(0.3)
        add("never")()

    with pytest.raises(database.UNAVAILABLE):
        database.write(freeze)
    assert database.write(add("later")) == "later"


@on_postgresql
def test_a_full_pool_of_dead_connections_is_replaced_within_one_request():
    pool = connection.pool
    connection.close()
    held = [pool.getconn() for _ in range(pool.max_size)]
    for each in held[1:]:
        held[0].execute("SELECT pg_terminate_backend(%s, 5000)", [each.info.backend_pid])
    for each in reversed(held):
        pool.putconn(each)
    assert database.write(add("served")) == "served"


@on_postgresql
def test_callers_that_wait_for_the_writer_leave_it_a_connection():
    connection.close()
    count = connection.pool.max_size
    all_connected = threading.Barrier(count)

    def request(number):
        names()
        all_connected.wait(60)
        try:
            return database.write(add(str(number)))
        finally:
            connection.close()

    with ThreadPoolExecutor(count) as callers:
        assert len(set(callers.map(request, range(count)))) == count


@pytest.mark.parametrize("run", [database.aread, database.awrite, waiting.off_loop, threads.on_thread])
async def test_a_job_that_raises_stop_iteration_fails_its_caller(run):
    with pytest.raises(RuntimeError, match="StopIteration"):
        await asyncio.wait_for(run(lambda: next(iter([]))), 30)
