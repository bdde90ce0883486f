from agents_app.engine import events
from agents_app.engine.moments import Moment
from agents_app.web.sessions.figures import count, gist
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import (
    ALWAYS,
    FINE,
    USUAL,
    Lines,
    deed,
    describe,
    sentence,
)


@describe.register
def step_blocked(event: events.StepBlocked, seq: int, moment: Moment) -> Lines:
    what = "was kept from this message" if event.prompt else "was stopped"
    yield Line(f"{what} by a {event.by}", ALWAYS if event.spoken else USUAL, tone="wait", detail=event.text)


@describe.register
def reply_released(event: events.ReplyReleased, seq: int, moment: Moment) -> Lines:
    call = next(call for call in reversed(moment.model_calls[event.frame]) if call.start < seq)
    held = moment.outcome(call)
    assert isinstance(held, events.ModelReplied)
    if text := held.text if event.text is None else event.text:
        label = "" if event.text is None else "changed by a hook"
        yield Line(text, ALWAYS if event.spoken else USUAL, "speech", detail=label)


@describe.register
def hook_called(event: events.HookCalled, seq: int, moment: Moment) -> Lines:
    yield sentence(f"The hook {event.hook} was called: {event.point.replace('_', ' ')}.", FINE)


@describe.register
def hook_returned(event: events.HookReturned, seq: int, moment: Moment) -> Lines:
    hook = f"The hook {event.hook}".strip()
    if event.error is not None:
        yield sentence(f"{hook} {'refused' if event.refused else 'failed'}.", USUAL, "wait", event.error)
    elif event.value is not None:
        yield sentence(f"{hook} made a change.", USUAL, detail=gist(event.value))
    else:
        yield sentence(f"{hook} changed nothing.", FINE)


@describe.register
def memory_recalled(event: events.MemoryRecalled, seq: int, moment: Moment) -> Lines:
    yield sentence(f"{event.delegate} recalled {count(len(event.exchanges), 'earlier request')}.", FINE)


@describe.register
def memory_cleared(event: events.MemoryCleared, seq: int, moment: Moment) -> Lines:
    yield deed(event, f"cleared the memory of {event.delegate}.")
