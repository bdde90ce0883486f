"""The tool calls of one reply: each is checked, passed through hooks, guards and approval, and then started.

A call that must not run gets an error as its result, which tells the model what would be valid.
"""

from dataclasses import replace
from typing import Any

from agents_app.engine import binding, output_schemas, prompts, toolset
from agents_app.engine.agents import endings
from agents_app.engine.files import references, texts
from agents_app.engine.issues import suggestion
from agents_app.engine.log import events
from agents_app.engine.log.content import Call
from agents_app.engine.log.events import Event, Refuser
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import (
    approvals,
    delegation_rules,
    guards,
    hooks,
    input_guards,
    limits,
    permissions,
)
from agents_app.engine.skills import calls as skill_calls
from agents_app.engine.skills import jobs
from agents_app.engine.team import schemas
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import DISPATCH, EXIT_LOOP, FILES_ARGUMENT, FINISH_TASK, TRANSFER, HookPoint
from agents_app.engine.text import shorten, to_json
from agents_app.engine.toolset import Action, AvailableTool, Toolset

# A reply's calls run in these batches, in this order. Only the calls of the first batch run side by side.
PARALLEL, SEQUENTIAL, CONTROL, QUESTIONS = range(4)
BATCHES: dict[Action, int] = {
    "tool": PARALLEL,
    "single_turn": PARALLEL,
    "load": PARALLEL,
    "task": SEQUENTIAL,
    "phase": SEQUENTIAL,  # after the reply's tools, so that they cannot run in the next phase
    "transfer": CONTROL,
    "finish": CONTROL,
    "exit": CONTROL,
    "ask": QUESTIONS,  # last, because an agent that hands over control cannot wait for an answer
}
CONTROL_TOOLS = (TRANSFER, FINISH_TASK, EXIT_LOOP)
ASKED = "The person was asked. Their answer is the next message."


def new_call_id(state: State, offset: int = 0) -> str:
    return f"c{state.call_count + offset + 1:08}"


def batch_of(call: Call, tools: Toolset) -> int:
    return BATCHES[tool.action] if (tool := toolset.find_target(call, tools)) else PARALLEL


def decide(team: Team, state: State, frame: Frame) -> Event | None:
    """The next event for any call of the frame's latest reply, or None while they all wait."""
    unfinished = [call for call in frame.calls if not call.finished]
    if all(call.busy for call in unfinished):
        return None
    tools = toolset.for_frame(team, frame)
    batches = {call: batch_of(call, tools) for call in unfinished}
    batch = min(batches.values())
    due = [call for call in unfinished if batches[call] == batch]
    ready = (call for call in (due if batch == PARALLEL else due[:1]) if not call.busy)
    return next(filter(None, (decide_call(team, state, frame, call, tools) for call in ready)), None)


def decide_call(team: Team, state: State, frame: Frame, call: Call, tools: Toolset) -> Event | None:
    """The next event for one call, or None while it waits for other tools to finish.

    This runs again after each hook and approval, so whatever they change is checked again too.
    """
    tools = skill_calls.narrowed(team, frame, call, tools)
    is_tool = call.name in tools and tools[call.name].action == "tool"
    if is_tool and _must_wait(team, state, frame, call):
        return None
    if refusal := _check_call(team, state, frame, call, tools):
        return refusal
    tool = toolset.find_target(call, tools)
    assert tool
    arguments = toolset.effective_arguments(call, tool)
    if tool.action == "ask":
        return _ask_user(team, frame, call, arguments["question"])
    if BATCHES[tool.action] == CONTROL:
        return (
            approvals.check_call(team, state, frame, call, tool, arguments)
            or (limits.check_transfers(team, frame, call) if tool.action == "transfer" else None)
            or events.CallFinished(frame=frame.id, call=call.id, result={"ok": True})
        )
    try:
        bound = _bound_arguments(team, state, frame, call, tool)
    except binding.CannotBind as error:
        return _refuse(frame, call, f"Not run: {error}.")
    return _start(team, state, frame, call, tool, arguments | bound, tuple(bound))


