"""Loading LiteLLM, and the calls into its internals.

LiteLLM takes seconds and 250 MB to import, so that happens once, on a thread, when it is first needed.
"""

import asyncio
import gc
import logging
import os
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any

from agents_app.adapters.tools import threads
from agents_app.engine.caching import cached_up_to
from agents_app.engine.text import as_text

# Finish reasons that mean a whole reply, in lower case.
COMPLETE_REASONS = {
    *("stop", "stop_sequence", "end_turn", "end", "eos", "eos_token", "complete", "completed", "finished"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
}
# Other words for "length" that LiteLLM does not know.
LENGTH_REASONS = dict.fromkeys(("LENGTH", "max_length", "max_output_tokens", "token_limit"), "length")


@cache
def start_loading() -> Future[ModuleType]:
    return threads.start(_load)  # Not an executor's thread: Ctrl-C would have to wait for the import.


async def loaded() -> ModuleType:
    loading = start_loading()
    # Shielded, or stopping the first turn would cancel the import for everyone.
    return loading.result() if loading.done() else await asyncio.shield(asyncio.wrap_future(loading))


def client_without_redirects(route: str) -> Any:
    """LiteLLM's pooled HTTP client for this event loop. Call it once LiteLLM has loaded."""
    from litellm.llms.custom_httpx.http_handler import get_async_httpx_client

    return get_async_httpx_client(route, {"follow_redirects": False})


def openai_without_redirects(address: str, key: str) -> Any:
    """A client without redirects for the route that goes through OpenAI's SDK."""
    from openai import AsyncOpenAI

    http = client_without_redirects("openai").client
    return AsyncOpenAI(base_url=address, api_key=key, max_retries=0, http_client=http)


def keep_interactions_from_redirects() -> None:
    """`litellm.interactions` takes no client, and its own would carry the key across a redirect."""
    from litellm.llms.custom_httpx.http_handler import get_async_httpx_client

    get_async_httpx_client("gemini", {"ssl_verify": None}).client.follow_redirects = False


def finish_reason(reason: str) -> str:
    """OpenAI's word for a provider's finish reason. One that LiteLLM does not know stays as it is."""
    from litellm.litellm_core_utils.core_helpers import map_finish_reason

    return map_finish_reason(reason)


@cached_up_to(1_000_000)
def uses_responses_api(model: str, address: str, effort: str | None, has_tools: bool) -> bool:
    """Whether LiteLLM will take this call to OpenAI's Responses API, by asking the rule that it goes by."""
    from litellm.responses.bridge_check import responses_api_bridge_check

    route, name = _resolved(model)
    tools = [{"type": "function", "function": {}}] if has_tools else None
    found, _ = responses_api_bridge_check(name, route, tools=tools, reasoning_effort=effort, api_base=address)
    return found.get("mode") == "responses"


def may_reason(model: str) -> bool:
    """True also for a model that LiteLLM does not know, such as a deployment on Azure."""
    listed = _price_entry(model.replace("/responses/", "/", 1))
    return not listed or bool(listed.get("supports_reasoning"))


def refuses_pictures(model: str) -> bool:
    """Whether the model is known not to take pictures. Most entries in LiteLLM's list just do not say."""
    listed = _price_entry(model)
    # The list is complete for OpenAI's own models. For DeepSeek, LiteLLM would drop a picture without a word.
    is_complete = model.startswith("deepseek/") or (
        listed.get("litellm_provider") == "openai" and ":" not in model
    )
    return not listed.get("supports_vision", not is_complete)


def cache_price_shares(model: str) -> tuple[float, float]:
    """The listed prices of reading and of writing the prompt cache, as multiples of the input price."""
    listed = _price_entry(model)
    if not (plain := listed.get("input_cost_per_token")):
        return 1, 1
    read, write = listed.get("cache_read_input_token_cost"), listed.get("cache_creation_input_token_cost")
    return (read or plain) / plain, (write or plain) / plain


def can_price(wrapper: Any) -> bool:
    """Whether `price` applies to this stream. Other routes price a reply by more than its usage."""
    record = getattr(wrapper, "logging_obj", None)
    route = getattr(wrapper, "custom_llm_provider", None)
    return route == "openai" and hasattr(record, "response_cost_calculator")


def usage_of(reported: Mapping[str, Any]) -> Any:
    from litellm import Usage

    return Usage(**{name: value for name, value in reported.items() if value is not None})


def price(wrapper: Any, usage: Any, fields: Mapping[str, Any]) -> float | None:
    """What LiteLLM charges for a chat completion that it requested and did not read, given its `fields`."""
    from litellm import ModelResponse

    served = as_text(fields.get("model") or wrapper.model)
    if not (_is_listed(wrapper.model) or _is_listed(served)):
        return None  # LiteLLM takes longer to find no price than to find one.
    reply = ModelResponse(model=wrapper.model, usage=usage, service_tier=fields.get("service_tier"))
    reply.hidden_params = {"custom_llm_provider": "openai", "provider_response_model": served}
    cost: float | None = wrapper.logging_obj.response_cost_calculator(result=reply)
    return cost


@cached_up_to(100_000)
def _is_listed(name: str) -> bool:
    from litellm import get_model_info, model_cost

    with suppress(Exception):  # LiteLLM raises no narrower type for a model that it does not know.
        return name in model_cost or bool(get_model_info(name, "openai"))
    return False


def _price_entry(model: str) -> dict[str, Any]:
    """The model's entry in LiteLLM's price list, or nothing."""
    from litellm import model_cost

    route, name = _resolved(model)
    return model_cost.get(f"{route}/{name}") or model_cost.get(name) or {}


def _resolved(model: str) -> tuple[str, str]:
    """The route, and the model's name with an alias such as "gpt-mini-latest" looked up."""
    from litellm.litellm_core_utils.model_latest_aliases import resolve_model_latest_alias

    route, _, name = model.partition("/")
    return route, resolve_model_latest_alias(name, route)


class _FinishReasons(dict[str, str]):
    """LiteLLM's table of finish reasons, except that an unknown reason stays itself and is not "stop"."""

    def get(self, reason: str, default: Any = None) -> Any:
        return super().get(reason, reason)


def _patch() -> None:
    """Change behaviour that LiteLLM has no setting for. A test fails if an upgrade undoes a patch."""
    from litellm import main, utils
    from litellm.litellm_core_utils import core_helpers
    from litellm.litellm_core_utils.prompt_templates import factory

    # LiteLLM reports many failures as "stop", so only reasons that mean a complete reply keep that word.
    known = core_helpers._FINISH_REASON_MAP.items()
    reasons = {reason: word for reason, word in known if word != "stop" or reason.lower() in COMPLETE_REASONS}
    vars(core_helpers).update(_FINISH_REASON_MAP=_FinishReasons(reasons | LENGTH_REASONS))
    # These two repair histories, and would take apart a reply whose thinking is interleaved with its calls.
    vars(factory).update(_pair_tool_calls_with_results=tuple, _sort_bedrock_assistant_content_blocks=list)
    # This prices and times a stream that has not begun, for the headers of LiteLLM's proxy.
    vars(utils).update(update_response_metadata=_no_change)
    # These two go through a history for what ours never has: a signature in an id, and a search for tools.
    vars(utils).update(messages_without_foreign_thought_signatures=_no_change)
    vars(main).update(_history_without_unanswered_tool_search_calls=_no_change)


def _no_change(*_: Any, **__: Any) -> None:
    return None


def _load() -> ModuleType:
    # Without these, LiteLLM fetches price lists and tokenizers, and reads any .env that it finds.
    os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    import litellm

    _patch()
    litellm.suppress_debug_info = True
    litellm.disable_token_counter = True  # Usage is what the provider reports, never an estimate.
    # LiteLLM's default limit takes a long ruled line for a model that is stuck in a loop.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = 1000  # type: ignore[attr-defined]
    litellm.modify_params = True  # Lets it turn thinking off for a tool loop that another model began.
    # LiteLLM's log quotes providers' errors, which can quote the key. We report failures with it masked.
    logging.getLogger("LiteLLM").disabled = True
    gc.freeze()  # LiteLLM's million objects are never freed, so collections can skip them.
    return litellm
