"""Rows for model calls, with their replies, failures and retries."""

import json
import re

from agents_app.adapters.llm import private
from agents_app.engine import transcript
from agents_app.engine.log import events
from agents_app.engine.model_calls import MAX_ATTEMPTS
from agents_app.engine.text import counted, join_names, shorten
from agents_app.engine.trace.spans import Span, Trace
from agents_app.web.figures import duration
from agents_app.web.sessions.event_rows.base import ALWAYS, NORMAL, REFUSERS, VERBOSE, Row, Rows, rows_for

# A tool call that a model wrote in its reply's text, as JSON or as a line of code.
CALL_IN_TEXT = re.compile(
    r'"name": *"([\w-]{1,64})",\s*"(?:arguments|parameters)":|^[ `\[]*([\w-]{1,64})\(', re.MULTILINE
)


@rows_for.register
def model_called(event: events.ModelCalled, seq: int, trace: Trace) -> Rows:
    span = trace.spans[seq]
    if event.attempt > 1:
        wait = f", after a wait of {duration(event.delay)}" if event.delay else ""
        yield Row(f"is retrying: attempt {event.attempt} of {MAX_ATTEMPTS}{wait}", ALWAYS, tone="wait")
    elif _is_fallback(event, span, trace):
        yield Row(f"fell back to {event.model}", ALWAYS, tone="wait")
    if event.is_summary:
        yield from _summary_called(event, span, trace)
        return
    if event.redacted:
        sources = dict.fromkeys(_redaction_source(source, span, trace) for source in event.redacted)
        places = " and in ".join(sources)
        yield Row(f"was not sent what a guard redacted in {places}", tone="wait")
    if event.note:
        yield Row("was also told", VERBOSE, detail=event.note)
    if event.warning:
        yield Row("was warned of a limit", tone="wait", detail=event.warning)
    yield Row(f"called {event.model}", VERBOSE, detail=duration(trace.seconds(span)) if span.end else "")
    if span.end is None:
        level = ALWAYS if span.frame.mode != "single_turn" else NORMAL
        detail = "" if event.streams else "Its reply is checked before it is shown."
        yield Row(event.model, level, "stream", detail=detail)


@rows_for.register
def model_replied(event: events.ModelReplied, seq: int, trace: Trace) -> Rows:
    if event.waited >= 1:
        yield Row(f"waited {duration(event.waited)} for its turn with the model")
    if event.is_summary:
        yield Row("wrote a summary of its earlier messages", VERBOSE, detail=shorten(event.text, 200))
        return
    if event.reasoning.strip():
        yield Row(event.reasoning, kind="reasoning")
    if event.text and event.held:
        yield Row(event.text, VERBOSE, "reply", detail="held for a check")
    elif event.text:
        label = "not accepted" if event.rejected_by else "from a guard" if event.guarded == "block" else ""
        yield Row(event.text, ALWAYS if event.spoken else NORMAL, "reply", detail=label)
    elif not event.calls:
        yield Row("had nothing to add to what it had said", VERBOSE)
    yield from _calls_in_text(event, seq, trace)
    yield from _reply_warnings(event)


@rows_for.register
def model_failed(event: events.ModelFailed, seq: int, trace: Trace) -> Rows:
    if event.kind == "rate_limited":
        yield _rate_limited(event, seq, trace)
        return
    if event.is_summary:
        is_too_long = event.kind == "too_long"
        what = "was told to summarise less at a time" if is_too_long else "got no summary of its history"
        yield Row(what, VERBOSE if is_too_long else NORMAL, tone="wait", detail=event.reason)
        return
    causes = {
        "too_long": "was told that its history is too long",
        "no_pictures": "has a model that does not take pictures",
        "bad_picture": "had a picture refused by its model",
    }
    yield Row(causes.get(event.kind, "got no reply from its model"), tone="wait", detail=event.reason)


@rows_for.register
def pictures_withheld(event: events.PicturesWithheld, seq: int, trace: Trace) -> Rows:
    names = join_names([f"“{name}”" for name in event.names], 5)
    why = "does not take pictures" if event.kind == "no_pictures" else "refused it"
    yield Row(f"cannot see {names}", tone="wait", detail=f"Its model {why}, and is told so instead.")


@rows_for.register
def history_trimmed(event: events.HistoryTrimmed, seq: int, trace: Trace) -> Rows:
    if not (event.dropped or event.cuts):
        yield Row("sees its whole history again", detail="the context size of its model has changed")
        return
    dropped = counted(event.dropped, "message")
    oldest = "the oldest message" if event.dropped == 1 else f"the oldest {dropped}"
    lost = f"{dropped} that its summary does not cover" if event.summary else oldest
    losses = [
        *([f"no longer sees {lost}"] if event.dropped else []),
        *([f"sees only the start of {counted(len(event.cuts), 'long message')}"] if event.cuts else []),
    ]
    why = f"To fit the model, it {' and '.join(losses)}."
    yield Row("had its history trimmed", tone="wait", detail=why)