def take_control(team: Team, state: State, frame: Frame) -> Event | None:
    """Carry out the reply's transfer, finish_task, exit_loop or ask_user, once every call has its result."""
    call = _accepted_control(frame)
    if call is None:
        questions = dict.fromkeys(each.question for each in frame.calls if each.question)
        return events.QuestionAsked(frame=frame.id, text="\n\n".join(questions)) if questions else None
    if call.name == EXIT_LOOP:
        loop = _nearest_loop(frame)
        assert loop
        return events.LoopExited(frame=frame.id, loop=loop.id)
    arguments = toolset.effective_arguments(call, toolset.for_frame(team, frame)[call.name])
    if call.name == FINISH_TASK:
        return endings.done(team, frame, arguments)
    target = team.agent(arguments["agent_name"])
    is_holder = all(caller.via in ("message", "transfer") for caller in frame.lineage())
    return events.FrameStarted(
        frame=state.next_frame_id,
        agent=target.name,
        kind=target.kind,
        via="transfer",
        parent=frame.id,
        becomes_holder=is_holder and target.kind == "llm" and not target.disallow_transfer_to_parent,
    )


# Starting a call


def _must_wait(team: Team, state: State, frame: Frame, call: Call) -> bool:
    running = [work.event for work in state.in_flight.values() if isinstance(work.event, events.ToolStarted)]
    if len(running) >= team.max_tools_at_once:
        return True
    # Each tool gets a copy of the state, so of two that wrote one key side by side, one write would be lost.
    if call.name not in team.state_tools:
        return False
    earlier = (each for each in frame.calls[: frame.calls.index(call)] if not (each.busy or each.finished))
    return any(started.uses_state for started in running) or any(c.name in team.state_tools for c in earlier)


def _bound_arguments(
    team: Team, state: State, frame: Frame, call: Call, tool: AvailableTool
) -> dict[str, Any]:
    if not tool.reserved:
        return {}
    return binding.fill(team.tools[tool.name], prompts.variables(team.spec, state, frame), call.bound)


def _start(
    team: Team,
    state: State,
    frame: Frame,
    call: Call,
    tool: AvailableTool,
    given: dict[str, Any],
    bound: tuple[str, ...],
) -> Event:
    """Pass a valid call through its hook, the tool guards and approval, and then start it.

    `bound` names the bound arguments among `given`.
    """
    agent = team.agent(frame.agent)
    point: HookPoint = "delegation_start" if tool.is_delegation else "before_tool"
    if hook_call := hooks.next_call(agent, frame, point, call, name=tool.name, arguments=given):
        return hook_call
    active = team.spec.guards_of(frame.agent, "tool")
    names = given.get(FILES_ARGUMENT) or [] if tool.takes_files else []
    own = input_guards.usable_files(team.spec, state, frame) if names else {}
    if (missing := next((name for name in names if not references.find(own, name)), None)) is not None:
        return _refuse(frame, call, f"Not run: {texts.no_such_file(own, missing)}")
    files = {file.name: file for name in names if (file := references.find(own, name))}
    if guard := guards.first_match_in_call(active, "block", tool.name, given, files.values()):
        return _refuse(frame, call, guards.refusal(guard), by="guard")
    arguments = guards.redacted_arguments(active, tool.name, given)
    redacted = arguments != given
    if redacted and (error := _check_redacted(team, frame, tool, given, arguments, bound)):
        return _refuse(frame, call, error, by="guard")
    guard = guards.first_match_in_call(active, "confirm", tool.name, given, files.values())
    if event := approvals.check_call(team, state, frame, call, tool, arguments, guard, bound):
        return event
    if tool.action in ("load", "phase"):
        return skill_calls.perform(team, frame, call, arguments)
    if tool.is_delegation:
        hook_call = hooks.next_call(agent, frame, "message_filter", call, name=tool.name, arguments=arguments)
        started = _delegate(team, state, frame, call, tool, arguments)
        hashes = tuple(file.hash for file in files.values())
        return hook_call or replace(started, redacted=redacted, handed=tuple(files), handed_hashes=hashes)
    return events.ToolStarted(
        frame=frame.id,
        call=call.id,
        tool=call.name,
        arguments=arguments,
        bound=bound,
        redacted=redacted,
        reviewed=bool(agent.hooks.after_tool),
        uses_state=call.name in team.state_tools,
    )


