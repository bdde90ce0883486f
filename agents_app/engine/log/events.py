"""The events that a session's log is made of.

Stored logs outlive releases. Add events, and fields with defaults, but never rename or remove a stored name:
where the code's name for a field differs from the stored one, an alias gives the stored one.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, dataclass_transform

from pydantic import Field

from agents_app.engine.agents.kinds import Kind
from agents_app.engine.effects import FailureKind, Handle, PictureRefusal, Purpose, Usage
from agents_app.engine.files.references import File
from agents_app.engine.team.spec import HookPoint, Memory, Mode, Schema

TYPES: dict[str, type["Event"]] = {}

Status = Literal["idle", "running", "waiting", "failed", "stopped"]
WorkKind = Literal["model", "tool", "hook", "remote"]
# The kind of rule that refused a call or an answer.
Refuser = Literal["policy", "guard", "hook", "skill", "limit"]
# What started a frame: the user's message, a transfer, a delegating call or its workflow.
Via = Literal["message", "transfer", "call", "step"]
# `declined` means that the user rejected the step or cancelled the task, or that a guard or hook blocked it.
Ending = Literal["done", "failed", "declined", "interrupted"]
# Why a frame failed, where it broke a limit of its own or a schema.
FrameErrorCode = Literal["model_calls", "identical_calls", "max_steps", "max_items", "schema"]
ApprovalKind = Literal["approval", "unknown_outcome", "repeat", "budget"]
# Who a message comes from. Only a message from `staff` can reject an approval. A `client` is a chat user, a
# run-only token or a protocol's caller, in a session that has no end user.
Sender = Literal["staff", "client", "end_user", "schedule"]
# These senders act as nobody, whichever account passed their message on. No account's name can hold a space.
WITHOUT_ACCOUNT: dict[Sender, str] = {"end_user": "an end user", "schedule": "a schedule"}


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Event:
    """Subclasses are frozen dataclasses, stored under their name in snake case.

    The class attributes and properties below are an event's traits. Code that treats events by category asks
    for a trait, so a new event is classified here, where it is defined, and nowhere else.
    """

    type: ClassVar[str]
    # The event comes from outside the engine, so a replay feeds it in and does not expect to decide it.
    is_input: ClassVar[bool] = False
    # The event sets up or starts a turn. A fork of an idle session copies it, or it would have nothing to do.
    opens_turn: ClassVar[bool] = False
    # The event changes neither the session's status nor what is pending, so lists need not be refreshed.
    is_routine: ClassVar[bool] = False
    # The event is bookkeeping that one of two equal runs may lack, so a comparison does not count it.
    is_incidental: ClassVar[bool] = False
    # Whether the engine decides this depends on the model or the release, so a replay does not wait for it.
    is_optional: ClassVar[bool] = False
    # The fields that hold something said, called or returned, by which a search finds the session.
    searched_fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, abstract: bool = False) -> None:
        dataclass(frozen=True, kw_only=True)(cls)
        if not abstract:
            cls.type = re.sub(r"(?<=.)(?=[A-Z])", "_", cls.__name__).lower()
            TYPES[cls.type] = cls

    @property
    def is_error(self) -> bool:
        """Whether the event records that something went wrong."""
        return False

    @property
    def is_summary(self) -> bool:
        """Whether the event starts or ends a model call that summarises, and so is no step of its agent."""
        return isinstance(self, ModelCalled | ModelReplied | ModelFailed) and self.purpose == "summary"

    @property
    def writes(self) -> dict[str, Any]:
        """The state keys that the event sets, with their new values."""
        return {}


class FilesEvent(Event, abstract=True):
    """An event that can bring files into the session. Each has the name by which the session knows it."""

    files: tuple[File, ...] = ()


class FrameEvent(Event, abstract=True):
    """An event about one activation of an agent."""

    frame: int

    @property
    def call_id(self) -> str | None:
        """The id of the frame's tool call that the event is about, if it is about one."""
        return None


