from agents_app.engine.log import events
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import dollars, gist
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import (
    ALWAYS,
    FINE,
    Lines,
    describe,
    sentence,
)

STATE_SOURCES = {
    "given": "State was given at the start.",
    "shared": "State was shared by another session.",
    "owner": "The user: keys were set to those of the session’s owner.",
}


@describe.register
def session_started(event: events.SessionStarted, seq: int, trace: Trace) -> Lines:
    yield sentence(f"The session started, with {event.holder} to answer.", FINE)


@describe.register
def state_set(event: events.StateSet, seq: int, trace: Trace) -> Lines:
    changes = [gist(event.changes)] if event.changes else []
    removals = [f"removed {gist(', '.join(event.removed))}"] if event.removed else []
    yield sentence(STATE_SOURCES[event.source], FINE, detail="; ".join(changes + removals))


@describe.register
def turn_started(event: events.TurnStarted, seq: int, trace: Trace) -> Lines:
    message = trace.entry(event.message).event
    assert isinstance(message, events.MessageReceived)
    yield Line(message.text, ALWAYS, "said", seq=event.message, by=message.by)


@describe.register
def turn_paused(event: events.TurnPaused, seq: int, trace: Trace) -> Lines:
    yield sentence("Nothing could go on without you.", FINE)


@describe.register
def turn_ended(event: events.TurnEnded, seq: int, trace: Trace) -> Lines:
    if event.status == "failed":
        yield sentence("The turn failed.", ALWAYS, "bad", event.error or "")
    else:
        yield sentence("The turn ended.", FINE)


@describe.register
def limit_reached(event: events.LimitReached, seq: int, trace: Trace) -> Lines:
    yield sentence("A limit was reached.", FINE, "bad", event.reason)


@describe.register
def turn_aborted(event: events.TurnAborted, seq: int, trace: Trace) -> Lines:
    yield sentence("Retinue could not go on.", FINE, "bad", event.reason)


@describe.register
def worker_lost(event: events.WorkerLost, seq: int, trace: Trace) -> Lines:
    yield sentence("The worker was lost, and another resumed the session.", ALWAYS, "wait")


@describe.register
def forked(event: events.Forked, seq: int, trace: Trace) -> Lines:
    team = " It goes on with another version of the team." if event.earlier_team else ""
    why = f"What is marked as reused came from the origin, and was not paid for again.{team}"
    if event.new_owner:
        why += f" From here on it has {event.by}’s own user: state and memory."
    did = "edited and forked" if event.edited else "forked"
    yield sentence(
        f"{event.by} {did} the session here." if event.by else "The fork begins here.", ALWAYS, "busy", why
    )


@describe.register
def budget_reached(event: events.BudgetReached, seq: int, trace: Trace) -> Lines:
    spent = f"It has cost {dollars(event.spent)}, and asks again after each {dollars(event.limit)}."
    yield sentence("The session paused at its cost limit.", ALWAYS, "wait", spent)
