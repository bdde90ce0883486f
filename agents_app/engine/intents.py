"""What a call asks for, once the dispatcher, hooks and the person have had their say."""

from typing import Any

from agents_app.engine import coercion
from agents_app.engine.spec import DISPATCH
from agents_app.engine.supervision import hooks
from agents_app.engine.team import Offer
from agents_app.engine.threads import Call


def target(call: Call, offered: dict[str, Offer]) -> Offer | None:
    """A call to the dispatcher is a call to the delegate that it names."""
    offer = offered.get(call.name)
    if offer and offer.action == "dispatch":
        return offer.delegates.get(coercion.match_tool(name_of(call), offer.delegates))
    return offer


def name_of(call: Call) -> str:
    return str(call.arguments.get("name", "")).strip() if call.name == DISPATCH else call.name


def arguments(call: Call, offer: Offer) -> dict[str, Any]:
    # A hook may refuse the person's edit. Its changes are already in what they edited, so none is made twice.
    if call.edited_arguments is not None:
        return call.edited_arguments
    changed: dict[str, Any] | None = hooks.value(call, "before_tool")
    if changed is not None:
        return changed
    if (request := (hooks.value(call, "delegation_start") or {}).get("request")) is not None:
        return _as_input(request, offer)
    if call.name == DISPATCH:
        return _as_input(call.arguments.get("task"), offer)
    return coercion.read_arguments(offer.definition.parameters, call.arguments)


def _as_input(task: Any, offer: Offer) -> dict[str, Any]:
    if not offer.is_structured:
        return {"request": task}
    parameters = offer.definition.parameters
    task = coercion.read_answer([parameters], task)[0] if isinstance(task, str) else task
    return coercion.read_arguments(parameters, task) if isinstance(task, dict) else {}
