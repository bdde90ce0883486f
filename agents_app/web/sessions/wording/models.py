from agents_app.engine import events
from agents_app.engine.decisions.attempts import MOST_ATTEMPTS
from agents_app.engine.moments import Moment, Span
from agents_app.engine.text import shorten
from agents_app.web.sessions.figures import count, duration
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import (
    ALWAYS,
    FINE,
    USUAL,
    Lines,
    describe,
)


@describe.register
def model_called(event: events.ModelCalled, seq: int, moment: Moment) -> Lines:
    span = moment.spans[seq]
    before = moment.model_calls[event.frame][span.number - 2] if span.number > 1 else None
    if event.attempt > 1:
        wait = f", after a wait of {duration(event.delay)}" if event.delay else ""
        yield Line(f"is retrying: attempt {event.attempt} of {MOST_ATTEMPTS}{wait}", ALWAYS, tone="wait")
    elif before and _is_fallback(event, before, moment):
        yield Line(f"fell back to {event.model}", ALWAYS, tone="wait")
    if event.redacted:
        places = ", ".join(f"event {source}" if source else "its instruction" for source in event.redacted)
        yield Line("was not sent what a guard redacted", tone="wait", detail=f"in {places}")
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
    if event.text and not event.held:
        yield Line(event.text, ALWAYS if event.spoken else USUAL, "speech")
    if event.held:
        yield Line("had its reply held for a check", FINE)
    if event.guarded:
        done = "blocked" if event.guarded == "block" else "redacted"
        yield Line(f"had its reply {done} by a guard", ALWAYS if event.spoken else USUAL, tone="wait")
    if event.miss and event.missed_by:
        yield Line(f"had its answer sent back by a {event.missed_by}", tone="wait", detail=event.miss)
    elif event.miss:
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
