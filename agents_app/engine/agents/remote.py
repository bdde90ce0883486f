"""The course of a remote member's frame: send, wait, and pass on its question or its answer."""

from collections.abc import Iterator
from dataclasses import replace

from agents_app.engine import prompts
from agents_app.engine.agents import endings
from agents_app.engine.agents.llm import MOST_CORRECTIONS
from agents_app.engine.effects import Handle, ModelReply, RemoteProgress, RemoteReply
from agents_app.engine.log import events
from agents_app.engine.log.content import ContextItem, Item, Prompt, Round
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import ANSWER, Frame, RemoteJob, State
from agents_app.engine.output_schemas import for_result, validate
from agents_app.engine.policy import guards, input_guards, output_guards
from agents_app.engine.team import placeholders
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import Guard, TeamSpec
from agents_app.engine.text import clean_text, shorten, to_json


def decide_remote(team: Team, state: State, frame: Frame) -> Event:
    errand = state.remote_jobs.get(frame.id) or RemoteJob()
    if errand.awaited:
        return _recover(team, state, frame, errand)
    if errand.reply and errand.reply.error is not None:
        return endings.failed(frame, f"{frame.agent} gave no result. {errand.reply.error}")
    if frame.round is None:
        return next_request(team, state, frame)
    assert errand.reply
    if frame.round.is_held:
        event = output_guards.decide(team, state, frame)
        # Its result goes to its caller. Only a question is for the person.
        return replace(event, spoken=errand.reply.asks) if isinstance(event, events.ReplyReleased) else event
    return _conclude(team, state, frame, errand.reply)


def _recover(team: Team, state: State, frame: Frame, errand: RemoteJob) -> Event:
    """The worker was lost. A job with an id is picked up; one without may still have begun."""
    if errand.is_accepted:
        streams = output_guards.may_stream(team, state, frame)
        return events.RemoteCalled(frame=frame.id, handle=errand.handle, resumes=True, streams=streams)
    gate = f"remote {errand.awaited}"
    if (decision := state.gates.get(gate)) is None:
        return events.ApprovalRequested(frame=frame.id, kind="unknown_outcome", gate=gate)
    if decision.approved:
        return next_request(team, state, frame)
    why = f"The outcome is unknown: the worker was lost as {frame.agent} was called. It was not repeated."
    error = endings.not_repeated(why, input_guards.reason(team.spec, frame, decision))
    return events.FrameEnded(frame=frame.id, ending="declined", error=error)


def _conclude(team: Team, state: State, frame: Frame, reply: events.RemoteReplied) -> Event:
    if reply.guarded == "block":
        return events.FrameEnded(frame=frame.id, ending="declined", error=reply.text)
    if reply.asks:
        return events.QuestionAsked(frame=frame.id)
    if reply.validation_error:
        # A finished A2A task cannot be continued, and a new one might do its work a second time.
        if frame.kind == "managed" and len(frame.validation_failures[ANSWER]) <= MOST_CORRECTIONS:
            return next_request(team, state, frame)
        return endings.failed(
            frame, f"The answer of {frame.agent} does not fit its schema: {reply.validation_error}."
        )
    schemas = for_result(team, frame)
    output, _ = validate(schemas, reply.text)
    return endings.done(team, frame, {"result": output} if frame.mode == "task" and not schemas else output)


def next_request(team: Team, state: State, frame: Frame) -> events.RemoteCalled:
    handle, items = _news(state, frame)
    watching = team.spec.guards_of(frame.agent, "input")
    text = "\n\n".join(_paragraphs(state, items, watching))
    if not (handle and frame.steps):
        for schema in for_result(team, frame):
            text += f"\n\nGive your final answer as JSON alone, fitting this JSON Schema:\n{to_json(schema)}"
    if isinstance(last := frame.thread.items[-1], Round) and last.reply.validation_error:
        text = f"{text}\n\n{_correction(last)}".lstrip()
    given = [text, instruction(team, state, frame)]
    sent = [input_guards.redacted_input(watching, each) for each in given]
    return events.RemoteCalled(
        frame=frame.id,
        text=sent[0],
        instruction=sent[1],
        handle=handle,
        streams=output_guards.may_stream(team, state, frame),
        redacted=sent != given,
    )


