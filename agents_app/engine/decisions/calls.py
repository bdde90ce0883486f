"""The calls of one reply: checked, approved and run in three waves."""

from typing import Any

from agents_app.engine import events, schemas
from agents_app.engine.decisions import approvals, endings
from agents_app.engine.events import Event
from agents_app.engine.expectations import conform, offers, result_schemas
from agents_app.engine.problems import suggestion
from agents_app.engine.spec import EXIT_LOOP, FINISH_TASK, TRANSFER
from agents_app.engine.state import Frame, State
from agents_app.engine.team import Action, Offer, Team
from agents_app.engine.text import shorten, to_json
from agents_app.engine.threads import Call

AT_ONCE, IN_TURN, CONTROL = range(3)
WAVES: dict[Action, int] = {
    "tool": AT_ONCE,
    "single_turn": AT_ONCE,
    "task": IN_TURN,
    "transfer": CONTROL,
    "finish": CONTROL,
    "exit": CONTROL,
}


def new_id(state: State, offset: int = 0) -> str:
    return f"c{state.call_count + offset + 1:08}"


def decide(team: Team, state: State, frame: Frame) -> Event | None:
    unfinished = [call for call in frame.calls if not call.finished]
    if all(call.busy for call in unfinished):
        return None
    offered = offers(team, frame)
    waves = {call: wave_of(call, offered) for call in unfinished}
    wave = min(waves.values())
    due = [call for call in unfinished if waves[call] == wave]
    call = next((call for call in (due if wave == AT_ONCE else due[:1]) if not call.busy), None)
    return step(team, state, frame, call, offered) if call else None


def step(team: Team, state: State, frame: Frame, call: Call, offered: dict[str, Offer]) -> Event:
    """What is next for one call that is due."""
    return _refusal(team, frame, call, offered) or _advance(team, state, frame, call, offered[call.name])


def wave_of(call: Call, offered: dict[str, Offer]) -> int:
    return WAVES[offered[call.name].action] if call.name in offered else AT_ONCE


def take_control(team: Team, state: State, frame: Frame) -> Event | None:
    """Carry out the reply's transfer, finish_task or exit_loop, now that every call has its result."""
    call = _accepted_control(frame)
    if call is None:
        return None
    if call.name == EXIT_LOOP:
        loop = _nearest_loop(frame)
        assert loop
        return events.LoopExited(frame=frame.id, loop=loop.id)
    arguments = _arguments(call, offers(team, frame)[call.name])
    if call.name == FINISH_TASK:
        return endings.done(team, frame, arguments)
    target = team.agent(arguments["agent_name"])
    holds = all(caller.via in ("message", "transfer") for caller in frame.lineage())
    return events.FrameStarted(
        frame=len(state.frames) + 1,
        agent=target.name,
        kind=target.kind,
        via="transfer",
        parent=frame.id,
        becomes_holder=holds and target.kind == "llm" and not target.disallow_transfer_to_parent,
    )


def _refusal(team: Team, frame: Frame, call: Call, offered: dict[str, Offer]) -> Event | None:
    """The error result for a call that must not run. It says what would be valid."""
    assert frame.round
    if frame.round.reply.truncated:
        return _error(
            frame, call, "Not run: your reply reached the length limit and was cut. Make it shorter."
        )
    if (offer := offered.get(call.name)) is None:
        valid = f"Your tools are: {', '.join(offered)}." if offered else "You have no tools."
        return _error(
            frame,
            call,
            f"There is no tool “{shorten(call.name, 80)}”.{suggestion(call.name, offered)} {valid}",
        )
    if miss := _miss(team, frame, call, offer):
        told = f"Not run: {miss}. The parameters are: {to_json(offer.definition.parameters)}"
        return _error(frame, call, told, miss=offer.action in ("single_turn", "task", "finish"))
    if WAVES[offer.action] == CONTROL and (first := _accepted_control(frame)):
        return _error(frame, call, f"Ignored: your earlier call to {first.name} takes effect.")
    if offer.action == "exit" and not _nearest_loop(frame):
        return _error(frame, call, "You are not inside a loop.")
    return None


def _miss(team: Team, frame: Frame, call: Call, offer: Offer) -> str | None:
    if isinstance(call.parsed, ValueError):
        return f"the arguments are not a valid JSON object ({call.parsed})"
    also = result_schemas(team, frame)[1:] if offer.action == "finish" else []
    return conform([offer.definition.parameters, *also], _arguments(call, offer))[1]


def _advance(team: Team, state: State, frame: Frame, call: Call, offer: Offer) -> Event:
    arguments = _arguments(call, offer)
    if event := approvals.decide(team, state, frame, call, offer, arguments):
        return event
    match offer.action:
        case "tool":
            return events.ToolStarted(frame=frame.id, call=call.id, tool=call.name, arguments=arguments)
        case "single_turn" | "task" as mode:
            delegate = team.agent(call.name)
            return events.FrameStarted(
                frame=len(state.frames) + 1,
                agent=delegate.name,
                kind=delegate.kind,
                via="call",
                mode=mode,
                parent=frame.id,
                call=call.id,
                input=arguments if delegate.input_schema else arguments["request"],
            )
        case "transfer" if state.turn.transfers >= (limit := team.spec.limits.transfers):
            return events.LimitReached(
                reason=f"The agents kept passing the turn on: its limit is {limit} transfers."
            )
    return events.CallFinished(frame=frame.id, call=call.id, result={"ok": True})


def _arguments(call: Call, offer: Offer) -> dict[str, Any]:
    if call.edited_arguments is not None:
        return call.edited_arguments
    decoded: dict[str, Any] = schemas.decode_strings(offer.definition.parameters, call.arguments)
    return decoded


def _accepted_control(frame: Frame) -> Call | None:
    controls = (call for call in frame.calls if call.name in (TRANSFER, FINISH_TASK, EXIT_LOOP))
    return next((call for call in controls if call.finished and call.error is None), None)


def _nearest_loop(frame: Frame) -> Frame | None:
    return next((caller for caller in frame.lineage() if caller.kind == "loop"), None)


def _error(frame: Frame, call: Call, error: str, miss: bool = False) -> Event:
    return events.CallFinished(frame=frame.id, call=call.id, error=error, miss=miss)
