"""Whether this server has the models, hooks and prices that a team needs."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path

from agents_app.adapters.llm.endpoints import UnusableModel, from_string
from agents_app.adapters.scripted import is_scripted
from agents_app.engine.issues import Issue
from agents_app.engine.team.spec import TeamSpec
from agents_app.models import Connection
from agents_app.runtime.connections import check_model, endpoint_of, model_choices, model_names
from agents_app.runtime.tools.catalog import missing_hooks

PRICE_LIST = "litellm/model_prices_and_context_window_backup.json"


@dataclass(frozen=True)
class Readiness:
    models: list[str]  # the real ones
    is_scripted: bool
    model_fault: str | None
    hook_fault: str | None

    @property
    def fault(self) -> str | None:
        return self.model_fault or self.hook_fault

    @cached_property
    def suggestion(self) -> str | None:
        return ready_model()


def check_readiness(spec: TeamSpec) -> Readiness:
    names = sorted(model_names(spec))
    faults = (check_model(name) if name else "No model has been chosen yet." for name in names)
    real = [name for name in names if name and not is_scripted(name)]
    hook_fault = next((problem.message for problem in missing_hooks(spec)), None)
    return Readiness(real, any(map(is_scripted, names)), next(filter(None, faults), None), hook_fault)


def ready_model() -> str | None:
    return next((name for name, _ in model_choices() if not check_model(name)), None)


def check_on_server(spec: TeamSpec) -> list[Issue]:
    return [*missing_hooks(spec), *_uncounted_cost(spec)]


def _uncounted_cost(spec: TeamSpec) -> Iterator[Issue]:
    if spec.limits.cost is None:
        return
    names = {name for name in model_names(spec) if name and not is_scripted(name)}
    if unpriced := sorted(filter(_lacks_price, names)):
        effect = "is never reached" if len(unpriced) == len(names) else "leaves some calls out"
        yield Issue(
            "unknown_price",
            ("limits", "cost"),
            f"No price is known for {', '.join(unpriced)}, so the cost limit {effect}. "
            "A connection on the Models page can give one.",
            "warning",
        )


def _lacks_price(name: str) -> bool:
    connection = Connection.objects.filter(name=name).first()
    try:
        endpoint = endpoint_of(connection) if connection else from_string(name)
    except UnusableModel:
        return False  # It spends nothing, and the builder already says that it cannot run.
    if endpoint.price or endpoint.route == "openrouter":  # which reports the cost of each call
        return False
    return _listed().isdisjoint({endpoint.model, endpoint.model.partition("/")[2]})


@cache
def _listed() -> frozenset[str]:
    """Read from LiteLLM's file, since importing it would cost a web process seconds and 250 MB."""
    models = json.loads(Path(str(distribution("litellm").locate_file(PRICE_LIST))).read_bytes())
    entries = {name: models.get(entry.get("alias_of"), entry) for name, entry in models.items()}
    return frozenset(
        name
        for name, entry in entries.items()
        if entry.get("input_cost_per_token") or "tiered_pricing" in entry
    )
