"""The tokens that a call used, and what they cost."""

from collections.abc import Mapping
from typing import Any

from agents_app.adapters.llm import library
from agents_app.adapters.llm.endpoints import Endpoint, Price
from agents_app.engine.effects import Usage


def read(reported: Any, raw: Mapping[str, Any], endpoint: Endpoint) -> Usage | None:
    """The call's usage. `reported` is LiteLLM's, and `raw` the provider's own if it has OpenAI's format."""
    sent, received = reported.prompt_tokens or 0, reported.completion_tokens or 0
    if not (sent or received):
        return None
    cached = getattr(reported.prompt_tokens_details, "cached_tokens", None) or 0
    if price := endpoint.price:
        written = cache_writes(reported)
        read_price, write_price = _cache_prices(price, endpoint)
        input_cost = (
            max(0, sent - cached - written) * price.input + cached * read_price + written * write_price
        )
        return Usage(sent, received, cached, (input_cost + received * price.output) / 1e6)
    # LiteLLM prices a model that it does not know at zero.
    return Usage(sent, received, cached, _cost_with_own_key(raw) or getattr(reported, "cost", None) or None)


def cache_writes(reported: Any) -> int:
    details = reported.prompt_tokens_details
    return (
        getattr(details, "cache_write_tokens", None) or getattr(details, "cache_creation_tokens", None) or 0
    )


def _cache_prices(price: Price, endpoint: Endpoint) -> tuple[float, float]:
    """A price that the connection leaves out keeps the proportion to the input price that LiteLLM lists."""
    read_share, write_share = library.cache_price_shares(endpoint.model)
    return (
        price.input * read_share if price.cache_read is None else price.cache_read,
        price.input * write_share if price.cache_write is None else price.cache_write,
    )


def _cost_with_own_key(raw: Mapping[str, Any]) -> float | None:
    """When OpenRouter calls a provider with the user's own key for it, its `cost` is only its fee."""
    fee, upstream = raw.get("cost"), (raw.get("cost_details") or {}).get("upstream_inference_cost")
    if not (isinstance(fee, int | float) and isinstance(upstream, int | float)):
        return None
    return fee + upstream if raw.get("is_byok", upstream > fee) else None
