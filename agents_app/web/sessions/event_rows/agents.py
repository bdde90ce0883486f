"""Rows for agents starting, ending and waiting for the user, and for remote agents."""

from collections import Counter

from django.utils.text import get_text_list

from agents_app.engine.agents import kinds
from agents_app.engine.log import events
from agents_app.engine.log.content import ContextItem
from agents_app.engine.log.delegation import bare_output, output_text
from agents_app.engine.log.state import Frame
from agents_app.engine.text import counted, to_json
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import preview
from agents_app.web.sessions.event_rows.base import (
    ALWAYS,
    NORMAL,
    REFUSERS,
    VERBOSE,
    Row,
    Rows,
    approval_subject,
    rows_for,
    sentence,
)


@rows_for.register
def frame_started(event: events.FrameStarted, seq: int, trace: Trace) -> Rows:
    """A delegate or a step needs no row for its start, because its card shows the caller and the request."""
    if event.via == "transfer":
        yield Row(f"handed over to {event.agent}", ALWAYS, frame=event.parent)
    elif event.via == "message":
        yield Row("started on the message", VERBOSE)
    if event.redacted:
        yield sentence("A guard redacted part of this request.", tone="wait")
    if event.via == "call" and (handed := trace.state.frames[event.frame].handed):
        yield Row(f"was handed {counted(len(handed), 'file')}", files=handed)
    if event.options:
        yield from _delegation_options(event.options, trace.state.frames[event.frame])


