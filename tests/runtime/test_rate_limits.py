"""Calls wait their turn. The pauses are shortened here, and no test asserts how long anything took."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from threading import Lock
from uuid import uuid4

import pytest
from django.utils import timezone

from agents_app.engine.effects import ModelFailure, ModelReply, ModelRequest
from agents_app.models import CallSlot, Connection, Throttle
from agents_app.runtime.rate_limits import backoff
from agents_app.runtime.rate_limits.limiter import RateLimitedModels
from tests.support.programs import until

REQUEST = ModelRequest("clerk", "shared", "", (), ())
LIMITED = ModelFailure("rate_limited", "Slow down.")


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    for name, seconds in {"FIRST_PAUSE": 0.01, "MAX_PAUSE": 0.04, "WAKE_INTERVAL": 0.02}.items():
        monkeypatch.setattr(backoff, name, seconds)


class Provider:
    """In place of a team's models. It refuses what is over `allows` calls at once."""

    def __init__(self, allows=1000, cap=None, refusal=LIMITED):
        self.connections = {"shared": Connection(name="shared", max_concurrent_calls=cap)}
        self.allows, self.refusal, self.hold = allows, refusal, None
        self.running = self.most = self.served = self.refused = 0
        self._lock = Lock()

    async def call(self, request, on_progress):
        with self._lock:
            if is_refused := self.running >= self.allows:
                self.refused += 1
            else:
                self.running += 1
                self.most = max(self.most, self.running)
        if is_refused:
            await asyncio.sleep(0)
            return self.refusal
        try:
            await (self.hold.wait() if self.hold else asyncio.sleep(0.02))
        finally:
            with self._lock:
                self.running -= 1
        self.served += 1
        return ModelReply("Done.")


async def session(provider, **options):
    """Asks again after each refusal, as the engine does."""
    models = RateLimitedModels(provider)
    while True:
        outcome = await models.call(REQUEST, **options)
        if isinstance(outcome, ModelReply) or outcome.gave_up:
            return outcome


async def crowd(provider, size):
    return await asyncio.gather(*(session(provider) for _ in range(size)))


async def waiting(provider):
    """A session that has begun to wait, with what it said of that."""
    said = asyncio.Queue()
    task = asyncio.create_task(session(provider, on_wait=lambda status: status and said.put_nowait(status)))
    return task, await said.get()


async def test_sessions_slow_down_together_and_none_fails(monkeypatch):
    monkeypatch.setattr(backoff, "RAMP_UP_DELAY", 3600)
    provider = Provider(allows=10)
    assert {outcome.text for outcome in await crowd(provider, 100)} == {"Done."}
    assert provider.refused == 90


async def test_more_calls_go_out_at_once_again_when_none_is_refused(monkeypatch):
    monkeypatch.setattr(backoff, "RAMP_UP_DELAY", 0)
    monkeypatch.setattr(backoff, "DOUBLING_TIME", 0.01)
    provider = Provider(allows=1)
    await crowd(provider, 2)
    provider.allows = 1000
    await crowd(provider, 100)
    assert provider.most > 10


async def test_one_refusal_pauses_the_other_sessions_too_and_they_say_why():
    provider = Provider(allows=0, refusal=replace(LIMITED, retry_after=60))
    await RateLimitedModels(provider).call(REQUEST)
    task, status = await waiting(provider)
    task.cancel()
    assert (
        provider.refused,
        status.startswith("Waiting for the rate limit of shared. Calls go on in 6"),
    ) == (1, True)


async def test_pauses_have_jitter_and_are_never_shorter_than_the_provider_asks():
    provider, statuses = Provider(allows=0, refusal=replace(LIMITED, retry_after=50)), set()
    for n in range(5):
        await RateLimitedModels(provider).call(replace(REQUEST, model=f"model {n}"))
        shared = backoff.for_model(f"model {n}")
        statuses.add(round(shared._paused_until - shared._paused_at, 6))
    assert (len(statuses) > 1, min(statuses) >= 50) == (True, True)


async def test_every_waiting_session_gives_up_once_nothing_has_got_through_for_too_long(monkeypatch):
    monkeypatch.setattr(backoff, "MAX_STALL", 0.3)
    for outcome in await crowd(Provider(allows=0), 30):
        assert outcome.reason.startswith("Slow down. No call to shared got through for")


