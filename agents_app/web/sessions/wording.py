"""Each event in plain words. A new kind of event needs one function here, and a test says so."""

from collections.abc import Iterator
from functools import singledispatch

from agents_app.engine import events
from agents_app.engine.decisions.attempts import MOST_ATTEMPTS
from agents_app.engine.fold.briefs import output_text
from agents_app.engine.moments import Moment, Span
from agents_app.engine.text import shorten
from agents_app.engine.threads import MAX_RESULT_LENGTH, Call
from agents_app.web.sessions.figures import count, dollars, duration, gist
from agents_app.web.sessions.lines import Line, Tone
from agents_app.web.sessions.viewpoint import Level

Lines = Iterator[Line]
ALWAYS, USUAL, FINE = Level.CONVERSATION, Level.DELEGATIONS, Level.EVERYTHING


@singledispatch
def describe(event: events.Event, seq: int, moment: Moment) -> Lines:
    """The lines for the event at `seq`, as things stand at `moment`."""
    yield Line(f"{event.type.replace('_', ' ').capitalize()}.", is_sentence=True)


def _sentence(text: str, level: Level = USUAL, tone: Tone = "", detail: str = "") -> Line:
    return Line(text, level, tone=tone, detail=detail, is_sentence=True)


# The session and its turns


@describe.register
def session_started(event: events.SessionStarted, seq: int, moment: Moment) -> Lines:
    yield _sentence(f"The session started, with {event.holder} to answer.", FINE)


@describe.register
def state_set(event: events.StateSet, seq: int, moment: Moment) -> Lines:
    source = "given at the start" if event.source == "given" else "shared by another session"
    yield _sentence(f"State was {source}.", FINE, detail=gist(event.changes))


@describe.register
def turn_started(event: events.TurnStarted, seq: int, moment: Moment) -> Lines:
    message = moment.entry(event.message).event
    assert isinstance(message, events.MessageReceived)
    yield Line(message.text, ALWAYS, "said", seq=event.message)


@describe.register
def turn_paused(event: events.TurnPaused, seq: int, moment: Moment) -> Lines:
    yield _sentence("Nothing could go on without you.", FINE)


@describe.register
def turn_ended(event: events.TurnEnded, seq: int, moment: Moment) -> Lines:
    if event.status == "failed":
        yield _sentence("The turn failed.", ALWAYS, "bad", event.error or "")
    else:
        yield _sentence("The turn ended.", FINE)


@describe.register
def limit_reached(event: events.LimitReached, seq: int, moment: Moment) -> Lines:
    yield _sentence("A limit was reached.", FINE, "bad", event.reason)


@describe.register
def turn_aborted(event: events.TurnAborted, seq: int, moment: Moment) -> Lines:
    yield _sentence("Retinue could not go on.", FINE, "bad", event.reason)


@describe.register
def worker_lost(event: events.WorkerLost, seq: int, moment: Moment) -> Lines:
    yield _sentence("The worker was lost, and another resumed the session.", ALWAYS, "wait")


@describe.register
def forked(event: events.Forked, seq: int, moment: Moment) -> Lines:
    team = " It goes on with another version of the team." if event.earlier_team else ""
    why = f"What is marked as reused came from the origin, and was not paid for again.{team}"
    yield _sentence("The fork begins here.", ALWAYS, "busy", why)


@describe.register
def budget_reached(event: events.BudgetReached, seq: int, moment: Moment) -> Lines:
    spent = f"It has cost {dollars(event.spent)}, and asks again after each {dollars(event.limit)}."
    yield _sentence("The session paused at its cost limit.", ALWAYS, "wait", spent)


# What the person does


@describe.register
def message_received(event: events.MessageReceived, seq: int, moment: Moment) -> Lines:
    """A message that starts a turn is shown where the turn starts, and until then at the very end."""
    settles = event.answers or next(iter(event.rejects), None)
    if settles and not any(_is_about_budget(moment.waits[rejected], moment) for rejected in event.rejects):
        label = "rejected the approval" if event.rejects else ""
        yield Line(event.text, ALWAYS, "said", detail=label, frame=moment.waits[settles].frame.id)


