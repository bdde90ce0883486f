"""The facts that a session's log is made of.

Stored logs outlive releases: add events and fields with defaults, but never rename or remove one.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple, dataclass_transform

from pydantic import TypeAdapter

from agents_app.engine.effects import FailureKind, Handle, Usage
from agents_app.engine.spec import HookPoint, Kind, Memory, Mode, Schema

# What started a frame: the person's message, a transfer, a delegating call or its workflow.
Via = Literal["message", "transfer", "call", "step"]
# `declined` is the person's doing: a rejected step or a cancelled task.
Ending = Literal["done", "failed", "declined", "interrupted"]
Status = Literal["idle", "running", "waiting", "failed", "stopped"]
ApprovalKind = Literal["approval", "unknown_outcome", "repeat", "budget"]
Refuser = Literal["policy", "guard", "hook", "skill", "limit"]

TYPES: dict[str, type["Event"]] = {}


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Event:
    """Subclasses are frozen dataclasses, stored under their name in snake case."""

    type: ClassVar[str]

    def __init_subclass__(cls, abstract: bool = False) -> None:
        dataclass(frozen=True, kw_only=True)(cls)
        if not abstract:
            cls.type = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
            TYPES[cls.type] = cls


class FrameEvent(Event, abstract=True):
    frame: int


class Act(Event, abstract=True):
    """Something that a person did."""

    by: str = ""  # their account's name; empty in local mode and from the terminal


class Entry(NamedTuple):
    """An event in its place in the log."""

    seq: int
    time: datetime
    agent: str | None
    event: Event


# The session and its turns


class SessionStarted(Event):
    holder: str
    state: dict[str, Any]


class StateSet(Event):
    """Values from outside: given when the session started, or shared by another session."""

    changes: dict[str, Any]
    source: Literal["given", "shared"]


class TurnStarted(Event):
    message: int  # the seq of the queued message that it takes up


class TurnPaused(Event):
    """Nothing can go on without the person."""


class TurnEnded(Event):
    status: Literal["idle", "failed", "stopped"]
    error: str | None = None


class LimitReached(Event):
    reason: str


class TurnAborted(Event):
    """A fault in Retinue itself ends the turn, so that the session does not hang on it."""

    reason: str


class WorkerLost(Event):
    """Another worker has taken over, and whatever was in flight will never report."""


@dataclass(frozen=True, kw_only=True)
class SideEffect:
    tool: str
    arguments: dict[str, Any]


class Forked(Act):
    """All before this was done and paid for by another session.

    That is its events before `at`, then event `at` if `edited`, then later work that the fork cannot affect.
    """

    origin: str
    at: int
    edited: bool = False
    caused: tuple[SideEffect, ...] = ()  # what the origin did after `at`, and must not be done again unasked
    earlier_team: dict[str, Any] | None = None  # what the events before this ran on, if not this version


class BudgetReached(FrameEvent):
    """No model is called until the person allows more."""

    spent: float
    limit: float


# What the person does


class MessageReceived(Act):
    """With neither `answers` nor `rejects`, it is queued for the next turn."""

    text: str
    answers: str | None = None
    rejects: tuple[str, ...] = ()


class ApprovalDecided(Act, FrameEvent):
    pending: str
    approved: bool
    reason: str = ""
    arguments: dict[str, Any] | None = None  # only if the person changed them


class StopRequested(Act):
    pass


class RetryRequested(Act):
    """The failed turn goes on from where it failed."""


class TaskCancelled(Act, FrameEvent):
    pass


class HolderChosen(Act):
    holder: str


# Frames


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What the caller's policy made of a delegation."""

    append: str = ""
    max_steps: int | None = None
    context: tuple[int, ...] = ()  # places in the caller's thread; -1 is its input
    memory: Memory = "none"
    reviewed: bool = False  # a hook sees the result before the caller's model does


class FrameStarted(FrameEvent):
    agent: str
    kind: Kind
    via: Via
    mode: Mode = "chat"  # `chat` shares its parent's history; the others start their own
    parent: int | None = None
    call: str | None = None  # the parent's call that its ending answers
    input: Any = None
    becomes_holder: bool = False
    terms: Terms | None = None
    redacted: bool = False  # a guard changed `input`


class FrameEnded(FrameEvent):
    ending: Ending
    output: Any = None
    error: str | None = None
    output_key: str | None = None


class LoopExited(FrameEvent):
    loop: int


class ResultShown(FrameEvent):
    """The turn ends on a step that does not speak, so the person is told its result."""


class QuestionAsked(FrameEvent):
    """A task's latest reply waits for an answer."""


class ApprovalRequested(FrameEvent):
    kind: ApprovalKind = "approval"
    call: str | None = None  # None for a step that waits to start
    arguments: dict[str, Any] | None = None
    parameters: Schema | None = None  # what edited arguments must fit
    text: str | None = None  # why it asks
    gate: str = ""  # names the decision where it is about a text, not a call or a step


# Models


