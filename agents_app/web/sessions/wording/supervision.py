from agents_app.engine import toolset
from agents_app.engine.log import events
from agents_app.engine.team.spec import HookPoint
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import count, gist
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import (
    ALWAYS,
    FINE,
    REFUSERS,
    USUAL,
    Lines,
    deed,
    describe,
    sentence,
)

# What a hook at each point looks at, and what a value from it does.
HOOKS: dict[HookPoint, tuple[str, str]] = {
    "before_model": ("the model call of {agent}", "added to the system prompt of {agent}"),
    "after_model": ("the reply of {agent}", "rewrote the reply of {agent}"),
    "before_tool": ("the call to {name}", "changed the arguments of {name}"),
    "after_tool": ("the result of {name}", "replaced the result of {name}"),
    "delegation_start": ("the delegation to {name}", "changed the delegation to {name}"),
    "delegation_complete": ("the result of {name}", "replaced the result of {name}"),
    "message_filter": ("the messages for {name}", "chose the messages that {name} is shown"),
}


@describe.register
def step_blocked(event: events.StepBlocked, seq: int, trace: Trace) -> Lines:
    what = "was kept from this message" if event.prompt else "was stopped"
    level = ALWAYS if event.spoken else USUAL
    yield Line(f"{what} by {REFUSERS[event.by]}", level, tone="wait", detail=event.text)


@describe.register
def reply_released(event: events.ReplyReleased, seq: int, trace: Trace) -> Lines:
    earlier = (trace.entry(each).event for each in range(seq, 0, -1))
    replies = (each for each in earlier if isinstance(each, events.ModelReplied | events.RemoteReplied))
    held = next(reply for reply in replies if reply.frame == event.frame)
    if text := held.text if event.text is None else event.text:
        label = "" if event.text is None else "changed by a hook"
        yield Line(text, ALWAYS if event.spoken else USUAL, "speech", detail=label)


@describe.register
def hook_called(event: events.HookCalled, seq: int, trace: Trace) -> Lines:
    subject, _ = _hook_words(event, trace)
    level = FINE if trace.spans[seq].end else USUAL  # While it runs, it is why the session waits.
    yield sentence(f"The hook {event.hook} was given {subject}.", level)


@describe.register
def hook_returned(event: events.HookReturned, seq: int, trace: Trace) -> Lines:
    hook, (subject, change) = f"The hook {event.hook}".strip(), _hook_words(event, trace)
    if event.refused:
        yield sentence(f"{hook} refused {subject}.", USUAL, "wait", event.error or "")
    elif event.error is not None:
        yield sentence(f"{hook} failed, which blocks {subject}.", USUAL, "bad", event.error)
    elif event.value is not None:
        yield sentence(f"{hook} {change}.", USUAL, "wait", gist(event.value))
    else:
        yield sentence(f"{hook} passed {subject}.", FINE)


def _hook_words(event: events.HookCalled | events.HookReturned, trace: Trace) -> list[str]:
    name = toolset.called_name(trace.calls[event.call][1]) if event.call else ""
    return [
        words.format(agent=trace.state.frames[event.frame].agent, name=name) for words in HOOKS[event.point]
    ]


@describe.register
def memory_recalled(event: events.MemoryRecalled, seq: int, trace: Trace) -> Lines:
    yield sentence(
        f"{event.delegate} now remembers {count(len(event.exchanges), 'request')} from all your sessions.",
        FINE,
    )


@describe.register
def memory_cleared(event: events.MemoryCleared, seq: int, trace: Trace) -> Lines:
    yield deed(event, f"cleared the memory of {event.delegate}.")
