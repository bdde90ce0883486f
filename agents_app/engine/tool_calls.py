"""The calls of one reply: checked, approved and run in waves."""

from dataclasses import replace
from typing import Any

from agents_app.engine import toolset
from agents_app.engine.agents import endings
from agents_app.engine.issues import suggestion
from agents_app.engine.log import events
from agents_app.engine.log.content import Call
from agents_app.engine.log.events import Event, Refuser
from agents_app.engine.log.state import Frame, State
from agents_app.engine.output_schemas import for_result, validate
from agents_app.engine.policy import approvals, delegation_rules, guards, hooks, permissions
from agents_app.engine.skills import calls as skill_calls
from agents_app.engine.skills import jobs
from agents_app.engine.team import schemas
from agents_app.engine.team.resolved import Action, AvailableTool, Team, without
from agents_app.engine.team.spec import DISPATCH, EXIT_LOOP, FINISH_TASK, TRANSFER, HookPoint
from agents_app.engine.text import shorten, to_json
from agents_app.engine.toolset import for_frame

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
    offered = for_frame(team, frame)
    waves = {call: wave_of(call, offered) for call in unfinished}
    wave = min(waves.values())
    due = [call for call in unfinished if waves[call] == wave]
    ready = (call for call in (due if wave == AT_ONCE else due[:1]) if not call.busy)
    return next(filter(None, (step(team, state, frame, call, offered) for call in ready)), None)


def step(
    team: Team, state: State, frame: Frame, call: Call, offered: dict[str, AvailableTool]
) -> Event | None:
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


def _check_and_start(
    team: Team, state: State, frame: Frame, call: Call, offered: dict[str, AvailableTool]
) -> Event:
    """Every check is made again after each hook and approval."""
    offered = skill_calls.with_current_phase(team, frame, call, offered)
    if refusal := check_call(team, state, frame, call, offered):
        return refusal
    offer = toolset.find_target(call, offered)
    assert offer
    agent, given = team.agent(frame.agent), toolset.effective_arguments(call, offer)
    if offer.action == "ask":
        return _question(team, frame, call, given["question"])
    if wave_of(call, offered) == CONTROL:
        waiting = approvals.check_approval(team, state, frame, call, offer, given)
        return waiting or _accept(team, state, frame, call, offer)
    point: HookPoint = "delegation_start" if offer.is_delegation else "before_tool"
    if called := hooks.due(agent, frame, point, call, name=offer.name, arguments=given):
        return called
    watching = team.spec.guards_of(frame.agent, "tool")
    if guard := guards.on_call(watching, "block", offer.name, given):
        return refuse(frame, call, guards.refusal(guard), by="guard")
    arguments = guards.redacted_arguments(watching, offer.name, given)
    redacted = arguments != given
    if redacted and (refusal := once_redacted(team, frame, call, offer, arguments)):
        return refusal
    asker = guards.on_call(watching, "confirm", offer.name, given)
    if waiting := approvals.check_approval(team, state, frame, call, offer, arguments, asker):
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


def wave_of(call: Call, offered: dict[str, AvailableTool]) -> int:
    return WAVES[offer.action] if (offer := toolset.find_target(call, offered)) else AT_ONCE


def take_control(team: Team, state: State, frame: Frame) -> Event | None:
    """Carry out the reply's transfer, finish_task, exit_loop or ask_user, once every call has its result."""
    call = accepted_control(frame)
    if call is None:
        questions = dict.fromkeys(each.question for each in frame.calls if each.question)
        return events.QuestionAsked(frame=frame.id, text="\n\n".join(questions)) if questions else None
    if call.name == EXIT_LOOP:
        loop = nearest_loop(frame)
        assert loop
        return events.LoopExited(frame=frame.id, loop=loop.id)
    arguments = toolset.effective_arguments(call, for_frame(team, frame)[call.name])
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


def _accept(team: Team, state: State, frame: Frame, call: Call, offer: AvailableTool) -> Event:
    if offer.action == "transfer" and state.turn.transfers >= (limit := team.spec.limits.transfers):
        return events.LimitReached(
            reason=f"The agents kept passing the turn on: its limit is {limit} transfers."
        )
    return events.CallFinished(frame=frame.id, call=call.id, result={"ok": True})


def _question(team: Team, frame: Frame, call: Call, text: str) -> Event:
    """The person reads a question as they would a reply, so the hook that checks replies checks it too."""
    if called := hooks.due(team.agent(frame.agent), frame, "after_model", call, arguments={"question": text}):
        return called
    if (changed := call.hook_results.value("after_model")) is not None:
        watching = team.spec.guards_of(frame.agent, "output")
        if guards.bars(watching, changed):
            return refuse(frame, call, guards.BLOCKED["output"], by="guard")
        text = guards.redacted(watching, changed)
    if not text.strip():
        return refuse(frame, call, "Not asked: the question is empty.")
    return events.CallFinished(frame=frame.id, call=call.id, result=ASKED, question=text)


def _delegation(
    team: Team, state: State, frame: Frame, call: Call, offer: AvailableTool, arguments: dict[str, Any]
) -> events.FrameStarted:
    max_steps = (call.hook_results.value("delegation_start") or {}).get("max_steps")
    return events.FrameStarted(
        frame=state.next_frame_id,
        agent=offer.name,
        kind=team.agent(offer.name).kind,
        via="call",
        mode="task" if offer.action == "task" else "single_turn",
        parent=frame.id,
        call=call.id,
        input=arguments if offer.is_structured else arguments["request"],
        options=delegation_rules.terms(team.agent(frame.agent), frame, offer.name, max_steps),
    )