class ModelCalled(FrameEvent):
    """`system` and `tools` are hashes, and `texts` holds those that the log has not stored yet."""

    model: str
    system: str
    tools: str
    texts: dict[str, str] = field(default_factory=dict)
    warning: str = ""
    attempt: int = 1
    delay: float = 0
    streams: bool = True
    redacted: tuple[int, ...] = ()  # events that a guard first hides parts of; 0 is the system prompt


@dataclass(frozen=True, kw_only=True)
class LoggedCall:
    id: str
    name: str
    arguments: str  # as the model wrote them
    provider_id: str = ""
    private: dict[str, Any] = field(default_factory=dict)


class ModelReplied(FrameEvent):
    text: str = ""
    calls: tuple[LoggedCall, ...] = ()
    spoken: bool = False  # the person is told `text`
    miss: str | None = None  # why the answer goes back to the model
    missed_by: Refuser | None = None  # None for its schema
    guarded: Literal["redact", "block"] | None = None  # what an output guard did; the original is not kept
    held: bool = False  # nobody else sees it until it is released
    truncated: bool = False
    reasoning: str = ""
    provider: str = ""
    private: dict[str, Any] = field(default_factory=dict)
    usage: Usage | None = None


class ModelFailed(FrameEvent):
    kind: FailureKind
    reason: str
    retry_after: float | None = None
    usage: Usage | None = None


class HistoryTrimmed(FrameEvent):
    start: int  # from now on this agent's history begins at this item of its thread
    dropped: int


# Calls


class CallPrepared(FrameEvent):
    """The one call of a tool step, which no model makes."""

    call: LoggedCall


class ToolStarted(FrameEvent):
    """Committed before the tool runs, so that a crash cannot hide that it may have."""

    call: str
    tool: str
    arguments: dict[str, Any]
    redacted: bool = False  # a guard changed `arguments`
    reviewed: bool = False  # a hook sees the result before the model does


@dataclass(frozen=True, kw_only=True)
class SkillStep:
    """What a call did with a skill, and how far the agent's job with it then is."""

    kind: Literal["load", "file", "phase"]
    skill: str
    hash: str
    path: str = ""
    tokens: int = 0  # about how many were sent; none where the model still had the text
    phases: tuple[str, ...] = ()
    done: int = 0


class CallFinished(FrameEvent):
    call: str
    result: Any = None
    error: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    miss: bool = False  # the arguments failed an agent's input or output schema
    refused_by: Refuser | None = None
    skill: SkillStep | None = None


# Remote members


class RemoteCalled(FrameEvent):
    """Committed before anything is sent, so that a crash cannot hide that it may have been."""

    text: str = ""
    instruction: str = ""
    handle: Handle | None = None  # what it continues
    resumes: bool = False  # a new worker picks up the job, and sends nothing
    streams: bool = True
    redacted: bool = False  # a guard changed `text` or `instruction`


class RemoteProgressed(FrameEvent):
    text: str = ""
    handle: Handle | None = None  # given once, when it accepts the request


class RemoteReplied(FrameEvent):
    """Its answer, its question or its failure. The last four fields are those of a model's reply."""

    text: str = ""
    asks: bool = False
    error: str | None = None
    handle: Handle | None = None
    is_open: bool = False  # its job waits for an answer, or may still be running
    usage: Usage | None = None
    spoken: bool = False
    miss: str | None = None
    guarded: Literal["redact", "block"] | None = None
    held: bool = False


# Supervision


class StepBlocked(FrameEvent):
    """`text` stands in for the agent's answer."""

    by: Refuser
    text: str
    spoken: bool = False
    prompt: int | None = None  # the seq of a blocked message, which stays out of later prompts


class ReplyReleased(FrameEvent):
    text: str | None = None  # only if a hook changed it
    spoken: bool = False


class HookCalled(FrameEvent):
    hook: str
    point: HookPoint
    call: str | None = None
    name: str = ""  # of the tool or delegate
    arguments: dict[str, Any] | None = None


class HookReturned(FrameEvent):
    hook: str
    point: HookPoint
    call: str | None = None
    value: Any = None
    error: str | None = None
    refused: bool = False


@dataclass(frozen=True, kw_only=True)
class Exchange:
    request: str
    answer: str


class MemoryRecalled(Event):
    """What a delegate remembers of all the person's sessions, where that has changed outside this one."""

    delegate: str
    exchanges: tuple[Exchange, ...]


class MemoryCleared(Act):
    delegate: str


def encode(event: Event) -> dict[str, Any]:
    fields: dict[str, Any] = _adapter(event.type).dump_python(event, mode="json")
    return fields


def decode(type_name: str, fields: dict[str, Any]) -> Event:
    return _adapter(type_name).validate_python(fields)


def parse(type_name: str, stored: str) -> Event:
    """As `decode`, straight from JSON text, which is much quicker."""
    return _adapter(type_name).validate_json(stored)


def flatten(entry: Entry) -> dict[str, Any]:
    """An entry as the API and recordings spell it."""
    place = {"seq": entry.seq, "time": entry.time.isoformat(), "type": entry.event.type, "agent": entry.agent}
    return {**place, **encode(entry.event)}


@cache
def _adapter(type_name: str) -> TypeAdapter[Event]:
    return TypeAdapter(TYPES[type_name])
