"""The function that handlers register with, and the changes to state that several handlers share."""

import posixpath
from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from functools import singledispatch
from typing import Any

from agents_app.engine import transcript
from agents_app.engine.files import sharing
from agents_app.engine.files.references import File
from agents_app.engine.log import scopes
from agents_app.engine.log.content import Call, Excerpt, Share
from agents_app.engine.log.events import Event, ModelCalled, ToolStarted
from agents_app.engine.log.partial import Omitted
from agents_app.engine.log.state import (
    Closing,
    FileVersion,
    FoundPassage,
    Frame,
    Pending,
    State,
    TranscriptMessage,
)


@singledispatch
def handle(event: Event, state: State, time: datetime) -> None:
    raise TypeError(f"No handler folds {event.type}.")


def add_message(state: State, message: TranscriptMessage) -> None:
    state.transcript.append(message)
    if not message.is_internal:
        is_users = message.author == "user"
        state.transcript_hash = transcript.extend_hash(state.transcript_hash, is_users, message.text)


def tell_user(state: State, frame: Frame, text: str, truncated: bool = False) -> None:
    """Add an agent's message to the transcript, with the files that the user does not have yet."""
    files = sharing.to_deliver(state, frame, text)
    add_message(state, TranscriptMessage(state.seq, frame.agent, text, truncated, files))
    state.delivered.update(file.key for file in files)


def add_files(state: State, files: tuple[File, ...], author: str) -> None:
    for file in files:
        versions = state.files.setdefault(file.name, [])
        if not versions or versions[-1].file.hash != file.hash:
            versions.append(FileVersion(file, state.seq, author))


def share_result(frame: Frame, files: tuple[File, ...], call: Call | None = None) -> None:
    """Give a frame the files that came with a result."""
    if files:
        frame.written.append(share := Share(files, frame.id, frame.branches, call=call))
        frame.thread.shares.append(share)


def open_pending(state: State, pending: Pending) -> None:
    state.pending[pending.id] = pending
    (pending.call or pending.frame).busy = True


def settle_pending(state: State, pending_id: str, cause: Event) -> Pending:
    pending = state.pending.pop(pending_id)
    state.settled[pending_id] = cause
    (pending.call or pending.frame).busy = False
    state.turn.status = "running"
    return pending


def finish_call(frame: Frame, call: Call, result: Any, error: str | None) -> None:
    call.settle(result, error)
    if frame.round and frame.round.is_complete:
        repeated = frame.previous_round and frame.round.repeats(frame.previous_round)
        frame.repeats = frame.repeats + 1 if repeated else 1
        frame.previous_round = frame.round


def add_passages(state: State, search: Call) -> None:
    """Note what a search of documents has returned to its model, which may cite that from now on."""
    if isinstance(search.result, Excerpt):
        raise Omitted
    skill = str(search.started_with.get("skill_name"))
    for rank, found in enumerate(_passages_in(search.result), 1):
        state.passages.setdefault(FoundPassage(skill, *found), []).append((search.reported_at, rank))


def _passages_in(result: Any) -> Iterator[tuple[str, int, str]]:
    """A hook, a fork's edit or an eval's stand-in may have given the result any shape."""
    passages = result.get("passages") if isinstance(result, dict) else None
    for passage in passages if isinstance(passages, list) else ():
        match passage:
            case {"file": str(file), "page": int(page), "text": str(text)} if posixpath.basename(file):
                yield file, int(page), text


def subtree(state: State, root: Frame) -> list[Frame]:
    return [frame for frame in state.open_frames.values() if root in frame.lineage()]


def close(state: State, frames: Iterable[Frame], closing: Closing, cause: Event) -> None:
    """Mark frames to be unwound. Their work in flight is dropped at once, so a late result is ignored."""
    closed = set(frames)
    for frame in closed:
        frame.closing = closing
    for pending in [pending for pending in state.pending.values() if pending.frame in closed]:
        settle_pending(state, pending.id, cause)
    abandon_work(state, closed)
    state.turn.status = "running"


def abandon_work(state: State, frames: Container[Frame]) -> None:
    for seq, work in list(state.in_flight.items()):
        if work.frame not in frames:
            continue
        del state.in_flight[seq]
        (work.call or work.frame).busy = False
        state.usage.cut_calls += isinstance(work.event, ModelCalled)
        if isinstance(work.event, ToolStarted) and (call := work.call):
            # An approval is for one run of the tool, and that run may have happened.
            call.lost, call.decision = True, None


def drop_temporary_values(state: State) -> None:
    state.values = scopes.lasting(state.values)
