"""The commands with which a user acts on a session.

Each command checks that it is possible and yields events. The caller applies each before asking for the next.
"""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from agents_app.engine.files import references
from agents_app.engine.files.references import File
from agents_app.engine.log import events, scopes
from agents_app.engine.log.events import Event, Sender
from agents_app.engine.log.state import Pending, State
from agents_app.engine.loop import end_turn
from agents_app.engine.team import schemas
from agents_app.engine.team.spec import TeamSpec, possible_holders
from agents_app.engine.text import clean, clean_text, to_json

MAX_MESSAGE_LENGTH = 200_000
MAX_QUEUED_MESSAGES = 50
MAX_IMPORTED_MESSAGES = 2_000
MAX_CALL_DEPTH = 5  # of teams that call one another through a protocol
MAX_END_USER_LENGTH = 256
MAX_STATE_LENGTH = 1_000_000  # of the state given at the start, as JSON


class Refused(Exception):
    """The command is not possible, and nothing was stored. `field` names the input that caused this."""

    def __init__(self, message: str, field: str = "") -> None:
        super().__init__(message)
        self.field = field


class Forbidden(Refused):
    pass


class Unknown(Refused):
    pass


class TooLate(Refused):
    pass


class TooLarge(Refused):
    pass


def start(
    spec: TeamSpec,
    shared: Mapping[str, Any],
    given: Mapping[str, Any],
    session_id: str = "",
    end_user: str = "",
    is_restricted: bool = False,
) -> Iterator[Event]:
    changes = scopes.lasting(clean(dict(given)))
    if (length := len(to_json(changes))) > MAX_STATE_LENGTH:
        raise TooLarge(
            f"That is {length:,} characters of JSON, and the limit is {MAX_STATE_LENGTH:,}.", "state"
        )
    yield events.SessionStarted(
        holder=spec.root,
        state=scopes.lasting({**spec.state, **shared}),
        session=session_id,
        user=end_user,
        restricted=is_restricted,
    )
    if changes:
        yield events.StateSet(changes=changes, source="given")


def import_history(history: Sequence[events.MessageImported]) -> Iterator[Event]:
    if len(history) > MAX_IMPORTED_MESSAGES:
        raise TooLarge(
            f"The history has {len(history):,} messages, and the limit is {MAX_IMPORTED_MESSAGES:,}.",
            "history",
        )
    return (replace(message, text=checked_text(message.text, "history")) for message in history)


def send(
    state: State,
    text: str,
    answers: str | None = None,
    expects: Sequence[str] | None = None,
    sender: Sender = "staff",
    files: Sequence[File] = (),
    depth: int = 0,
) -> Iterator[Event]:
    """`expects` is what the message would have settled when its author began to write it.

    With it, a message that comes late is refused, and never answers or rejects something else. A message
    from outside the staff rejects nothing: it waits in the queue until the approvals have been decided.
    """
    if depth > MAX_CALL_DEPTH:
        raise Refused(f"Teams may call one another only {MAX_CALL_DEPTH} deep. Does a team call itself?")
    text, may_reject = _within_limit(text, "text") if files else checked_text(text, "text"), sender == "staff"
    message = events.MessageReceived(
        text=text,
        sender=sender,
        files=references.with_own_names(files, is_free=lambda file: True),
        depth=depth,
    )
    if answers and find_pending(state, answers, "answers").kind != "question":
        raise Refused(f"{answers} is an approval, not a question. Approve or reject it.", "answers")
    if expects is not None and not answers:
        answers = _check_expected(state, expects, may_reject)
    if answers or state.questions:
        yield replace(message, answers=answers or state.questions[0].id)
    elif state.pending and may_reject:
        yield replace(message, rejects=tuple(state.pending))
    elif len(state.queue) >= MAX_QUEUED_MESSAGES:
        raise TooLarge(
            f"{MAX_QUEUED_MESSAGES} messages are already queued. Wait for the team to catch up.", "text"
        )
    else:
        yield message


def decide(
    state: State, pending_id: str, approve: bool, reason: str = "", arguments: dict[str, Any] | None = None
) -> Iterator[Event]:
    pending = find_pending(state, pending_id)
    if pending.kind == "question":
        raise Refused(f"{pending_id} is a question. Answer it with a message.")
    yield events.ApprovalDecided(
        frame=pending.frame.id,
        pending=pending.id,
        approved=approve,
        reason=_within_limit(reason, "reason").strip(),
        arguments=_edited(pending, clean(arguments)) if approve else None,
    )


def stop(state: State, message: int | None = None) -> Iterator[Event]:
    """With `message`, stop only the turn that answers the message with that seq."""
    if message is not None:
        if state.is_held_back(message):
            raise TooLate("It is queued behind another message, and cannot be stopped until its turn begins.")
        current = state.turn.prompt if state.in_turn else next(iter(state.queue), None)
        if current is None or message < current.seq:
            raise TooLate("Its turn has already ended.")
    return end_turn(state, events.StopRequested())


