"""Warnings on a team's fields that depend on this server: a hook that it lacks, or an unknown price."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import cast

from agents_app.adapters.llm.endpoints import Endpoint, Price, UnusableModel, from_string
from agents_app.adapters.scripted import is_scripted
from agents_app.adapters.tools import hooks
from agents_app.engine.issues import Issue
from agents_app.engine.team.spec import HookPoint, TeamSpec
from agents_app.models import Connection
from agents_app.runtime.connections import endpoint_of, model_names
from agents_app.runtime.teams.checklist import Inventory
from agents_app.runtime.tools.catalog import python_functions

PRICE_LIST = "litellm/model_prices_and_context_window_backup.json"


def ready_model() -> str | None:
    """The first model that can be used as it is."""
    return next(iter(Inventory().ready_models), None)


def check_on_server(spec: TeamSpec) -> list[Issue]:
    """Missing hooks and prices. These are only warnings, since another server may have them."""
    return [*_check_hooks(spec), *check_cost_limit(spec)]


def check_cost_limit(spec: TeamSpec) -> Iterator[Issue]:
    """The builder shows only this warning, since its checklist names the hooks."""
    if spec.limits.cost is None:
        return
    names = {name for name in model_names(spec) if name and not is_scripted(name)}
    if unpriced := sorted(filter(lacks_price, names)):
        effect = "is never reached" if len(unpriced) == len(names) else "leaves some calls out"
        yield Issue(
            "unknown_price",
            ("limits", "cost"),
            f"No price is known for {', '.join(unpriced)}, so the cost limit {effect}. "
            "A connection on the Models page can give one.",
            "warning",
        )


def lacks_price(name: str) -> bool:
    if (endpoint := _endpoint(name)) is None:
        return False  # An unusable model costs nothing, and the checklist reports it.
    if endpoint.price or endpoint.route == "openrouter":  # OpenRouter reports the cost of each call.
        return False
    return not _listed_prices(endpoint)


def price_of(name: str) -> Price | None:
    """The price for an estimate. None unless the model has a single one that is known before a call."""
    if is_scripted(name):
        return Price(0, 0)
    endpoint = _endpoint(name)
    return next(filter(None, [endpoint.price, *_listed_prices(endpoint)]), None) if endpoint else None


def _endpoint(name: str) -> Endpoint | None:
    connection = Connection.objects.filter(name=name).first()
    try:
        return endpoint_of(connection) if connection else from_string(name)
    except UnusableModel:
        return None


def _listed_prices(endpoint: Endpoint) -> list[Price | None]:
    listed = _price_list()
    return [listed[name] for name in (endpoint.model, endpoint.model.partition("/")[2]) if name in listed]


@cache
def _price_list() -> dict[str, Price | None]:
    """LiteLLM's prices, with None for one in tiers. Importing it to ask would take seconds and 250 MB."""
    models = json.loads(Path(str(distribution("litellm").locate_file(PRICE_LIST))).read_bytes())
    prices: dict[str, Price | None] = {}
    for name, listed in models.items():
        entry = models.get(listed.get("alias_of"), listed)
        if per_token := entry.get("input_cost_per_token"):
            prices[name] = Price(per_token * 1e6, (entry.get("output_cost_per_token") or 0) * 1e6)
        elif "tiered_pricing" in entry:
            prices[name] = None
    return prices


def _check_hooks(spec: TeamSpec) -> Iterator[Issue]:
    """Yield a warning for each hook that this server lacks. Another server may have it, so it is no error."""
    known = python_functions().hooks if spec.has_hooks else {}
    for index, agent in enumerate(spec.agents):
        for point, name in agent.hooks.model_dump(exclude_none=True).items():
            if error := hooks.check_hook(known, name, cast(HookPoint, point)):
                yield Issue("missing_hook", ("agents", index, "hooks", point), error, "warning")
