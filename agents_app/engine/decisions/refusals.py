"""Calls that must not run. Each error result says what would be valid."""

from typing import Any

from agents_app.engine import events, intents, schemas
from agents_app.engine.events import Event, Refuser
from agents_app.engine.expectations import conform, result_schemas
from agents_app.engine.problems import suggestion
from agents_app.engine.skills import calls as skill_calls
from agents_app.engine.skills import jobs
from agents_app.engine.spec import DISPATCH, EXIT_LOOP, FINISH_TASK, TRANSFER
from agents_app.engine.state import Frame, State
from agents_app.engine.supervision import hooks, permits, policy
from agents_app.engine.team import Offer, Team, without
from agents_app.engine.text import shorten, to_json
from agents_app.engine.threads import Call

CONTROLS = (TRANSFER, FINISH_TASK, EXIT_LOOP)


def decide(team: Team, state: State, frame: Frame, call: Call, offered: dict[str, Offer]) -> Event | None:
    assert frame.round
    if frame.round.reply.truncated:
        cure = "Call again, with fewer calls or shorter arguments."
        return error(frame, call, f"Not run: your reply was cut at the length limit. {cure}")
    if (offer := intents.target(call, offered)) is None:
        return _not_offered(team, frame, call, offered)
    if reason := permits.refusal(team, state, offer):
        return error(frame, call, reason, by="limit")
    if returned := hooks.objection(call):
        return error(frame, call, f"Not run: {returned.error}", by="hook")
    if reason := _against_skills(team, frame, call, offer):
        return error(frame, call, reason, by="skill", miss=offer.action == "finish")
    if miss := _miss(team, frame, call, offer, offered[call.name]):
        counts = offer.is_delegation or offer.action in ("finish", "phase")
        return error(frame, call, f"Not run: {miss}", miss=counts)
    if (call.name in CONTROLS or offer.action == "ask") and (first := accepted_control(frame)):
        return error(frame, call, f"Ignored: your earlier call to {first.name} takes effect.")
    if offer.action == "exit" and not nearest_loop(frame):
        return error(frame, call, "You are not inside a loop.")
    if reason := policy.refusal(team.agent(frame.agent), state, frame, offer):
        return error(frame, call, reason, by="policy", miss=call.name in CONTROLS)
    return None


def once_redacted(
    team: Team, frame: Frame, call: Call, offer: Offer, arguments: dict[str, Any]
) -> Event | None:
    """A guard has changed arguments that were valid, and they may not be any more."""
    if miss := schemas.miss(offer.definition.parameters, arguments):
        return error(frame, call, f"Not run: once a guard had redacted it, {miss}.", by="guard")
    if fault := skill_calls.fault(team, frame, offer.name, arguments):
        return error(frame, call, f"Not run: a guard had redacted it. {fault}", by="guard")
    return None


def accepted_control(frame: Frame) -> Call | None:
    return next((c for c in frame.calls if c.name in CONTROLS and c.finished and c.error is None), None)


def nearest_loop(frame: Frame) -> Frame | None:
    return next((caller for caller in frame.lineage() if caller.kind == "loop"), None)


def error(frame: Frame, call: Call, text: str, by: Refuser | None = None, miss: bool = False) -> Event:
    return events.CallFinished(frame=frame.id, call=call.id, error=text, miss=miss, refused_by=by)


def _not_offered(team: Team, frame: Frame, call: Call, offered: dict[str, Offer]) -> Event:
    name = intents.name_of(call)
    if team.agent(frame.agent).delegation.rule(name).deny:
        return error(frame, call, f"Denied: you may not delegate to {name}.", by="policy")
    usable = without(offered, jobs.locked(team, frame))
    if call.name in usable:
        names = usable[call.name].delegates
        unknown = f"There is no agent “{shorten(name, 80)}”.{suggestion(name, names)}"
        broken = isinstance(call.parsed, ValueError) and f"Not run: {_broken_json(call)}."
        return error(frame, call, f"{broken or unknown} The agents are: {', '.join(names)}.")
    valid = f"Your tools are: {', '.join(usable)}." if usable else "You have no tools."
    return error(
        frame, call, f"There is no tool “{shorten(call.name, 80)}”.{suggestion(call.name, usable)} {valid}"
    )


def _against_skills(team: Team, frame: Frame, call: Call, offer: Offer) -> str | None:
    """Why the agent's skills do not allow a call. What is merely malformed is left to its parameters."""
    if isinstance(call.parsed, ValueError):
        return None
    arguments = intents.arguments(call, offer)
    if offer.action == "finish":
        is_plain = arguments.keys() == {"result"}
        return jobs.objection(team, frame, arguments["result"] if is_plain else arguments)
    locked = jobs.locked(team, frame)
    # A phase may lock one delegate, or the dispatcher and all behind it.
    lock = locked.get(offer.name) or locked.get(call.name)
    return lock or skill_calls.fault(team, frame, offer.name, arguments)


def _miss(team: Team, frame: Frame, call: Call, offer: Offer, called: Offer) -> str | None:
    def with_parameters(miss: str, of: Offer) -> str:
        whose = f"The task of {of.name} is JSON that fits" if of is not called else "The parameters are"
        return f"{miss}. {whose}: {to_json(of.definition.parameters)}"

    if isinstance(call.parsed, ValueError):
        return with_parameters(_broken_json(call), called)
    if call.name == DISPATCH and not offer.is_structured and not isinstance(call.arguments.get("task"), str):
        return with_parameters("`task` must be a string", called)
    also = result_schemas(team, frame)[1:] if offer.action == "finish" else []
    miss = conform([offer.definition.parameters, *also], intents.arguments(call, offer))[1]
    return miss and with_parameters(miss, offer)


def _broken_json(call: Call) -> str:
    return f"the arguments are not a valid JSON object ({call.parsed})"