def _delegate(
    team: Team, state: State, frame: Frame, call: Call, tool: AvailableTool, arguments: dict[str, Any]
) -> events.FrameStarted:
    max_steps = (call.hook_results.value("delegation_start") or {}).get("max_steps")
    if tool.takes_files:
        arguments = {name: value for name, value in arguments.items() if name != FILES_ARGUMENT}
    return events.FrameStarted(
        frame=state.next_frame_id,
        agent=tool.name,
        kind=team.agent(tool.name).kind,
        via="call",
        mode="task" if tool.action == "task" else "single_turn",
        parent=frame.id,
        call=call.id,
        input=arguments if tool.is_structured else arguments["request"],
        options=delegation_rules.options(team.agent(frame.agent), frame, tool.name, max_steps),
    )


def _ask_user(team: Team, frame: Frame, call: Call, text: str) -> Event:
    """The user reads a question as they would a reply, so the hook that checks replies checks it too."""
    agent = team.agent(frame.agent)
    if hook_call := hooks.next_call(agent, frame, "after_model", call, arguments={"question": text}):
        return hook_call
    if (changed := call.hook_results.value("after_model")) is not None:
        active = team.spec.guards_of(frame.agent, "output")
        if guards.withholds(active, changed):
            return _refuse(frame, call, guards.BLOCKED["output"], by="guard")
        text = guards.redacted(active, changed)
    if not text.strip():
        return _refuse(frame, call, "Not asked: the question is empty.")
    return events.CallFinished(frame=frame.id, call=call.id, result=ASKED, question=text)


# Refusing a call


def _check_call(team: Team, state: State, frame: Frame, call: Call, tools: Toolset) -> Event | None:
    """The error result for a call that must not run, or None."""
    assert frame.round
    if frame.round.reply.truncated:
        advice = "Call again, with fewer calls or shorter arguments."
        return _refuse(frame, call, f"Not run: your reply was cut at the length limit. {advice}")
    if (tool := toolset.find_target(call, tools)) is None:
        return _refuse_unknown(team, frame, call, tools)
    if error := permissions.check_call(team, state, tool):
        return _refuse(frame, call, error, by="limit")
    if returned := call.hook_results.failure:
        return _refuse(frame, call, f"Not run: {returned.error}", by="hook")
    if error := _check_skills(team, frame, call, tool):
        return _refuse(frame, call, error, by="skill", is_invalid=tool.action == "finish")
    if error := _check_arguments(team, frame, call, tool, tools[call.name]):
        is_invalid = tool.is_delegation or tool.action in ("finish", "phase")
        return _refuse(frame, call, f"Not run: {error}", is_invalid=is_invalid)
    if (call.name in CONTROL_TOOLS or tool.action == "ask") and (first := _accepted_control(frame)):
        return _refuse(frame, call, f"Ignored: your earlier call to {first.name} takes effect.")
    if tool.action == "exit" and not _nearest_loop(frame):
        return _refuse(frame, call, "You are not inside a loop.")
    if error := delegation_rules.check_call(team.agent(frame.agent), frame, tool):
        return _refuse(frame, call, error, by="policy", is_invalid=call.name in CONTROL_TOOLS)
    return None


def _refuse(
    frame: Frame, call: Call, error: str, by: Refuser | None = None, is_invalid: bool = False
) -> Event:
    return events.CallFinished(
        frame=frame.id, call=call.id, error=error, error_code="failed", is_invalid=is_invalid, refused_by=by
    )


