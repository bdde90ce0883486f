"""Handlers for the events of the session, its turns and its user."""

from datetime import datetime

from agents_app.engine.files import sharing
from agents_app.engine.log import events
from agents_app.engine.log.content import Decision, Prompt, Round
from agents_app.engine.log.fold import remote, replies
from agents_app.engine.log.fold.base import (
    add_files,
    add_message,
    close,
    drop_temporary_values,
    handle,
    settle_pending,
    subtree,
)
from agents_app.engine.log.state import Closing, Frame, Pending, State, TranscriptMessage, Turn, UsageTotals

OVER_BUDGET = "The person chose not to spend more."
FROM_APPLICATION = "[From the application that the user is writing in] "
YOU_SPOKE_FIRST = "[Retinue] You spoke first in this conversation."


@handle.register
def session_started(event: events.SessionStarted, state: State, time: datetime) -> None:
    state.session_id, state.holder, state.values = event.session, event.holder, dict(event.state)
    state.end_user, state.is_restricted = event.user, event.restricted


@handle.register
def state_set(event: events.StateSet, state: State, time: datetime) -> None:
    """Only removes keys, because `apply` makes the writes of every event."""
    for key in event.removed:
        state.values.pop(key, None)


@handle.register
def message_imported(event: events.MessageImported, state: State, time: datetime) -> None:
    """A system message is the caller's text like any other, so it never joins an agent's instruction."""
    items = state.conversation.items
    if event.role == "assistant":
        if not items:  # Providers refuse a history that begins with a reply.
            items.append(Prompt(state.seq, YOU_SPOKE_FIRST, source="history"))
        items.append(Round(state.seq, 0, state.holder, {}, events.ModelReplied(frame=0, text=event.text), []))
    else:
        text = FROM_APPLICATION * (event.role == "system") + event.text
        items.append(Prompt(state.seq, text, source="history"))
    if event.role != "system":
        author = "user" if event.role == "user" else state.holder
        add_message(state, TranscriptMessage(state.seq, author, event.text))


@handle.register
def forked(event: events.Forked, state: State, time: datetime) -> None:
    state.forks[state.seq], state.session_id = event, event.session
    state.usage, state.approved_cost = UsageTotals(), 0
    state.usage_by_agent.clear()
    for work in state.in_flight.values():
        (work.call or work.frame).busy = False
        if isinstance(work.event, events.ModelCalled):
            work.frame.scope.count(work.event, -1)
    state.in_flight.clear()
    remote.forget_jobs(state)
    for frame in state.open_frames.values():
        # An approval to repeat a call holds for one session only.
        state.gates.pop(frame.repeat_gate, None)
        for call in frame.calls:
            call.is_repeat = False
        _withdraw_approvals(frame, event.stood_in)
    for pending in state.pending.values():
        if pending.call and pending.kind != "unknown_outcome":
            effect = events.SideEffect(tool=pending.call.name, arguments=pending.arguments or {})
            if effect in event.caused:
                pending.kind, pending.call.is_repeat = "repeat", True
    _reassign_contributors(state, event.by)
    if state.in_turn:
        state.turn.status = "running"


@handle.register
def turn_started(event: events.TurnStarted, state: State, time: datetime) -> None:
    drop_temporary_values(state)
    prompt = state.queue.popleft()
    state.conversation.add_prompt(prompt)
    follows_outage = bool(state.turns) and state.turn.failed_in_model
    if not follows_outage:  # A skill's job may be finished although its turn ended before the answer.
        state.conversation.end_jobs()
    running_before = state.turn.running_at_end if state.turns else 0
    state.turns.append(Turn(prompt, time, state.seq, follows_outage, state.seq, running_before))
    state.turn.contributors.add(prompt.contributor)
    replies.take_up(state, prompt.seq)


@handle.register
def turn_paused(event: events.TurnPaused, state: State, time: datetime) -> None:
    state.turn.status, state.last_halt = "waiting", state.seq
    replies.come_to_rest(state, "question" if state.questions else "approval")


