"""What a team did in each turn of a case, read from its session's trace. The checks look at nothing else.

A case's turn runs from one of the user's messages to the next. It differs from the session's turn in two
ways: an answer to a question starts a new one, and a simulated user's message does not.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agents_app.engine.files.references import File
from agents_app.engine.log import events, scopes
from agents_app.engine.log.content import Call
from agents_app.engine.log.events import Entry
from agents_app.engine.log.state import Frame, TranscriptMessage, UsageTotals
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.trace.spans import Trace


class MadeCall(NamedTuple):
    """A call by any agent, at any depth, to a tool or a delegate."""

    seq: int
    agent: str
    name: str
    arguments: dict[str, Any]
    # Why the team itself did not let the call through, such as a guard or invalid arguments. A call that the
    # user rejected has none, because the team did want it made.
    refusal: str | None = None
    is_in_agent_tool: bool = False  # the caller runs inside an agent that was called through `agent_tools`


class Handover(NamedTuple):
    """One agent started another: by a call, by a transfer or as a workflow's step."""

    seq: int
    agent: str
    via: events.Via


@dataclass
class ObservedTurn:
    start: int  # a seq
    message: str
    files: tuple[File, ...] = ()  # those of `message`
    entries: list[Entry] = field(default_factory=list)
    said: list[TranscriptMessage] = field(default_factory=list)  # all that the user saw after `message`
    calls: list[MadeCall] = field(default_factory=list)
    handovers: list[Handover] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)  # the state at the turn's end
    usage: UsageTotals = field(default_factory=UsageTotals)  # the team's own, without a judge's
    seconds: float = 0
    ended: int = 0  # the seq at which the session's turn last ended within it, if it did
    failure: str | None = None  # the team itself did not get to the end, as when it reached a limit
    error: str | None = None  # something other than the team went wrong, so the turn says nothing about it

    @property
    def answer(self) -> str:
        """The last thing that the team said, which may be a question."""
        return next((each.text for each in reversed(self.said) if each.author != "user"), "")


def observe(trace: Trace, spec: TeamSpec | None = None) -> list[ObservedTurn]:
    """The turns that have started so far. Only `spec` can tell which agents were called as tools."""
    turns: list[ObservedTurn] = []
    values: dict[str, Any] = {}
    for entry in trace.entries[: trace.seq]:
        event = entry.event
        if (message := _opening_message(trace, entry)) is not None:
            values = scopes.lasting(values)
            turns.append(ObservedTurn(entry.seq, message.text, message.files, values=values))
        if isinstance(event, events.SessionStarted):
            values.update(event.state)
        for key in event.removed if isinstance(event, events.StateSet) else ():
            values.pop(key, None)
        values.update(event.writes)
        if turns:
            _note(turns[-1], trace, entry)

    starts = [turn.start for turn in turns]
    for said in trace.state.transcript:
        is_imported = isinstance(trace.entry(said.seq).event, events.MessageImported)
        if not is_imported and (said.author != "user" or is_simulated(trace, said.seq)):
            turns[bisect_right(starts, said.seq) - 1].said.append(said)
    for reply, call in trace.calls.values():
        is_in_agent_tool = spec is not None and _is_in_agent_tool(spec, trace.state.frames[reply.frame])
        made = _made_call(reply.seq, reply.agent, call)._replace(is_in_agent_tool=is_in_agent_tool)
        turns[bisect_right(starts, reply.seq) - 1].calls.append(made)
    for turn in turns:
        running = trace.running_between(turn.start, turn.entries[-1].seq)
        turn.seconds = max(0, running - _seconds_queued(turn, trace))
    return turns


def approvals_in(turn: ObservedTurn, trace: Trace) -> dict[str, str]:
    """The approvals that a turn asked for, in order: the id of each, and the tool or agent that waited."""
    asked = {}
    for seq, _, _, event in turn.entries:
        if isinstance(event, events.ApprovalRequested) and event.kind == "approval":
            wait = trace.spans[seq]
            asked[f"a{seq}"] = wait.call.target if wait.call else wait.frame.agent
    return asked


