"""The course of a remote member's frame: send, wait, and pass on its question or its answer."""

from dataclasses import replace

from agents_app.engine import events
from agents_app.engine.decisions import endings
from agents_app.engine.decisions.agents import MOST_CORRECTIONS
from agents_app.engine.events import Event
from agents_app.engine.expectations import conform, result_schemas
from agents_app.engine.remote import messages
from agents_app.engine.state import ANSWER, Errand, Frame, State
from agents_app.engine.supervision import release, screening
from agents_app.engine.team import Team


def decide(team: Team, state: State, frame: Frame) -> Event:
    errand = state.errands.get(frame.id) or Errand()
    if errand.awaited:
        return _recover(team, state, frame, errand)
    if errand.reply and errand.reply.error is not None:
        return endings.failed(frame, f"{frame.agent} gave no result. {errand.reply.error}")
    if frame.round is None:
        return messages.call(team, state, frame)
    assert errand.reply
    if frame.round.is_held:
        event = release.decide(team, state, frame)
        # Its result goes to its caller. Only a question is for the person.
        return replace(event, spoken=errand.reply.asks) if isinstance(event, events.ReplyReleased) else event
    return _conclude(team, state, frame, errand.reply)


def _recover(team: Team, state: State, frame: Frame, errand: Errand) -> Event:
    """The worker was lost. A job with an id is picked up; one without may still have begun."""
    if errand.is_accepted:
        streams = release.may_stream(team, state, frame)
        return events.RemoteCalled(frame=frame.id, handle=errand.handle, resumes=True, streams=streams)
    gate = f"remote {errand.awaited}"
    if (decision := state.gates.get(gate)) is None:
        return events.ApprovalRequested(frame=frame.id, kind="unknown_outcome", gate=gate)
    if decision.approved:
        return messages.call(team, state, frame)
    why = f"The outcome is unknown: the worker was lost as {frame.agent} was called. It was not repeated."
    error = endings.not_repeated(why, screening.reason(team.spec, frame, decision))
    return events.FrameEnded(frame=frame.id, ending="declined", error=error)


def _conclude(team: Team, state: State, frame: Frame, reply: events.RemoteReplied) -> Event:
    if reply.guarded == "block":
        return events.FrameEnded(frame=frame.id, ending="declined", error=reply.text)
    if reply.asks:
        return events.QuestionAsked(frame=frame.id)
    if reply.miss:
        # A finished A2A task cannot be continued, and a new one might do its work a second time.
        if frame.kind == "managed" and len(frame.misses[ANSWER]) <= MOST_CORRECTIONS:
            return messages.call(team, state, frame)
        return endings.failed(frame, f"The answer of {frame.agent} does not fit its schema: {reply.miss}.")
    schemas = result_schemas(team, frame)
    output, _ = conform(schemas, reply.text)
    return endings.done(team, frame, {"result": output} if frame.mode == "task" and not schemas else output)
