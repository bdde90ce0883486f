"""Rows for tool calls, skills and hooks."""

from functools import partial

from agents_app.engine.log import events
from agents_app.engine.log.content import MAX_RESULT_LENGTH, Call, Excerpt
from agents_app.engine.team.spec import HookPoint
from agents_app.engine.text import shorten
from agents_app.engine.trace.spans import Trace
from agents_app.web.figures import preview
from agents_app.web.sessions.event_rows.base import NORMAL, REFUSERS, VERBOSE, Row, Rows, rows_for, sentence

# For each hook point: what the hook is given, and what happened if it returned a value.
HOOK_PHRASES: dict[HookPoint, tuple[str, str]] = {
    "before_model": ("the model call of {agent}", "added to the system prompt of {agent}"),
    "after_model": ("the reply of {agent}", "rewrote the reply of {agent}"),
    "before_tool": ("the call to {name}", "changed the arguments of {name}"),
    "after_tool": ("the result of {name}", "replaced the result of {name}"),
    "delegation_start": ("the delegation to {name}", "changed the delegation to {name}"),
    "delegation_complete": ("the result of {name}", "replaced the result of {name}"),
    "message_filter": ("the messages for {name}", "chose the messages that {name} is shown"),
}


@rows_for.register
def call_prepared(event: events.CallPrepared, seq: int, trace: Trace) -> Rows:
    yield Row(f"filled in the arguments of {event.call.name}", VERBOSE)


@rows_for.register
def tool_started(event: events.ToolStarted, seq: int, trace: Trace) -> Rows:
    text, outcome = f"{event.tool}({_arguments(event.arguments)})", trace.outcome(trace.spans[seq])
    row = partial(Row, text, kind="call", call=event.call)
    if outcome is None:
        yield row(tone="busy", detail="running")
    elif isinstance(outcome, events.Forked):
        yield row(VERBOSE, detail="unfinished when the session was forked")
    elif not isinstance(outcome, events.CallFinished):
        yield row(tone="wait", detail="interrupted, but may have taken effect")
    elif outcome.error is None:
        result = outcome.result.beginning if isinstance(outcome.result, Excerpt) else outcome.result
        yield row(tone="ok", detail=preview(result, 60), files=outcome.files)
    else:
        yield row(tone="bad", detail=shorten(outcome.error, 400), files=outcome.files)
    if event.redacted:
        yield sentence(f"A guard redacted part of the arguments of {event.tool}.", tone="wait")


@rows_for.register
def call_finished(event: events.CallFinished, seq: int, trace: Trace) -> Rows:
    _, call = trace.calls[event.call]
    if event.error is not None and seq not in trace.ended_by:
        is_declined = call.decision and not call.decision.approved
        level = VERBOSE if is_declined or event.error_code == "interrupted" else NORMAL
        refuser = f"Stopped by {REFUSERS[event.refused_by]}. " if event.refused_by else ""
        yield Row(
            _call_as_written(call), level, "call", "bad", refuser + shorten(event.error, 400), call=event.call
        )
    if event.skill:
        yield _skill_step(event.skill, (call.edited_arguments or call.arguments).get("result"))
    if call.is_cut:
        why = f"The model gets its first {MAX_RESULT_LENGTH:,} characters. The log keeps it whole."
        yield sentence(f"The result of {call.name} was cut.", tone="wait", detail=why)
    if event.changes:
        yield Row("set state", detail=preview(event.changes))


@rows_for.register
def skill_preloaded(event: events.SkillPreloaded, seq: int, trace: Trace) -> Rows:
    cost = f"about {event.skill.tokens:,} tokens in its system prompt"
    yield Row(f"started with the skill {event.skill.skill} loaded", detail=cost)


@rows_for.register
def skill_job_ended(event: events.SkillJobEnded, seq: int, trace: Trace) -> Rows:
    yield Row(f"finished its job with the skill {event.skill}", tone="ok", detail="the next job starts over")


@rows_for.register
def hook_called(event: events.HookCalled, seq: int, trace: Trace) -> Rows:
    subject, _ = _hook_phrases(event, trace)
    level = VERBOSE if trace.spans[seq].end else NORMAL  # A running hook explains why nothing is happening.
    yield sentence(f"The hook {event.hook} was given {subject}.", level)


@rows_for.register
def hook_returned(event: events.HookReturned, seq: int, trace: Trace) -> Rows:
    hook, (subject, change) = f"The hook {event.hook}".strip(), _hook_phrases(event, trace)
    if event.refused:
        yield sentence(f"{hook} refused {subject}.", NORMAL, "wait", event.error or "")
    elif event.error is not None:
        yield sentence(f"{hook} failed, which blocks {subject}.", NORMAL, "bad", event.error)
    elif event.value is not None:
        yield sentence(f"{hook} {change}.", NORMAL, "wait", preview(event.value))
    else:
        yield sentence(f"{hook} passed {subject}.", VERBOSE)


def _call_as_written(call: Call) -> str:
    is_broken = isinstance(call.parsed, ValueError)
    arguments = preview(call.logged.arguments) if is_broken else _arguments(call.arguments)
    return f"{shorten(call.name, 80)}({arguments})"


def _arguments(arguments: object) -> str:
    return preview(arguments) if arguments else ""


def _skill_step(step: events.SkillStep, result: object) -> Row:
    """`result` is what the agent completed a phase with."""
    if step.kind == "phase":
        phase = f"phase {step.done} of {len(step.phases)} of {step.skill}, “{step.phases[step.done - 1]}”"
        return Row(f"completed {phase}", tone="ok", detail=preview(result, 120) if result else "")
    what = f"the skill {step.skill}" if step.kind == "load" else f"{step.path} of {step.skill}"
    cost = f"about {step.tokens:,} tokens" if step.tokens else "still in its history, so not sent again"
    return Row(f"loaded {what}", detail=cost)


def _hook_phrases(event: events.HookCalled | events.HookReturned, trace: Trace) -> list[str]:
    name = trace.calls[event.call][1].target if event.call else ""
    return [
        words.format(agent=trace.state.frames[event.frame].agent, name=name)
        for words in HOOK_PHRASES[event.point]
    ]
