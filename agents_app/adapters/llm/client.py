"""One attempt at a model call. Retries, back-off and fallback are the engine's."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from agents_app.adapters.llm import failures, history, library
from agents_app.adapters.llm.assembly import Assembly
from agents_app.adapters.llm.endpoints import Endpoint
from agents_app.engine.effects import ModelFailure, ModelReply, ModelRequest, Usage

OnProgress = Callable[[str, str], None]

_ABOUT_REASONING = re.compile("signature|thinking|reasoning|encrypted", re.IGNORECASE)


async def call(
    endpoint: Endpoint, request: ModelRequest, on_progress: OnProgress
) -> ModelReply | ModelFailure:
    """Never raises, but for cancellation. `on_progress` gets the text and the reasoning so far."""
    own = history.own_replies(request, endpoint)
    outcome = await _attempt(endpoint, request, own, on_progress)
    if own and _refuses_reasoning(outcome):
        # Signed reasoning is tied to an account, or to all that came before it. A new key, a changed
        # instruction or a trimmed history voids it, and that must not spoil the session for good.
        outcome = await _attempt(endpoint, request, set(), on_progress)
        if isinstance(outcome, ModelReply):
            return replace(outcome, private={**outcome.private, history.FRESH_START: True})
    return outcome


def _refuses_reasoning(outcome: ModelReply | ModelFailure) -> bool:
    refused = isinstance(outcome, ModelFailure) and outcome.kind == "permanent"
    return refused and bool(_ABOUT_REASONING.search(outcome.reason))


async def _attempt(
    endpoint: Endpoint, request: ModelRequest, own: set[int], on_progress: OnProgress
) -> ModelReply | ModelFailure:
    try:
        litellm = await library.loaded()
        async with asyncio.timeout(endpoint.timeout) as silence:
            stream = await litellm.acompletion(**_arguments(endpoint, request, own))
            async with stream:
                return await _read(stream, endpoint, silence, on_progress)
    except Exception as error:
        return failures.failure(error, endpoint)


def _arguments(endpoint: Endpoint, request: ModelRequest, own: set[int]) -> dict[str, Any]:
    return {
        **endpoint.parameters,
        "model": endpoint.model,
        "api_base": endpoint.address or None,
        "api_key": endpoint.key or None,
        "messages": list(history.messages(request, endpoint, own)),
        "tools": [history.tool(definition) for definition in request.tools] or None,
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_retries": 0,
        "timeout": endpoint.timeout,
    }


async def _read(
    stream: Any, endpoint: Endpoint, silence: asyncio.Timeout, on_progress: OnProgress
) -> ModelReply | ModelFailure:
    assembly, usage, finish = Assembly(), None, None
    now = asyncio.get_running_loop().time
    async for chunk in stream:
        silence.reschedule(now() + endpoint.timeout)
        for choice in chunk.choices:
            if assembly.add(choice.delta):
                on_progress(assembly.text, assembly.reasoning)
            finish = choice.finish_reason or finish
        if reported := getattr(chunk, "usage", None):
            usage = _usage(reported, endpoint)
    return assembly.reply(endpoint.provider, finish == "length", usage)


def _usage(reported: Any, endpoint: Endpoint) -> Usage | None:
    sent, received = reported.prompt_tokens or 0, reported.completion_tokens or 0
    if not (sent or received):
        return None
    cached = getattr(reported.prompt_tokens_details, "cached_tokens", None) or 0
    if price := endpoint.price:
        return Usage(sent, received, cached, (sent * price.input + received * price.output) / 1e6)
    # LiteLLM prices a model that it does not know at zero.
    return Usage(sent, received, cached, getattr(reported, "cost", None) or None)
