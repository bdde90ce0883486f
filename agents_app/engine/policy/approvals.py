"""When a call or a step must wait for the user's approval, and what the model is told after a rejection."""

from collections.abc import Iterator
from typing import Any

from agents_app.engine import binding
from agents_app.engine.agents import endings
from agents_app.engine.log import events
from agents_app.engine.log.content import Call, Decision
from agents_app.engine.log.events import ApprovalKind, ApprovalReason, Event
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import input_guards
from agents_app.engine.skills import jobs
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import Guard
from agents_app.engine.toolset import AvailableTool

DOUBTFUL = "The model wrote this call as text and then went on writing, so it may only have meant to show it."
STOOD_IN = ApprovalReason(
    code="stood_in", message="This session is a fork of an eval, which never ran this. Here it runs for real."
)


def check_step(team: Team, state: State, frame: Frame) -> Event | None:
    """The request for approval or the rejection that keeps a step or a remote member from starting."""
    if frame.decision is None:
        if frame.agent in state.stood_in:
            return events.ApprovalRequested(frame=frame.id, text=STOOD_IN.message, reasons=(STOOD_IN,))
        needs_approval = frame.via == "step" and team.agent(frame.agent).require_confirmation
        return events.ApprovalRequested(frame=frame.id) if needs_approval else None
    if frame.decision.approved:
        return None
    return endings.declined(frame, rejection_error(team, frame, frame.decision))


def check_call(
    team: Team,
    state: State,
    frame: Frame,
    call: Call,
    tool: AvailableTool,
    arguments: dict[str, Any],
    guard: Guard | None = None,
    bound: tuple[str, ...] = (),
) -> Event | None:
    """The same for a call. `guard` is a tool guard that wants the call confirmed."""
    if call.decision and not call.decision.approved:
        error = rejection_error(team, frame, call.decision, _why_not_repeated(call))
        return events.CallFinished(frame=frame.id, call=call.id, error=error, error_code="failed")
    extra_reasons = list(_reasons(team, frame, call, tool, arguments, guard))
    if tool.action == "tool" and call.name in state.stood_in:
        extra_reasons.append(STOOD_IN)
    if not (kind := _approval_kind(team, state, call, tool, arguments, bool(extra_reasons))):
        return None
    reasons = tuple(filter(None, [tool.reason, *extra_reasons]))
    return events.ApprovalRequested(
        frame=frame.id,
        kind=kind,
        call=call.id,
        arguments=arguments,
        bound=bound,
        parameters=tool.definition.parameters,
        text="\n\n".join(reason.message for reason in reasons) or None,
        reasons=reasons,
    )


def rejection_error(team: Team, frame: Frame, decision: Decision, why_not_repeated: str = "") -> str:
    """What the model is told. `why_not_repeated` is for something that may have happened already."""
    reason = input_guards.filter_reason(team.spec, frame, decision)
    if why_not_repeated:
        return f"{why_not_repeated} The person said: {reason}" if reason else why_not_repeated
    return f"The person rejected this: {reason}" if reason else "The person rejected this."


def _reasons(
    team: Team, frame: Frame, call: Call, tool: AvailableTool, arguments: dict[str, Any], guard: Guard | None
) -> Iterator[ApprovalReason]:
    """The reasons to ask about this call even if its tool does not need approval."""
    if message := jobs.check_against_checkpoints(team, frame, call, tool, arguments):
        yield ApprovalReason(code="unapproved", message=message)
    if call.logged.is_doubtful and tool.action == "tool" and not tool.idempotent:
        yield ApprovalReason(code="doubtful", message=DOUBTFUL)
    if guard:
        yield ApprovalReason(code="guard", message=guard.message or "A guard asks for your approval.")


def _approval_kind(
    team: Team, state: State, call: Call, tool: AvailableTool, arguments: dict[str, Any], has_reasons: bool
) -> ApprovalKind | None:
    if call.lost and not call.decision and not tool.idempotent:
        return "unknown_outcome"
    if not call.is_repeat and _repeats_origin(team, state, call.name, arguments):
        return "repeat"
    if call.decision or call.lost:
        return None
    if tool.action == "transfer" and team.agent(arguments["agent_name"]).require_confirmation:
        return "approval"
    return "approval" if tool.needs_approval or has_reasons else None


def _repeats_origin(team: Team, state: State, name: str, arguments: dict[str, Any]) -> bool:
    tool = team.tools.get(name)
    earlier = (effect.arguments for effect in state.origin_side_effects if effect.tool == name)
    return any(binding.comparable(tool, each) == binding.comparable(tool, arguments) for each in earlier)


def _why_not_repeated(call: Call) -> str:
    if call.lost:
        return "The outcome is unknown: the worker was lost while this ran. It was not repeated."
    if call.is_repeat:
        return "Not run again: this was already done, in the session that this one was forked from."
    return ""
