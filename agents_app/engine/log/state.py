"""What model calls have used and cost."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from agents_app.engine.agents.kinds import Kind
from agents_app.engine.effects import Handle, Usage
from agents_app.engine.log.content import (
    Branches,
    Call,
    ContextItem,
    Decision,
    HookResults,
    Prompt,
    Round,
    Thread,
    Window,
)
from agents_app.engine.log.events import (
    ApprovalKind,
    DelegationOptions,
    Ending,
    Exchange,
    Forked,
    HookCalled,
    ModelCalled,
    ModelFailed,
    RemoteCalled,
    RemoteReplied,
    SideEffect,
    Status,
    ToolStarted,
    Via,
)
from agents_app.engine.team.spec import Memory, Mode, Schema


@dataclass
class UsageTotals:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    known_cost: float = 0
    has_known_price: bool = False
    has_unknown_price: bool = False

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """A sum that leaves out some calls would pass for the whole, so one unknown price hides it."""
        return self.known_cost if self.has_known_price and not self.has_unknown_price else None

    def add(self, usage: Usage) -> None:
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens
        self.cached_tokens += usage.cached_tokens
        self.known_cost += usage.cost or 0
        self.has_known_price |= usage.cost is not None
        self.has_unknown_price |= usage.cost is None


@dataclass
class AgentUsage(UsageTotals):
    """What one agent has used, over all its frames. Work that never reported has no time."""

    model_seconds: float = 0
    tool_seconds: float = 0


ANSWER = ""  # the key in `Frame.misses` for a plain answer, where the others are names of calls


class Closing(NamedTuple):
    """How a frame is to end once its children and calls are closed."""

    ending: Ending
    reason: str | None = None


class DelegationContext(NamedTuple):
    """What a caller's policy adds to a request."""

    background: tuple[ContextItem, ...] = ()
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
    options: DelegationOptions = field(default_factory=DelegationOptions)
    context: DelegationContext | None = None  # a workflow hands it on with its input
    children: list["Frame"] = field(default_factory=list)
    usage: UsageTotals = field(default_factory=UsageTotals)

    busy: bool = False  # it waits for its model or for the person
    decision: Decision | None = None  # on whether this step may start
    round: Round | None = None  # the reply that is being dealt with
    previous_round: Round | None = None
    steps: int = 0  # replies so far
    hook_results: HookResults = field(default_factory=HookResults)  # about the coming or latest reply
    repeats: int = 0  # identical rounds in a row, the latest included
    failures: list[tuple[str, ModelFailed]] = field(default_factory=list)  # by model, since the last reply
    trial_windows: dict[str, Window] = field(default_factory=dict)  # by model, until it replies
    validation_failures: dict[str, set[int]] = field(
        default_factory=dict
    )  # the rounds that failed each schema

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
        return None if self.options.max_steps is None else max(0, self.options.max_steps - self.steps)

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

    @property
    def speaks(self) -> bool:
        return self.mode == "task" or self.is_in_conversation

    @property
    def shows_blocks(self) -> bool:
        return self.speaks or not self.has_caller

    def text_beside_calls(self, latest_only: bool = False) -> str:
        """What it last told the person since they spoke, provided that its latest calls all succeeded."""
        latest_first = takewhile(
            lambda item: not (isinstance(item, Prompt) and item.frame in (0, self.id)),
            reversed(self.thread.items),
        )
        rounds = [item for item in latest_first if isinstance(item, Round) and item.frame == self.id]
        rounds = [each for each in rounds if not each.is_empty][: 1 if latest_only else None]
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
class RemoteJob:
    """Where things stand between an open frame and its remote member."""

    handle: Handle | None = None
    is_open: bool = False  # the job runs there, or waits for an answer
    awaited: int = 0  # the seq of the call that has no reply yet
    is_accepted: bool = False  # that call is known to have arrived
    progress: str = ""
    latest: int = 0  # the seq of that call, or of the last word on it
    reply: RemoteReplied | None = None
    items_sent: int = 0  # how many items of the frame's thread it knows


class AbandonedJob(NamedTuple):
    """A remote job that was still open when its frame ended."""

    frame: int
    handle: Handle


@dataclass(eq=False)
class InFlight:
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


class TranscriptMessage(NamedTuple):
    """Something that the person said (as `user`) or was told."""

    seq: int
    author: str
    text: str
    truncated: bool = False  # the model reached its length limit


