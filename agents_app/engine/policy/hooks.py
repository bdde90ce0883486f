"""When an agent's hooks are called, and with what. Their results are logged, so a replay runs no hook."""

from copy import deepcopy
from typing import Any

from agents_app.engine import history
from agents_app.engine.effects import AssistantMessage, HookRequest, Message
from agents_app.engine.log import events
from agents_app.engine.log.content import Call, as_context
from agents_app.engine.log.events import Event, HookCalled, HookReturned
from agents_app.engine.log.state import Frame, State
from agents_app.engine.policy import delegation_rules
from agents_app.engine.team.spec import AgentSpec, HookPoint


def next_call(
    agent: AgentSpec, frame: Frame, point: HookPoint, call: Call | None = None, **subject: Any
) -> HookCalled | None:
    """The call to the agent's hook at `point`, unless it has no such hook or the hook has already run."""
    hook = getattr(agent.hooks, point)
    if not hook or point in (call or frame).hook_results:
        return None
    return HookCalled(frame=frame.id, hook=hook, point=point, call=call.id if call else None, **subject)


def before_model(agent: AgentSpec, frame: Frame) -> Event | None:
    if returned := frame.hook_results.failure:
        return failure_event(frame, returned)
    return next_call(agent, frame, "before_model")


def failure_event(frame: Frame, returned: HookReturned) -> Event:
    """A hook's refusal takes the place of the answer. An exception fails the step, so Retry is offered."""
    assert returned.error is not None
    if returned.refused:
        spoken = frame.shows_blocks
        return events.StepBlocked(frame=frame.id, by="hook", text=returned.error, spoken=spoken)
    return events.FrameEnded(frame=frame.id, ending="failed", error=returned.error)


def next_result_hook(agent: AgentSpec, frame: Frame) -> Event | None:
    """The next call to a hook that must see a tool's or a delegate's result before the model does."""
    for call in frame.calls:
        if call.finished and call.review and not call.busy:
            point, name = call.review
            hook = getattr(agent.hooks, point)
            if not hook:  # A fork has moved to a version of the team that lacks the hook.
                return HookReturned(frame=frame.id, hook="", point=point, call=call.id)
            return HookCalled(frame=frame.id, hook=hook, point=point, call=call.id, name=name)
    return None


def request(agent: AgentSpec, state: State, frame: Frame, called: HookCalled) -> HookRequest:
    given: dict[str, Any] = {"agent": frame.agent, "state": state.values_for(frame), "name": called.name}
    if called.call:
        call = frame.find_call(called.call)
        arguments = call.started_with if called.arguments is None else called.arguments
        given |= {"arguments": arguments, "result": call.result, "error": call.error}
    match called.point:
        case "before_model":
            given["messages"] = [_as_text(m) for m in history.messages(agent, frame, len(frame.thread.items))]
        case "after_model" if called.arguments:
            given["text"] = called.arguments["question"]
        case "after_model" if frame.round:
            given["text"] = frame.round.reply.text
        case "delegation_start":
            given["max_steps"] = agent.delegation.rule(called.name).max_steps
        case "message_filter":
            given["messages"] = [
                as_context(item) for _, item in delegation_rules.context_items(agent, frame, called.name)
            ]
    return HookRequest(called.hook, called.point, deepcopy(given), state.session_id, state.end_user)


def _as_text(message: Message) -> str:
    calls = message.calls if isinstance(message, AssistantMessage) else ()
    lines = (f"called {call.name}({call.arguments}) and got: {call.result}" for call in calls)
    return "\n".join(filter(None, [message.text, *lines]))
