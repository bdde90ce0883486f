"""LiteLLM takes seconds and 250 MB to import, so that happens once, on a thread, when it is first wanted."""

import asyncio
import gc
import logging
import os
from concurrent.futures import Future
from functools import cache
from types import ModuleType
from typing import Any

from agents_app.adapters.tools import threads

# Finish reasons that mean a broken reply, from OpenRouter, DeepSeek, Zhipu, Cohere and Gemini.
FAILED_FINISHES = (
    *("error", "insufficient_system_resource", "network_error", "ERROR", "MISSING_THOUGHT_SIGNATURE"),
    *("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "TOO_MANY_TOOL_CALLS", "UNEXPECTED_TOOL_CALL"),
)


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
    """The same, for the route that goes through OpenAI's SDK."""
    from openai import AsyncOpenAI

    http = client_without_redirects("openai").client
    return AsyncOpenAI(base_url=address, api_key=key, max_retries=0, http_client=http)


def keep_interactions_from_redirects() -> None:
    """`litellm.interactions` takes no client, and its own would carry the key across a redirect."""
    from litellm.llms.custom_httpx.http_handler import get_async_httpx_client

    get_async_httpx_client("gemini", {"ssl_verify": None}).client.follow_redirects = False


def _load() -> ModuleType:
    # Without these it fetches price lists and tokenizers, and reads any .env that it finds.
    os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
    import litellm
    from litellm.litellm_core_utils import core_helpers

    # It reports these as a plain "stop", and in a stream it keeps no trace of the provider's own word.
    getattr(core_helpers, "_FINISH_REASON_MAP", {}).update({reason: reason for reason in FAILED_FINISHES})
    litellm.suppress_debug_info = True
    litellm.disable_token_counter = True  # Usage is what the provider reports, never an estimate.
    # Its own limit takes a long ruled line for a model gone astray.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = 1000  # type: ignore[attr-defined]
    litellm.modify_params = True  # Lets it turn thinking off for a tool loop that another model began.
    # Its log quotes providers' errors, which can quote the key. Failures are reported by us, without it.
    logging.getLogger("LiteLLM").disabled = True
    gc.freeze()  # Its million objects live as long as the process: collections need not visit them.
    return litellm
