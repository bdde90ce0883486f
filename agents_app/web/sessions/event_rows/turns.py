"""Rows for the session, its turns and what the user does."""

from agents_app.engine.log import events
from agents_app.engine.text import counted, join_names
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import dollars, preview
from agents_app.web.sessions.event_rows.base import (
    ALWAYS,
    VERBOSE,
    Row,
    Rows,
    approval_subject,
    rows_for,
    sender_name,
    sentence,
)

IMPORTED = {"system": "a system message", "user": "a message from the user", "assistant": "a reply"}
STATE_SOURCES = {
    "given": "The initial state was set.",
    "shared": "State was shared by another session.",
    "owner": "The user: keys were set to those of the session’s own user.",
}


@rows_for.register
def session_started(event: events.SessionStarted, seq: int, trace: Trace) -> Rows:
    yield sentence(f"The session started, with {event.holder} to answer.", VERBOSE)


@rows_for.register
def state_set(event: events.StateSet, seq: int, trace: Trace) -> Rows:
    changes = [preview(event.changes)] if event.changes else []
    removals = [f"removed {preview(', '.join(event.removed))}"] if event.removed else []
    yield sentence(STATE_SOURCES[event.source], VERBOSE, detail="; ".join(changes + removals))


@rows_for.register
def message_imported(event: events.MessageImported, seq: int, trace: Trace) -> Rows:
    yield sentence(f"The caller’s history has {IMPORTED[event.role]}.", ALWAYS, detail=preview(event.text))


@rows_for.register
def memory_recalled(event: events.MemoryRecalled, seq: int, trace: Trace) -> Rows:
    whose = "the end user’s" if trace.state.end_user else "your"
    requests = counted(len(event.exchanges), "request")
    yield sentence(
        f"{event.delegate} now remembers {requests} from all {whose} sessions.",
        VERBOSE,
    )


@rows_for.register
def turn_started(event: events.TurnStarted, seq: int, trace: Trace) -> Rows:
    message = trace.entry(event.message).event
    assert isinstance(message, events.MessageReceived)
    yield Row(message.text, ALWAYS, "message", seq=event.message, by=sender_name(message, trace))


@rows_for.register
def turn_paused(event: events.TurnPaused, seq: int, trace: Trace) -> Rows:
    yield sentence("The turn paused to wait for you.", VERBOSE)


@rows_for.register
def turn_ended(event: events.TurnEnded, seq: int, trace: Trace) -> Rows:
    if event.status == "failed":
        yield sentence("The turn failed.", ALWAYS, "bad", event.error or "")
    else:
        yield sentence("The turn ended.", VERBOSE)


@rows_for.register
def limit_reached(event: events.LimitReached, seq: int, trace: Trace) -> Rows:
    yield sentence("A limit was reached.", VERBOSE, "bad", event.reason)
    if warning := _cut_off(seq, trace):
        yield sentence(warning, ALWAYS, "wait")


@rows_for.register
def turn_aborted(event: events.TurnAborted, seq: int, trace: Trace) -> Rows:
    yield sentence("Retinue aborted the turn.", VERBOSE, "bad", event.reason)
    if warning := _cut_off(seq, trace):
        yield sentence(warning, ALWAYS, "wait")


@rows_for.register
def worker_lost(event: events.WorkerLost, seq: int, trace: Trace) -> Rows:
    yield sentence("The worker was lost, and another resumed the session.", ALWAYS, "wait")


@rows_for.register
def forked(event: events.Forked, seq: int, trace: Trace) -> Rows:
    team = " It continues with another version of the team." if event.earlier_team else ""
    why = f"What is marked as reused came from the original session, and was not paid for again.{team}"
    if event.new_owner:
        why += f" From here on it has {event.by}’s own user: state and memory."
    did = "edited and forked" if event.edited else "forked"
    yield sentence(
        f"{event.by} {did} the session here." if event.by else "The fork begins here.", ALWAYS, "busy", why
    )


@rows_for.register
def budget_reached(event: events.BudgetReached, seq: int, trace: Trace) -> Rows:
    spent = f"It has cost {dollars(event.spent)}, and asks again after each {dollars(event.limit)}."
    yield sentence("The session paused at its cost limit.", ALWAYS, "wait", spent)