@handle.register
def turn_ended(event: events.TurnEnded, state: State, time: datetime) -> None:
    state.turn.status, state.turn.error = event.status, event.error
    state.turn.running_at_end, state.last_halt = state.running_seconds, state.seq
    state.turn.failed_in_model = _failed_in_model(state.turn.root)
    if event.status == "idle":
        state.answer_seconds.append(state.running_seconds - state.turn.running_before)
        _deliver_remaining_files(state)
    if event.status != "failed":  # A failed turn may be retried, so the next turn drops them instead.
        drop_temporary_values(state)
    if event.status == "stopped":
        state.conversation.end_strict_jobs()
    replies.come_to_rest(state, "answered" if event.status == "idle" else event.status, event.error)


@handle.register
def turn_failing(event: events.LimitReached | events.TurnAborted, state: State, time: datetime) -> None:
    state.turn.closing = Closing("failed", event.reason)
    close(state, state.open_frames.values(), Closing("interrupted", event.reason), event)


@handle.register
def message_received(event: events.MessageReceived, state: State, time: datetime) -> None:
    is_internal = event.sender == "staff" and bool(state.end_user or state.is_restricted or state.replies)
    add_message(
        state, TranscriptMessage(state.seq, "user", event.text, files=event.files, is_internal=is_internal)
    )
    add_files(state, event.files, "user")
    state.delivered.update(file.key for file in event.files)
    prompt = Prompt(
        state.seq,
        event.text,
        by=event.by,
        sender=event.sender,
        files=event.files,
        source="message",
        depth=event.depth,
    )
    if event.sender != "staff":
        replies.open_reply(state)
    if event.answers or event.rejects:
        state.turn.contributors.add(event.contributor)
    rejected = [state.pending[pending_id] for pending_id in event.rejects]
    refuses_budget = any(pending.kind == "budget" for pending in rejected)
    if event.answers:
        _answer(state, event, prompt)
    for pending in rejected:
        _store_decision(state, settle_pending(state, pending.id, event), Decision(False, event.text))
    if refuses_budget:
        _stop(state, OVER_BUDGET, event)
    # If no model will read the message as an answer or as a rejection's reason, it starts the next turn.
    # So it does if it has files, which a reason cannot hold.
    is_unread = not event.answers and (bool(event.files) or all(pending.gate for pending in rejected))
    state.was_queued[prompt.seq] = is_queued = refuses_budget or is_unread
    if is_queued:
        state.queue.append(prompt)
        if state.turns and state.turn.status == "waiting":
            replies.come_to_rest(state, "approval")
    else:
        _reset_limits(state, time)


@handle.register
def message_delivered(event: events.MessageDelivered, state: State, time: datetime) -> None:
    prompt = state.queue.popleft()
    state.turn.contributors.add(prompt.contributor)
    _answer(state, event, prompt)
    _reset_limits(state, time)


@handle.register
def approval_decided(event: events.ApprovalDecided, state: State, time: datetime) -> None:
    pending = settle_pending(state, event.pending, event)
    if pending.kind == "budget":
        if event.approved:
            state.approved_cost = state.usage.known_cost
        else:
            _stop(state, OVER_BUDGET, event)
        return
    if event.reason or event.arguments is not None:  # A bare yes or no does not steer the turn.
        state.turn.contributors.add(event.by)
    _store_decision(state, pending, Decision(event.approved, event.reason))
    if pending.call and event.approved:
        pending.call.approved_with = pending.arguments if event.arguments is None else event.arguments
    if pending.call and event.arguments is not None:
        pending.call.edited_arguments = event.arguments
        pending.call.hook_results.clear()  # The hooks must see the edited arguments too.


@handle.register
def stop_requested(event: events.StopRequested, state: State, time: datetime) -> None:
    _stop(state, "The person stopped the turn.", event)


@handle.register
def task_cancelled(event: events.TaskCancelled, state: State, time: datetime) -> None:
    frame, reason = state.frames[event.frame], "The person cancelled this task."
    close(state, subtree(state, frame), Closing("interrupted", reason), event)
    frame.closing = Closing("declined", reason)


@handle.register
def holder_chosen(event: events.HolderChosen, state: State, time: datetime) -> None:
    state.holder = event.holder


