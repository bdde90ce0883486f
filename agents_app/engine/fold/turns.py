from datetime import datetime

from agents_app.engine import events
from agents_app.engine.fold import remote
from agents_app.engine.fold.handlers import close, drop_temporary_values, handle
from agents_app.engine.state import Closing, State, Totals, Turn


@handle.register
def session_started(event: events.SessionStarted, state: State, time: datetime) -> None:
    state.holder, state.values = event.holder, dict(event.state)


@handle.register
def state_set(event: events.StateSet, state: State, time: datetime) -> None:
    """`apply` makes the writes of every event."""


@handle.register
def forked(event: events.Forked, state: State, time: datetime) -> None:
    state.forks[state.seq] = event
    state.usage, state.approved_cost, state.failed_turns = Totals(), 0, 0
    state.efforts.clear()
    for work in state.in_flight.values():
        (work.call or work.frame).busy = False
        if isinstance(work.event, events.ModelCalled):
            state.turn.model_calls -= 1
    state.in_flight.clear()
    remote.start_afresh(state)
    for frame in state.open_frames.values():
        for call in frame.calls:
            call.is_repeat = False  # Leave to repeat it was given for one session only.
    for pending in state.pending.values():
        if pending.call and pending.kind != "unknown_outcome":
            effect = events.SideEffect(tool=pending.call.name, arguments=pending.arguments or {})
            if effect in event.caused:
                pending.kind, pending.call.is_repeat = "repeat", True
    _answer_for_the_rest(state, event.by)
    if state.in_turn:
        state.turn.status = "running"


@handle.register
def turn_started(event: events.TurnStarted, state: State, time: datetime) -> None:
    drop_temporary_values(state)
    prompt = state.queue.popleft()
    state.conversation.items.append(prompt)
    if not (
        follows_outage := _was_cut_by_provider(state)
    ):  # The last turn may have ended before their answer.
        state.conversation.end_jobs()
    state.turns.append(
        Turn(prompt, time, state.seq, follows_outage, counted_from=state.seq, voices={prompt.by})
    )


@handle.register
def turn_paused(event: events.TurnPaused, state: State, time: datetime) -> None:
    state.turn.status = "waiting"


@handle.register
def turn_ended(event: events.TurnEnded, state: State, time: datetime) -> None:
    state.turn.status, state.turn.error = event.status, event.error
    state.failed_turns += event.status == "failed"
    if event.status != "failed":  # A failed turn may yet be retried; the next one drops them instead.
        drop_temporary_values(state)
    if event.status == "stopped":
        state.conversation.end_strict_jobs()


@handle.register
def turn_failing(event: events.LimitReached | events.TurnAborted, state: State, time: datetime) -> None:
    state.turn.closing = Closing("failed", event.reason)
    close(state, state.open_frames.values(), Closing("interrupted", event.reason))


def _was_cut_by_provider(state: State) -> bool:
    """Whether the last turn failed with the model of a chat agent, so that this one goes on from there."""
    frame = state.turn.root if state.turns else None
    while frame and frame.successor:
        frame = frame.successor
    return bool(frame and frame.ending == "failed" and frame.failures)


def _answer_for_the_rest(state: State, by: str) -> None:
    """Whoever forks answers for what runs from there on, and gains nothing from those in the origin."""
    for prompt in state.queue:
        prompt.by = by
    if state.turns:
        state.turn.voices = {by}
