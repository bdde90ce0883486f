"""The agent loop, as three pure functions that the worker calls in turn.

`decide` gives the next event. If that event starts work, `build_effect` gives the request to perform, and
`outcome_event` turns the response into another event. Each decision is one event, so a log that is cut
anywhere can go on.
"""

import json
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

from agents_app.engine import effects, history, output_schemas, summaries
from agents_app.engine.agents import endings, for_each, kinds, llm, remote
from agents_app.engine.effects import Effect, Outcome
from agents_app.engine.files import pictures, sharing
from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import Frame, InFlight, State
from agents_app.engine.policy import approvals, guards, hooks, input_guards, limits, output_guards
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import clean, clean_text

# The events that store a response which another run can be given. See `outcome_of`.
Reply = events.ModelReplied | events.CallFinished | events.HookReturned | events.RemoteReplied


def decide(team: Team, state: State) -> Event | None:
    """The next event, or None while the session waits for work in flight or for the user."""
    if not state.in_turn:
        return start_turn(state)
    if state.turn.closing:
        return _unwind_turn(state)
    if state.turn.root is None:
        holder = team.agent(state.holder)
        return events.FrameStarted(
            frame=state.next_frame_id, agent=holder.name, kind=holder.kind, via="message"
        )
    if state.turn.root.ending:
        return _finish_turn(state.turn.root)
    for frame in state.open_frames.values():
        if (event := decide_frame(team, state, frame)) and not for_each.waits_for_slot(team, frame):
            return limits.check_events(team, state) or event
    return None if state.in_flight else _decide_when_blocked(team, state)


def decide_frame(team: Team, state: State, frame: Frame) -> Event | None:
    """The next event of one frame. After the checks that all kinds of agent share, its kind decides."""
    kind = kinds.get(frame.kind)
    if frame.closing:
        event = endings.unwind(frame)
        has_left_loop = isinstance(event, events.FrameEnded) and event.ending == "done"
        return (kind.end_early(team, state, frame) if has_left_loop else None) or event
    if frame.busy:
        return None
    if frame.via == "step" and (event := _check_input(team, frame)):
        return event
    if (frame.via == "step" or kind.is_remote) and (event := approvals.check_step(team, state, frame)):
        return event
    has_new_input = not (frame.round or frame.successor or (kind.is_workflow and frame.children))
    if has_new_input and (event := input_guards.check_input(team.spec, state, frame)):
        return event
    return kind.decide(team, state, frame)


def start_turn(state: State) -> Event | None:
    return events.TurnStarted(message=state.queue[0].seq) if state.queue else None


def end_turn(state: State, cause: events.StopRequested | events.TurnAborted) -> Iterator[Event]:
    """End the open turn at once, or the one that is about to start. The caller applies each event."""
    if not state.in_turn and (started := start_turn(state)):
        yield started
    if state.in_turn:
        yield cause
        while state.in_turn:
            yield _unwind_turn(state)


def _unwind_turn(state: State) -> Event:
    """The next event of a turn that is being closed. This needs no team, so Stop needs no worker."""
    closing = state.turn.closing
    assert closing
    if event := next(filter(None, map(endings.unwind, state.open_frames.values())), None):
        return event
    if closing.ending == "failed":
        return events.TurnEnded(status="failed", error=closing.reason)
    return events.TurnEnded(status="stopped")


def _finish_turn(root: Frame) -> Event:
    if root.ending == "failed":
        return events.TurnEnded(status="failed", error=root.error)
    for frame in _silent_sources(root):
        if not frame.shown:
            return events.ResultShown(frame=frame.id)
    return events.TurnEnded(status="idle")


def _silent_sources(frame: Frame) -> Iterator[Frame]:
    """The frames that produced this frame's output without showing it to the user."""
    if frame.ending != "done" or frame.output is None:
        return
    if frame.mode != "chat" or frame.has_own_output:
        yield frame
        return
    for source in kinds.get(frame.kind).output_sources(frame):
        yield from _silent_sources(source)


def _decide_when_blocked(team: Team, state: State) -> Event | None:
    """Nothing is in flight and no frame can move: the user is needed, or the model calls are used up."""
    waiting = {pending.frame for pending in state.pending.values()}
    leaves = (frame for frame in state.open_frames.values() if not frame.open_children)
    stuck = (frame not in waiting and not for_each.waits_for_slot(team, frame) for frame in leaves)
    if any(stuck) and not state.awaits_budget:
        assert limits.is_out_of_model_calls(team, state.turn.scope), "a frame can neither move nor wait"
        return limits.model_calls_reached(team)
    # A queued message may answer a question. It never rejects an approval, which the user has yet to see.
    if state.queue and state.questions:
        queued, question = state.queue[0], state.questions[0]
        return events.MessageDelivered(
            message=queued.seq, text=queued.text, by=queued.by, sender=queued.sender, answers=question.id
        )
    return events.TurnPaused() if state.turn.status == "running" else None


def _check_input(team: Team, frame: Frame) -> Event | None:
    step = team.agent(frame.agent)
    if step.input_schema and (error := output_schemas.validate([step.input_schema], frame.input)[1]):
        return endings.failed(frame, f"The input of {step.name} does not fit its schema: {error}.", "schema")
    return None


