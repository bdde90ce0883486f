"""The back-off that all sessions of one model share once its provider answers with a rate limit.

A refusal pauses all calls, for longer each time until one gets through. It also lowers the number of
concurrent calls to as many as the provider was still serving. That number grows again while no call is
refused. Each worker learns its own number, and workers share the pause through the database.
"""

import asyncio
import math
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from weakref import WeakKeyDictionary

from django.conf import settings
from django.db.models.functions import Greatest, Now

from agents_app.adapters.llm.client import ModelOutcome
from agents_app.adapters.timeouts import wait_at_most
from agents_app.engine.effects import ModelFailure, ModelReply
from agents_app.models import Throttle
from agents_app.runtime import database

OnWait = Callable[[str], None]  # gets a sentence about what a call is waiting for, and "" once it is sent

# All times are in seconds.
MAX_STALL = 120.0  # A call gives up when no call to its model has got through for this long.
MAX_REFUSAL = 600.0  # A call gives up when refused for this long, as when it is too large for the limit.
FIRST_PAUSE, MAX_PAUSE = 1.0, 12.0
JITTER = 0.25  # the largest fraction that is added to a pause
RAMP_UP_DELAY = 3.0  # Concurrency starts to grow again this long after a pause,
DOUBLING_TIME = 2.0  # and from then on it doubles this often.
PAUSES_BEFORE_FALLBACK = 3
READ_INTERVAL, WRITE_INTERVAL = 0.25, 5.0  # for the `Throttle` row that workers share
WAKE_INTERVAL = 1.0  # A waiting call wakes this often, to update its status and check whether to give up.


