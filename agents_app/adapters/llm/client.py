"""One attempt at a model call. Retries, back-off and fallback are the engine's."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from agents_app.adapters.llm import failures, history, library, tools
from agents_app.adapters.llm.assembly import Assembly
from agents_app.adapters.llm.endpoints import Endpoint, UnusableModel
from agents_app.engine.effects import ModelFailure, ModelReply, ModelRequest, Usage

OnProgress = Callable[[str, str], None]
Outcome = ModelReply | ModelFailure

# In characters. A server with no limit of its own lets a model that repeats itself go on for ever.
LONGEST_REPLY = 1_000_000

_ABOUT_REASONING = re.compile("signature|thinking|reasoning|encrypted", re.IGNORECASE)


async def call(endpoint: Endpoint, request: ModelRequest, on_progress: OnProgress) -> Outcome:
    """Never raises, but for cancellation. `on_progress` gets the text and the reasoning so far."""
    try:
        await endpoint.check_address()
    except UnusableModel as refusal:
        return ModelFailure("permanent", str(refusal))
    own = history.own_replies(request, endpoint)
    outcome = await _attempt(endpoint, request, own, on_progress)
    if own and _refuses_reasoning(outcome):
        # Signed reasoning is tied to an account, or to all that came before it. A new key, a changed
        # instruction or a trimmed history voids it, and that must not spoil the session for good.
        outcome = await _attempt(endpoint, request, set(), on_progress)
        if isinstance(outcome, ModelReply):
            return replace(outcome, private={**outcome.private, history.FRESH_START: True})
    return outcome


def _refuses_reasoning(outcome: Outcome) -> bool:
    if not isinstance(outcome, ModelFailure):
        return False
    return outcome.kind == "permanent" and bool(_ABOUT_REASONING.search(outcome.reason))


async def _attempt(
    endpoint: Endpoint, request: ModelRequest, own: set[int], on_progress: OnProgress
) -> Outcome:
    assembly = Assembly({tools.sent_name(tool.name, endpoint): tool.name for tool in request.tools})
    finish = usage = None
    try:
        litellm = await library.loaded()
        # LiteLLM's time-out watches the socket, which a stalled provider can keep busy with pings.
        async with (
            asyncio.timeout(endpoint.timeout) as silence,
            await litellm.acompletion(**_arguments(endpoint, request, own)) as chunks,
        ):
            async for chunk in chunks:
                _postpone(silence, endpoint.timeout)
                for choice in chunk.choices:
                    if assembly.add(choice.delta):
                        on_progress(assembly.text, assembly.reasoning)
                    finish = choice.finish_reason or finish
                if assembly.size > LONGEST_REPLY:
                    finish = "length"
                    break
                if finish and (reported := getattr(chunk, "usage", None)):
                    usage = _usage(reported, endpoint)
                    break  # All that remains is LiteLLM's record for its own loggers, a third of its work.
    except Exception as error:
        return failures.from_error(error, endpoint)
    if failure := failures.from_finish(finish, endpoint):
        return replace(failure, usage=usage)
    if not (assembly.size or usage):  # LiteLLM reads any page that it is served as an empty stream.
        return failures.no_reply(endpoint)
    return assembly.reply(endpoint.provider, finish == "length", usage)


def _postpone(silence: asyncio.Timeout, seconds: float) -> None:
    """Not for every chunk, since setting a timer costs more than all else that we do with one."""
    deadline = asyncio.get_running_loop().time() + seconds
    if deadline - (silence.when() or 0) > seconds / 100:
        silence.reschedule(deadline)


def _arguments(endpoint: Endpoint, request: ModelRequest, own: set[int]) -> dict[str, Any]:
    return dict(
        model=endpoint.model,
        api_base=endpoint.address or None,
        api_key=endpoint.key or None,
        messages=list(history.messages(request, endpoint, own)),
        stream=True,
        stream_options={"include_usage": True},
        max_retries=0,
        timeout=endpoint.timeout,
        **tools.arguments(request.tools, endpoint),
        **_options(endpoint),
    )


def _options(endpoint: Endpoint) -> dict[str, Any]:
    options = dict(endpoint.parameters)
    if "reasoning_effort" in options and endpoint.route in ("openai", "openrouter"):
        # LiteLLM refuses it for a model that it does not know, where only the server can judge.
        options["allowed_openai_params"] = ["reasoning_effort"]
    if endpoint.route in ("anthropic", "gemini"):
        # A redirect to another origin loses `Authorization`, but not the headers that hold these two keys.
        options["client"] = library.client_without_redirects(endpoint.route)
    elif endpoint.rules:  # A redirect would lead to an address that has not been checked.
        options["client"] = (
            library.openai_without_redirects(endpoint.address, endpoint.key)
            if endpoint.route == "openai"
            else library.client_without_redirects(endpoint.route)
        )
    return options


def _usage(reported: Any, endpoint: Endpoint) -> Usage | None:
    sent, received = reported.prompt_tokens or 0, reported.completion_tokens or 0
    if not (sent or received):
        return None
    cached = getattr(reported.prompt_tokens_details, "cached_tokens", None) or 0
    if price := endpoint.price:
        return Usage(sent, received, cached, (sent * price.input + received * price.output) / 1e6)
    # LiteLLM prices a model that it does not know at zero.
    return Usage(sent, received, cached, getattr(reported, "cost", None) or None)
