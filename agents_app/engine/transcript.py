"""What a user is told: the messages and questions, their text as it is written, and the status.

Everything that reaches an end user, a restricted caller or a protocol is chosen here. The exception is
`output_guards.streams_to_user`, which needs the team to say whether a reply may be shown before it is whole.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from itertools import takewhile
from typing import Any, NamedTuple

from agents_app.engine.files import pictures, sharing
from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.events import Entry
from agents_app.engine.log.partial import position_after
from agents_app.engine.log.state import Frame, Outcome, State, TranscriptMessage

PARAGRAPH = "\n\n"
AWAITS_APPROVAL = "This is waiting for approval by a member of staff. Write again later to hear the outcome."
WAS_STOPPED = "This was stopped before it was finished."


def messages(state: State, after: int = 0, *, with_internal: bool = False) -> Iterator[TranscriptMessage]:
    """The messages above the seq `after`. What staff wrote in someone else's conversation is internal."""
    start = position_after(state.transcript, after)
    later = map(state.transcript.__getitem__, range(start, len(state.transcript)))
    return (message for message in later if with_internal or not message.is_internal)


def messages_before(state: State, seq: int) -> Iterator[TranscriptMessage]:
    """The messages below `seq` that are not internal, the latest first."""
    earlier = map(state.transcript.__getitem__, reversed(range(position_after(state.transcript, seq - 1))))
    return (message for message in earlier if not message.is_internal)


def extend_hash(earlier: str, is_users: bool, text: str) -> str:
    """The hash of a transcript with one more message. That of an empty transcript is empty.

    The team's words count by the paragraph, so its messages hash the same apart and joined into a reply.
    """
    for piece in filter(None, map(str.strip, [text] if is_users else text.split(PARAGRAPH))):
        earlier = sha256(f"{earlier} {is_users} {piece}".encode(errors="surrogatepass")).hexdigest()
    return earlier


def user_events(state: State, entry: Entry) -> Iterator[dict[str, Any]]:
    """What one event tells the user, as JSON objects. `state` may be that of any later event."""
    seq, event = entry.seq, entry.event
    frame = event.frame if isinstance(event, events.FrameEvent) else None
    place = {"seq": seq, "time": entry.time.isoformat(), "agent": entry.agent, "frame": frame}
    message = next(messages(state, seq - 1), None)
    if message and message.seq == seq:
        yield {**place, "type": "message", **describe(state, message)}
    match event:
        case events.QuestionAsked():
            text = event.text or _last_words(state, entry)
            yield {**place, "type": event.type, "id": f"q{seq}", "text": text}
        case events.PicturesWithheld():
            shown = {file.hash: file for at, file in sharing.in_messages(state) if at < seq}
            if files := [describe_file(state, shown[digest]) for digest in event.hashes if digest in shown]:
                yield {**place, "type": event.type, "files": files}
        case events.TurnStarted() | events.RetryRequested():
            yield {**place, "type": events.TurnStarted.type, "status": "running"}
        case events.TurnPaused():
            yield {**place, "type": event.type, "status": "waiting"}
        case events.TurnEnded():
            yield {**place, "type": event.type, "status": event.status}


def user_pending(described: dict[str, Any]) -> dict[str, Any]:
    """The user is told all of a question that waits, but of an approval only that there is one."""
    return described if described["kind"] == "question" else {"id": described["id"], "kind": "approval"}


def describe(state: State, message: TranscriptMessage) -> dict[str, Any]:
    """A message as the API gives it."""
    fields = {
        "seq": message.seq,
        "author": message.author,
        "text": message.text,
        "truncated": message.truncated,
    }
    return fields | (
        {"files": [describe_file(state, file) for file in message.files]} if message.files else {}
    )


def describe_file(state: State, file: File) -> dict[str, Any]:
    notice = pictures.notice(state, file)
    fields = {"name": file.name, "size": file.size, "type": file.type, "hash": file.hash}
    return fields | {"notice": notice and notice._asdict()}


def _last_words(state: State, entry: Entry) -> str:
    earlier = messages_before(state, entry.seq + 1)
    return next((message.text for message in earlier if message.author == entry.agent), "")


# The reply to one message


class Tokens(NamedTuple):
    input: int
    output: int
    cached: int


NO_TOKENS = Tokens(0, 0, 0)


@dataclass(frozen=True)
class Reply:
    """What the team has said in reply to one message from outside the staff.

    It begins with whatever the team said since the previous reply, as it does once staff have decided an
    approval. So the replies to a caller's messages hold each of the team's messages exactly once.
    """

    messages: tuple[TranscriptMessage, ...] = ()
    outcome: Outcome | None = None  # None while the team is still working
    seq: int = 0  # of the event at which it came to rest
    error: str | None = None
    awaits_approval: bool = False  # also true if the team asks a question while an approval waits
    tokens: Tokens = NO_TOKENS
    is_latest: bool = False  # no later message has come from outside the staff

    @property
    def notice(self) -> str:
        """What Retinue itself says if the team has not finished."""
        return AWAITS_APPROVAL if self.awaits_approval else WAS_STOPPED if self.outcome == "stopped" else ""

    @property
    def said(self) -> list[str]:
        return [message.text for message in self.messages if message.text]

    @property
    def paragraphs(self) -> list[str]:
        return [*self.said, self.notice] if self.notice else self.said

    @property
    def files(self) -> list[File]:
        """The latest version of each file that the messages bring."""
        return list({file.name: file for message in self.messages for file in message.files}.values())

    @property
    def text(self) -> str:
        return PARAGRAPH.join(self.paragraphs)


def reply_to(state: State, message: int, *, after: int = 0, past_approvals: bool = False) -> Reply | None:
    """The reply so far to the message with this seq, or None while earlier messages are being answered.

    `after` leaves out what the caller is known to have. With `past_approvals`, the reply does not end while
    an approval waits, and goes on once it has been decided. Raises KeyError for any other seq.
    """
    span = state.replies[message]
    if (start := span.start) is None:
        return None
    rest = span.final_rest if past_approvals else span.rest
    until = rest.mark.seq if rest else state.seq
    within = takewhile(lambda each: each.seq <= until, messages(state, max(start.seq, after)))
    said = tuple(each for each in within if each.author != "user")
    if rest is None:
        return Reply(said)
    tokens = Tokens(*(max(0, end - begin) for begin, end in zip(start[1:], rest.mark[1:], strict=True)))
    is_latest = message == next(reversed(state.replies))
    return Reply(said, rest.outcome, until, rest.error, rest.awaits_approval, tokens, is_latest)


def is_only_speaker(state: State, frame: Frame) -> bool:
    """Whether this frame's reply will be the next message, since no agent that runs beside it speaks."""
    lineage = set(frame.lineage())
    return not any(other.speaks and other not in lineage for other in state.open_frames.values())