class Backoff:
    """The back-off for one model on one event loop. Times come from `time.monotonic`."""

    def __init__(self, model: str) -> None:
        self._model = model
        # A refused call goes to the back of the queue, so that one that is always refused blocks no others.
        self._waiters: list[asyncio.Event] = []
        self._running = 0
        self._allowed: int | None = None  # concurrent calls allowed, as of the latest refusal
        self._pauses = 0  # consecutive pauses, with only refusals between them
        self._paused_at = self._paused_until = self._progressed_at = -math.inf
        self._read_at = self._written_at = -math.inf
        self._refusal = ""

    async def enter(self, since: float, has_fallback: bool, on_wait: OnWait) -> ModelFailure | None:
        """Wait until the call may be sent, or return a failure. After None, call `finish` or `release`."""
        self._waiters.append(waiter := asyncio.Event())
        try:
            while True:
                waiter.clear()
                await self._read_shared()
                now = time.monotonic()
                pause = self._paused_until - now
                if pause <= 0 and waiter is self._waiters[0] and self._has_room(now):
                    self._running += 1
                    return None
                if reason := self._reason_to_give_up(since, now, has_fallback):
                    return ModelFailure("rate_limited", f"{self._refusal} {reason}".strip(), gave_up=True)
                on_wait(self._status(pause))
                await wait_at_most(pause if 0 < pause < WAKE_INTERVAL else WAKE_INTERVAL, waiter)
        finally:
            self._waiters.remove(waiter)
            self._wake_next()

    def note_progress(self) -> None:
        self._progressed_at = time.monotonic()

    def release(self) -> None:
        self._running -= 1
        self._wake_next()

    async def finish(self, outcome: ModelOutcome, started: float, refused_at: float | None) -> ModelOutcome:
        """Update the back-off with the outcome of a call that was sent at `started`."""
        self.release()
        now = time.monotonic()
        if isinstance(outcome, ModelFailure) and outcome.kind == "rate_limited":
            if (outcome.retry_after or 0) > MAX_STALL:
                minutes = math.ceil((outcome.retry_after or 0) / 60)
                return _given_up(outcome, f"It asks for a wait of {minutes:,} minutes.")
            await self._slow_down(outcome, started, now)
            if refused_at is not None and now - refused_at > MAX_REFUSAL:
                return _given_up(outcome, f"It has turned this call away for {MAX_REFUSAL / 60:g} minutes.")
            return outcome
        self._pauses = 0
        if isinstance(outcome, ModelReply):
            self.note_progress()
            if now - self._paused_until < MAX_STALL and now - self._written_at > WRITE_INTERVAL:
                self._written_at = now
                await _share(self._model, lambda: _store_answer(self._model))
        return outcome

    async def _slow_down(self, refusal: ModelFailure, started: float, now: float) -> None:
        self._refusal, self._allowed = refusal.reason, max(1, self._running)
        seconds = refusal.retry_after or 0
        # Calls that were already running when the pause began were refused for the same reason.
        if started >= self._paused_at:
            is_in_a_row = started - self._paused_until < MAX_STALL
            self._pauses, self._paused_at = self._pauses + 1 if is_in_a_row else 1, now
            seconds = max(seconds, min(FIRST_PAUSE * 2 ** min(self._pauses - 1, 10), MAX_PAUSE))
        if now + seconds > self._paused_until:
            seconds += random.uniform(0, JITTER * min(seconds, MAX_PAUSE))
            self._paused_until = now + seconds
            await _share(self._model, lambda: _store_pause(self._model, seconds))

    def _has_room(self, now: float) -> bool:
        if self._allowed is None:
            return True
        doublings = max(0, now - self._paused_until - RAMP_UP_DELAY) / DOUBLING_TIME
        return self._running + 1 <= self._allowed * math.exp2(min(doublings, 20))

    def _reason_to_give_up(self, since: float, now: float, has_fallback: bool) -> str | None:
        if has_fallback and self._pauses >= PAUSES_BEFORE_FALLBACK:
            return f"{self._model} has turned away {self._pauses} attempts in a row."
        if now - max(since, self._progressed_at) >= MAX_STALL:
            return f"No call to {self._model} got through for {MAX_STALL / 60:g} minutes."
        return None

    def _status(self, pause: float) -> str:
        if pause > 0:
            return f"Waiting for the rate limit of {self._model}. Calls go on in {math.ceil(pause)} s."
        return f"Waiting for the rate limit of {self._model}, which is taking fewer calls at once."

    def _wake_next(self) -> None:
        if self._waiters:
            self._waiters[0].set()

    async def _read_shared(self) -> None:
        """Read what other workers have learnt. Without Redis there are no others."""
        if not settings.REDIS_URL or time.monotonic() - self._read_at < READ_INTERVAL:
            return
        self._read_at = time.monotonic()
        rows = Throttle.objects.filter(model=self._model).values_list("paused_until", "answered", Now())
        with suppress(*database.UNAVAILABLE):
            if row := await database.aread(rows.first):
                paused_until, answered, database_now = row
                now = time.monotonic()
                until = now + (paused_until - database_now).total_seconds()
                self._paused_until = max(self._paused_until, until)
                if answered:
                    self._progressed_at = max(
                        self._progressed_at, now - (database_now - answered).total_seconds()
                    )


_backoffs: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[str, Backoff]] = WeakKeyDictionary()


def for_model(model: str) -> Backoff:
    known = _backoffs.setdefault(asyncio.get_running_loop(), {})
    return known.get(model) or known.setdefault(model, Backoff(model))


def _given_up(refusal: ModelFailure, why: str) -> ModelFailure:
    return replace(refusal, reason=f"{refusal.reason} {why}", gave_up=True)


async def _share(model: str, store: Callable[[], None]) -> None:
    """Tell the other workers. If the database is down, they learn from their own refusals."""
    if settings.REDIS_URL:
        with suppress(*database.UNAVAILABLE):
            await database.awrite(store, f"model {model}")


def _store_pause(model: str, seconds: float) -> None:
    until = Now() + timedelta(seconds=seconds)
    Throttle.objects.bulk_create([Throttle(model=model, paused_until=until)], ignore_conflicts=True)
    Throttle.objects.filter(model=model).update(paused_until=Greatest("paused_until", until))


def _store_answer(model: str) -> None:
    Throttle.objects.filter(model=model).update(answered=Now())
