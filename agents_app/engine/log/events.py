"""What every event is, and the words that several kinds of event share."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, dataclass_transform

from pydantic import Field

from agents_app.engine.effects import FailureKind, Handle, Usage
from agents_app.engine.team.spec import HookPoint, Kind, Memory, Mode, Schema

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


class UserEvent(Event, abstract=True):
    """Something that a person did."""

    by: str = ""  # their account's name; empty in local mode and from the terminal


class Entry(NamedTuple):
    """An event in its place in the log."""

    seq: int
    time: datetime
    agent: str | None
    event: Event


Status = Literal["idle", "running", "waiting", "failed", "stopped"]


class SessionStarted(Event):
    holder: str
    state: dict[str, Any]


class StateSet(Event):
    """Values from outside: given when the session started, or shared by another session.

    The source `owner` sets the `user:` keys to the owner's own, after a colleague's turn or in a fork.
    """

    changes: dict[str, Any]
    source: Literal["given", "shared", "owner"]
    removed: tuple[str, ...] = ()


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


class Forked(UserEvent):
    """All before this was done and paid for by another session.

    That is its events before `at`, then event `at` if `edited`, then later work that the fork cannot affect.
    """

    origin: str
    at: int
    edited: bool = False
    caused: tuple[SideEffect, ...] = ()  # what the origin did after `at`, and must not be done again unasked
    earlier_team: dict[str, Any] | None = None  # what the events before this ran on, if not this version
    new_owner: bool = False  # the events before this ran on another person's `user:` state and memory


class BudgetReached(FrameEvent):
    """No model is called until the person allows more."""

    spent: float
    limit: float


class MessageReceived(UserEvent):
    """With neither `answers` nor `rejects`, it is queued until the team has answered or asks a question."""

    text: str
    answers: str | None = None
    rejects: tuple[str, ...] = ()


class MessageDelivered(MessageReceived):
    """A queued message becomes an answer, since the team has asked a question and can do no more.

    The engine decides this. It is a kind of MessageReceived, so that it is shown like any other answer.
    """

    message: int  # the seq at which it was queued


class ApprovalDecided(UserEvent, FrameEvent):
    pending: str
    approved: bool
    reason: str = ""
    arguments: dict[str, Any] | None = None  # only if the person changed them


class StopRequested(UserEvent):
    pass


class RetryRequested(UserEvent):
    """The failed turn goes on from where it failed."""


class TaskCancelled(UserEvent, FrameEvent):
    pass


class HolderChosen(UserEvent):
    holder: str


# What started a frame: the person's message, a transfer, a delegating call or its workflow.
Via = Literal["message", "transfer", "call", "step"]
# `declined` is the person's doing: a rejected step or a cancelled task.
Ending = Literal["done", "failed", "declined", "interrupted"]
ApprovalKind = Literal["approval", "unknown_outcome", "repeat", "budget"]


@dataclass(frozen=True, kw_only=True)
class DelegationOptions:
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
    options: Annotated[DelegationOptions | None, Field(alias="terms")] = None
    redacted: bool = False  # a guard changed `input`
    inherits_context: Annotated[bool, Field(alias="briefed")] = (
        False  # a step that gets a delegation's request, and with it what the terms add
    )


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
    """The agent's latest reply waits for an answer."""

    text: str = ""  # only from ask_user; a task's question is the text of its reply


class ApprovalRequested(FrameEvent):
    kind: ApprovalKind = "approval"
    call: str | None = None  # None for a step that waits to start
    arguments: dict[str, Any] | None = None
    parameters: Schema | None = None  # what edited arguments must fit
    text: str | None = None  # why it asks
    # Why a call that usually runs unasked does not: it is not what a checkpoint approved, or it is doubtful.
    cause: Literal["checkpoint", "doubtful"] | None = None
    gate: str = ""  # names the decision where it is about a text, not a call or a step


class ModelCalled(FrameEvent):
    """`system` and `tools` are hashes, and `texts` holds those that the log has not stored yet."""

    model: str
    system: str
    tools: str
    texts: dict[str, str] = field(default_factory=dict)
    warning: str = ""  # of a limit
    note: str = ""  # anything else that the model is told after its history
    # In version 1 a warning was sent once, and a trim held for every model. Since version 2 a history only
    # grows, which providers' caches and signed reasoning need, and each model has its own window on it.
    history_version: Literal[1, 2] = 1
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
    is_doubtful: bool = False  # as in RawCall


class ModelReplied(FrameEvent):
    text: str = ""
    calls: tuple[LoggedCall, ...] = ()
    spoken: bool = False  # the person is told `text`
    validation_error: Annotated[str | None, Field(alias="miss")] = None
    rejected_by: Annotated[Refuser | None, Field(alias="missed_by")] = None  # None for its schema
    guarded: Literal["redact", "block"] | None = None  # what an output guard did; the original is not kept
    held: bool = False  # nobody else sees it until it is released
    truncated: bool = False
    reasoning: str = ""
    provider: str = ""
    private: dict[str, Any] = field(default_factory=dict)
    usage: Usage | None = None
    waited: float = 0  # seconds before the call went out, for a rate limit or the connection's cap


class ModelFailed(FrameEvent):
    kind: FailureKind
    reason: str
    retry_after: float | None = None
    usage: Usage | None = None
    advice: str = ""  # what the next attempt tells the model, where its reply came and could not be used
    gave_up: bool = False  # the wait for a rate limit is over, so this model is not asked again


class HistoryTrimmed(FrameEvent):
    """A new window on the agent's history. It outlasts the frame only if the model then replies."""

    start: int  # the history begins at this item of its thread
    dropped: int  # how many items that leaves out
    model: str | None = None  # None in history version 1, where it held for every model and for good
    cuts: tuple[tuple[int, int], ...] = ()  # an item's place, and how many characters stay of each text in it
    context_size: int | None = None  # the model's, in tokens, where that was known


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
    uses_state: bool = False  # no other such tool starts until this one has finished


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
    strict: bool = False  # the agent cannot leave this job by answering, so Stop ends it


class CallFinished(FrameEvent):
    call: str
    result: Any = None
    error: str | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    is_invalid: Annotated[bool, Field(alias="miss")] = (
        False  # the arguments failed an agent's input or output schema
    )
    refused_by: Refuser | None = None
    skill: SkillStep | None = None
    question: str = ""  # what an ask_user call puts to the person, once the reply's other calls have finished


class SkillPreloaded(FrameEvent):
    """A job starts without the model asking for it. The skill's instructions are in the system prompt."""

    skill: SkillStep


class SkillJobEnded(FrameEvent):
    """A chat agent's job is over though it has not completed the last phase, and its tools lock again."""

    skill: str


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
    uncancelled: bool = False  # its frame has ended, and `text` says why the job may still be running


class RemoteReplied(FrameEvent):
    """Its answer, its question or its failure. The last four fields are those of a model's reply."""

    text: str = ""
    asks: bool = False
    error: str | None = None
    handle: Handle | None = None
    is_open: bool = False  # its job waits for an answer, or may still be running
    usage: Usage | None = None
    spoken: bool = False
    validation_error: Annotated[str | None, Field(alias="miss")] = None
    guarded: Literal["redact", "block"] | None = None
    held: bool = False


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
    replaces_shown: bool = False  # also where the delegate is at work, and has been shown its memory already


class MemoryCleared(UserEvent):
    delegate: str