CONTROLS = (TRANSFER, FINISH_TASK, EXIT_LOOP)


def check_call(
    team: Team, state: State, frame: Frame, call: Call, offered: dict[str, AvailableTool]
) -> Event | None:
    assert frame.round
    if frame.round.reply.truncated:
        cure = "Call again, with fewer calls or shorter arguments."
        return refuse(frame, call, f"Not run: your reply was cut at the length limit. {cure}")
    if (offer := toolset.find_target(call, offered)) is None:
        return _not_offered(team, frame, call, offered)
    if reason := permissions.refusal(team, state, offer):
        return refuse(frame, call, reason, by="limit")
    if returned := call.hook_results.failure:
        return refuse(frame, call, f"Not run: {returned.error}", by="hook")
    if reason := _against_skills(team, frame, call, offer):
        return refuse(frame, call, reason, by="skill", miss=offer.action == "finish")
    if miss := _miss(team, frame, call, offer, offered[call.name]):
        counts = offer.is_delegation or offer.action in ("finish", "phase")
        return refuse(frame, call, f"Not run: {miss}", miss=counts)
    if (call.name in CONTROLS or offer.action == "ask") and (first := accepted_control(frame)):
        return refuse(frame, call, f"Ignored: your earlier call to {first.name} takes effect.")
    if offer.action == "exit" and not nearest_loop(frame):
        return refuse(frame, call, "You are not inside a loop.")
    if reason := delegation_rules.refusal(team.agent(frame.agent), state, frame, offer):
        return refuse(frame, call, reason, by="policy", miss=call.name in CONTROLS)
    return None


def once_redacted(
    team: Team, frame: Frame, call: Call, offer: AvailableTool, arguments: dict[str, Any]
) -> Event | None:
    """A guard has changed arguments that were valid, and they may not be any more."""
    if miss := schemas.validation_error(offer.definition.parameters, arguments):
        return refuse(frame, call, f"Not run: once a guard had redacted it, {miss}.", by="guard")
    if fault := skill_calls.check_call(team, frame, offer.name, arguments):
        return refuse(frame, call, f"Not run: a guard had redacted it. {fault}", by="guard")
    return None


def accepted_control(frame: Frame) -> Call | None:
    return next((c for c in frame.calls if c.name in CONTROLS and c.finished and c.error is None), None)


def nearest_loop(frame: Frame) -> Frame | None:
    return next((caller for caller in frame.lineage() if caller.kind == "loop"), None)


def refuse(frame: Frame, call: Call, text: str, by: Refuser | None = None, miss: bool = False) -> Event:
    return events.CallFinished(frame=frame.id, call=call.id, error=text, is_invalid=miss, refused_by=by)


def _not_offered(team: Team, frame: Frame, call: Call, offered: dict[str, AvailableTool]) -> Event:
    name = toolset.called_name(call)
    if team.agent(frame.agent).delegation.rule(name).deny:
        return refuse(frame, call, f"Denied: you may not delegate to {name}.", by="policy")
    usable = without(offered, jobs.locked(team, frame))
    if call.name in usable:
        names = usable[call.name].delegates
        unknown = f"There is no agent “{shorten(name, 80)}”.{suggestion(name, names)}"
        broken = isinstance(call.parsed, ValueError) and f"Not run: {_broken_json(call)}."
        return refuse(frame, call, f"{broken or unknown} The agents are: {', '.join(names)}.")
    valid = f"Your tools are: {', '.join(usable)}." if usable else "You have no tools."
    return refuse(
        frame, call, f"There is no tool “{shorten(call.name, 80)}”.{suggestion(call.name, usable)} {valid}"
    )


def _against_skills(team: Team, frame: Frame, call: Call, offer: AvailableTool) -> str | None:
    """Why the agent's skills do not allow a call. What is merely malformed is left to its parameters."""
    if isinstance(call.parsed, ValueError):
        return None
    arguments = toolset.effective_arguments(call, offer)
    if offer.action == "finish":
        is_plain = arguments.keys() == {"result"}
        return jobs.check_answer(team, frame, arguments["result"] if is_plain else arguments)
    locked = jobs.locked(team, frame)
    # A phase may lock one delegate, or the dispatcher and all behind it.
    lock = locked.get(offer.name) or locked.get(call.name)
    return lock or skill_calls.check_call(team, frame, offer.name, arguments)


def _miss(team: Team, frame: Frame, call: Call, offer: AvailableTool, called: AvailableTool) -> str | None:
    def with_parameters(miss: str, of: AvailableTool) -> str:
        whose = f"The task of {of.name} is JSON that fits" if of is not called else "The parameters are"
        return f"{miss}. {whose}: {to_json(of.definition.parameters)}"

    if isinstance(call.parsed, ValueError):
        return with_parameters(_broken_json(call), called)
    if call.name == DISPATCH and not offer.is_structured and not isinstance(call.arguments.get("task"), str):
        return with_parameters("`task` must be a string", called)
    also = for_result(team, frame)[1:] if offer.action == "finish" else []
    miss = validate([offer.definition.parameters, *also], toolset.effective_arguments(call, offer))[1]
    return miss and with_parameters(miss, offer)


def _broken_json(call: Call) -> str:
    return f"the arguments are not a valid JSON object ({call.parsed})"
