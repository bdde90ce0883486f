"""The calls of one reply: checked, approved and run in waves."""

from dataclasses import replace
from typing import Any

from agents_app.engine import events, intents
from agents_app.engine.decisions import approvals, endings, refusals
from agents_app.engine.events import Event
from agents_app.engine.expectations import offers
from agents_app.engine.skills import calls as skill_calls
from agents_app.engine.spec import EXIT_LOOP, FINISH_TASK, HookPoint
from agents_app.engine.state import Frame, State
from agents_app.engine.supervision import guards, hooks, policy
from agents_app.engine.team import Action, Offer, Team
from agents_app.engine.threads import Call

AT_ONCE, IN_TURN, CONTROL, QUESTIONS = range(4)
WAVES: dict[Action, int] = {
    "tool": AT_ONCE,
    "single_turn": AT_ONCE,
    "load": AT_ONCE,
    "task": IN_TURN,
    "phase": IN_TURN,  # after the reply's tools, which therefore cannot slip into the next phase
    "transfer": CONTROL,
    "finish": CONTROL,
    "exit": CONTROL,
    "ask": QUESTIONS,  # last, because an agent that hands over control cannot wait for an answer
}
ASKED = "The person was asked. Their answer is the next message."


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
    ready = (call for call in (due if wave == AT_ONCE else due[:1]) if not call.busy)
    return next(filter(None, (step(team, state, frame, call, offered) for call in ready)), None)


def step(team: Team, state: State, frame: Frame, call: Call, offered: dict[str, Offer]) -> Event | None:
    """What is next for one call that is due, or None while it must wait for other tools to finish."""
    is_tool = call.name in offered and offered[call.name].action == "tool"
    if is_tool and _must_wait(team, state, frame, call):
        return None
    return _check_and_start(team, state, frame, call, offered)


def _must_wait(team: Team, state: State, frame: Frame, call: Call) -> bool:
    """Each tool gets a copy of the state, so of two that wrote one key side by side, one would lose."""
    running = [work.event for work in state.in_flight.values() if isinstance(work.event, events.ToolStarted)]
    if len(running) >= team.max_tools_at_once:
        return True
    if call.name not in team.state_tools:
        return False
    earlier = (each for each in frame.calls[: frame.calls.index(call)] if not (each.busy or each.finished))
    return any(started.uses_state for started in running) or any(c.name in team.state_tools for c in earlier)


def _check_and_start(team: Team, state: State, frame: Frame, call: Call, offered: dict[str, Offer]) -> Event:
    """Every check is made again after each hook and approval."""
    offered = skill_calls.narrowed(team, frame, call, offered)
    if refusal := refusals.decide(team, state, frame, call, offered):
        return refusal
    offer = intents.target(call, offered)
    assert offer
    agent, given = team.agent(frame.agent), intents.arguments(call, offer)
    if offer.action == "ask":
        return _question(team, frame, call, given["question"])
    if wave_of(call, offered) == CONTROL:
        waiting = approvals.decide(team, state, frame, call, offer, given)
        return waiting or _accept(team, state, frame, call, offer)
    point: HookPoint = "delegation_start" if offer.is_delegation else "before_tool"
    if called := hooks.due(agent, frame, point, call, name=offer.name, arguments=given):
        return called
    watching = team.spec.guards_of(frame.agent, "tool")
    if guard := guards.on_call(watching, "block", offer.name, given):
        return refusals.error(frame, call, guards.refusal(guard), by="guard")
    arguments = guards.redacted_arguments(watching, offer.name, given)
    redacted = arguments != given
    if redacted and (refusal := refusals.once_redacted(team, frame, call, offer, arguments)):
        return refusal
    asker = guards.on_call(watching, "confirm", offer.name, given)
    if waiting := approvals.decide(team, state, frame, call, offer, arguments, asker):
        return waiting
    if offer.action in ("load", "phase"):
        return skill_calls.perform(team, frame, call, arguments)
    if offer.is_delegation:
        filtering = hooks.due(agent, frame, "message_filter", call, name=offer.name, arguments=arguments)
        return filtering or replace(
            _delegation(team, state, frame, call, offer, arguments), redacted=redacted
        )
    return events.ToolStarted(
        frame=frame.id,
        call=call.id,
        tool=call.name,
        arguments=arguments,
        redacted=redacted,
        reviewed=bool(agent.hooks.after_tool),
        uses_state=call.name in team.state_tools,
    )


def wave_of(call: Call, offered: dict[str, Offer]) -> int:
    return WAVES[offer.action] if (offer := intents.target(call, offered)) else AT_ONCE


def take_control(team: Team, state: State, frame: Frame) -> Event | None:
    """Carry out the reply's transfer, finish_task, exit_loop or ask_user, once every call has its result."""
    call = refusals.accepted_control(frame)
    if call is None:
        questions = dict.fromkeys(each.question for each in frame.calls if each.question)
        return events.QuestionAsked(frame=frame.id, text="\n\n".join(questions)) if questions else None
    if call.name == EXIT_LOOP:
        loop = refusals.nearest_loop(frame)
        assert loop
        return events.LoopExited(frame=frame.id, loop=loop.id)
    arguments = intents.arguments(call, offers(team, frame)[call.name])
    if call.name == FINISH_TASK:
        return endings.done(team, frame, arguments)
    target = team.agent(arguments["agent_name"])
    holds = all(caller.via in ("message", "transfer") for caller in frame.lineage())
    return events.FrameStarted(
        frame=state.next_frame_id,
        agent=target.name,
        kind=target.kind,
        via="transfer",
        parent=frame.id,
        becomes_holder=holds and target.kind == "llm" and not target.disallow_transfer_to_parent,
    )


def _accept(team: Team, state: State, frame: Frame, call: Call, offer: Offer) -> Event:
    if offer.action == "transfer" and state.turn.transfers >= (limit := team.spec.limits.transfers):
        return events.LimitReached(
            reason=f"The agents kept passing the turn on: its limit is {limit} transfers."
        )
    return events.CallFinished(frame=frame.id, call=call.id, result={"ok": True})


def _question(team: Team, frame: Frame, call: Call, text: str) -> Event:
    """The person reads a question as they would a reply, so the hook that checks replies checks it too."""
    if called := hooks.due(team.agent(frame.agent), frame, "after_model", call, arguments={"question": text}):
        return called
    if (changed := hooks.value(call, "after_model")) is not None:
        watching = team.spec.guards_of(frame.agent, "output")
        if guards.bars(watching, changed):
            return refusals.error(frame, call, guards.BLOCKED["output"], by="guard")
        text = guards.redacted(watching, changed)
    if not text.strip():
        return refusals.error(frame, call, "Not asked: the question is empty.")
    return events.CallFinished(frame=frame.id, call=call.id, result=ASKED, question=text)


def _delegation(
    team: Team, state: State, frame: Frame, call: Call, offer: Offer, arguments: dict[str, Any]
) -> events.FrameStarted:
    max_steps = (hooks.value(call, "delegation_start") or {}).get("max_steps")
    return events.FrameStarted(
        frame=state.next_frame_id,
        agent=offer.name,
        kind=team.agent(offer.name).kind,
        via="call",
        mode="task" if offer.action == "task" else "single_turn",
        parent=frame.id,
        call=call.id,
        input=arguments if offer.is_structured else arguments["request"],
        terms=policy.terms(team.agent(frame.agent), frame, offer.name, max_steps),
    )
