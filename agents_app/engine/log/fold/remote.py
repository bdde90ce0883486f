from datetime import datetime

from agents_app.engine.log import events
from agents_app.engine.log.content import Round
from agents_app.engine.log.fold.base import handle
from agents_app.engine.log.state import (
    ANSWER,
    AbandonedJob,
    Frame,
    InFlight,
    RemoteJob,
    State,
    TranscriptMessage,
)


@handle.register
def remote_called(event: events.RemoteCalled, state: State, time: datetime) -> None:
    frame = state.frames[event.frame]
    frame.busy, frame.round = True, None
    state.in_flight[state.seq] = InFlight(frame, event, started=time)
    errand = state.remote_jobs.setdefault(frame.id, RemoteJob())
    errand.awaited = errand.latest = state.seq
    errand.is_accepted, errand.reply = event.resumes, None


@handle.register
def remote_progressed(event: events.RemoteProgressed, state: State, time: datetime) -> None:
    if event.uncancelled:
        return
    errand = state.remote_jobs[event.frame]
    errand.progress, errand.latest = event.text or errand.progress, state.seq
    if event.handle:
        errand.handle, errand.is_accepted, errand.is_open = event.handle, True, True


@handle.register
def remote_replied(event: events.RemoteReplied, state: State, time: datetime) -> None:
    frame, errand = state.frames[event.frame], state.remote_jobs[event.frame]
    effort = state.usage_by_agent[frame.agent]
    effort.tool_seconds += state.in_flight.pop(errand.awaited).seconds_until(time)
    if event.usage:
        for totals in (state.usage, frame.usage, effort):
            totals.add(event.usage)
    frame.busy = False
    errand.awaited, errand.reply, errand.progress = 0, event, ""
    errand.handle, errand.is_open = event.handle or errand.handle, event.is_open
    if event.error is not None:
        return
    said = events.ModelReplied(
        frame=frame.id, text=event.text, validation_error=event.validation_error, guarded=event.guarded
    )
    frame.round = Round(state.seq, frame.id, frame.agent, frame.branches, said, [], event.held)
    frame.thread.items.append(frame.round)
    frame.steps += 1
    errand.items_sent = len(frame.thread.items)
    if event.spoken:
        state.transcript.append(TranscriptMessage(state.seq, frame.agent, event.text))
    if event.validation_error:
        frame.validation_failures.setdefault(ANSWER, set()).add(state.seq)


def end_job(state: State, frame: Frame) -> None:
    """As its frame ends, work that is still open is left to be cancelled."""
    if (errand := state.remote_jobs.pop(frame.id, None)) is None:
        return
    if errand.handle and errand.is_open:
        state.abandoned[state.seq] = AbandonedJob(frame.id, errand.handle)
    if frame.options.memory == "session":
        # After any other ending the remote history may be spoilt or gone, so ours is sent in its place.
        state.remote_memories.pop(frame.agent, None)
        if errand.handle and frame.ending == "done":
            state.remote_memories[frame.agent] = errand.handle


def start_afresh(state: State) -> None:
    """A fork neither continues nor cancels the remote work of its origin."""
    state.remote_jobs = {frame: RemoteJob(reply=errand.reply) for frame, errand in state.remote_jobs.items()}
    state.remote_memories.clear()
    state.abandoned.clear()