class UserEvent(Event, abstract=True):
    """Something that a user did."""

    is_input = True

    by: str = ""  # the account's name; empty in local mode and from the terminal

    @property
    def contributor(self) -> str:
        """The name whose permissions apply to a turn that this event starts or steers."""
        return self.by


class SentEvent(UserEvent, abstract=True):
    """Something that the account `by` may have passed on for someone else."""

    sender: Sender = "staff"

    @property
    def contributor(self) -> str:
        return WITHOUT_ACCOUNT.get(self.sender, self.by)


class WorkStarted(FrameEvent, abstract=True):
    """The intent to do I/O. It is committed before the work begins, so a crash cannot hide that it began."""

    work_kind: ClassVar[WorkKind]
    # The work costs money or may have side effects, so a fork lists it as kept, reused or run again.
    is_billable: ClassVar[bool] = True


class WorkFinished(FrameEvent, abstract=True):
    """The outcome of the `WorkStarted` event that has the same `work_kind`, frame and call."""

    work_kind: ClassVar[WorkKind]


class Entry(NamedTuple):
    """An event in its place in the log."""

    seq: int
    time: datetime
    agent: str | None
    event: Event


def files_in(entries: Iterable[Entry]) -> Iterator[File]:
    return (file for entry in entries if isinstance(entry.event, FilesEvent) for file in entry.event.files)


# The session and its turns


class SessionStarted(Event):
    is_input = opens_turn = True

    holder: str
    state: dict[str, Any]
    session: str = ""  # the value of {session.id}
    user: str = ""  # the value of {session.user}: the end user's id, if there is one
    restricted: bool = False  # whoever started it gets only what the user is told


class StateSet(Event):
    """State from outside the turn: given when the session started, or shared by another session.

    The source `owner` restores the owner's `user:` keys, after a colleague's turn or in a fork.
    """

    is_input = opens_turn = True

    changes: dict[str, Any]
    source: Literal["given", "shared", "owner"]
    removed: tuple[str, ...] = ()

    @property
    def writes(self) -> dict[str, Any]:
        return self.changes


class MessageImported(Event):
    """A message of the history that a caller brought to a new session. Models see it, and none answers it."""

    is_input = opens_turn = True
    searched_fields = ("text",)

    role: Literal["system", "user", "assistant"]
    text: str


class TurnStarted(Event):
    message: int  # the seq of the queued message that the turn answers


class TurnPaused(Event):
    """Nothing can go on until the user answers or decides."""


class TurnEnded(Event):
    searched_fields = ("error",)

    status: Literal["idle", "failed", "stopped"]
    error: str | None = None

    @property
    def is_error(self) -> bool:
        return self.error is not None


class LimitReached(Event):
    reason: str


class BudgetReached(FrameEvent):
    """The session has reached its cost limit. No model is called until the user allows more."""

    is_optional = True

    spent: float
    limit: float


class TurnAborted(Event):
    """Retinue ends the turn itself, after an error of its own or a restore, so that it does not hang."""

    is_input = True

    reason: str


