"""What a row of the timeline is, and the `rows_for` function that each type of event registers with."""

from collections.abc import Iterator
from enum import IntEnum
from functools import singledispatch
from typing import Literal, NamedTuple

from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.content import Prompt
from agents_app.engine.team.spec import COMPLETE_PHASE
from agents_app.engine.text import shorten
from agents_app.engine.trace.spans import Span, Trace

MAX_TEXT_LENGTH = 8_000  # The timeline cuts longer texts, and the inspector has them in full.
REFUSERS: dict[events.Refuser, str] = {
    "policy": "the delegation policy",
    "guard": "a guard",
    "hook": "a hook",
    "skill": "a skill",
    "limit": "a limit",
}

Tone = Literal["", "ok", "wait", "bad", "busy"]  # the CSS class that colours a status


class Level(IntEnum):
    """How much the timeline shows. Each level includes those before it."""

    CONVERSATION = 0
    DELEGATIONS = 1
    EVERYTHING = 2


ALWAYS, NORMAL, VERBOSE = Level.CONVERSATION, Level.DELEGATIONS, Level.EVERYTHING


class Row(NamedTuple):
    """One row of the timeline. A note's text follows its agent's name, as in "planner finished"."""

    text: str
    level: Level = NORMAL  # the lowest level that shows the row
    kind: Literal["note", "message", "reply", "call", "reasoning", "stream"] = "note"
    tone: Tone = ""
    detail: str = ""  # a cause, a result or a label
    is_sentence: bool = False  # the text stands alone, without the agent's name
    by: str | None = None  # for a user's action or message, their name; empty if the log has none
    seq: int = 0  # the event that a click selects, if not the row's own
    call: str = ""  # the id of the tool call whose arguments and result the row opens to show
    frame: int | None = None  # the frame whose card holds the row, if not the event's; 0 for no card
    files: tuple[File, ...] = ()  # A message or a reply need not give those that the transcript has for it.


Rows = Iterator[Row]


@singledispatch
def rows_for(event: events.Event, seq: int, trace: Trace) -> Rows:
    """The rows for the event at `seq`. `trace` may be further on, so a call's row can show its outcome."""
    yield sentence(f"{event.type.replace('_', ' ').capitalize()}.")


def sentence(text: str, level: Level = NORMAL, tone: Tone = "", detail: str = "") -> Row:
    return Row(text, level, tone=tone, detail=detail, is_sentence=True)


def approval_subject(wait: Span, trace: Trace) -> str:
    """What an approval is about, as words that can follow "approved" or "rejected"."""
    if wait.call:
        return "the checkpoint" if wait.call.name == COMPLETE_PHASE else wait.call.target
    requested = trace.entry(wait.start).event
    if isinstance(requested, events.ApprovalRequested):
        if requested.kind in ("unknown_outcome", "repeat"):
            return f"the request to {wait.frame.agent}"
        if requested.gate:
            return "what a guard held"
    return f"the step {wait.frame.agent}"


def sender_name(sent: events.SentEvent | Prompt, trace: Trace) -> str:
    """Whom a message is shown as coming from. That is not the account that passed on an end user's."""
    named = {"end_user": f"End user {shorten(trace.state.end_user, 60)}", "schedule": "A schedule"}
    return named.get(sent.sender, sent.by)
