"""Work in flight as an effect to perform, and what came of it as an event."""

import json
from copy import deepcopy

from agents_app.engine import events, history, replies
from agents_app.engine.effects import (
    Effect,
    HookResult,
    ModelReply,
    ModelRequest,
    Outcome,
    RawCall,
    RemoteReply,
    RemoteRequest,
    ToolDefinition,
    ToolRequest,
    ToolResult,
)
from agents_app.engine.events import Event, HookCalled, RemoteCalled, ToolStarted
from agents_app.engine.remote import reports
from agents_app.engine.spec import TeamSpec
from agents_app.engine.state import State, Work
from agents_app.engine.supervision import hooks, screening
from agents_app.engine.team import Team
from agents_app.engine.text import clean, clean_text

Answer = events.ModelReplied | events.CallFinished | events.HookReturned | events.RemoteReplied

_REPORTS: dict[type[Event], tuple[type[events.FrameEvent], ...]] = {
    events.ModelCalled: (events.ModelReplied, events.ModelFailed),
    ToolStarted: (events.CallFinished,),
    HookCalled: (events.HookReturned,),
    RemoteCalled: (events.RemoteReplied,),
}


def effect(spec: TeamSpec, state: State, work: Work) -> Effect:
    """Built from the log alone, so folding up to a model call shows exactly what it was sent."""
    started, frame = work.event, work.frame
    if isinstance(started, ToolStarted):
        # Copies, because a tool may change what it is given and only the log may change the state.
        return ToolRequest(frame.agent, started.tool, deepcopy(started.arguments), deepcopy(state.values))
    if isinstance(started, RemoteCalled):
        return RemoteRequest(
            frame.agent, started.text, started.instruction, started.handle, started.resumes, started.streams
        )
    agent = spec.agents_by_name[frame.agent]
    if isinstance(started, HookCalled):
        return hooks.request(agent, state, frame, started)
    request = ModelRequest(
        agent=frame.agent,
        model=started.model,
        system=state.texts[started.system],
        messages=history.messages(agent, frame, work.history_length, started, work.blocked_since),
        tools=tuple(ToolDefinition(**tool) for tool in json.loads(state.texts[started.tools])),
        delay=started.delay,
        streams=started.streams,
    )
    return screening.screen(spec, state, frame, request)


def report(team: Team, state: State, work: Work, outcome: Outcome) -> Event:
    frame = work.frame
    if isinstance(outcome, ToolResult):
        assert isinstance(work.event, ToolStarted)
        return events.CallFinished(
            frame=frame.id,
            call=work.event.call,
            result=clean(outcome.value),
            error=clean(outcome.error),
            changes=clean(outcome.changes),
        )
    if isinstance(outcome, HookResult):
        called = work.event
        assert isinstance(called, HookCalled)
        return events.HookReturned(
            frame=frame.id,
            hook=called.hook,
            point=called.point,
            call=called.call,
            value=clean(outcome.value),
            error=clean(outcome.error),
            refused=outcome.refused,
        )
    if isinstance(outcome, RemoteReply):
        return reports.judge(team, frame, outcome)
    if isinstance(outcome, ModelReply):
        return replies.judge(team, state, frame, outcome)
    return events.ModelFailed(
        frame=frame.id,
        kind=outcome.kind,
        reason=clean_text(outcome.reason),
        retry_after=outcome.retry_after,
        usage=outcome.usage,
        gave_up=outcome.gave_up,
    )


def reported_by(state: State, event: Event) -> Work | None:
    """The work in flight that `event` is the outcome of. Ask before applying it."""
    for work in state.in_flight.values():
        if isinstance(event, _REPORTS[type(work.event)]) and event.frame == work.frame.id:
            call = work.call
            if getattr(event, "call", None) == (call.id if call else None):
                return work
    return None


def outcome_of(event: Answer) -> Outcome:
    """The reverse of `report`, for giving a recorded outcome to another run."""
    if isinstance(event, events.CallFinished):
        return ToolResult(event.result, event.error, event.changes)
    if isinstance(event, events.HookReturned):
        return HookResult(event.value, event.error, event.refused)
    if isinstance(event, events.RemoteReplied):
        return reports.outcome_of(event)
    calls = tuple(RawCall(c.provider_id, c.name, c.arguments, c.private, c.is_doubtful) for c in event.calls)
    return ModelReply(
        event.text,
        calls,
        event.reasoning,
        event.provider,
        event.private,
        event.truncated,
        event.usage,
        event.guarded,
        was_accepted=True,
    )