@dataclass(eq=False)
class Turn:
    prompt: Prompt
    now: datetime
    started: int  # a seq
    follows_outage: bool  # the turn before it ended because the holder's model failed
    counted_from: int  # the seq since which its events count against their limit
    contributors: set[str] = field(
        default_factory=set
    )  # the people who set it going, or have steered it since
    root: Frame | None = None
    model_calls: int = 0
    transfers: int = 0
    delegations: Counter[str] = field(default_factory=Counter)  # by caller
    refused: set[str] = field(default_factory=set)  # callers that their policy has refused something
    completed: set[str] = field(default_factory=set)  # agents that have run to their end
    closing: Closing | None = None
    status: Status = "running"
    error: str | None = None

    @property
    def is_open(self) -> bool:
        return self.status in ("running", "waiting")


@dataclass(eq=False, repr=False)
class State:
    seq: int = 0
    holder: str = ""  # who gets a message that starts a turn
    values: dict[str, Any] = field(default_factory=dict)
    conversation: Thread = field(default_factory=Thread)
    transcript: list[TranscriptMessage] = field(default_factory=list)
    queue: deque[Prompt] = field(default_factory=deque)
    queued_seqs: set[int] = field(default_factory=set)  # the messages that are or were queued
    turns: list[Turn] = field(default_factory=list)
    frames: dict[int, Frame] = field(default_factory=dict)
    open_frames: dict[int, Frame] = field(default_factory=dict)
    in_flight: dict[int, InFlight] = field(default_factory=dict)  # by the seq that started it
    pending: dict[str, Pending] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)  # the ids of what is no longer pending
    texts: dict[str, str] = field(default_factory=dict)  # prompts and tool definitions by hash
    provider_ids: set[str] = field(default_factory=set)
    call_count: int = 0
    usage: UsageTotals = field(
        default_factory=UsageTotals
    )  # since the latest fork; frames keep what was inherited
    usage_by_agent: dict[str, AgentUsage] = field(
        default_factory=lambda: defaultdict(AgentUsage)
    )  # likewise, by agent
    failed_turns: int = 0  # likewise; a retry does not undo one
    approved_cost: float = 0  # what had been spent when the person last allowed more
    forks: dict[int, Forked] = field(default_factory=dict)  # by seq
    gates: dict[str, Decision] = field(default_factory=dict)
    redacted: set[tuple[str, int]] = field(default_factory=set)  # an agent, and an event partly hidden
    memories: dict[tuple[Memory, str], tuple[Exchange, ...]] = field(default_factory=dict)  # by scope, agent
    remote_jobs: dict[int, RemoteJob] = field(default_factory=dict)  # by frame
    remote_memories: dict[str, Handle] = field(default_factory=dict)  # by agent, what it would continue
    abandoned: dict[int, AbandonedJob] = field(default_factory=dict)  # by the seq that ended the frame

    @property
    def next_frame_id(self) -> int:
        return len(self.frames) + 1

    @property
    def turn(self) -> Turn:
        """The latest turn. There must have been one."""
        return self.turns[-1]

    @property
    def in_turn(self) -> bool:
        return bool(self.turns) and self.turn.is_open

    @property
    def status(self) -> Status:
        if self.queue and not self.in_turn:
            return "running"
        return self.turn.status if self.turns else "idle"

    @property
    def error(self) -> str | None:
        return self.turn.error if self.status == "failed" else None

    @property
    def questions(self) -> list[Pending]:
        return [pending for pending in self.pending.values() if pending.kind == "question"]

    @property
    def awaits_budget(self) -> bool:
        return any(pending.kind == "budget" for pending in self.pending.values())

    @property
    def caused_elsewhere(self) -> tuple[SideEffect, ...]:
        return self.forks[max(self.forks)].caused if self.forks else ()

    @property
    def addressee(self) -> str:
        """The agent that gets the person's next message."""
        return questions[0].frame.agent if (questions := self.questions) else self.holder

    @property
    def active_frames(self) -> list[Frame]:
        """Those that are at work or wait for the person, and not merely for another agent."""
        busy = {work.frame.id for work in self.in_flight.values()}
        busy |= {pending.frame.id for pending in self.pending.values()}
        return [frame for frame in self.open_frames.values() if frame.id in busy]