async def test_a_session_waits_for_longer_than_that_while_others_get_through():
    provider, long_ago = Provider(allows=0, refusal=replace(LIMITED, retry_after=1)), time.monotonic() - 1000
    shared, said = backoff.for_model("shared"), []
    await RateLimitedModels(provider).call(REQUEST)
    assert (await shared.enter(long_ago, False, said.append)).gave_up
    shared.note_progress()
    assert await shared.enter(long_ago, False, said.append) is None


async def test_a_call_that_is_always_turned_away_while_others_pass_gives_up_in_the_end(monkeypatch):
    monkeypatch.setattr(backoff, "MAX_REFUSAL", 0.05)
    assert "has turned this call away" in (await session(Provider(allows=0))).reason


async def test_such_a_call_keeps_no_other_from_its_turn():
    class Choosy(Provider):
        async def call(self, request, on_progress):
            return LIMITED if request.agent == "clerk" else ModelReply("Done.")

    refused, _ = await waiting(Choosy())
    assert (await RateLimitedModels(Choosy()).call(replace(REQUEST, agent="other"))).text == "Done."
    refused.cancel()


async def test_a_wait_that_is_too_long_is_not_begun_and_holds_nobody_up():
    provider = Provider(allows=0, refusal=replace(LIMITED, retry_after=3600))
    assert (await session(provider)).reason == "Slow down. It asks for a wait of 60 minutes."
    provider.allows = 1
    assert (await session(provider)).text == "Done."


async def test_a_session_with_a_fallback_does_not_wait_for_a_model_that_keeps_refusing():
    provider = Provider(allows=0)
    for _ in range(2):
        assert "turned away 3 attempts in a row" in (await session(provider, has_fallback=True)).reason
    assert provider.refused == 3


def test_workers_share_a_pause(transactional_db, settings):
    settings.REDIS_URL = "redis://unused"
    provider = Provider(allows=0, refusal=replace(LIMITED, retry_after=60))

    async def other_worker():
        task, status = await waiting(provider)
        task.cancel()
        return status

    asyncio.run(RateLimitedModels(provider).call(REQUEST))
    assert ("Calls go on in" in asyncio.run(other_worker()), provider.refused) == (True, 1)


def test_workers_share_that_calls_get_through(transactional_db, settings):
    settings.REDIS_URL = "redis://unused"
    asyncio.run(crowd(Provider(allows=1), 2))
    assert Throttle.objects.get().answered


def test_a_cap_holds_over_several_workers(transactional_db):
    provider = Provider(cap=3)
    with ThreadPoolExecutor() as workers:
        list(workers.map(lambda _: asyncio.run(crowd(provider, 10)), range(3)))
    assert (provider.most <= 3, provider.served, CallSlot.objects.count()) == (True, 30, 0)


def test_stopping_a_call_that_runs_or_waits_frees_its_slot(transactional_db):
    async def stop_both():
        provider = Provider(cap=1)
        provider.hold = asyncio.Event()
        running = asyncio.create_task(session(provider))
        queued, status = await waiting(provider)
        assert status == "Waiting for its turn: shared takes 1 call at once."
        await asyncio.to_thread(until, lambda: provider.running)
        for task in (queued, running):
            task.cancel()
        await asyncio.wait([queued, running])

    asyncio.run(stop_both())
    assert not CallSlot.objects.exists()


def test_the_slot_of_a_killed_worker_comes_free(transactional_db):
    CallSlot.objects.create(
        connection="shared", token=uuid4(), expires=timezone.now() + timedelta(seconds=0.3)
    )
    assert asyncio.run(session(Provider(cap=1))).text == "Done."
    assert not CallSlot.objects.filter(expires__gt=timezone.now()).exists()


async def test_a_live_call_goes_ahead_of_an_evals_where_there_is_a_cap(transactional_db):
    provider, order = Provider(cap=1), []

    async def call(name, yields):
        await RateLimitedModels(provider, yields).call(REQUEST)
        order.append(name)

    await asyncio.gather(*(call("eval", True) for _ in range(4)), call("live", False))
    assert order.index("live") == 1
