"""When a call must wait for the person, and what the model is told if they refuse."""

from dataclasses import replace
from typing import Any

from agents_app.engine.agents import endings
from agents_app.engine.log import events
from agents_app.engine.log.content import Call
from agents_app.engine.log.events import ApprovalKind, Event, SideEffect
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import input_guards
from agents_app.engine.skills import jobs
from agents_app.engine.team.resolved import AvailableTool, Team
from agents_app.engine.team.spec import Guard

DOUBTFUL = "The model wrote this call as text and then went on writing, so it may only have meant to show it."


def check_approval(
    team: Team,
    state: State,
    frame: Frame,
    call: Call,
    offer: AvailableTool,
    arguments: dict[str, Any],
    guard: Guard | None = None,
) -> Event | None:
    """None if the call may go ahead. `guard` is one that wants it confirmed."""
    if call.decision and not call.decision.approved:
        error = _rejection(call, input_guards.reason(team.spec, frame, call.decision))
        return events.CallFinished(frame=frame.id, call=call.id, error=error)
    unapproved = jobs.check_against_checkpoints(team, frame, call, offer, arguments)
    doubt = DOUBTFUL if call.logged.is_doubtful and offer.action == "tool" and not offer.idempotent else None
    offer = replace(offer, needs_approval=True) if guard or unapproved or doubt else offer
    if kind := _approval_kind(team, state, call, offer, arguments):
        reasons = [
            offer.reason,
            unapproved,
            doubt,
            (guard.message or "A guard asks for your approval.") if guard else None,
        ]
        return events.ApprovalRequested(
            frame=frame.id,
            kind=kind,
            call=call.id,
            arguments=arguments,
            parameters=offer.definition.parameters,
            text="\n\n".join(filter(None, reasons)) or None,
            cause="checkpoint" if unapproved else "doubtful" if doubt else None,
        )
    return None


def _approval_kind(
    team: Team, state: State, call: Call, offer: AvailableTool, arguments: dict[str, Any]
) -> ApprovalKind | None:
    if call.lost and not call.decision and not offer.idempotent:
        return "unknown_outcome"
    if not call.is_repeat and SideEffect(tool=call.name, arguments=arguments) in state.caused_elsewhere:
        return "repeat"
    if call.decision or call.lost:
        return None
    if offer.action == "transfer" and team.agent(arguments["agent_name"]).require_confirmation:
        return "approval"
    return "approval" if offer.needs_approval else None


def _rejection(call: Call, reason: str) -> str:
    if call.lost:
        why = "The outcome is unknown: the worker was lost while this ran. It was not repeated."
    elif call.is_repeat:
        why = "Not run again: this was already done, in the session that this one was forked from."
    else:
        return endings.rejection(reason)
    return endings.not_repeated(why, reason)
