"""What a call asks for, once the dispatcher, hooks and the person have had their say."""

from typing import Any

from agents_app.engine import coercion
from agents_app.engine.log.content import Call
from agents_app.engine.log.state import Frame
from agents_app.engine.output_schemas import for_result
from agents_app.engine.team.resolved import AvailableTool, Team
from agents_app.engine.team.spec import DISPATCH


def find_target(call: Call, offered: dict[str, AvailableTool]) -> AvailableTool | None:
    """A call to the dispatcher is a call to the delegate that it names."""
    offer = offered.get(call.name)
    if offer and offer.action == "dispatch":
        return offer.delegates.get(coercion.match_tool(called_name(call), offer.delegates))
    return offer


def called_name(call: Call) -> str:
    return str(call.arguments.get("name", "")).strip() if call.name == DISPATCH else call.name


def effective_arguments(call: Call, offer: AvailableTool) -> dict[str, Any]:
    # A hook may refuse the person's edit. Its changes are already in what they edited, so none is made twice.
    if call.edited_arguments is not None:
        return call.edited_arguments
    changed: dict[str, Any] | None = call.hook_results.value("before_tool")
    if changed is not None:
        return changed
    if (request := (call.hook_results.value("delegation_start") or {}).get("request")) is not None:
        return _as_input(request, offer)
    if call.name == DISPATCH:
        return _as_input(call.arguments.get("task"), offer)
    return coercion.read_arguments(offer.definition.parameters, call.arguments)


def _as_input(task: Any, offer: AvailableTool) -> dict[str, Any]:
    if not offer.is_structured:
        return {"request": task}
    parameters = offer.definition.parameters
    task = coercion.read_answer([parameters], task)[0] if isinstance(task, str) else task
    return coercion.read_arguments(parameters, task) if isinstance(task, dict) else {}


def for_frame(team: Team, frame: Frame) -> dict[str, AvailableTool]:
    wanted = for_result(team, frame) if frame.mode == "task" else []
    offered = team.offers(team.agent(frame.agent), frame.mode, wanted[0] if wanted else None)
    # A step of a workflow that works apart has the mode `chat`, but no person to ask.
    return {name: o for name, o in offered.items() if o.action != "ask" or frame.is_in_conversation}
