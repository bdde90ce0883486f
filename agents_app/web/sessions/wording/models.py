from bisect import bisect_right

from agents_app.engine.agents.llm import MAX_ATTEMPTS
from agents_app.engine.log import events
from agents_app.engine.text import shorten
from agents_app.engine.trace.spans import Span, Trace
from agents_app.web.figures import count, duration
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import ALWAYS, FINE, REFUSERS, USUAL, Lines, describe
from agents_app.web.sessions.wording.written_calls import written_call


@describe.register
def model_called(event: events.ModelCalled, seq: int, trace: Trace) -> Lines:
    span = trace.spans[seq]
    before = trace.model_calls[event.frame][span.number - 2] if span.number > 1 else None
    if event.attempt > 1:
        wait = f", after a wait of {duration(event.delay)}" if event.delay else ""
        yield Line(f"is retrying: attempt {event.attempt} of {MAX_ATTEMPTS}{wait}", ALWAYS, tone="wait")
    elif before and _is_fallback(event, before, trace):
        yield Line(f"fell back to {event.model}", ALWAYS, tone="wait")
    if event.redacted:
        sources = dict.fromkeys(_source(source, span, trace) for source in event.redacted)
        places = " and in ".join(sources)
        yield Line(f"was not sent what a guard redacted in {places}", tone="wait")
    if event.note:
        yield Line("was also told", FINE, detail=event.note)
    if event.warning:
        yield Line("was warned of a limit", tone="wait", detail=event.warning)
    yield Line(f"called {event.model}", FINE, detail=duration(trace.seconds(span)) if span.end else "")
    if span.end is None:
        level = ALWAYS if span.frame.mode != "single_turn" else USUAL
        unseen = "" if event.streams else "Its reply is checked before it is shown."
        yield Line(event.model, level, "stream", detail=unseen)


def _source(seq: int, call: Span, trace: Trace) -> str:
    if not seq:
        return "its system prompt"
    _, _, agent, event = trace.entry(seq)
    if isinstance(event, events.MessageReceived):
        told = trace.state.transcript
        since = told[bisect_right(told, (seq + 1,)) : bisect_right(told, (call.start,))]
        return "an earlier message of yours" if since else "your message"
    if isinstance(event, events.FrameStarted):
        return "its request, context or memory" if event.options else "its request"
    has_calls = isinstance(event, events.ModelReplied) and event.calls
    return f"the calls of {agent} and their results" if has_calls else f"the words of {agent}"


def _is_fallback(event: events.ModelCalled, before: Span, trace: Trace) -> bool:
    """After Retry the first model is asked again, which is a change of model too."""
    asked = (trace.entry(span.start).event for span in (before, trace.model_calls[event.frame][0]))
    is_new = event.model not in (call.model for call in asked if isinstance(call, events.ModelCalled))
    return is_new and isinstance(trace.outcome(before), events.ModelFailed)


@describe.register
def model_replied(event: events.ModelReplied, seq: int, trace: Trace) -> Lines:
    if event.waited >= 1:
        yield Line(f"waited {duration(event.waited)} for its turn with the model")
    if event.reasoning.strip():
        yield Line(event.reasoning, kind="reasoning")
    if event.text and event.held:
        yield Line(event.text, FINE, "speech", detail="held for a check")
    elif event.text:
        label = "not accepted" if event.rejected_by else "from a guard" if event.guarded == "block" else ""
        yield Line(event.text, ALWAYS if event.spoken else USUAL, "speech", detail=label)
    elif not event.calls:
        yield Line("had nothing to add to what it had said", FINE)
    yield from written_call(event, seq, trace)
    yield from _remarks(event)


def _remarks(event: events.ModelReplied) -> Lines:
    if event.guarded:
        done = f"had its reply {'blocked' if event.guarded == 'block' else 'redacted'} by a guard"
        yield Line(done, ALWAYS if event.spoken else USUAL, tone="wait", detail="the original is not kept")
    if event.validation_error and event.rejected_by:
        missing = " and ".join(event.missing_delegates)
        why = f"It must first delegate to {missing}." if missing else event.validation_error
        yield Line(f"had its answer held back by {REFUSERS[event.rejected_by]}", tone="wait", detail=why)
    elif event.validation_error:
        yield Line("gave an answer that does not fit its schema", tone="wait", detail=event.validation_error)
    if event.truncated:
        why = "The limit is the connection’s “Longest reply”, or else the model’s own."
        yield Line("reached its length limit, so the reply is cut short", ALWAYS, tone="wait", detail=why)
    if event.calls:
        yield Line(f"asked for {shorten(', '.join(call.name for call in event.calls), 200)}", FINE)


@describe.register
def model_failed(event: events.ModelFailed, seq: int, trace: Trace) -> Lines:
    if event.kind == "rate_limited":
        yield _rate_limited(event, seq, trace)
        return
    what = (
        "was told that its history is too long" if event.kind == "too_long" else "got no reply from its model"
    )
    yield Line(what, tone="wait", detail=event.reason)


def _rate_limited(event: events.ModelFailed, seq: int, trace: Trace) -> Line:
    """One wait may take many refusals, and only its first is news."""
    number = trace.ended_by[seq].number
    before = trace.outcome(trace.model_calls[event.frame][number - 2]) if number > 1 else None
    if event.gave_up:
        return Line("stopped waiting for its model", ALWAYS, tone="wait", detail=event.reason)
    if isinstance(before, events.ModelFailed) and before.kind == "rate_limited" and not before.gave_up:
        return Line("was turned away again", FINE, detail=event.reason)
    return Line("met a rate limit", ALWAYS, tone="wait", detail=event.reason)


@describe.register
def history_trimmed(event: events.HistoryTrimmed, seq: int, trace: Trace) -> Lines:
    if not (event.dropped or event.cuts):
        yield Line("sees its whole history again", detail="the context size of its model has changed")
        return
    oldest = "message" if event.dropped == 1 else count(event.dropped, "message")
    losses = [
        *([f"no longer sees the oldest {oldest}"] if event.dropped else []),
        *([f"sees only the start of {count(len(event.cuts), 'long message')}"] if event.cuts else []),
    ]
    why = f"To fit the model, it {' and '.join(losses)}."
    yield Line("had its history trimmed", tone="wait", detail=why)