class WorkerLost(Event):
    """Another worker has taken over, so the work that was in flight will never report."""

    is_input = True

    @property
    def is_error(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class SideEffect:
    tool: str
    arguments: dict[str, Any]


class Forked(UserEvent):
    """Everything before this event was done, and paid for, by the session `origin`.

    That is the origin's events before `at`, then event `at` if it was `edited`, then the origin's later work
    that the fork cannot affect.
    """

    is_incidental = True

    origin: str
    session: str = ""  # the value of {session.id} from here on
    at: int
    edited: bool = False
    caused: tuple[SideEffect, ...] = ()  # what the origin did after `at`; repeating one needs approval
    remote_agents: tuple[str, ...] = ()  # those whose work is not reused; calling one needs approval
    earlier_team: dict[str, Any] | None = None  # the team that earlier events ran on, if it is another
    # The tools and remote members that the origin, being an eval's, never ran. Each call needs approval.
    stood_in: tuple[str, ...] = ()
    new_owner: bool = False  # earlier events ran on another user's `user:` state and memory


# What the user does


class MessageReceived(SentEvent, FilesEvent):
    """A message that neither `answers` nor `rejects` anything is queued until the team can take it."""

    opens_turn = True
    searched_fields: ClassVar[tuple[str, ...]] = ("text",)

    text: str
    answers: str | None = None  # the id of a pending question
    rejects: tuple[str, ...] = ()  # the ids of pending approvals
    depth: int = 0  # how many calls through a protocol led to it, one within the other


class MessageDelivered(MessageReceived):
    """The engine uses a queued message as the answer to a question that the team has asked since.

    It subclasses MessageReceived so that it is shown like any other answer.
    """

    is_input = False
    searched_fields = ()

    message: int  # the seq at which the message was queued


class ApprovalDecided(UserEvent, FrameEvent):
    searched_fields = ("reason",)

    pending: str
    approved: bool
    reason: str = ""
    arguments: dict[str, Any] | None = None  # set only if the user changed them


class StopRequested(UserEvent):
    pass


class RetryRequested(SentEvent):
    """The failed turn goes on from where it failed."""

    opens_turn = True


class TaskCancelled(UserEvent, FrameEvent):
    pass


class HolderChosen(UserEvent):
    opens_turn = True

    holder: str


class MemoryCleared(UserEvent):
    delegate: str


# Frames


@dataclass(frozen=True, kw_only=True)
class DelegationOptions:
    """The caller's delegation rule, as it applied to one delegation."""

    append: str = ""
    max_steps: int | None = None
    context: tuple[int, ...] = ()  # positions in the caller's thread; -1 is the caller's input
    memory: Memory = "none"
    reviewed: bool = False  # a hook sees the result before the caller's model does


class FrameStarted(FrameEvent):
    is_routine = True

    agent: str
    kind: Kind
    via: Via
    mode: Mode = "chat"  # `chat` shares the parent's thread, and the other modes start their own
    parent: int | None = None
    call: str | None = None  # the parent's call, which gets this frame's output as its result
    input: Any = None
    becomes_holder: bool = False
    options: Annotated[DelegationOptions | None, Field(alias="terms")] = None
    redacted: bool = False  # a guard changed `input`
    # The step gets its workflow's request, and with it the workflow's delegation context.
    inherits_context: Annotated[bool, Field(alias="briefed")] = False
    item: int | None = None  # for the step of a for_each, the position of its item
    handed: tuple[str, ...] = ()  # the names of the parent's files that come with `input`
    handed_hashes: tuple[str, ...] = ()  # their versions, as a caller has them; a step gets the latest


class FrameEnded(FrameEvent):
    is_routine = True
    searched_fields = ("error",)

    ending: Ending
    output: Any = None
    error: str | None = None
    error_code: FrameErrorCode | None = None  # set only on the frame in which the failure began
    output_key: str | None = None
    is_local: bool = False  # the frame is inside a for_each item, and `output_key` is that item's own
    is_own_output: bool = False  # the workflow made `output` itself, so none of its steps has said it
    is_exhausted: bool = False  # a loop used all its rounds, and its condition or exit_loop never ended it

    @property
    def writes(self) -> dict[str, Any]:
        return {self.output_key: self.output} if self.output_key and not self.is_local else {}


class ItemsListed(FrameEvent):
    """A for_each has read its list. Later changes to state do not affect it."""

    is_routine = True

    items: list[Any]


class LoopExited(FrameEvent):
    loop: int  # the loop's frame


class ResultShown(FrameEvent):
    """The turn ends on a step that does not talk to the user, so the user is shown that step's result."""


class QuestionAsked(FrameEvent):
    """The agent's latest reply waits for the user's answer."""

    searched_fields = ("text",)

    text: str = ""  # set only by ask_user; a task's question is the text of its reply


@dataclass(frozen=True, kw_only=True)
class ApprovalReason:
    """One reason for asking, apart from a tool's or an agent's own `require_confirmation`."""

    # checkpoint: a skill's phase needs confirming. no_sandbox: a script would run without a sandbox.
    # unapproved: the call is not the one that a checkpoint approved. doubtful: see RawCall.is_doubtful.
    # stood_in: see Forked.stood_in.
    code: Literal["checkpoint", "no_sandbox", "unapproved", "doubtful", "guard", "stood_in"]
    message: str


class ApprovalRequested(FrameEvent):
    searched_fields = ("arguments",)

    kind: ApprovalKind = "approval"
    call: str | None = None  # None for a step that waits to start, and for a text that a guard holds
    arguments: dict[str, Any] | None = None
    bound: tuple[str, ...] = ()  # the names of the arguments that the tool's `bind` filled
    parameters: Schema | None = None  # the schema that edited arguments must fit
    text: str | None = None  # all that the user is shown: the reasons, then the start of a held text
    reasons: tuple[ApprovalReason, ...] = ()
    gate: str = ""  # the key in `State.gates` for a decision that belongs to no call or step

    @property
    def call_id(self) -> str | None:
        return self.call


# Model calls


@dataclass(frozen=True, kw_only=True)
class SummaryPiece:
    """The stretch of a thread that one call adds to a summary. It starts where `previous` stops."""

    previous: int = 0  # the seq of the summary so far; 0 if there is none
    end: int  # the position of the first item that the new summary does not wholly cover
    offset: int = 0  # how many characters of that item it does cover
    size: int  # of the request, in bytes
    max_size: int  # of the summary that is asked for, in bytes


class ModelCalled(WorkStarted):
    """`system` and `tools` are hashes, and `texts` holds the texts of those that are new to the log."""

    work_kind = "model"
    is_routine = True

    purpose: Purpose = "reply"
    model: str
    system: str
    tools: str
    texts: dict[str, str] = field(default_factory=dict)
    piece: SummaryPiece | None = None  # set if the purpose is `summary`
    preface: str = ""  # tells the model, before its history, what was summarised or left out
    warning: str = ""  # tells the model that it is about to reach a limit
    note: str = ""  # anything else that the model is told after its history
    # In version 1 a warning was sent once, and a trim held for every model. Since version 2 a history only
    # grows, which providers' caches and signed reasoning need, and each model has its own window on it.
    history_version: Literal[1, 2] = 1
    attempt: int = 1
    delay: float = 0
    streams: bool = True
    redacted: tuple[int, ...] = ()  # the events that a guard redacts for the first time; 0 is the prompt


@dataclass(frozen=True, kw_only=True)
class LoggedCall:
    id: str
    name: str
    arguments: str  # as the model wrote them
    provider_id: str = ""
    private: dict[str, Any] = field(default_factory=dict)
    is_doubtful: bool = False  # see RawCall


class ModelReplied(WorkFinished):
    work_kind = "model"
    is_routine = True

    purpose: Purpose = "reply"  # A summary is no part of the conversation, and no step of the agent.
    text: str = ""
    calls: tuple[LoggedCall, ...] = ()
    spoken: bool = False  # `text` is part of the conversation that the user sees
    # Why the answer is sent back to the model, and whose rule that is. A schema's rule has no name.
    validation_error: Annotated[str | None, Field(alias="miss")] = None
    rejected_by: Annotated[Refuser | None, Field(alias="missed_by")] = None
    missing_delegates: tuple[str, ...] = ()  # the required delegates, if `rejected_by` is `policy`
    guarded: Literal["redact", "block"] | None = None  # what an output guard did; the original is not kept
    held: bool = False  # nobody else sees the reply until a ReplyReleased event
    truncated: bool = False
    reasoning: str = ""
    provider: str = ""
    private: dict[str, Any] = field(default_factory=dict)
    usage: Usage | None = None
    waited: float = 0  # seconds before the call went out, for a rate limit or the connection's cap

    @property
    def is_error(self) -> bool:
        return bool(self.validation_error or self.truncated)


class ModelFailed(WorkFinished):
    work_kind = "model"
    searched_fields = ("reason",)

    purpose: Purpose = "reply"
    kind: FailureKind
    reason: str
    retry_after: float | None = None
    usage: Usage | None = None
    advice: str = ""  # what the next attempt tells the model, if a reply came but could not be used
    gave_up: bool = False  # the wait for a rate limit has run out, so this model is not asked again
    is_cut: bool = False  # the reply broke off or stalled, so the provider may charge for what it had written

    @property
    def is_final(self) -> bool:
        """Whether another attempt with the same model is pointless."""
        return self.kind == "permanent" or self.gave_up

    @property
    def is_error(self) -> bool:
        return True


class HistoryTrimmed(FrameEvent):
    """A new window on the agent's history. The window outlasts the frame only if the model then replies."""

    is_optional = True

    start: int  # the position in the thread at which the history begins
    dropped: int  # how many items that leaves out, apart from those that `summary` covers
    model: str | None = None  # None in history version 1, where a trim held for every model and for good
    cuts: tuple[tuple[int, int], ...] = ()  # an item's position, and the length that its texts are cut to
    context_size: int | None = None  # the model's, in tokens, if it was known
    summary: int = 0  # These two are kept from an earlier HistoryCompacted.
    pinned: tuple[int, ...] = ()


class HistoryCompacted(FrameEvent):
    """Like HistoryTrimmed, but the window starts with a summary of all that comes before it."""

    is_optional = is_routine = True

    model: str
    summary: int  # the seq of the reply that holds it
    summarised: int  # how many items it takes the place of
    pinned: tuple[int, ...] = ()  # the positions of earlier items that stay, because they hold loaded skills
    context_size: int | None = None


class PicturesWithheld(FrameEvent):
    """From here on, a model is sent a note in place of these pictures."""

    is_optional = True

    model: str
    kind: PictureRefusal
    reason: str  # with the provider's own words, if it was asked
    names: tuple[str, ...]
    hashes: tuple[str, ...]


# Tool calls and skills


class CallPrepared(FrameEvent):
    """The one call of a tool step, which no model makes."""

    call: LoggedCall


class ToolStarted(WorkStarted):
    work_kind = "tool"
    is_routine = True
    searched_fields = ("tool", "arguments")

    call: str
    tool: str
    arguments: dict[str, Any]
    bound: tuple[str, ...] = ()  # the names of the arguments that the tool's `bind` filled
    redacted: bool = False  # a guard changed `arguments`
    reviewed: bool = False  # a hook sees the result before the model does
    uses_state: bool = False  # no other tool that uses state starts until this one has finished

    @property
    def call_id(self) -> str:
        return self.call


@dataclass(frozen=True, kw_only=True)
class SkillStep:
    """What a call did with a skill, and how far the agent's job with that skill then is."""

    kind: Literal["load", "file", "phase"]
    skill: str
    hash: str
    path: str = ""
    tokens: int = 0  # about how many were sent; 0 if the text was still in the model's history
    phases: tuple[str, ...] = ()
    done: int = 0
    strict: bool = False  # the agent cannot leave this job by answering, so Stop ends it

    @property
    def has_text(self) -> bool:
        """Whether the call's result is a text of the skill, and not a reminder that the model has it."""
        return bool(self.tokens) or self.kind == "phase"


class CallFinished(WorkFinished, FilesEvent):
    """A call has its result. If the engine refused or answered the call itself, no tool was started."""

    work_kind = "tool"
    is_routine = True
    searched_fields = ("result", "error")

    call: str
    result: Any = None
    error: str | None = None
    # Set with `error`. A call is `interrupted` if its frame was closed before the call had a result.
    error_code: Literal["failed", "interrupted"] | None = None
    changes: dict[str, Any] = field(default_factory=dict)
    # The call counts towards the corrections that an agent gets before it gives up.
    is_invalid: Annotated[bool, Field(alias="miss")] = False
    refused_by: Refuser | None = None
    skill: SkillStep | None = None
    question: str = ""  # what an ask_user call asks, once the reply's other calls have finished

    @property
    def call_id(self) -> str:
        return self.call

    @property
    def is_error(self) -> bool:
        return self.error is not None

    @property
    def writes(self) -> dict[str, Any]:
        return self.changes


class SkillPreloaded(FrameEvent):
    """A job starts without the model asking for it. The skill's instructions are in the system prompt."""

    skill: SkillStep


class SkillJobEnded(FrameEvent):
    """A chat agent's job ends although its last phase was not completed, and the job's tools lock again."""

    is_optional = True

    skill: str


# Remote agents


class RemoteCalled(WorkStarted):
    work_kind = "remote"

    text: str = ""
    instruction: str = ""
    handle: Handle | None = None  # the remote conversation that this call continues
    resumes: bool = False  # a new worker picks up the running job, and sends nothing
    streams: bool = True
    redacted: bool = False  # a guard changed `text` or `instruction`
    attached: tuple[File, ...] = ()  # files of the session that are sent whole


class RemoteProgressed(FrameEvent):
    is_routine = True
    searched_fields = ("text",)

    text: str = ""
    handle: Handle | None = None  # set once, when the remote agent accepts the request
    uncancelled: bool = False  # the frame has ended, and `text` says why the job may still be running


class RemoteReplied(WorkFinished, FilesEvent):
    """A remote agent's answer, question or failure. The last four fields are as in ModelReplied."""

    work_kind = "remote"
    searched_fields = ("text", "error")

    text: str = ""
    asks: bool = False
    error: str | None = None
    handle: Handle | None = None
    is_open: bool = False  # the remote job waits for an answer, or may still be running
    usage: Usage | None = None
    spoken: bool = False
    validation_error: Annotated[str | None, Field(alias="miss")] = None
    guarded: Literal["redact", "block"] | None = None
    held: bool = False

    @property
    def is_error(self) -> bool:
        return self.error is not None


# Guards, hooks and memory


class StepBlocked(FrameEvent):
    """A guard or a hook stopped the agent, and `text` takes the place of its answer."""

    searched_fields = ("text",)

    by: Refuser
    text: str
    spoken: bool = False
    prompt: int | None = None  # the seq of a blocked message, which later histories leave out

    @property
    def is_error(self) -> bool:
        return True


class ReplyReleased(FrameEvent):
    """A held reply has passed its hook and its guards."""

    is_incidental = True

    text: str | None = None  # set only if a hook changed the reply
    spoken: bool = False


class HookCalled(WorkStarted):
    work_kind = "hook"
    is_billable = False
    is_incidental = True

    hook: str
    point: HookPoint
    call: str | None = None
    name: str = ""  # the tool or delegate that the call is to
    arguments: dict[str, Any] | None = None

    @property
    def call_id(self) -> str | None:
        return self.call


class HookReturned(WorkFinished):
    work_kind = "hook"
    is_incidental = True
    searched_fields = ("value", "error")

    hook: str
    point: HookPoint
    call: str | None = None
    value: Any = None
    error: str | None = None
    refused: bool = False

    @property
    def call_id(self) -> str | None:
        return self.call

    @property
    def is_error(self) -> bool:
        return self.error is not None


@dataclass(frozen=True, kw_only=True)
class Exchange:
    request: str
    answer: str


class MemoryRecalled(Event):
    """A delegate's memory of all the user's sessions, logged because it has changed outside this session."""

    is_input = True

    delegate: str
    exchanges: tuple[Exchange, ...]
    replaces_shown: bool = False  # also replaces the memory in the thread of a delegate that is running


# Evals


class ModelConsulted(Event):
    """A model call that an eval makes for itself, and no agent sees. It is logged once it has an outcome."""

    is_input = is_incidental = is_routine = True

    purpose: Literal["judge", "simulated_user"]
    model: str
    system: str
    prompt: str
    check: int | None = None  # for a judge, the position of the check among all of the case's
    text: str = ""
    is_sent: bool = False  # the next event is `text` as the simulated user's message
    error: str | None = None
    usage: Usage | None = None

    @property
    def is_error(self) -> bool:
        return self.error is not None