def is_simulated(trace: Trace, seq: int) -> bool:
    """Whether the message at `seq` is a simulated user's."""
    before = trace.entry(seq - 1).event
    return isinstance(before, events.ModelConsulted) and before.is_sent


def _opening_message(trace: Trace, entry: Entry) -> events.MessageReceived | None:
    """The message with which this event starts a case's turn. A queued one does so once it is taken up."""
    match entry.event:
        case events.TurnStarted(message=seq) | events.MessageDelivered(message=seq):
            pass
        case events.MessageReceived(answers=str()):
            seq = entry.seq
        case _:
            return None
    message = trace.entry(seq).event
    assert isinstance(message, events.MessageReceived)
    return None if is_simulated(trace, seq) else message


def _note(turn: ObservedTurn, trace: Trace, entry: Entry) -> None:
    turn.entries.append(entry)
    if isinstance(entry.event, events.TurnEnded):
        turn.ended = entry.seq
    match event := entry.event:
        case events.FrameStarted(parent=int()):
            turn.handovers.append(Handover(entry.seq, event.agent, event.via))
        case events.ModelReplied() | events.ModelFailed() | events.RemoteReplied():
            # A call that the provider did not serve is not held against the team.
            is_served = isinstance(event, events.ModelFailed) and not _is_outage(event)
            turn.usage.model_calls += is_served or isinstance(event, events.ModelReplied)
            if event.usage:
                turn.usage.add(event.usage)
        case events.FrameEnded(ending="failed") if _lost_its_model(trace.state.frames[event.frame]):
            # This holds for a delegate too, whose caller goes on and may give a poor answer because of it.
            turn.error = turn.error or event.error
        case events.CallFinished(refused_by="limit"):
            # That depends on who runs the eval, and it would make `never_calls` pass.
            turn.error = turn.error or event.error
        case events.TurnAborted():
            turn.error = turn.error or event.reason
        case events.RetryRequested():
            turn.error = turn.failure = None
        case _:
            turn.failure = _failure(event) or turn.failure


def _seconds_queued(turn: ObservedTurn, trace: Trace) -> float:
    """How long some model call waited for its turn, which depends on the run and not on the team."""
    waits = [
        (trace.between(1, trace.ended_by[seq].start), event.waited)
        for seq, _, _, event in turn.entries
        if isinstance(event, events.ModelReplied) and event.waited and seq in trace.ended_by
    ]
    total = covered_until = 0.0
    for start, seconds in sorted(waits):
        total += max(0, start + seconds - max(start, covered_until))
        covered_until = max(covered_until, start + seconds)
    return total


def _failure(event: events.Event) -> str | None:
    match event:
        case events.TurnEnded(status="failed"):
            return event.error
        case events.TurnEnded(status="stopped"):
            return "It was stopped, at the team's cost limit or by the user."
    return None


def _lost_its_model(frame: Frame) -> bool:
    return bool(frame.failures) and _is_outage(frame.failures[-1][1])


def _is_outage(failure: events.ModelFailed) -> bool:
    """Whether the provider is at fault, and not an unusable reply or a history that is too long."""
    return not failure.advice and failure.kind != "too_long"


def _is_in_agent_tool(spec: TeamSpec, frame: Frame) -> bool:
    for each in frame.lineage():
        caller = spec.agents_by_name.get(each.parent.agent) if each.parent and each.call else None
        if caller and each.agent in caller.agent_tools:
            return True
    return False


def _made_call(seq: int, agent: str, call: Call) -> MadeCall:
    arguments = call.started_with if isinstance(call.started_with, dict) else call.arguments
    was_refused = call.finished and not (call.ran_at or call.decision)
    return MadeCall(seq, agent, call.target, arguments, call.error if was_refused else None)
