from agents_app.engine.log import events
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import gist
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import (
    ALWAYS,
    Lines,
    deed,
    describe,
    is_about_budget,
    subject_of,
)


@describe.register
def message_received(event: events.MessageReceived, seq: int, trace: Trace) -> Lines:
    """A message that starts a turn is shown where the turn starts, and until then at the very end."""
    settles = event.answers or next(iter(event.rejects), None)
    if settles and seq not in trace.state.queued_seqs:
        label = "rejected the approval" if event.rejects else ""
        yield Line(event.text, ALWAYS, "said", detail=label, by=event.by, frame=trace.waits[settles].frame.id)


@describe.register
def approval_decided(event: events.ApprovalDecided, seq: int, trace: Trace) -> Lines:
    what = subject_of(trace.waits[event.pending], trace)
    if is_about_budget(trace.waits[event.pending], trace):
        yield deed(event, "allowed it to spend more." if event.approved else "stopped it there.")
    elif not event.approved:
        yield deed(event, f"rejected {what}.", detail=event.reason)
    elif event.arguments is None:
        yield deed(event, f"approved {what}.")
    else:
        yield deed(event, f"approved {what} with other arguments.", detail=gist(event.arguments))


@describe.register
def stop_requested(event: events.StopRequested, seq: int, trace: Trace) -> Lines:
    yield deed(event, "stopped the turn.")


@describe.register
def retry_requested(event: events.RetryRequested, seq: int, trace: Trace) -> Lines:
    yield deed(event, "retried the turn.")


@describe.register
def task_cancelled(event: events.TaskCancelled, seq: int, trace: Trace) -> Lines:
    yield deed(event, f"cancelled the task of {trace.entry(seq).agent}.")


@describe.register
def holder_chosen(event: events.HolderChosen, seq: int, trace: Trace) -> Lines:
    yield deed(event, f"gave the conversation to {event.holder}.")