@rows_for.register
def message_received(event: events.MessageReceived, seq: int, trace: Trace) -> Rows:
    """Only a message that settles something pending. Others are shown while queued, and by `turn_started`."""
    settles = event.answers or next(iter(event.rejects), None)
    if settles and not trace.state.was_queued.get(seq):
        label = "rejected the approval" if event.rejects else ""
        yield Row(
            event.text,
            ALWAYS,
            "message",
            detail=label,
            by=sender_name(event, trace),
            frame=trace.waits[settles].frame.id,
        )


@rows_for.register
def approval_decided(event: events.ApprovalDecided, seq: int, trace: Trace) -> Rows:
    wait = trace.waits[event.pending]
    what = approval_subject(wait, trace)
    if isinstance(trace.entry(wait.start).event, events.BudgetReached):
        yield _user_action(
            event,
            "allowed the session to spend more." if event.approved else "stopped the turn at the cost limit.",
        )
    elif not event.approved:
        yield _user_action(event, f"rejected {what}.", detail=event.reason)
    elif event.arguments is None:
        yield _user_action(event, f"approved {what}.")
    else:
        yield _user_action(event, f"approved {what} with other arguments.", detail=preview(event.arguments))


@rows_for.register
def stop_requested(event: events.StopRequested, seq: int, trace: Trace) -> Rows:
    if isinstance(trace.entry(seq - 1).event, events.TurnStarted):
        why = "No agent has answered the message. It stays in the conversation."
        yield _user_action(event, "stopped the turn before it began.", detail=why)
        return
    queue = "The queued message starts the next turn." if _queue_goes_on(seq, trace) else ""
    yield _user_action(event, "stopped the turn.", detail=f"{_cut_off(seq, trace)} {queue}".strip())


@rows_for.register
def retry_requested(event: events.RetryRequested, seq: int, trace: Trace) -> Rows:
    yield Row("retried the turn.", ALWAYS, is_sentence=True, by=sender_name(event, trace))


@rows_for.register
def task_cancelled(event: events.TaskCancelled, seq: int, trace: Trace) -> Rows:
    yield _user_action(event, f"cancelled the task of {trace.entry(seq).agent}.", detail=_cut_off(seq, trace))


@rows_for.register
def holder_chosen(event: events.HolderChosen, seq: int, trace: Trace) -> Rows:
    yield _user_action(event, f"gave the conversation to {event.holder}.")


@rows_for.register
def memory_cleared(event: events.MemoryCleared, seq: int, trace: Trace) -> Rows:
    yield _user_action(event, f"cleared the memory of {event.delegate}.")


def _cut_off(seq: int, trace: Trace) -> str:
    """A warning about the tools and remote agents that were at work when the event at `seq` dropped them."""
    dropped = (span for span in trace.turn_at(seq).descendants() if span.end == seq)
    names = [
        span.call.name if span.call else span.frame.agent
        for span in dropped
        if span.kind in ("tool", "remote")
    ]
    if not names:
        return ""
    listed = join_names(list(dict.fromkeys(names)), 5)
    return f"{listed} had already started, and may have taken effect. Nothing is undone."


def _queue_goes_on(seq: int, trace: Trace) -> bool:
    """Whether a message was queued at the Stop at `seq`, and its own turn was not stopped with that one."""
    state, number = trace.state, trace.turn_at(seq).number
    if number == len(state.turns):
        return bool(state.queue) and state.queue[0].seq < seq
    following = state.turns[number]
    return following.prompt.seq < seq and not (following.status == "stopped" and following.root is None)


def _user_action(event: events.UserEvent, text: str, detail: str = "") -> Row:
    """The timeline puts the user's name, or "You", before `text`."""
    return Row(text, ALWAYS, detail=detail, is_sentence=True, by=event.by)


@rows_for.register
def model_consulted(event: events.ModelConsulted, seq: int, trace: Trace) -> Rows:
    who = f"The {event.purpose.replace('_', ' ')}, {event.model},"
    if event.error is not None:
        yield sentence(f"{who} gave no reply.", tone="bad", detail=event.error)
    else:
        yield sentence(f"{who} replied.", detail=event.text)
