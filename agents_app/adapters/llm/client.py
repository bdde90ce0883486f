"""One attempt at a model call. Retries, back-off and fallback are the engine's."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from agents_app.adapters import call_depth
from agents_app.adapters.llm import failures, history, library, private, tool_schemas, usage
from agents_app.adapters.llm.endpoints import Endpoint, UnusableModel
from agents_app.adapters.llm.history import Workaround
from agents_app.adapters.llm.replies import ReplyBuilder
from agents_app.adapters.llm.streams import Stream
from agents_app.engine.effects import ModelFailure, ModelReply, ModelRequest, Usage

OnProgress = Callable[[str, str], None]
ModelOutcome = ModelReply | ModelFailure

# In characters. A server with no limit of its own lets a model that repeats itself go on for ever.
MAX_REPLY_LENGTH = 1_000_000

# For each workaround, the words in a provider's error that suggest it.
_WORKAROUND_SIGNS = {
    Workaround.NO_SYSTEM_ROLE: re.compile(
        r"(?i)system (role|messages?).{0,5} not supp|developer instruction"
    ),
    Workaround.REPLY_AFTER_RESULTS: re.compile(r"(?i)\broles?\b|alternat|\buser\b.*\b(after|follow).*\btool"),
    Workaround.NO_REASONING: re.compile(r"(?i)signature|thinking|reasoning|encrypted"),
}


async def call(endpoint: Endpoint, request: ModelRequest, on_progress: OnProgress) -> ModelOutcome:
    """Call the model, reporting the text and the reasoning so far to `on_progress`.

    Only cancellation is raised. If the provider refuses the form of the history, the request is sent again at
    once with a workaround, because every later turn would fail in the same way.
    """
    try:
        await endpoint.check_address()
    except UnusableModel as error:
        return ModelFailure("permanent", str(error))
    if request.picture_data and await _refuses_pictures(endpoint):
        return ModelFailure("no_pictures", f"{endpoint.model} does not take pictures.")
    workarounds = history.known_workarounds(request, endpoint)
    while True:
        outcome = await _attempt(endpoint, request, workarounds, on_progress)
        if isinstance(outcome, ModelReply):
            return replace(outcome, private=outcome.private | history.private_fields_for(workarounds))
        if not (workaround := _find_workaround(outcome, endpoint, request, workarounds)):
            return failures.about_pictures(outcome) if request.picture_data else outcome
        workarounds.add(workaround)


async def _refuses_pictures(endpoint: Endpoint) -> bool:
    await library.loaded()
    return library.refuses_pictures(endpoint.model)


def _find_workaround(
    failure: ModelFailure, endpoint: Endpoint, request: ModelRequest, tried: set[Workaround]
) -> Workaround | None:
    """A workaround that the provider's words point to, and that would change what is sent."""
    for workaround, words in _WORKAROUND_SIGNS.items():
        # llama.cpp reports the refusal of a chat template as an error of its own, with HTTP 500.
        kinds = ("permanent",) if workaround is Workaround.NO_REASONING else ("permanent", "transient")
        if failure.kind not in kinds or not words.search(failure.provider_message):
            continue
        if _messages(endpoint, request, tried | {workaround}) != _messages(endpoint, request, tried):
            return workaround
    return None


async def _attempt(
    endpoint: Endpoint, request: ModelRequest, workarounds: set[Workaround], on_progress: OnProgress
) -> ModelOutcome:
    tool_names = {tool_schemas.sent_name(tool.name, endpoint): tool.name for tool in request.tools}
    builder = ReplyBuilder(tool_names, request.messages)

    def is_cut() -> bool:
        return builder.size > MAX_REPLY_LENGTH or (builder.has_run_on and not stream.finish_reason)

    def on_delta(delta: dict[str, Any]) -> bool:
        _extend_timeout(silence, endpoint.timeout)
        if progress := builder.add(delta):
            on_progress(*progress)
        return not is_cut()

    stream = Stream(on_delta, wants_price=not endpoint.price)
    try:
        litellm = await library.loaded()
        # LiteLLM's time-out watches the socket, which a stalled provider can keep busy with pings.
        async with (
            asyncio.timeout(endpoint.timeout) as silence,
            await litellm.acompletion(**_arguments(endpoint, request, workarounds)) as wrapper,
        ):
            await stream.read(wrapper)
        finish, used = stream.finish_reason, None
        if is_cut():  # Usage comes at the end of a stream, so the price of this call stays unknown.
            finish, used = "tool_calls" if builder.has_run_on else "length", Usage()
        elif stream.usage:
            used = usage.read(stream.usage, stream.raw_usage, endpoint)
            builder.set_private(private.CACHE_WRITE_TOKENS, usage.cache_writes(stream.usage))
    except Exception as error:
        return failures.from_error(error, endpoint)
    if failure := failures.from_finish(finish, endpoint):
        return replace(failure, usage=used)
    if not (builder.size or used):  # LiteLLM reads any page that it is served as an empty stream.
        return failures.no_reply(endpoint)
    builder.set_private(private.REASONING_FORM, stream.reasoning_form)
    if request.model != endpoint.model:
        builder.set_private(private.MODEL, endpoint.model)
    return builder.reply(endpoint.provider, finish == "length", used)


def _extend_timeout(silence: asyncio.Timeout, seconds: float) -> None:
    """Restart the time-out, but not for every chunk: a timer costs more than all our other work on one."""
    deadline = asyncio.get_running_loop().time() + seconds
    if deadline - (silence.when() or 0) > seconds / 100:
        silence.reschedule(deadline)


def _arguments(endpoint: Endpoint, request: ModelRequest, workarounds: set[Workaround]) -> dict[str, Any]:
    responses_api = _uses_responses_api(endpoint, request)
    return dict(
        model=endpoint.model,
        api_base=endpoint.address or None,
        api_key=endpoint.key or None,
        messages=_messages(endpoint, request, workarounds),
        stream=True,
        stream_options={"include_usage": True},
        max_retries=0,
        timeout=endpoint.timeout,
        **tool_schemas.arguments(request.tools, endpoint, responses_api),
        **_options(endpoint, responses_api),
    )


def _messages(
    endpoint: Endpoint, request: ModelRequest, workarounds: set[Workaround]
) -> list[dict[str, Any]]:
    return history.messages(request, endpoint, workarounds, _uses_responses_api(endpoint, request))


def _uses_responses_api(endpoint: Endpoint, request: ModelRequest) -> bool:
    effort = endpoint.parameters.get("reasoning_effort")
    return library.uses_responses_api(endpoint.model, endpoint.address, effort, bool(request.tools))


def _options(endpoint: Endpoint, responses_api: bool) -> dict[str, Any]:
    options = dict(endpoint.parameters)
    if "reasoning_effort" in options and endpoint.route in ("openai", "openrouter"):
        # LiteLLM refuses this parameter for a model that it does not know. Let the server judge.
        options["allowed_openai_params"] = ["reasoning_effort"]
    if endpoint.route == "openai" and (headers := call_depth.headers()):  # The model may be a Retinue team.
        options["extra_headers"] = headers
    if responses_api:
        # The Responses API stores conversations by default. Without that, reasoning goes in the history.
        options["extra_body"] = {"store": False}
        if "reasoning_effort" in options or library.may_reason(endpoint.model):
            options["extra_body"]["include"] = ["reasoning.encrypted_content"]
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
