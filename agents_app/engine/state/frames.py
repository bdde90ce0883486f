"""The delegation tree, and what its frames wait for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from agents_app.engine.effects import Handle
from agents_app.engine.events import (
    ApprovalKind,
    Ending,
    HookCalled,
    HookReturned,
    ModelCalled,
    ModelFailed,
    RemoteCalled,
    RemoteReplied,
    Terms,
    ToolStarted,
    Via,
)
from agents_app.engine.spec import HookPoint, Kind, Mode, Schema
from agents_app.engine.state.usage import Totals
from agents_app.engine.threads import Background, Branches, Call, Decision, Prompt, Round, Thread, Window

ANSWER = ""  # the key in `Frame.misses` for a plain answer, where the others are names of calls


class Closing(NamedTuple):
    """How a frame is to end once its children and calls are closed."""

    ending: Ending
    reason: str | None = None


class Brief(NamedTuple):
    """What a caller's policy adds to a request."""

    background: tuple[Background, ...] = ()
    append: str = ""


@dataclass(eq=False, repr=False)
class Frame:
    """One activation of an agent. Frames form the delegation tree."""

    id: int
    agent: str
    kind: Kind
    via: Via
    mode: Mode
    parent: "Frame | None"
    call: Call | None
    input: Any
    thread: Thread
    branches: Branches
    started: datetime
    request: Any = None  # `input` as its caller gave it
    terms: Terms = field(default_factory=Terms)
    brief: Brief | None = None  # a workflow hands it on with its input
    children: list["Frame"] = field(default_factory=list)
    usage: Totals = field(default_factory=Totals)

    busy: bool = False  # it waits for its model or for the person
    decision: Decision | None = None  # on whether this step may start
    round: Round | None = None  # the reply that is being dealt with
    previous_round: Round | None = None
    steps: int = 0  # replies so far
    hooked: dict[HookPoint, HookReturned] = field(default_factory=dict)  # about the coming or latest reply
    repeats: int = 0  # identical rounds in a row, the latest included
    failures: list[tuple[str, ModelFailed]] = field(default_factory=list)  # by model, since the last reply
    trial_windows: dict[str, Window] = field(default_factory=dict)  # by model, until it replies
    misses: dict[str, set[int]] = field(default_factory=dict)  # the rounds that failed each schema

    closing: Closing | None = None
    ending: Ending | None = None
    ended: datetime | None = None
    output: Any = None
    error: str | None = None
    shown: bool = False

    def __repr__(self) -> str:
        return f"<Frame {self.id} {self.agent} {self.ending or 'open'}>"

    @property
    def calls(self) -> list[Call]:
        return self.round.calls if self.round else []

    @property
    def steps_left(self) -> int | None:
        return None if self.terms.max_steps is None else max(0, self.terms.max_steps - self.steps)

    @property
    def open_children(self) -> list["Frame"]:
        return [child for child in self.children if child.ending is None]

    @property
    def successor(self) -> "Frame | None":
        """The frame that it transferred to. It stays open, and ends as that one does."""
        return self.children[-1] if self.children and self.children[-1].via == "transfer" else None

    @property
    def is_in_conversation(self) -> bool:
        """Whether it shares the person's conversation, and does not work apart or under one that does."""
        return all(frame.mode == "chat" for frame in self.lineage())

    @property
    def has_caller(self) -> bool:
        """Whether it works within a delegation, so that an agent learns how it ends, and not the person."""
        return any(frame.via == "call" for frame in self.lineage())

    def words_beside_calls(self, of_latest_only: bool = False) -> str:
        """What it last told the person since they spoke, provided that its latest calls all succeeded."""
        latest_first = takewhile(
            lambda item: not (isinstance(item, Prompt) and item.frame in (0, self.id)),
            reversed(self.thread.items),
        )
        rounds = [item for item in latest_first if isinstance(item, Round) and item.frame == self.id]
        rounds = [each for each in rounds if not each.is_empty][: 1 if of_latest_only else None]
        if self.mode != "chat" or not (rounds and rounds[0].calls) or any(c.error for c in rounds[0].calls):
            return ""
        return next((each.reply.text for each in rounds if each.reply.spoken), "")

    def lineage(self) -> Iterator["Frame"]:
        """Itself, its parent and so on up to the turn's first frame."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    def window_for(self, model: str) -> Window:
        return self.trial_windows.get(model) or self.thread.windows.get((self.agent, model), Window())

    def find_call(self, call_id: str) -> Call:
        return next(call for call in self.calls if call.id == call_id)


@dataclass(eq=False)
class Pending:
    """Something that waits for the person."""

    id: str
    kind: Literal["question"] | ApprovalKind
    frame: Frame
    call: Call | None = None
    text: str | None = None
    arguments: dict[str, Any] | None = None
    parameters: Schema | None = None
    gate: str = ""


@dataclass(eq=False)
class Errand:
    """Where things stand between an open frame and its remote member."""

    handle: Handle | None = None
    is_open: bool = False  # the job runs there, or waits for an answer
    awaited: int = 0  # the seq of the call that has no reply yet
    is_accepted: bool = False  # that call is known to have arrived
    progress: str = ""
    latest: int = 0  # the seq of that call, or of the last word on it
    reply: RemoteReplied | None = None
    told: int = 0  # how many items of the frame's thread it knows


class Abandoned(NamedTuple):
    """A remote job that was still open when its frame ended."""

    frame: int
    handle: Handle


@dataclass(eq=False)
class Work:
    """A model call, a tool run, a hook or a remote call that has started and not yet reported."""

    frame: Frame
    event: ModelCalled | ToolStarted | HookCalled | RemoteCalled
    history_length: int = 0
    started: datetime | None = None
    blocked_since: tuple[Prompt, ...] = ()  # It is sent these all the same: the log says that it came first.

    @property
    def call(self) -> Call | None:
        call_id = self.event.call if isinstance(self.event, ToolStarted | HookCalled) else None
        return self.frame.find_call(call_id) if call_id else None

    def seconds_until(self, time: datetime) -> float:
        return max(0, (time - (self.started or time)).total_seconds())