def retry(state: State, sender: Sender = "staff") -> Iterator[Event]:
    if state.status != "failed":
        raise TooLate("There is no failed turn to retry.")
    yield events.RetryRequested(sender=sender)


def cancel_task(state: State, frame_id: int) -> Iterator[Event]:
    frame = state.frames.get(frame_id)
    if frame is None or frame.mode != "task":
        raise Unknown("This session has no such task.")
    if frame.ending or frame.closing:
        raise TooLate(f"The task of {frame.agent} has already ended.")
    yield events.TaskCancelled(frame=frame.id)


def choose_holder(state: State, spec: TeamSpec, agent: str) -> Iterator[Event]:
    if agent not in (holders := possible_holders(spec)):
        raise Refused(f"“{agent}” cannot hold the conversation. These can: {', '.join(holders)}.", "agent")
    if state.in_turn:
        yield from stop(state)
    yield events.HolderChosen(holder=agent)


def clear_memory(spec: TeamSpec, delegate: str) -> Iterator[Event]:
    if all(agent.delegation.rule(delegate).memory == "none" for agent in spec.agents):
        raise Unknown(f"“{clean_text(delegate)}” keeps no memory.", "agent")
    yield events.MemoryCleared(delegate=delegate)


def checked_text(text: str, field: str) -> str:
    text = _within_limit(text, field)
    if not text.strip():
        raise Refused("The message is empty.", field)
    return text


def checked_end_user(user: str, field: str = "user") -> str:
    """An id is never tidied, because two ids that were tidied into one would share their state."""
    if len(user) > MAX_END_USER_LENGTH:
        raise Refused(
            f"The end user's id has {len(user):,} characters, and the limit is {MAX_END_USER_LENGTH}.", field
        )
    if not user.strip():
        raise Refused("The end user's id is empty.", field)
    if user != user.strip():
        raise Refused("The end user's id begins or ends with a space.", field)
    if any(unicodedata.category(each) in ("Cc", "Cs") for each in user):
        raise Refused("The end user's id holds a line break or another control character.", field)
    return user


def find_pending(state: State, pending_id: str, field: str = "") -> Pending:
    if pending_id in state.settled:
        raise TooLate(f"That has already been {describe_settlement(state.settled[pending_id])}.", field)
    if pending_id not in state.pending:
        raise Unknown(f"This session has no question or approval “{clean_text(pending_id)}”.", field)
    return state.pending[pending_id]


def describe_settlement(event: Event) -> str:
    """How an event ended the wait for a question or an approval, as in "approved by ada"."""
    by = f" by {event.by}" if isinstance(event, events.UserEvent) and event.by else ""
    match event:
        case events.MessageReceived():
            return f"answered{by}" if event.answers else f"rejected{by}"
        case events.ApprovalDecided(approved=True):
            return f"approved{by}" if event.arguments is None else f"edited and approved{by}"
        case events.ApprovalDecided():
            return f"rejected{by}"
        case events.StopRequested():
            return f"withdrawn, because the turn was stopped{by}"
        case events.TaskCancelled():
            return f"withdrawn, because the task was cancelled{by}"
        case events.LoopExited():
            return "withdrawn, because the loop ended"
    return "withdrawn, because the turn failed"


def _check_expected(state: State, expects: Sequence[str], may_reject: bool) -> str | None:
    """The id of the expected question, if there is one. Raises unless the message still means the same."""
    expected = [find_pending(state, pending_id, "expects") for pending_id in expects]
    if question := next((each for each in expected if each.kind == "question"), None):
        return question.id
    if state.questions:
        # A message that expects nothing may answer, because it would have from the queue a moment earlier.
        if expected:
            raise TooLate(f"{state.next_recipient} has asked a question in the meantime.", "expects")
    elif may_reject and (
        unseen := next((each for each in state.pending.values() if each not in expected), None)
    ):
        raise TooLate(
            f"{unseen.frame.agent} has asked for an approval in the meantime, which this would reject.",
            "expects",
        )
    return None


def _edited(pending: Pending, arguments: dict[str, Any] | None) -> dict[str, Any] | None:
    if arguments is None:
        return None
    for name, value in pending.bound.items():
        if arguments.pop(name, value) != value:
            raise Refused(
                f"The argument “{name}” is bound by the tool, so it cannot be changed.", "arguments"
            )
    if arguments == pending.open_arguments:
        return None
    if pending.parameters is None:
        raise Refused("A step has no arguments to change.", "arguments")
    if error := schemas.validation_error(pending.parameters, arguments):
        raise Refused(f"The arguments do not fit: {error}.", "arguments")
    return arguments


def _within_limit(text: str, field: str) -> str:
    if len(text) > MAX_MESSAGE_LENGTH:
        raise TooLarge(
            f"That is {len(text):,} characters long, and the limit is {MAX_MESSAGE_LENGTH:,}.", field
        )
    return clean_text(text)