@rows_for.register
def history_compacted(event: events.HistoryCompacted, seq: int, trace: Trace) -> Rows:
    why = f"To fit the model, a summary takes the place of {counted(event.summarised, 'earlier message')}."
    yield Row("had its history summarised", detail=why, seq=event.summary)


def _summary_called(event: events.ModelCalled, span: Span, trace: Trace) -> Rows:
    if span.end is None:  # The user waits for this, and no text streams meanwhile.
        level = ALWAYS if span.frame.mode != "single_turn" else NORMAL
        yield Row("is summarising its earlier messages to make room", level, detail=event.model)
    else:
        yield Row(f"called {event.model} for a summary", VERBOSE, detail=duration(trace.seconds(span)))


def _is_fallback(event: events.ModelCalled, call: Span, trace: Trace) -> bool:
    """A return to the first model, as after Retry, is a change of model but not a fallback."""

    def is_alike(span: Span) -> bool:
        return trace.entry(span.start).event.is_summary == event.is_summary

    calls = trace.model_calls[event.frame]
    earlier = (calls[index] for index in reversed(range(call.number - 1)))
    if (before := next(filter(is_alike, earlier), None)) is None:
        return False
    asked = (trace.entry(span.start).event for span in (before, next(filter(is_alike, calls))))
    is_new = event.model not in (call.model for call in asked if isinstance(call, events.ModelCalled))
    return is_new and isinstance(trace.outcome(before), events.ModelFailed)


def _redaction_source(seq: int, call: Span, trace: Trace) -> str:
    """Words for the part of a model call's request that came from event `seq`. 0 is the system prompt."""
    if not seq:
        return "its system prompt"
    _, _, agent, event = trace.entry(seq)
    if isinstance(event, events.MessageReceived):
        following = next(transcript.messages(trace.state, seq, with_internal=True), None)
        return "an earlier message of yours" if following and following.seq < call.start else "your message"
    if isinstance(event, events.FrameStarted):
        return "its request, context or memory" if event.options else "its request"
    has_calls = isinstance(event, events.ModelReplied) and event.calls
    return f"the calls of {agent} and their results" if has_calls else f"the words of {agent}"


def _reply_warnings(event: events.ModelReplied) -> Rows:
    if event.guarded:
        done = f"had its reply {'blocked' if event.guarded == 'block' else 'redacted'} by a guard"
        yield Row(done, ALWAYS if event.spoken else NORMAL, tone="wait", detail="the original is not kept")
    if event.validation_error and event.rejected_by:
        missing = " and ".join(event.missing_delegates)
        why = f"It must first delegate to {missing}." if missing else event.validation_error
        yield Row(f"had its answer held back by {REFUSERS[event.rejected_by]}", tone="wait", detail=why)
    elif event.validation_error:
        yield Row("gave an answer that does not fit its schema", tone="wait", detail=event.validation_error)
    if event.truncated:
        why = "The limit is the connection’s “Longest reply”, or else the model’s own."
        yield Row("reached its length limit, so the reply is cut short", ALWAYS, tone="wait", detail=why)
    if event.calls:
        yield Row(f"asked for {shorten(', '.join(call.name for call in event.calls), 200)}", VERBOSE)


def _calls_in_text(reply: events.ModelReplied, seq: int, trace: Trace) -> Rows:
    """Rows for calls that a model wrote as text, whether they were read as calls or became its answer."""
    if reply.private.get(private.CALLS_IN_TEXT):
        yield Row(
            "wrote its calls as text", detail="they were read as calls, and any words after them dropped"
        )
    names = [as_json or as_code for as_json, as_code in CALL_IN_TEXT.findall(reply.text)]
    if reply.calls or not names:
        return
    available = _available_tools(seq, trace)
    if name := next((name for name in names if name in available), None):
        why = "Its model, or the server that runs it, may not handle tools. Test it on the Models page."
    elif reply.text.lstrip().startswith("<tool_call>"):
        name, why = names[0], "It was not offered that tool for this reply."
    else:
        return
    level = ALWAYS if reply.spoken else NORMAL
    yield Row(f"wrote a call to {name} as text, so nothing ran", level, tone="wait", detail=why)


def _available_tools(seq: int, trace: Trace) -> set[str]:
    called = trace.entry(span.start).event if (span := trace.ended_by.get(seq)) else None
    if not isinstance(called, events.ModelCalled):
        return set()
    return {tool["name"] for tool in json.loads(trace.state.texts[called.tools])}


def _rate_limited(event: events.ModelFailed, seq: int, trace: Trace) -> Row:
    """A provider may refuse many times during one wait. Only the first refusal is shown prominently."""
    number = trace.ended_by[seq].number
    before = trace.outcome(trace.model_calls[event.frame][number - 2]) if number > 1 else None
    if event.gave_up:
        return Row("stopped waiting for its model", ALWAYS, tone="wait", detail=event.reason)
    if isinstance(before, events.ModelFailed) and before.kind == "rate_limited" and not before.gave_up:
        return Row("hit the rate limit again", VERBOSE, detail=event.reason)
    return Row("hit a rate limit", ALWAYS, tone="wait", detail=event.reason)