@describe.register
def approval_decided(event: events.ApprovalDecided, seq: int, moment: Moment) -> Lines:
    what = _subject(moment.waits[event.pending])
    if _is_about_budget(moment.waits[event.pending], moment):
        yield _sentence(
            "You allowed it to spend more." if event.approved else "You stopped it there.", ALWAYS
        )
    elif not event.approved:
        yield _sentence(f"You rejected {what}.", ALWAYS, detail=event.reason)
    elif event.arguments is None:
        yield _sentence(f"You approved {what}.", ALWAYS)
    else:
        yield _sentence(f"You approved {what} with other arguments.", ALWAYS, detail=gist(event.arguments))


@describe.register
def stop_requested(event: events.StopRequested, seq: int, moment: Moment) -> Lines:
    yield _sentence("You stopped the turn.", ALWAYS)


@describe.register
def retry_requested(event: events.RetryRequested, seq: int, moment: Moment) -> Lines:
    yield _sentence("You retried the turn.", ALWAYS)


@describe.register
def task_cancelled(event: events.TaskCancelled, seq: int, moment: Moment) -> Lines:
    yield _sentence(f"You cancelled the task of {moment.entry(seq).agent}.", ALWAYS)


@describe.register
def holder_chosen(event: events.HolderChosen, seq: int, moment: Moment) -> Lines:
    yield _sentence(f"You gave the conversation to {event.holder}.", ALWAYS)


# Frames


@describe.register
def frame_started(event: events.FrameStarted, seq: int, moment: Moment) -> Lines:
    """Delegates and steps get a card of their own, which says the rest."""
    if event.via == "transfer":
        yield Line(f"handed over to {event.agent}", ALWAYS, frame=event.parent)
    elif event.via == "message":
        yield Line("took up the message", FINE)


@describe.register
def frame_ended(event: events.FrameEnded, seq: int, moment: Moment) -> Lines:
    frame = moment.state.frames[event.frame]
    # A failure passes up through the frames above it, and is told once: where it began or where it ends.
    is_news = frame.via == "call" or (frame.via == "step" and frame.kind in ("llm", "tool"))
    if event.ending == "failed":
        yield Line("gave up", USUAL if is_news else FINE, tone="bad", detail=event.error or "")
    elif event.ending != "done":
        yield Line(f"was {event.ending}", FINE, detail=event.error or "")
    elif frame.mode == "task":
        yield Line("returned", detail=gist(event.output, 240))
    else:
        yield Line("finished", FINE)
    if event.output_key:
        yield Line(f"stored its answer as {event.output_key}", FINE)


@describe.register
def loop_exited(event: events.LoopExited, seq: int, moment: Moment) -> Lines:
    yield Line(f"ended the loop {moment.state.frames[event.loop].agent}")


@describe.register
def result_shown(event: events.ResultShown, seq: int, moment: Moment) -> Lines:
    yield Line(output_text(moment.state.frames[event.frame]), ALWAYS, "speech", frame=0, detail="result")


@describe.register
def question_asked(event: events.QuestionAsked, seq: int, moment: Moment) -> Lines:
    yield Line("asked you a question", FINE)


@describe.register
def approval_requested(event: events.ApprovalRequested, seq: int, moment: Moment) -> Lines:
    what = _subject(moment.spans[seq])
    if event.kind == "unknown_outcome":
        why = "The worker was lost while it ran, so it may have taken effect."
        yield _sentence(f"The outcome of {what} is unknown.", ALWAYS, "wait", why)
    elif event.kind == "repeat":
        yield _sentence(f"The origin has already run {what} with these arguments.", ALWAYS, "wait")
    else:
        yield Line(f"asked you to approve {what}", FINE)


def _is_about_budget(wait: Span, moment: Moment) -> bool:
    return isinstance(moment.entry(wait.start).event, events.BudgetReached)


def _subject(wait: Span) -> str:
    return wait.call.name if wait.call else f"the step {wait.frame.agent}"


# Models


