from collections import Counter

from django.utils.text import get_text_list

from agents_app.engine.agents import kinds
from agents_app.engine.log import events
from agents_app.engine.log.content import ContextItem
from agents_app.engine.log.delegation import bare_output, output_text
from agents_app.engine.log.state import Frame
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import count, gist
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import ALWAYS, FINE, USUAL, Lines, describe, sentence, subject_of


@describe.register
def frame_started(event: events.FrameStarted, seq: int, trace: Trace) -> Lines:
    """Delegates and steps get a card of their own, which says the rest."""
    if event.via == "transfer":
        yield Line(f"handed over to {event.agent}", ALWAYS, frame=event.parent)
    elif event.via == "message":
        yield Line("took up the message", FINE)
    if event.redacted:
        yield sentence("A guard redacted part of this request.", tone="wait")
    if event.options:
        yield from _terms(event.options, trace.state.frames[event.frame])


def _terms(terms: events.DelegationOptions, frame: Frame) -> Lines:
    shown = Counter(item.source for item in frame.thread.items if isinstance(item, ContextItem))
    if terms.append:
        yield Line("was also told", detail=terms.append)
    given = [
        shown["context"] and f"was shown {count(shown['context'], 'message')} of its caller’s",
        shown["memory"] and f"remembered {count(shown['memory'], 'earlier request')}",
        terms.max_steps and f"was limited to {count(terms.max_steps, 'model call')}",
    ]
    if said := [clause for clause in given if isinstance(clause, str)]:
        yield Line(get_text_list(said, "and"))


@describe.register
def frame_ended(event: events.FrameEnded, seq: int, trace: Trace) -> Lines:
    frame = trace.state.frames[event.frame]
    # A failure passes up through the frames above it, and is told once: where it began or where it ends.
    is_news = frame.via == "call" or (frame.via == "step" and not kinds.get(frame.kind).is_workflow)
    if event.ending == "failed":
        yield Line("gave up", USUAL if is_news else FINE, tone="bad", detail=event.error or "")
    elif event.ending != "done":
        yield Line(f"was {event.ending}", FINE, detail=event.error or "")
    elif frame.mode == "task":
        yield Line("returned", detail=gist(bare_output(frame), 240))
    else:
        yield Line("finished", FINE)
    if event.output_key:
        yield Line(f"stored its answer as {event.output_key}", FINE)


@describe.register
def loop_exited(event: events.LoopExited, seq: int, trace: Trace) -> Lines:
    yield Line(f"ended the loop {trace.state.frames[event.loop].agent}")


@describe.register
def result_shown(event: events.ResultShown, seq: int, trace: Trace) -> Lines:
    yield Line(output_text(trace.state.frames[event.frame]), ALWAYS, "speech", frame=0, detail="result")


@describe.register
def question_asked(event: events.QuestionAsked, seq: int, trace: Trace) -> Lines:
    yield Line(event.text, ALWAYS, "speech") if event.text else Line("asked you a question", FINE)


@describe.register
def approval_requested(event: events.ApprovalRequested, seq: int, trace: Trace) -> Lines:
    what = subject_of(trace.spans[seq], trace)
    if event.kind == "unknown_outcome":
        why = "The worker was lost while it ran, so it may have taken effect."
        yield sentence(f"The outcome of {what} is unknown.", ALWAYS, "wait", why)
    elif event.kind == "repeat":
        yield sentence(f"The origin has already run {what} with these arguments.", ALWAYS, "wait")
    elif reason := next((each for each in event.reasons if each.code in ("unapproved", "doubtful")), None):
        again = " again" if reason.code == "unapproved" else ""
        yield sentence(f"The call to {what} needs approval{again}.", tone="wait", detail=event.text or "")
    elif event.reasons and event.reasons[0].code == "guard":
        yield sentence("A guard asked for your approval.", tone="wait", detail=event.reasons[0].message)
    elif event.text:
        yield sentence(event.text, tone="wait")
    else:
        yield Line(f"asked you to approve {what}", FINE)
