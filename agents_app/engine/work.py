"""Work in flight as an effect to perform, and what came of it as an event."""

import json
from collections.abc import Iterator
from copy import deepcopy

from agents_app.engine import events, history
from agents_app.engine.decisions.calls import new_id
from agents_app.engine.effects import (
    Effect,
    ModelFailure,
    ModelReply,
    ModelRequest,
    Outcome,
    RawCall,
    ToolDefinition,
    ToolRequest,
    ToolResult,
)
from agents_app.engine.events import Event, ToolStarted
from agents_app.engine.expectations import conform, result_schemas
from agents_app.engine.spec import TeamSpec
from agents_app.engine.state import Frame, State, Work
from agents_app.engine.team import Team
from agents_app.engine.text import clean, clean_text


def effect(spec: TeamSpec, state: State, work: Work) -> Effect:
    """Built from the log alone, so folding up to a model call shows exactly what it was sent."""
    started, frame = work.event, work.frame
    if isinstance(started, ToolStarted):
        # Copies, because a tool may change what it is given and only the log may change the state.
        return ToolRequest(frame.agent, started.tool, deepcopy(started.arguments), deepcopy(state.values))
    return ModelRequest(
        agent=frame.agent,
        model=started.model,
        system=state.texts[started.system],
        messages=history.messages(
            spec.agents_by_name[frame.agent], frame, work.history_length, started.warning
        ),
        tools=tuple(ToolDefinition(**tool) for tool in json.loads(state.texts[started.tools])),
        delay=started.delay,
    )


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
    if isinstance(outcome, ModelReply):
        if outcome.calls or clean_text(outcome.text).strip():
            return _reply(team, state, frame, outcome)
        why = (
            "It reached its length limit before it answered." if outcome.truncated else "Its reply was empty."
        )
        outcome = ModelFailure("transient", why, usage=outcome.usage)
    return events.ModelFailed(
        frame=frame.id,
        kind=outcome.kind,
        reason=clean_text(outcome.reason),
        retry_after=outcome.retry_after,
        usage=outcome.usage,
    )


def reported_by(state: State, event: Event) -> Work | None:
    """The work in flight that `event` is the outcome of. Ask before applying it."""
    for work in state.in_flight.values():
        if isinstance(work.event, ToolStarted):
            if isinstance(event, events.CallFinished) and event.call == work.event.call:
                return work
        elif isinstance(event, events.ModelReplied | events.ModelFailed) and event.frame == work.frame.id:
            return work
    return None


def outcome_of(event: events.ModelReplied | events.CallFinished) -> Outcome:
    """The reverse of `report`, for giving a recorded outcome to another run."""
    if isinstance(event, events.CallFinished):
        return ToolResult(event.result, event.error, event.changes)
    calls = tuple(RawCall(call.provider_id, call.name, call.arguments, call.private) for call in event.calls)
    return ModelReply(
        event.text, calls, event.reasoning, event.provider, event.private, event.truncated, event.usage
    )


def speaks(state: State, frame: Frame) -> bool:
    return frame.mode == "task" or frame.thread is state.conversation


def _reply(team: Team, state: State, frame: Frame, reply: ModelReply) -> Event:
    text = clean_text(reply.text)
    text = text if text.strip() else ""
    is_answer = not reply.calls and frame.mode != "task"
    miss = conform(result_schemas(team, frame), text)[1] if is_answer else None
    return events.ModelReplied(
        frame=frame.id,
        text=text,
        calls=tuple(_identified(state, reply.calls)),
        spoken=bool(text) and not miss and speaks(state, frame),
        miss=miss,
        truncated=reply.truncated,
        reasoning=clean_text(reply.reasoning),
        provider=reply.provider,
        private=clean(reply.private),
        usage=reply.usage,
    )


def _identified(state: State, calls: tuple[RawCall, ...]) -> Iterator[events.LoggedCall]:
    seen: set[str] = set()
    for offset, call in enumerate(calls):
        provider_id = clean_text(call.id)
        yield events.LoggedCall(
            id=new_id(state, offset),
            provider_id="" if provider_id in seen or provider_id in state.provider_ids else provider_id,
            name=clean_text(call.name),
            arguments=clean_text(call.arguments),
            private=clean(call.private),
        )
        seen.add(provider_id)