def build_effect(spec: TeamSpec, state: State, work: InFlight) -> Effect:
    """The request for work in flight. It is built from the log alone, so the inspector can rebuild it."""
    frame = work.frame
    match started := work.event:
        case events.ToolStarted():
            # The tool gets copies, because it may change what it is given and only the log may change state.
            arguments, values = deepcopy(started.arguments), deepcopy(state.values_for(frame))
            asked = work.call is not None and work.call.approved_with is not None
            return effects.ToolRequest(
                frame.agent,
                started.tool,
                arguments,
                values,
                needed_approval=asked,
                user=state.end_user,
                files=input_guards.usable_files(spec, state, frame),
                redacted=tuple(g.matches for g in input_guards.of_frame(spec, frame) if g.action == "redact"),
            )
        case events.HookCalled():
            return hooks.request(spec.agents_by_name[frame.agent], state, frame, started)
        case events.RemoteCalled():
            return effects.RemoteRequest(
                frame.agent,
                started.text,
                started.instruction,
                started.handle,
                started.resumes,
                started.streams,
                started.attached,
            )
    assert isinstance(started, events.ModelCalled)
    if started.purpose == "summary":
        return summaries.request(spec, state, work)
    agent = spec.agents_by_name[frame.agent]
    request = effects.ModelRequest(
        agent=frame.agent,
        model=started.model,
        system=state.texts[started.system],
        messages=history.messages(agent, frame, work.history_length, started, work.blocked_since),
        tools=tuple(effects.ToolDefinition(**tool) for tool in json.loads(state.texts[started.tools])),
        delay=started.delay,
        streams=started.streams,
    )
    return input_guards.filter_request(spec, state, frame, pictures.without(request, work.withheld_pictures))


def outcome_event(team: Team, state: State, work: InFlight, outcome: Outcome) -> Event:
    """The event that stores the outcome of work in flight."""
    frame, started = work.frame, work.event
    match outcome:
        case effects.ModelReply():
            assert isinstance(started, events.ModelCalled)
            if started.purpose == "summary":
                return summaries.reply_event(started, outcome)
            return llm.reply_event(team, state, frame, outcome)
        case effects.ModelFailure():
            assert isinstance(started, events.ModelCalled)
            return events.ModelFailed(
                frame=frame.id,
                purpose=started.purpose,
                kind=outcome.kind,
                reason=clean_text(outcome.reason),
                retry_after=outcome.retry_after,
                usage=outcome.usage,
                gave_up=outcome.gave_up,
                is_cut=outcome.code in ("cut_off", "timeout") and not outcome.usage,
            )
        case effects.ToolResult():
            assert isinstance(started, events.ToolStarted)
            return events.CallFinished(
                frame=frame.id,
                call=started.call,
                result=clean(outcome.value),
                error=clean(outcome.error),
                error_code=None if outcome.error is None else "failed",
                changes=clean(outcome.changes),
                files=() if outcome.error is not None else _result_files(team, state, work, outcome.files),
            )
        case effects.HookResult():
            assert isinstance(started, events.HookCalled)
            return events.HookReturned(
                frame=frame.id,
                hook=started.hook,
                point=started.point,
                call=started.call,
                value=clean(outcome.value),
                error=clean(outcome.error),
                refused=outcome.refused,
            )
        case effects.RemoteReply():
            replied = remote.reply_event(team, frame, outcome)
            if replied.error is not None or replied.guarded == "block":
                return replied
            return replace(replied, files=_result_files(team, state, work, outcome.files))


def _result_files(team: Team, state: State, work: InFlight, files: tuple[File, ...]) -> tuple[File, ...]:
    """Name a result's files, and keep from the user those that an output guard matches."""
    if not files:
        return ()
    frame = work.frame
    active = output_guards.for_files(team, frame, work.call.name if work.call else None)
    checked = (replace(f, is_withheld=any(guards.is_match(g, None, [f]) for g in active)) for f in files)
    return sharing.named(state, frame, team.agent(frame.agent), checked)


def outcome_of(event: Reply) -> Outcome:
    """The reverse of `outcome_event`, for giving a recorded outcome to another run."""
    match event:
        case events.ModelReplied():
            calls = tuple(
                effects.RawCall(call.provider_id, call.name, call.arguments, call.private, call.is_doubtful)
                for call in event.calls
            )
            return effects.ModelReply(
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
        case events.CallFinished():
            return effects.ToolResult(event.result, event.error, event.changes, files=event.files)
        case events.HookReturned():
            return effects.HookResult(event.value, event.error, event.refused)
        case events.RemoteReplied():
            return effects.RemoteReply(
                event.text,
                event.asks,
                event.error,
                event.handle,
                event.is_open,
                event.usage,
                event.guarded,
                files=event.files,
            )


def finished_by(state: State, event: Event) -> InFlight | None:
    """The work in flight that `event` is the outcome of. Call this before the event is applied."""
    if not isinstance(event, events.WorkFinished):
        return None
    wanted = event.work_kind, event.frame, event.call_id
    matches = (
        w for w in state.in_flight.values() if (w.event.work_kind, w.frame.id, w.event.call_id) == wanted
    )
    return next(matches, None)
