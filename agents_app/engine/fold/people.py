from datetime import datetime

from agents_app.engine import events
from agents_app.engine.fold.handlers import close, drop_temporary_values, handle, settle_pending, subtree
from agents_app.engine.state import Closing, Frame, Pending, State, Told
from agents_app.engine.threads import Decision, Prompt

OVER_BUDGET = "The person chose not to spend more."


@handle.register
def message_received(event: events.MessageReceived, state: State, time: datetime) -> None:
    state.told.append(Told(state.seq, "user", event.text))
    prompt = Prompt(state.seq, event.text, by=event.by)
    if event.answers or event.rejects:
        state.turn.voices.add(event.by)
    rejected = [state.pending[pending_id] for pending_id in event.rejects]
    refuses_budget = any(pending.kind == "budget" for pending in rejected)
    if event.answers:
        _answer(state, event.answers, prompt)
    for pending in rejected:
        _note(state, settle_pending(state, pending.id), Decision(False, event.text))
    if refuses_budget:
        _stop(state, OVER_BUDGET)
    # Where no model would read the message as an answer or a reason, it starts the next turn.
    if refuses_budget or (not event.answers and all(pending.gate for pending in rejected)):
        state.queue.append(prompt)
        state.openers.add(prompt.seq)
    else:
        _renew_allowance(state, time)


@handle.register
def message_delivered(event: events.MessageDelivered, state: State, time: datetime) -> None:
    assert event.answers
    prompt = state.queue.popleft()
    state.turn.voices.add(prompt.by)
    _answer(state, event.answers, prompt)
    _renew_allowance(state, time)


@handle.register
def approval_decided(event: events.ApprovalDecided, state: State, time: datetime) -> None:
    pending = settle_pending(state, event.pending)
    if pending.kind == "budget":
        if event.approved:
            state.approved_cost = state.usage.known_cost
        else:
            _stop(state, OVER_BUDGET)
        return
    if event.reason or event.arguments is not None:  # A bare yes or no puts nothing in.
        state.turn.voices.add(event.by)
    _note(state, pending, Decision(event.approved, event.reason))
    if pending.call and event.approved:
        pending.call.approved_with = pending.arguments if event.arguments is None else event.arguments
    if pending.call and event.arguments is not None:
        pending.call.edited_arguments = event.arguments
        pending.call.hooked.clear()  # What a hook passed is no longer what would run.


@handle.register
def stop_requested(event: events.StopRequested, state: State, time: datetime) -> None:
    _stop(state, "The person stopped the turn.")


@handle.register
def task_cancelled(event: events.TaskCancelled, state: State, time: datetime) -> None:
    frame, reason = state.frames[event.frame], "The person cancelled this task."
    close(state, subtree(state, frame), Closing("interrupted", reason))
    frame.closing = Closing("declined", reason)


@handle.register
def holder_chosen(event: events.HolderChosen, state: State, time: datetime) -> None:
    state.holder = event.holder


@handle.register
def retry_requested(event: events.RetryRequested, state: State, time: datetime) -> None:
    turn = state.turn
    turn.status, turn.error, turn.closing = "running", None, None
    turn.voices.add(event.by)
    _renew_allowance(state, time)
    if turn.root:
        _reopen(state, turn.root)


def _answer(state: State, question: str, prompt: Prompt) -> None:
    frame = settle_pending(state, question).frame
    prompt.frame, prompt.branches = frame.id, frame.branches
    frame.thread.items.append(prompt)
    frame.round = frame.previous_round = None
    frame.repeats = 0
    drop_temporary_values(state)
    # To a delegation cap this is a new turn. A decision is not, or a cap on approved ones would never hold.
    state.turn.delegations.clear()
    state.turn.refused.clear()


def _note(state: State, pending: Pending, decision: Decision) -> None:
    if pending.gate:
        state.gates[pending.gate] = decision
    else:
        (pending.call or pending.frame).decision = decision


def _stop(state: State, reason: str) -> None:
    state.turn.closing = Closing("interrupted", reason)
    close(state, state.open_frames.values(), state.turn.closing)


def _renew_allowance(state: State, time: datetime) -> None:
    """Limits count from the person's latest word, so a long dialogue with a task never runs out."""
    state.turn.now, state.turn.model_calls, state.turn.transfers = time, 0, 0
    state.turn.counted_from = state.seq


def _reopen(state: State, frame: Frame) -> None:
    if frame.ending not in ("failed", "interrupted"):
        return
    state.open_frames[frame.id] = frame
    frame.ending = frame.ended = frame.error = frame.closing = frame.round = frame.previous_round = None
    frame.failures, frame.misses, frame.hooked, frame.repeats = [], {}, {}, 0
    frame.trial_windows = {}
    for child in frame.children:
        if child.via != "call":  # A delegate's failure is already a result in its caller's history.
            _reopen(state, child)