@rows_for.register
def frame_ended(event: events.FrameEnded, seq: int, trace: Trace) -> Rows:
    frame = trace.state.frames[event.frame]
    # A failure passes up through the enclosing workflows. Their rows only repeat it, so they are verbose.
    is_first_report = (
        frame.via == "call"
        or frame.item is not None
        or (frame.via == "step" and not kinds.get(frame.kind).is_workflow)
    )
    if event.ending == "failed":
        yield Row("gave up", NORMAL if is_first_report else VERBOSE, tone="bad", detail=event.error or "")
    elif event.ending != "done":
        yield Row(f"was {event.ending}", VERBOSE, detail=event.error or "")
    elif frame.mode == "task" and _is_nested(output := bare_output(frame)):
        yield Row(to_json(output), NORMAL, "reply", detail="returned")
    elif frame.mode == "task":
        yield Row("returned", detail=preview(bare_output(frame), 240))
    else:
        yield Row("finished", VERBOSE)
    if event.is_exhausted:
        rounds = counted(len(frame.children) // len({step.agent for step in frame.children}), "round")
        why = "Nothing ended the loop, so its result may not be finished."
        yield Row(f"ran out of its {rounds}", ALWAYS, tone="wait", detail=why)
    if event.output_key:
        yield Row(f"stored its answer as {event.output_key}", VERBOSE)


@rows_for.register
def items_listed(event: events.ItemsListed, seq: int, trace: Trace) -> Rows:
    yield Row(f"has {counted(len(event.items), 'item')} to work on", detail=preview(event.items, 240))


@rows_for.register
def loop_exited(event: events.LoopExited, seq: int, trace: Trace) -> Rows:
    yield Row(f"ended the loop {trace.state.frames[event.loop].agent}")


@rows_for.register
def result_shown(event: events.ResultShown, seq: int, trace: Trace) -> Rows:
    yield Row(output_text(trace.state.frames[event.frame]), ALWAYS, "reply", frame=0, detail="result")


@rows_for.register
def question_asked(event: events.QuestionAsked, seq: int, trace: Trace) -> Rows:
    yield Row(event.text, ALWAYS, "reply") if event.text else Row("asked you a question", VERBOSE)


@rows_for.register
def approval_requested(event: events.ApprovalRequested, seq: int, trace: Trace) -> Rows:
    what = approval_subject(trace.spans[seq], trace)
    if event.kind == "unknown_outcome":
        why = "The worker was lost while it ran, so it may have taken effect."
        yield sentence(f"The outcome of {what} is unknown.", ALWAYS, "wait", why)
    elif event.kind == "repeat" and not event.call:
        yield sentence(f"The original session has already called {trace.entry(seq).agent}.", ALWAYS, "wait")
    elif event.kind == "repeat":
        yield sentence(f"The original session has already run {what} with these arguments.", ALWAYS, "wait")
    elif reason := next((each for each in event.reasons if each.code in ("unapproved", "doubtful")), None):
        again = " again" if reason.code == "unapproved" else ""
        yield sentence(f"The call to {what} needs approval{again}.", tone="wait", detail=event.text or "")
    elif event.reasons and event.reasons[0].code == "guard":
        yield sentence("A guard asked for your approval.", tone="wait", detail=event.reasons[0].message)
    elif event.text:
        yield sentence(event.text, tone="wait")
    else:
        yield Row(f"asked you to approve {what}", VERBOSE)


@rows_for.register
def step_blocked(event: events.StepBlocked, seq: int, trace: Trace) -> Rows:
    what = "was kept from reading this message" if event.prompt else "was stopped"
    level = ALWAYS if event.spoken else NORMAL
    yield Row(f"{what} by {REFUSERS[event.by]}", level, tone="wait", detail=event.text)


@rows_for.register
def reply_released(event: events.ReplyReleased, seq: int, trace: Trace) -> Rows:
    earlier = (trace.entry(each).event for each in range(seq, 0, -1))
    replies = (each for each in earlier if isinstance(each, events.ModelReplied | events.RemoteReplied))
    held = next(reply for reply in replies if reply.frame == event.frame)
    if text := held.text if event.text is None else event.text:
        label = "" if event.text is None else "changed by a hook"
        yield Row(text, ALWAYS if event.spoken else NORMAL, "reply", detail=label)


@rows_for.register
def remote_called(event: events.RemoteCalled, seq: int, trace: Trace) -> Rows:
    if event.resumes:
        yield Row("was reconnected to its job, so the request was not sent again", ALWAYS, tone="wait")
    else:
        yield Row("was sent a follow-up" if event.handle else "was called, outside Retinue’s control")
        yield Row("was sent", VERBOSE, detail=preview(event.text, 240))
    if event.redacted:
        yield Row("was not sent what a guard redacted in the request", tone="wait")
    yield from _remote_stream(event, seq, trace)


@rows_for.register
def remote_progressed(event: events.RemoteProgressed, seq: int, trace: Trace) -> Rows:
    if event.handle:
        yield Row("accepted the work", VERBOSE, detail=event.handle.job)
    if event.uncancelled:
        yield Row("may still be running", ALWAYS, tone="wait", detail=event.text)
    elif event.text:
        yield Row("reports", detail=event.text)
    yield from _remote_stream(event, seq, trace)


@rows_for.register
def remote_replied(event: events.RemoteReplied, seq: int, trace: Trace) -> Rows:
    if event.error is not None:
        yield Row("gave no answer", VERBOSE, tone="bad", detail=event.error)
    elif event.held:
        yield Row("has a reply that a guard holds back", tone="wait")
    else:
        label = {"redact": "redacted by a guard", "block": "blocked by a guard"}.get(event.guarded or "", "")
        yield Row(event.text, ALWAYS if event.spoken else NORMAL, "reply", detail=label, files=event.files)
    if event.validation_error:
        yield Row("gave an answer that does not fit its schema", tone="wait", detail=event.validation_error)


def _is_nested(output: object) -> bool:
    """Whether a result holds lists or objects, which would run together on one line."""
    parts = output.values() if isinstance(output, dict) else output if isinstance(output, list) else ()
    return any(isinstance(part, dict | list) for part in parts)


def _delegation_options(options: events.DelegationOptions, frame: Frame) -> Rows:
    shown = Counter(item.source for item in frame.thread.items if isinstance(item, ContextItem))
    if options.append:
        yield Row("was also told", detail=options.append)
    given = [
        shown["context"] and f"was shown {counted(shown['context'], 'message')} of its caller’s",
        shown["memory"] and f"remembered {counted(shown['memory'], 'earlier request')}",
        options.max_steps and f"was limited to {counted(options.max_steps, 'model call')}",
    ]
    if clauses := [clause for clause in given if isinstance(clause, str)]:
        yield Row(get_text_list(clauses, "and"))


def _remote_stream(event: events.FrameEvent, seq: int, trace: Trace) -> Rows:
    """The row in which a remote agent's answer streams, which stays below its latest progress report."""
    job = trace.state.remote_jobs.get(event.frame)
    if job and job.latest == seq and job.awaited in trace.state.in_flight:
        yield Row("", NORMAL, "stream", seq=job.awaited)
