"""Agents that run elsewhere: hosted by a provider (`managed`), or at an A2A address (`a2a`)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar
from urllib.parse import urlsplit

from agents_app.engine import output_schemas, prompts
from agents_app.engine.agents import endings
from agents_app.engine.agents.kinds import AgentKind
from agents_app.engine.agents.llm import MAX_CORRECTIONS
from agents_app.engine.effects import Handle, ModelReply, RemoteProgress, RemoteReply
from agents_app.engine.files import texts as file_texts
from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.content import ContextItem, Item, Prompt, Round
from agents_app.engine.log.events import Event
from agents_app.engine.log.state import ANSWER, Frame, RemoteJob, State
from agents_app.engine.policy import approvals, guards, input_guards, output_guards
from agents_app.engine.team import placeholders
from agents_app.engine.team.checks.tools import check_url
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import AgentSpec, Guard, TeamSpec
from agents_app.engine.text import clean_text, shorten, to_json

MAX_PROGRESS_LENGTH = 300
MAX_ERROR_LENGTH = 2_000
HOSTED_TOOLS = {
    "google_search": "Searches the web.",
    "code_execution": "Runs code in the provider's sandbox.",
    "url_context": "Reads web pages.",
}


class Remote(AgentKind):
    """Send the request, wait, and pass on the remote agent's question or answer."""

    fields = (*AgentKind.fields, "mode", "input_schema", "output_schema", "guards", "timeout")
    is_remote = True
    max_corrections: ClassVar[int]  # how often an answer that does not fit its schema is sent back

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        if agent.name == spec.root:
            yield "kind", "a remote agent cannot lead. Make it a delegate, or the step of a workflow."
        elif agent.mode == "chat":
            yield "mode", "a remote agent cannot take over the conversation. Make it single_turn or task."

    def decide(self, team: Team, state: State, frame: Frame) -> Event:
        job = state.remote_jobs.get(frame.id) or RemoteJob()
        if job.awaited:
            return _recover(team, state, frame, job)
        if job.reply and job.reply.error is not None:
            return endings.failed(frame, f"{frame.agent} gave no result. {job.reply.error}")
        if frame.round is None:
            return _send(team, state, frame)
        assert job.reply
        if frame.round.is_held:
            event = output_guards.decide_held_reply(team, state, frame)
            # A remote agent's answer goes to its caller. Only its question is shown to the user.
            return replace(event, spoken=job.reply.asks) if isinstance(event, events.ReplyReleased) else event
        return self._finish(team, state, frame, job.reply)

    def _finish(self, team: Team, state: State, frame: Frame, reply: events.RemoteReplied) -> Event:
        if reply.guarded == "block":
            return endings.declined(frame, reply.text)
        if reply.asks:
            return events.QuestionAsked(frame=frame.id)
        if error := reply.validation_error:
            if self.max_corrections and len(frame.validation_failures[ANSWER]) <= self.max_corrections:
                return _send(team, state, frame)
            return endings.failed(frame, f"The answer of {frame.agent} does not fit its schema: {error}.")
        schemas = output_schemas.for_result(team, frame)
        output, _ = output_schemas.validate(schemas, reply.text)
        is_plain_task = frame.mode == "task" and not schemas
        return endings.done(team, frame, {"result": output} if is_plain_task else output)


class Managed(Remote):
    label = "hosted agent"
    summary = "Runs at Google, outside your control, with the tools that it has there."
    fields = (*Remote.fields, "agent_id", "environment", "connection", "instruction", "tools")
    default_mode = "single_turn"
    max_corrections = MAX_CORRECTIONS

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        yield from super().check(spec, agent)
        if not agent.agent_id:
            yield "agent_id", "a managed agent needs the provider's id for it."
        for position, name in enumerate(agent.tools):
            if name not in HOSTED_TOOLS:
                hosted = f"It can have: {', '.join(HOSTED_TOOLS)}."
                yield "tools", f"it runs at its provider, where “{name}” is out of reach. {hosted}"
            elif name in agent.tools[:position]:
                yield "tools", f"“{name}” is listed twice."


