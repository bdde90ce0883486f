from collections.abc import Iterator

from agents_app.engine import events
from agents_app.engine.fold.briefs import output_text
from agents_app.engine.moments import Moment
from agents_app.engine.text import shorten
from agents_app.web.sessions.figures import count, gist
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import (
    ALWAYS,
    FINE,
    USUAL,
    Lines,
    describe,
    sentence,
    subject_of,
)


@describe.register
def frame_started(event: events.FrameStarted, seq: int, moment: Moment) -> Lines:
    """Delegates and steps get a card of their own, which says the rest."""
    if event.via == "transfer":
        yield Line(f"handed over to {event.agent}", ALWAYS, frame=event.parent)
    elif event.via == "message":
        yield Line("took up the message", FINE)
    if event.redacted:
        yield sentence("A guard redacted part of this request.", tone="wait")
    if event.terms and (terms := "; ".join(_terms(event.terms))):
        yield sentence("Its caller’s policy applies.", detail=terms)


def _terms(terms: events.Terms) -> Iterator[str]:
    if terms.append:
        yield f"“{shorten(terms.append, 200)}” is added to the request"
    if terms.max_steps:
        yield f"at most {count(terms.max_steps, 'model call')}"
    if terms.context:
        yield f"it is shown {count(len(terms.context), 'message')} of its caller’s"
    if terms.memory != "none":
        yield "it remembers its earlier work"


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
    what = subject_of(moment.spans[seq], moment)
    if event.kind == "unknown_outcome":
        why = "The worker was lost while it ran, so it may have taken effect."
        yield sentence(f"The outcome of {what} is unknown.", ALWAYS, "wait", why)
    elif event.kind == "repeat":
        yield sentence(f"The origin has already run {what} with these arguments.", ALWAYS, "wait")
    else:
        yield Line(f"asked you to approve {what}", FINE)
