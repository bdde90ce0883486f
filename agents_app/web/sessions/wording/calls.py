from agents_app.engine.log import events
from agents_app.engine.log.content import MAX_RESULT_LENGTH, Call
from agents_app.engine.text import shorten
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import gist
from agents_app.web.sessions.lines import Line
from agents_app.web.sessions.wording.base import FINE, REFUSERS, USUAL, Lines, describe, sentence
from agents_app.web.sessions.wording.skills import skill_step


@describe.register
def call_prepared(event: events.CallPrepared, seq: int, trace: Trace) -> Lines:
    yield Line(f"filled in the arguments of {event.call.name}", FINE)


@describe.register
def tool_started(event: events.ToolStarted, seq: int, trace: Trace) -> Lines:
    text, outcome = f"{event.tool}({_arguments(event.arguments)})", trace.outcome(trace.spans[seq])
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
    if event.redacted:
        yield sentence(f"A guard redacted part of the arguments of {event.tool}.", tone="wait")


@describe.register
def call_finished(event: events.CallFinished, seq: int, trace: Trace) -> Lines:
    _, call = trace.calls[event.call]
    if event.error is not None and seq not in trace.ended_by:
        is_declined = call.decision and not call.decision.approved
        level = FINE if is_declined or event.error_code == "interrupted" else USUAL
        refuser = f"Stopped by {REFUSERS[event.refused_by]}. " if event.refused_by else ""
        yield Line(_spelled(call), level, "call", "bad", refuser + shorten(event.error, 400))
    if event.skill:
        yield skill_step(event.skill, (call.edited_arguments or call.arguments).get("result"))
    if call.is_cut:
        why = f"The model gets its first {MAX_RESULT_LENGTH:,} characters. The log keeps it whole."
        yield sentence(f"The result of {call.name} was cut.", tone="wait", detail=why)
    if event.changes:
        yield Line("set state", detail=gist(event.changes))


def _spelled(call: Call) -> str:
    is_broken = isinstance(call.parsed, ValueError)
    arguments = gist(call.logged.arguments) if is_broken else _arguments(call.arguments)
    return f"{shorten(call.name, 80)}({arguments})"


def _arguments(arguments: object) -> str:
    return gist(arguments) if arguments else ""