@handle.register
def retry_requested(event: events.RetryRequested, state: State, time: datetime) -> None:
    turn = state.turn
    turn.status, turn.error, turn.closing = "running", None, None
    state.withheld_pictures.clear()  # The connection may have been given another model since.
    turn.contributors.add(event.contributor)
    if turn.root:
        _reopen(state, turn.root)
    _reset_limits(state, time)


@handle.register
def model_consulted(event: events.ModelConsulted, state: State, time: datetime) -> None:
    state.usage.model_calls += 1
    if event.usage:
        state.usage.add(event.usage)


def _failed_in_model(frame: Frame | None) -> bool:
    while frame and frame.successor:
        frame = frame.successor
    return bool(frame and frame.ending == "failed" and frame.failures)


def _deliver_remaining_files(state: State) -> None:
    """Files that were written after the turn's last message go with that message."""
    root, last = state.turn.root, state.transcript[-1]
    if root and last.author != "user" and (files := sharing.to_deliver(state, root, last.text)):
        state.transcript[-1] = last._replace(files=tuple({f.name: f for f in (*last.files, *files)}.values()))
        state.delivered.update(file.key for file in files)


def _withdraw_approvals(frame: Frame, stood_in: tuple[str, ...]) -> None:
    """An eval approved a stand-in, and not the real call that its fork would make."""
    for call in frame.calls:
        if (
            call.name in stood_in
            and not call.finished
            and (call.lost or (call.decision and call.decision.approved))
        ):
            call.decision, call.lost = None, False
    if frame.agent in stood_in and frame.decision and frame.decision.approved:
        frame.decision = None


def _reassign_contributors(state: State, by: str) -> None:
    """The rest of a fork runs with the permissions of the user who forked, and not those of the origin.

    An end user or a schedule still acts as nobody, so forking does not let their words reach a limited tool.
    """
    for prompt in state.queue:
        prompt.by = by
    if state.turns:
        state.turn.contributors = {by, *state.turn.contributors.intersection(events.WITHOUT_ACCOUNT.values())}


def _answer(state: State, message: events.MessageReceived, prompt: Prompt) -> None:
    assert message.answers
    replies.come_to_rest(state, "question")  # The turn may not have paused for it.
    replies.take_up(state, prompt.seq)
    frame = settle_pending(state, message.answers, message).frame
    prompt.frame, prompt.branches = frame.id, frame.branches
    frame.thread.add_prompt(prompt)
    frame.round = frame.previous_round = None
    frame.repeats = 0
    drop_temporary_values(state)
    # An answer resets the cap on delegations. An approval does not, or approved ones would never reach it.
    for scope in {state.turn.scope, frame.scope}:
        scope.delegations.clear()
        scope.refused.clear()


def _store_decision(state: State, pending: Pending, decision: Decision) -> None:
    if pending.gate:
        state.gates[pending.gate] = decision
    else:
        (pending.call or pending.frame).decision = decision


def _stop(state: State, reason: str, cause: events.Event) -> None:
    state.turn.closing = Closing("interrupted", reason)
    close(state, state.open_frames.values(), state.turn.closing, cause)


def _reset_limits(state: State, time: datetime) -> None:
    """Limits count from the user's latest message, so a long dialogue with a task does not reach them."""
    turn = state.turn
    turn.now, turn.counted_from, turn.item_model_calls = time, state.seq, 0
    for scope in {turn.scope, *(frame.scope for frame in state.open_frames.values())}:
        scope.model_calls = scope.summary_calls = scope.transfers = 0


def _reopen(state: State, frame: Frame) -> None:
    if frame.ending not in ("failed", "interrupted"):
        return
    state.open_frames[frame.id], frame.is_retried = frame, True
    frame.ending = frame.ended = frame.error = frame.closing = frame.round = frame.previous_round = None
    frame.error_code, frame.failures, frame.validation_failures, frame.repeats = None, [], {}, 0
    frame.hook_results.clear()
    frame.trial_windows, frame.tried_summaries, frame.summary_failures = {}, set(), []
    for child in frame.children:
        if child.via != "call":  # A delegate's failure is already a result in its caller's history.
            _reopen(state, child)