def _refuse_unknown(team: Team, frame: Frame, call: Call, tools: Toolset) -> Event:
    name = call.target
    if team.agent(frame.agent).delegation.rule(name).deny:
        return _refuse(frame, call, f"Denied: you may not delegate to {name}.", by="policy")
    usable = toolset.without(tools, jobs.locked(team, frame))
    if call.name in usable:  # The call is to the dispatcher, and names no delegate.
        names = usable[call.name].delegates
        unknown = f"There is no agent “{shorten(name, 80)}”.{suggestion(name, names)}"
        broken = isinstance(call.parsed, ValueError) and f"Not run: {_json_error(call)}."
        return _refuse(frame, call, f"{broken or unknown} The agents are: {', '.join(names)}.")
    unknown = f"There is no tool “{shorten(call.name, 80)}”.{suggestion(call.name, usable)}"
    valid = f"Your tools are: {', '.join(usable)}." if usable else "You have no tools."
    return _refuse(frame, call, f"{unknown} {valid}")


def _check_skills(team: Team, frame: Frame, call: Call, tool: AvailableTool) -> str | None:
    """Why the agent's skills do not allow a call. Malformed arguments are left to `_check_arguments`."""
    if isinstance(call.parsed, ValueError):
        return None
    arguments = toolset.effective_arguments(call, tool)
    if tool.action == "finish":
        is_plain = arguments.keys() == {"result"}
        return jobs.check_answer(team, frame, arguments["result"] if is_plain else arguments)
    locked = jobs.locked(team, frame)
    # A phase may lock one delegate, or the dispatcher and every delegate behind it.
    lock = locked.get(tool.name) or locked.get(call.name)
    return lock or skill_calls.check_call(team, frame, tool.name, arguments)


def _check_arguments(
    team: Team, frame: Frame, call: Call, tool: AvailableTool, called: AvailableTool
) -> str | None:
    """`called` is the dispatcher if the call went through it, and otherwise the same as `tool`."""

    def with_parameters(error: str, of: AvailableTool) -> str:
        whose = f"The task of {of.name} is JSON that fits" if of is not called else "The parameters are"
        return f"{error}. {whose}: {to_json(of.definition.parameters)}"

    if isinstance(call.parsed, ValueError):
        return with_parameters(_json_error(call), called)
    if call.name == DISPATCH and not tool.is_structured and not isinstance(call.arguments.get("task"), str):
        return with_parameters("`task` must be a string", called)
    wanted_next = output_schemas.for_result(team, frame)[1:] if tool.action == "finish" else []
    arguments = toolset.effective_arguments(call, tool)
    _, error = output_schemas.validate([tool.definition.parameters, *wanted_next], arguments)
    return error and with_parameters(error, tool)


def _check_redacted(
    team: Team,
    frame: Frame,
    tool: AvailableTool,
    given: dict[str, Any],
    arguments: dict[str, Any],
    bound: tuple[str, ...],
) -> str | None:
    """A guard has changed arguments that were valid, so they may no longer be."""
    # Redacted ids all read alike, so every end user would share one.
    if changed := next((name for name in bound if arguments.get(name) != given[name]), None):
        return f"Not run: a guard would redact its bound argument “{changed}”."
    unbound = {name: value for name, value in arguments.items() if name not in bound}
    if error := schemas.validation_error(tool.definition.parameters, unbound):
        return f"Not run: once a guard had redacted it, {error}."
    if error := skill_calls.check_call(team, frame, tool.name, arguments):
        return f"Not run: a guard had redacted it. {error}"
    return None


def _json_error(call: Call) -> str:
    return f"the arguments are not a valid JSON object ({call.parsed})"


def _accepted_control(frame: Frame) -> Call | None:
    return next((c for c in frame.calls if c.name in CONTROL_TOOLS and c.finished and c.error is None), None)


def _nearest_loop(frame: Frame) -> Frame | None:
    return next((caller for caller in frame.lineage() if caller.kind == "loop"), None)
