"""Handlers for the events of remote agents."""

from datetime import datetime

from agents_app.engine.log import events
from agents_app.engine.log.content import Round
from agents_app.engine.log.fold.base import add_files, handle, share_result, tell_user
from agents_app.engine.log.state import ANSWER, AbandonedJob, Frame, InFlight, RemoteJob, State


@handle.register
def remote_called(event: events.RemoteCalled, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.busy, frame.round = True, None
    state.in_flight[state.seq] = InFlight(frame, event, started=time)
    job = state.remote_jobs.setdefault(frame.id, RemoteJob())
    job.awaited = job.latest = state.seq
    job.is_accepted, job.reply = event.resumes, None


@handle.register
def remote_progressed(event: events.RemoteProgressed, state: State, time: datetime) -> None:
    if event.uncancelled:
        return
    job = state.remote_jobs[event.frame]
    job.progress, job.latest = event.text or job.progress, state.seq
    if event.handle:
        job.handle, job.is_accepted, job.is_open = event.handle, True, True


@handle.register
def remote_replied(event: events.RemoteReplied, state: State, time: datetime) -> None:
    frame, job = state.frames[event.frame], state.remote_jobs[event.frame]
    usage = state.usage_by_agent[frame.agent]
    usage.tool_seconds += state.in_flight.pop(job.awaited).seconds_until(time)
    if event.usage:
        for totals in (state.usage, frame.usage, usage):
            totals.add(event.usage)
    frame.busy = False
    job.awaited, job.reply, job.progress = 0, event, ""
    job.handle, job.is_open = event.handle or job.handle, event.is_open
    if event.error is not None:
        return
    said = events.ModelReplied(
        frame=frame.id, text=event.text, validation_error=event.validation_error, guarded=event.guarded
    )
    frame.round = Round(state.seq, frame.id, frame.agent, frame.branches, said, [], event.held)
    frame.thread.items.append(frame.round)
    frame.steps += 1
    job.items_sent = len(frame.thread.items)
    add_files(state, event.files, frame.agent)
    share_result(frame, event.files)
    if event.spoken:
        tell_user(state, frame, event.text)
    if event.validation_error:
        frame.validation_failures.setdefault(ANSWER, set()).add(state.seq)


def end_job(state: State, frame: Frame) -> None:
    """When a frame ends, note its remote job for cancelling if the job is still open."""
    if (job := state.remote_jobs.pop(frame.id, None)) is None:
        return
    if job.handle and job.is_open:
        state.abandoned[state.seq] = AbandonedJob(frame.id, job.handle)
    if frame.options.memory == "session":
        # Unless the frame is done, the remote history may be broken or gone, so ours is sent next time.
        state.remote_memories.pop(frame.agent, None)
        if job.handle and frame.ending == "done":
            state.remote_memories[frame.agent] = job.handle


def forget_jobs(state: State) -> None:
    """A fork neither continues nor cancels the remote work of its origin."""
    state.remote_jobs = {frame: RemoteJob(reply=job.reply) for frame, job in state.remote_jobs.items()}
    state.remote_memories.clear()
    state.abandoned.clear()