class A2a(Remote):
    label = "A2A agent"
    summary = "Runs at another address, outside your control. It may ask you questions."
    fields = (*Remote.fields, "url")
    default_mode = "task"
    max_corrections = 0  # A finished A2A task cannot be continued, and a new one might do its work twice.

    def check(self, spec: TeamSpec, agent: AgentSpec) -> Iterator[tuple[str, str]]:
        yield from super().check(spec, agent)
        if not agent.url:
            yield "url", "an a2a agent needs its address."
        elif error := check_url(agent.url):
            yield "url", error
        elif urlsplit(agent.url).query or urlsplit(agent.url).fragment:
            secret = "A key is entered in the builder, and kept secret."
            yield "url", f"it may hold nothing after a ? or #. {secret}"


def _send(team: Team, state: State, frame: Frame) -> Event:
    """A fork asks before it calls an agent that its origin called, since nothing says what that agent does.

    It asks whatever the request says, because a model that is asked again words the same request anew.
    """
    request = next_request(team, state, frame)
    if frame.agent not in state.origin_remote_agents:
        return request
    if (decision := state.gates.get(frame.repeat_gate)) is None:
        shown = {"request": request.text}
        return events.ApprovalRequested(
            frame=frame.id, kind="repeat", arguments=shown, gate=frame.repeat_gate
        )
    if decision.approved:
        return request
    why = f"Not called again: the session that this one was forked from has already called {frame.agent}."
    return endings.declined(frame, approvals.rejection_error(team, frame, decision, why))


def _recover(team: Team, state: State, frame: Frame, job: RemoteJob) -> Event:
    """After a lost worker, resume a job that has an id. One without may have begun, so the user is asked."""
    if job.is_accepted:
        streams = output_guards.may_stream(team, frame)
        return events.RemoteCalled(frame=frame.id, handle=job.handle, resumes=True, streams=streams)
    gate = f"remote {job.awaited}"
    if (decision := state.gates.get(gate)) is None:
        return events.ApprovalRequested(frame=frame.id, kind="unknown_outcome", gate=gate)
    if decision.approved:
        return next_request(team, state, frame)
    why = f"The outcome is unknown: the worker was lost as {frame.agent} was called. It was not repeated."
    return endings.declined(frame, approvals.rejection_error(team, frame, decision, why))


# The request


def next_request(team: Team, state: State, frame: Frame) -> events.RemoteCalled:
    """A remote agent keeps its own history, so it is sent only the part of its thread that is new to it."""
    handle, items = _unsent_items(state, frame)
    active = input_guards.of_frame(team.spec, frame)
    attached = _attachments(team.agent(frame.agent), state, items, active)
    text = "\n\n".join(_paragraphs(state, items, active, attached))
    if not (handle and frame.steps):
        for schema in output_schemas.for_result(team, frame):
            text += f"\n\nGive your final answer as JSON alone, fitting this JSON Schema:\n{to_json(schema)}"
    if isinstance(last := frame.thread.items[-1], Round) and (error := last.reply.validation_error):
        text = f"{text}\n\nThat answer does not fit the schema: {error}. Answer again.".lstrip()
    values = prompts.variables(team.spec, state, frame)
    original = [text, placeholders.fill(team.agent(frame.agent).instruction, values)]
    sent = [input_guards.redacted_input(active, each) for each in original]
    return events.RemoteCalled(
        frame=frame.id,
        text=sent[0],
        instruction=sent[1],
        handle=handle,
        streams=output_guards.may_stream(team, frame),
        redacted=sent != original,
        attached=attached,
    )


def _unsent_items(state: State, frame: Frame) -> tuple[Handle | None, list[Item]]:
    """The remote conversation to continue, if there is one, and the items that it has not been sent."""
    items = list(frame.thread.items)
    if (job := state.remote_jobs.get(frame.id)) and job.handle and job.items_sent:
        return job.handle, items[job.items_sent :]
    if frame.options.memory == "session" and (handle := state.remote_memories.get(frame.agent)):
        return handle, [i for i in items if not (isinstance(i, ContextItem) and i.source == "memory")]
    return None, items