def instruction(team: Team, state: State, frame: Frame) -> str:
    values = prompts.with_now(state.values, state.turn.now)
    return placeholders.fill(team.agent(frame.agent).instruction, values)


def _news(state: State, frame: Frame) -> tuple[Handle | None, list[Item]]:
    """The remote conversation to continue, and what it has not been told."""
    items = frame.thread.items
    if (errand := state.remote_jobs.get(frame.id)) and errand.handle and errand.told:
        return errand.handle, items[errand.told :]
    if frame.options.memory == "session" and (handle := state.remote_memories.get(frame.agent)):
        return handle, [i for i in items if not (isinstance(i, ContextItem) and i.source == "memory")]
    return None, items


def _paragraphs(state: State, items: list[Item], watching: list[Guard]) -> Iterator[str]:
    for item in items:
        if isinstance(item, Round):  # After a fork or a retry, a new conversation is told the old one.
            yield f"[You said] {item.reply.text}"
        elif not (isinstance(item, Prompt) and item.blocked):
            barred = guards.first(watching, "block", item.text) or input_guards.is_unconfirmed(
                watching, state, item
            )
            yield guards.WITHHELD if barred else item.text


def _correction(missed: Round) -> str:
    return f"That answer does not fit the schema: {missed.reply.validation_error}. Answer again."


LONGEST_NOTE = 300
LONGEST_ERROR = 2_000


def progress_event(team: Team, frame: Frame, note: RemoteProgress) -> events.RemoteProgressed:
    text = shorten(_aside(team.spec, frame, note.text), LONGEST_NOTE)
    return events.RemoteProgressed(frame=frame.id, text=text, handle=_cleaned(note.handle))


def not_cancelled_events(
    spec: TeamSpec, state: State, handle: Handle, why: str
) -> Iterator[events.RemoteProgressed]:
    for frame in {state.frames[job.frame] for job in state.abandoned.values() if job.handle == handle}:
        cause = shorten(_aside(spec, frame, why), LONGEST_NOTE)
        text = f"The job was not cancelled. {cause}"
        yield events.RemoteProgressed(frame=frame.id, text=text, uncancelled=True)


def reply_event(team: Team, frame: Frame, reply: RemoteReply) -> events.RemoteReplied:
    text = clean_text(reply.text)
    event = events.RemoteReplied(
        frame=frame.id, handle=_cleaned(reply.handle), is_open=reply.is_open, usage=reply.usage
    )
    if error := reply.error or _fault(frame, reply.asks, text):
        return replace(event, error=shorten(_aside(team.spec, frame, error), LONGEST_ERROR))
    said = ModelReply(text, guarded=reply.guarded)
    if said.guarded != "block":
        said = guards.censor(team.spec.guards_of(frame.agent, "output"), said)
    is_answer = not reply.asks and said.guarded != "block"
    miss = validate(for_result(team, frame), said.text)[1] if is_answer else None
    held = not miss and output_guards.must_hold(team, frame, said)
    return replace(
        event,
        text=said.text,
        asks=reply.asks,
        spoken=(reply.asks and not held) or (said.guarded == "block" and not frame.has_caller),
        validation_error=miss,
        guarded=said.guarded,
        held=held,
    )


def outcome_of(event: events.RemoteReplied) -> RemoteReply:
    return RemoteReply(
        event.text, event.asks, event.error, event.handle, event.is_open, event.usage, event.guarded
    )


def _fault(frame: Frame, asks: bool, text: str) -> str | None:
    if asks and frame.mode != "task":
        return f"It needs more than it was given, and here it cannot ask the person. Its question: {text}"
    return None if text.strip() else "It finished without an answer."


def _aside(spec: TeamSpec, frame: Frame, text: str) -> str:
    """Progress and errors are its words too."""
    text, watching = clean_text(text), spec.guards_of(frame.agent, "output")
    return guards.WITHHELD if guards.bars(watching, text) else str(guards.redacted(watching, text))


def _cleaned(handle: Handle | None) -> Handle | None:
    return handle and Handle(*map(clean_text, (handle.job, handle.context, handle.question)))
