"""The limits of a turn: model calls, cost, transfers, identical calls and events.

A for_each item counts its own calls and transfers, and reaching one of those limits fails only that item.
"""

from agents_app.engine.agents import endings
from agents_app.engine.log import events
from agents_app.engine.log.content import Call
from agents_app.engine.log.events import Event, LimitReached
from agents_app.engine.log.state import Frame, Scope, State
from agents_app.engine.team.resolved import Team

# A loop of tool steps calls no model, so none of the team's own limits would ever stop it.
MAX_EVENTS = 20_000
EVENTS_PER_MODEL_CALL = 20

LAST_STEP = "This is your last step. Conclude now, from what you have."


def warning(team: Team, frame: Frame, may_transfer: bool) -> str:
    """What a model is told with its next request, so that it hears of a limit before it can break it."""
    limits, warnings = team.spec.limits, []
    if frame.steps_left == 1:
        warnings.append(LAST_STEP)
    if frame.repeats == limits.identical_calls - 1:
        warnings.append("Warning: if you make that call again and its result is the same, the turn fails.")
    if may_transfer and frame.scope.transfers >= limits.transfers:
        warnings.append(
            "Warning: this turn has no transfers left, and another makes it fail. Answer yourself."
        )
    if 0 < frame.scope.model_calls == limits.model_calls - 1:
        warnings.append(
            "Warning: this is the last model call that the turn allows. Conclude from what you have."
        )
    return " ".join(warnings)


def is_out_of_model_calls(team: Team, scope: Scope) -> bool:
    return scope.model_calls >= team.spec.limits.model_calls


def may_summarise(team: Team, scope: Scope) -> bool:
    """Summaries have an allowance of their own, of the same size. Past it, a history is trimmed instead."""
    return scope.summary_calls < team.spec.limits.model_calls and not is_out_of_model_calls(team, scope)


def fail_item(team: Team, frame: Frame) -> Event:
    error = f"The item reached its limit of {team.spec.limits.model_calls} model calls."
    return endings.failed(frame, error, "model_calls")


def model_calls_reached(team: Team) -> LimitReached:
    return LimitReached(reason=f"The turn reached its limit of {team.spec.limits.model_calls} model calls.")


def is_over_budget(team: Team, state: State) -> bool:
    limit = team.spec.limits.cost
    return limit is not None and state.usage.known_cost - state.approved_cost >= limit


def ask_for_budget(team: Team, state: State, frame: Frame) -> Event | None:
    """Ask the user to allow more cost, unless another frame has already asked."""
    assert team.spec.limits.cost
    if state.awaits_budget:
        return None
    return events.BudgetReached(frame=frame.id, spent=state.usage.known_cost, limit=team.spec.limits.cost)


def check_transfers(team: Team, frame: Frame, call: Call) -> Event | None:
    if frame.scope.transfers < (limit := team.spec.limits.transfers):
        return None
    if frame.scope.is_item:
        error = f"Not run: this item has used its {limit} transfers. Answer yourself."
        return events.CallFinished(
            frame=frame.id, call=call.id, error=error, error_code="failed", is_invalid=True
        )
    return LimitReached(reason=f"The agents kept passing the turn on: its limit is {limit} transfers.")


def check_identical_calls(team: Team, frame: Frame) -> Event | None:
    if not frame.calls or frame.repeats < team.spec.limits.identical_calls:
        return None
    names = ", ".join(dict.fromkeys(call.name for call in frame.calls))
    repeated = f"{frame.repeats} times in a row with the same arguments and the same result"
    reason = f"{frame.agent} called {names} {repeated}."
    if frame.scope.is_item:
        return endings.failed(frame, reason, "identical_calls")
    return LimitReached(reason=reason)


def check_events(team: Team, state: State) -> LimitReached | None:
    limit = max(MAX_EVENTS, EVENTS_PER_MODEL_CALL * team.spec.limits.model_calls)
    limit += EVENTS_PER_MODEL_CALL * state.turn.item_model_calls
    if state.seq - state.turn.counted_from < limit:
        return None
    return LimitReached(reason=f"The turn reached its limit of {limit:,} events. Does a loop never end?")
