from agents_app.engine.log import events
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import gist
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import ALWAYS, FINE, USUAL, Lines, describe


@describe.register
def remote_called(event: events.RemoteCalled, seq: int, trace: Trace) -> Lines:
    if event.resumes:
        yield Line("was found again, and not asked a second time", ALWAYS, tone="wait")
    else:
        yield Line("was told more" if event.handle else "was called, outside Retinue’s control")
        yield Line("was sent", FINE, detail=gist(event.text, 240))
    if event.redacted:
        yield Line("had parts of that hidden from it by a guard", tone="wait")
    yield from _stream(event, seq, trace)


@describe.register
def remote_progressed(event: events.RemoteProgressed, seq: int, trace: Trace) -> Lines:
    if event.handle:
        yield Line("accepted the work", FINE, detail=event.handle.job)
    if event.uncancelled:
        yield Line("may still be at work", ALWAYS, tone="wait", detail=event.text)
    elif event.text:
        yield Line("reports", detail=event.text)
    yield from _stream(event, seq, trace)


def _stream(event: events.FrameEvent, seq: int, trace: Trace) -> Lines:
    """The answer grows below the latest report."""
    errand = trace.state.remote_jobs.get(event.frame)
    if errand and errand.latest == seq and errand.awaited in trace.state.in_flight:
        yield Line("", USUAL, "stream", seq=errand.awaited)


@describe.register
def remote_replied(event: events.RemoteReplied, seq: int, trace: Trace) -> Lines:
    if event.error is not None:
        yield Line("gave no answer", FINE, tone="bad", detail=event.error)
    elif event.held:
        yield Line("has a reply that a guard holds back", tone="wait")
    else:
        label = {"redact": "redacted by a guard", "block": "blocked by a guard"}.get(event.guarded or "", "")
        yield Line(event.text, ALWAYS if event.spoken else USUAL, "speech", detail=label)
    if event.validation_error:
        yield Line("gave an answer that does not fit its schema", tone="wait", detail=event.validation_error)