@describe.register
def model_called(event: events.ModelCalled, seq: int, moment: Moment) -> Lines:
    span = moment.spans[seq]
    before = moment.model_calls[event.frame][span.number - 2] if span.number > 1 else None
    if event.attempt > 1:
        wait = f", after a wait of {duration(event.delay)}" if event.delay else ""
        yield Line(f"is retrying: attempt {event.attempt} of {MOST_ATTEMPTS}{wait}", ALWAYS, tone="wait")
    elif before and _is_fallback(event, before, moment):
        yield Line(f"fell back to {event.model}", ALWAYS, tone="wait")
    if event.warning:
        yield Line("was warned of a limit", tone="wait", detail=event.warning)
    yield Line(f"called {event.model}", FINE, detail=duration(moment.seconds(span)) if span.end else "")
    if span.end is None:
        yield Line("", ALWAYS if span.frame.mode != "single_turn" else USUAL, "stream")


def _is_fallback(event: events.ModelCalled, before: Span, moment: Moment) -> bool:
    """After Retry the first model is asked again, which is a change of model too."""
    asked = (moment.entry(span.start).event for span in (before, moment.model_calls[event.frame][0]))
    is_new = event.model not in (call.model for call in asked if isinstance(call, events.ModelCalled))
    return is_new and isinstance(moment.outcome(before), events.ModelFailed)


@describe.register
def model_replied(event: events.ModelReplied, seq: int, moment: Moment) -> Lines:
    if event.reasoning.strip():
        yield Line(event.reasoning, kind="reasoning")
    if event.text:
        yield Line(event.text, ALWAYS if event.spoken else USUAL, "speech")
    if event.miss:
        yield Line("gave an answer that does not fit its schema", tone="wait", detail=event.miss)
    if event.truncated:
        yield Line("reached its length limit, so the reply is cut short", ALWAYS, tone="wait")
    if event.calls:
        yield Line(f"asked for {shorten(', '.join(call.name for call in event.calls), 200)}", FINE)


@describe.register
def model_failed(event: events.ModelFailed, seq: int, moment: Moment) -> Lines:
    what = (
        "was told that its history is too long" if event.kind == "too_long" else "got no reply from its model"
    )
    yield Line(what, tone="wait", detail=event.reason)


@describe.register
def history_trimmed(event: events.HistoryTrimmed, seq: int, moment: Moment) -> Lines:
    why = f"To fit the model, it no longer sees the oldest {count(event.dropped, 'message')}."
    yield Line("had its history trimmed", tone="wait", detail=why)


# Calls


@describe.register
def call_prepared(event: events.CallPrepared, seq: int, moment: Moment) -> Lines:
    yield Line(f"filled in the arguments of {event.call.name}", FINE)


@describe.register
def tool_started(event: events.ToolStarted, seq: int, moment: Moment) -> Lines:
    text, outcome = f"{event.tool}({_arguments(event.arguments)})", moment.outcome(moment.spans[seq])
    if outcome is None:
        yield Line(text, kind="call", tone="busy", detail="running")
    elif isinstance(outcome, events.Forked):
        yield Line(text, FINE, "call", detail="left to the fork")
    elif not isinstance(outcome, events.CallFinished):
        yield Line(text, kind="call", tone="wait", detail="interrupted")
    elif outcome.error is None:
        yield Line(text, kind="call", tone="ok", detail=gist(outcome.result, 60))
    else:
        yield Line(text, kind="call", tone="bad", detail=shorten(outcome.error, 400))


@describe.register
def call_finished(event: events.CallFinished, seq: int, moment: Moment) -> Lines:
    _, call = moment.calls[event.call]
    if event.error is not None and seq not in moment.ended_by:
        is_declined = call.decision and not call.decision.approved
        level = FINE if is_declined or event.error.startswith("Interrupted.") else USUAL
        yield Line(_spelled(call), level, "call", "bad", shorten(event.error, 400))
    if call.is_cut:
        why = f"The model gets its first {MAX_RESULT_LENGTH:,} characters. The log keeps it whole."
        yield _sentence(f"The result of {call.name} was cut.", tone="wait", detail=why)
    if event.changes:
        yield Line("set state", detail=gist(event.changes))


def _spelled(call: Call) -> str:
    is_broken = isinstance(call.parsed, ValueError)
    arguments = gist(call.logged.arguments) if is_broken else _arguments(call.arguments)
    return f"{shorten(call.name, 80)}({arguments})"


def _arguments(arguments: object) -> str:
    return gist(arguments) if arguments else ""
