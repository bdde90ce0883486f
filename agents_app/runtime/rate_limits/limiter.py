"""Model calls that first wait for a connection's concurrency cap and for a provider's rate limit."""

import time
from contextlib import nullcontext
from dataclasses import replace

from agents_app.adapters.llm.client import ModelOutcome, OnProgress
from agents_app.engine.effects import ModelReply, ModelRequest
from agents_app.runtime.connections import Models
from agents_app.runtime.rate_limits import backoff, slots
from agents_app.runtime.rate_limits.backoff import OnWait


class RateLimitedModels:
    """A team's models for one turn. Each call is one attempt, and the engine decides whether to retry."""

    def __init__(self, models: Models, yields: bool = False) -> None:
        """With `yields`, as in an eval, other calls go first where a connection has a cap."""
        self._models, self._yields = models, yields
        # When a call was first rate-limited, by agent and model. Its retries count their wait from then.
        self._refused_at: dict[tuple[str, str], float] = {}

    async def call(
        self,
        request: ModelRequest,
        on_progress: OnProgress = lambda *_: None,
        on_wait: OnWait = lambda _: None,
        has_fallback: bool = False,
    ) -> ModelOutcome:
        key, arrived = (request.agent, request.model), time.monotonic()
        refused_at = self._refused_at.pop(key, None)
        shared = backoff.for_model(request.model)
        connection = self._models.connections.get(request.model)
        cap = connection and connection.max_concurrent_calls

        def note_progress(text: str, reasoning: str) -> None:
            shared.note_progress()
            on_progress(text, reasoning)

        async with slots.hold(request.model, cap, on_wait, self._yields) if cap else nullcontext():
            if failure := await shared.enter(refused_at or arrived, has_fallback, on_wait):
                return failure
            started = time.monotonic()
            on_wait("")
            try:
                outcome = await self._models.call(request, note_progress)
            except BaseException:
                shared.release()
                raise
            outcome = await shared.finish(outcome, started, refused_at)
        if isinstance(outcome, ModelReply):
            return replace(outcome, waited=round(started - arrived, 1))
        if outcome.can_be_waited_out:
            self._refused_at[key] = refused_at or time.monotonic()
        return outcome
