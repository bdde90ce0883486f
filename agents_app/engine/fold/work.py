from datetime import datetime

from agents_app.engine import events
from agents_app.engine.effects import Usage
from agents_app.engine.fold.handlers import abandon_work, finish_call, handle
from agents_app.engine.state import ANSWER, Frame, State, Told, Work
from agents_app.engine.threads import Call, Round, Window


@handle.register
def model_called(event: events.ModelCalled, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.busy, frame.round = True, None
    if event.history_version > 1:
        frame.thread.latest_windows[frame.agent] = frame.window_for(event.model)
    state.texts.update(event.texts)
    state.redacted.update((frame.agent, seq) for seq in event.redacted)
    state.in_flight[state.seq] = Work(frame, event, len(frame.thread.items), time)
    for counter in (state.turn, state.usage, frame.usage, state.efforts[frame.agent]):
        counter.model_calls += 1


@handle.register
def model_replied(event: events.ModelReplied, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    request = _end_model_call(state, frame, event.usage, time)
    if window := frame.trial_windows.get(request.model):
        frame.thread.windows[frame.agent, request.model] = window
    frame.failures, frame.hooked, frame.trial_windows = [], {}, {}
    frame.steps += 1
    _open_round(state, frame, event, request)
    if event.spoken:
        state.told.append(Told(state.seq, frame.agent, event.text, event.truncated))
    if event.miss:
        frame.misses.setdefault(ANSWER, set()).add(state.seq)
    elif not event.calls and frame.mode != "task":
        frame.thread.end_jobs(frame.agent)


@handle.register
def model_failed(event: events.ModelFailed, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.failures.append((_end_model_call(state, frame, event.usage, time).model, event))
    if event.kind == "rate_limited":  # The provider turned the call away, so it counts against no limit.
        for counter in (state.turn, state.usage, frame.usage, state.efforts[frame.agent]):
            counter.model_calls = max(0, counter.model_calls - 1)


@handle.register
def history_trimmed(event: events.HistoryTrimmed, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    window = Window(event.start, dict(event.cuts), event.context_size)
    frame.thread.latest_windows[frame.agent] = window
    if event.model is not None:
        frame.trial_windows[event.model] = window
    frame.failures = [
        (model, failure)
        for model, failure in frame.failures
        if not (failure.kind == "too_long" and event.model in (None, model))
    ]


@handle.register
def call_prepared(event: events.CallPrepared, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    earlier = frame.thread.items[-1]
    _open_round(state, frame, events.ModelReplied(frame=frame.id, calls=(event.call,)))
    # Retry prepares a step anew, and no model is there to be told that its first run may have happened.
    frame.calls[0].lost = isinstance(earlier, Round) and any(call.lost for call in earlier.calls)


@handle.register
def tool_started(event: events.ToolStarted, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    call = frame.find_call(event.call)
    call.busy, call.lost, call.started_with, call.ran_at = True, False, event.arguments, state.seq
    call.review = ("after_tool", event.tool) if event.reviewed else None
    state.in_flight[state.seq] = Work(frame, event, started=time)


@handle.register
def call_finished(event: events.CallFinished, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    call = frame.find_call(event.call)
    for seq, work in list(state.in_flight.items()):
        if isinstance(work.event, events.ToolStarted) and work.event.call == call.id:
            del state.in_flight[seq]
            state.efforts[frame.agent].tool_seconds += work.seconds_until(time)
    if event.refused_by == "policy":
        state.turn.refused.add(frame.agent)
    if event.miss and frame.round:
        frame.misses.setdefault(call.name, set()).add(frame.round.seq)
    if event.skill and frame.round:
        frame.thread.advance_job(frame.agent, event.skill, frame.round.seq)
        frame.misses.pop(call.name, None)
    if event.error is None:
        call.ran_at = call.ran_at or state.seq
    call.skill, call.question = event.skill, event.question
    finish_call(frame, call, event.result, event.error)


@handle.register
def skill_preloaded(event: events.SkillPreloaded, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.thread.advance_job(frame.agent, event.skill, state.seq)


@handle.register
def skill_job_ended(event: events.SkillJobEnded, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    del frame.thread.jobs[frame.agent, event.skill]


@handle.register
def worker_lost(event: events.WorkerLost, state: State, time: datetime) -> None:
    abandon_work(state, set(state.open_frames.values()))


def _open_round(
    state: State, frame: Frame, reply: events.ModelReplied, request: events.ModelCalled | None = None
) -> None:
    calls = [Call(logged) for logged in reply.calls]
    frame.round = Round(state.seq, frame.id, frame.agent, frame.branches, reply, calls, reply.held, request)
    frame.thread.items.append(frame.round)
    state.call_count += len(reply.calls)
    state.provider_ids.update(call.provider_id for call in reply.calls)


def _end_model_call(state: State, frame: Frame, usage: Usage | None, time: datetime) -> events.ModelCalled:
    seq, work = next((seq, work) for seq, work in state.in_flight.items() if work.frame is frame)
    assert isinstance(work.event, events.ModelCalled)
    del state.in_flight[seq]
    frame.busy = False
    state.efforts[frame.agent].model_seconds += work.seconds_until(time)
    if usage:
        for totals in (state.usage, frame.usage, state.efforts[frame.agent]):
            totals.add(usage)
    return work.event