def _attachments(agent: AgentSpec, state: State, items: list[Item], active: list[Guard]) -> tuple[File, ...]:
    """The files that are sent whole. A guard cannot redact bytes, so under one a document goes as text."""
    if agent.kind != "a2a":
        return ()
    redacting = [guard for guard in active if guard.action == "redact"]
    shown = (item for item in items if isinstance(item, Prompt) and item.files and not item.blocked)
    files = (
        file for each in shown if not input_guards.is_withheld(active, state, each) for file in each.files
    )
    return tuple(
        file
        for file in dict.fromkeys(files)
        if not redacting or (file.is_picture and not guards.first_match(redacting, "redact", file.name))
    )


def _paragraphs(
    state: State, items: list[Item], active: list[Guard], attached: tuple[File, ...]
) -> Iterator[str]:
    for item in items:
        if isinstance(item, Round):  # After a fork or a retry, a new conversation is told the old one.
            yield f"[You said] {item.reply.text}"
        elif not isinstance(item, Prompt):
            yield guards.WITHHELD if guards.first_match(active, "block", item.text) else item.text
        elif item.blocked:
            continue
        elif input_guards.is_withheld(active, state, item):
            yield guards.WITHHELD
        else:
            shown = (file_texts.label(f) if f in attached else file_texts.quoted(f) for f in item.files)
            yield "\n\n".join(filter(None, [item.text, *shown]))


# Progress and the reply


def progress_event(team: Team, frame: Frame, progress: RemoteProgress) -> events.RemoteProgressed:
    text = shorten(_guarded(team.spec, frame, progress.text), MAX_PROGRESS_LENGTH)
    return events.RemoteProgressed(frame=frame.id, text=text, handle=_cleaned(progress.handle))


def not_cancelled_events(
    spec: TeamSpec, state: State, handle: Handle, why: str
) -> Iterator[events.RemoteProgressed]:
    for frame in {state.frames[job.frame] for job in state.abandoned.values() if job.handle == handle}:
        text = f"The job was not cancelled. {shorten(_guarded(spec, frame, why), MAX_PROGRESS_LENGTH)}"
        yield events.RemoteProgressed(frame=frame.id, text=text, uncancelled=True)


def reply_event(team: Team, frame: Frame, reply: RemoteReply) -> events.RemoteReplied:
    """The event that stores a remote agent's reply, after cleaning it, applying guards and validating it."""
    text = clean_text(reply.text)
    event = events.RemoteReplied(
        frame=frame.id, handle=_cleaned(reply.handle), is_open=reply.is_open, usage=reply.usage
    )
    if error := reply.error or _check_reply(frame, reply.asks, text):
        return replace(event, error=shorten(_guarded(team.spec, frame, error), MAX_ERROR_LENGTH))
    said = ModelReply(text, guarded=reply.guarded)
    if said.guarded != "block":
        said = guards.filter_reply(team.spec.guards_of(frame.agent, "output"), said)
    is_answer = not reply.asks and said.guarded != "block"
    schemas = output_schemas.for_result(team, frame) if is_answer else []
    _, validation_error = output_schemas.validate(schemas, said.text)
    held = not validation_error and output_guards.must_hold(team, frame, said)
    return replace(
        event,
        text=said.text,
        asks=reply.asks,
        spoken=(reply.asks and not held) or (said.guarded == "block" and not frame.has_caller),
        validation_error=validation_error,
        guarded=said.guarded,
        held=held,
    )


def _check_reply(frame: Frame, asks: bool, text: str) -> str | None:
    if asks and frame.mode != "task":
        return f"It needs more than it was given, and here it cannot ask the person. Its question: {text}"
    return None if text.strip() else "It finished without an answer."


def _guarded(spec: TeamSpec, frame: Frame, text: str) -> str:
    """Output guards also apply to progress and errors, because the remote agent writes those too."""
    text, active = clean_text(text), spec.guards_of(frame.agent, "output")
    return guards.WITHHELD if guards.withholds(active, text) else str(guards.redacted(active, text))


def _cleaned(handle: Handle | None) -> Handle | None:
    return handle and Handle(*map(clean_text, (handle.job, handle.context, handle.question)))
