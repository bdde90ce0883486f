"""What a remote member says, as the events that store it: cleaned, guarded and checked."""

from collections.abc import Iterator
from dataclasses import replace

from agents_app.engine import events
from agents_app.engine.effects import Handle, ModelReply, RemoteNote, RemoteReply
from agents_app.engine.expectations import conform, result_schemas
from agents_app.engine.spec import TeamSpec
from agents_app.engine.state import Frame, State
from agents_app.engine.supervision import guards, release
from agents_app.engine.team import Team
from agents_app.engine.text import clean_text, shorten

LONGEST_NOTE = 300
LONGEST_ERROR = 2_000


def progress(team: Team, frame: Frame, note: RemoteNote) -> events.RemoteProgressed:
    text = shorten(_aside(team.spec, frame, note.text), LONGEST_NOTE)
    return events.RemoteProgressed(frame=frame.id, text=text, handle=_cleaned(note.handle))


def not_cancelled(
    spec: TeamSpec, state: State, handle: Handle, why: str
) -> Iterator[events.RemoteProgressed]:
    for frame in {state.frames[job.frame] for job in state.abandoned.values() if job.handle == handle}:
        cause = shorten(_aside(spec, frame, why), LONGEST_NOTE)
        text = f"The job was not cancelled. {cause}"
        yield events.RemoteProgressed(frame=frame.id, text=text, uncancelled=True)


def judge(team: Team, frame: Frame, reply: RemoteReply) -> events.RemoteReplied:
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
    miss = conform(result_schemas(team, frame), said.text)[1] if is_answer else None
    held = not miss and release.must_hold(team, frame, said)
    return replace(
        event,
        text=said.text,
        asks=reply.asks,
        spoken=(reply.asks and not held) or (said.guarded == "block" and not frame.has_caller),
        miss=miss,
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
