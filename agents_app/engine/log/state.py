"""The state that a log folds to: the session, its turns, and the tree of frames. Only `fold` changes it."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, MutableMapping, MutableSequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from agents_app.engine.agents.kinds import Kind
from agents_app.engine.effects import Handle, Usage
from agents_app.engine.files.references import File
from agents_app.engine.log import events
from agents_app.engine.log.content import (
    Branches,
    Call,
    ContextItem,
    Decision,
    HookResults,
    Prompt,
    Round,
    Share,
    Summary,
    Thread,
    Window,
)
from agents_app.engine.log.events import DelegationOptions, Ending, Status
from agents_app.engine.log.partial import NotSaved, PartialDict
from agents_app.engine.log.problems import Problem
from agents_app.engine.team.spec import Memory, Mode, Schema

ANSWER = ""  # the key in `Frame.validation_failures` for a plain answer; the other keys are names of tools
# A session keeps the times of this many of its latest answers, and of each agent's latest runs.
MAX_TIMES = 200
MAX_RECENT_TEXTS = 50


@dataclass
class UsageTotals:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    known_cost: float = 0
    has_known_price: bool = False
    has_unknown_price: bool = False
    cut_calls: int = 0  # model calls that ended before their provider could report what they used

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float | None:
        """None if any call's price is unknown, because a partial sum would be mistaken for the whole."""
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
    """What one agent has used, over all its frames. Work that never reported adds no time."""

    model_seconds: float = 0
    tool_seconds: float = 0


@dataclass
class Runs:
    """The frames of one agent in a session."""

    first: int  # the seq that started the first
    count: int = 0
    # The running time of those that completed.
    seconds: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_TIMES))


class Closing(NamedTuple):
    """How a frame or a turn will end, once its children and calls have been closed."""

    ending: Ending
    reason: str | None = None


class DelegationContext(NamedTuple):
    """What a caller's delegation rule adds to a request: items before it, and text after it."""

    items: tuple[ContextItem, ...] = ()
    append: str = ""


@dataclass(eq=False)
class Scope:
    """What a turn counts against its limits and rules. Each for_each item has a scope of its own."""

    outer: "Scope | None" = None  # None for the turn's
    values: dict[str, Any] = field(default_factory=dict)  # an item's {item}, and the output keys inside it
    model_calls: int = 0
    summary_calls: int = 0  # counted apart, so that they never use up the calls that an answer needs
    transfers: int = 0
    delegations: Counter[str] = field(default_factory=Counter)  # by caller
    refused: set[str] = field(default_factory=set)  # the callers that a delegation rule has refused a call
    completed: set[str] = field(default_factory=set)  # the agents that have run to their end

    @property
    def is_item(self) -> bool:
        return self.outer is not None

    def count(self, call: events.ModelCalled, change: int) -> None:
        if call.purpose == "summary":
            self.summary_calls = max(0, self.summary_calls + change)
        else:
            self.model_calls = max(0, self.model_calls + change)

    def over(self, values: dict[str, Any]) -> dict[str, Any]:
        """The session's `values` as they are seen from inside this scope."""
        return self.outer.over(values) | self.values if self.outer else values


@dataclass(eq=False, repr=False)
class Frame:
    """One activation of an agent. Frames form the delegation tree."""

    id: int
    agent: str
    kind: Kind
    via: events.Via
    mode: Mode
    parent: "Frame | None"
    call: Call | None  # the parent's call that started this frame
    input: Any
    thread: Thread
    branches: Branches
    started: datetime
    scope: Scope
    running_before: float = 0  # the session's running seconds when it started
    item: int | None = None  # for the step of a for_each, the position of its item
    items: list[Any] | None = None  # for a for_each, its list
    request: Any = None  # `input` as the caller gave it, before anything was appended
    options: DelegationOptions = field(default_factory=DelegationOptions)
    context: DelegationContext | None = None  # a workflow passes this on together with its input
    handed: tuple[File, ...] = ()  # the files that came with `input`
    written: list[Share] = field(default_factory=list)  # the files that its calls and steps have brought
    children: list["Frame"] = field(default_factory=list)
    usage: UsageTotals = field(default_factory=UsageTotals)

    busy: bool = False  # the frame waits for its model, a hook or the user
    decision: Decision | None = None  # the user's decision on whether this step may start
    round: Round | None = None  # the latest reply, while it is being acted on
    previous_round: Round | None = None
    steps: int = 0  # how many replies it has had
    hook_results: HookResults = field(default_factory=HookResults)  # for the coming or the latest reply
    repeats: int = 0  # identical rounds in a row, including the latest
    # The failed attempts since the last reply, each with its model.
    failures: list[tuple[str, events.ModelFailed]] = field(default_factory=list)
    trial_windows: dict[str, Window] = field(default_factory=dict)  # by model, until that model replies
    summary_failures: list[tuple[str, events.ModelFailed]] = field(default_factory=list)  # like `failures`
    # The seqs of the summaries that were put in a trial window, each after its model.
    tried_summaries: set[tuple[str, int]] = field(default_factory=set)
    # By tool name, the seqs of the rounds whose call to it was not accepted.
    validation_failures: dict[str, set[int]] = field(default_factory=dict)

    is_retried: bool = False  # Retry has opened the frame again
    closing: Closing | None = None
    ending: Ending | None = None
    ended: datetime | None = None
    output: Any = None
    error: str | None = None
    error_code: events.FrameErrorCode | None = None
    has_own_output: bool = False  # see FrameEnded.is_own_output
    is_exhausted: bool = False  # see FrameEnded.is_exhausted
    shown: bool = False  # a ResultShown event has shown `output` to the user

    def __repr__(self) -> str:
        return f"<Frame {self.id} {self.agent} {self.ending or 'open'}>"

    @property
    def step_key(self) -> str | int:
        """The key that identifies this step among those that its workflow runs at the same time."""
        return self.agent if self.item is None else self.item

    @property
    def repeat_gate(self) -> str:
        """The key in `State.gates` for the decision on whether a fork may call this remote agent again."""
        return f"repeat {self.id}"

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
        """The frame that this one transferred to. This one stays open, and ends as its successor does."""
        return self.children[-1] if self.children and self.children[-1].via == "transfer" else None

    @property
    def is_in_conversation(self) -> bool:
        """Whether the frame shares the user's conversation, as it does if it and all above it are `chat`."""
        return all(frame.mode == "chat" for frame in self.lineage())

    @property
    def has_caller(self) -> bool:
        """Whether the frame is inside a delegation, so that its ending goes to an agent and not the user."""
        return any(frame.via == "call" for frame in self.lineage())

    @property
    def speaks(self) -> bool:
        """Whether the user sees the agent's replies."""
        return self.mode == "task" or self.is_in_conversation

    @property
    def shows_blocks(self) -> bool:
        """Whether the user sees a block. A silent step shows one too, or its turn would have no answer."""
        return self.speaks or not self.has_caller

    def text_beside_calls(self, latest_only: bool = False) -> str:
        """The last text that the agent said together with calls, if those succeeded. It may be the answer.

        Only the agent's replies since the user last spoke count, or with `latest_only` only the latest.
        """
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
        """This frame, its parent, and so on up to the turn's first frame."""
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent

    def is_apart_from(self, branches: Branches) -> bool:
        """Whether this frame is in another branch of any of these parallel workflows."""
        return any(self.branches.get(parallel, branch) != branch for parallel, branch in branches.items())

    def window_for(self, model: str) -> Window:
        return self.trial_windows.get(model) or self.thread.windows.get((self.agent, model), Window())

    def find_call(self, call_id: str) -> Call:
        return next(call for call in self.calls if call.id == call_id)


@dataclass(eq=False)
class InFlight:
    """A model call, tool run, hook or remote call that has started and has no outcome yet."""

    frame: Frame
    event: events.WorkStarted
    history_length: int = 0  # how many items the frame's thread had when a model call started
    started: datetime | None = None
    # Messages that a guard blocked after this call started. The call includes them, as it was logged first.
    blocked_since: tuple[Prompt, ...] = ()
    withheld_pictures: frozenset[str] = frozenset()  # by hash, as they were when a model call started

    @property
    def call(self) -> Call | None:
        return self.frame.find_call(call_id) if (call_id := self.event.call_id) else None

    def seconds_until(self, time: datetime) -> float:
        return max(0, (time - (self.started or time)).total_seconds())


@dataclass(eq=False)
class Pending:
    """A question or an approval that waits for the user."""

    id: str
    kind: Literal["question"] | events.ApprovalKind
    frame: Frame
    call: Call | None = None
    text: str | None = None
    arguments: dict[str, Any] | None = None
    parameters: Schema | None = None
    gate: str = ""

    @property
    def seq(self) -> int:
        """The event that asked the question or requested the approval."""
        return int(self.id[1:])

    @property
    def bound(self) -> dict[str, Any]:
        """Those of `arguments` that the tool's `bind` filled."""
        return self.call.bound if self.call else {}

    @property
    def open_arguments(self) -> dict[str, Any]:
        """Those of `arguments` that the user may change."""
        return {name: value for name, value in (self.arguments or {}).items() if name not in self.bound}


@dataclass(eq=False)
class RemoteJob:
    """The state of the exchange between an open frame and its remote agent."""

    handle: Handle | None = None
    is_open: bool = False  # the job is running there, or waits for an answer
    awaited: int = 0  # the seq of the call that has no reply yet
    is_accepted: bool = False  # that call is known to have arrived
    progress: str = ""
    latest: int = 0  # the seq of that call, or of its latest progress
    reply: events.RemoteReplied | None = None
    items_sent: int = 0  # how many items of the frame's thread the remote agent already has


class AbandonedJob(NamedTuple):
    """A remote job that was still open when its frame ended, and so must be cancelled."""

    frame: int
    handle: Handle


class TranscriptMessage(NamedTuple):
    """A message of the conversation as the user sees it. The user's own have the author `user`."""

    seq: int
    author: str
    text: str
    truncated: bool = False  # the model reached its length limit
    files: tuple[File, ...] = ()
    is_internal: bool = False  # staff wrote it in someone else's conversation, and only staff see it


class FileVersion(NamedTuple):
    """A file as an event attached or wrote it. The user's own have the author `user`."""

    file: File
    seq: int
    author: str


class FoundPassage(NamedTuple):
    """A passage of a skill's documents that a search has returned."""

    skill: str
    file: str
    page: int
    text: str


# How the reply to a message came to rest.
Outcome = Literal["answered", "question", "approval", "failed", "stopped"]


class Mark(NamedTuple):
    """A place in the log, with the tokens that the session had used by then."""

    seq: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int


class Rest(NamedTuple):
    mark: Mark
    outcome: Outcome
    error: str | None
    awaits_approval: bool


@dataclass(eq=False)
class ReplySpan:
    """The part of the log that is the reply to one message from outside the staff."""

    start: Mark | None = None  # None while earlier messages are being answered
    is_taken_up: bool = False  # the message has started a turn or answered a question
    rest: Rest | None = None
    final_rest: Rest | None = None  # later than `rest` if that was a wait for an approval


@dataclass(eq=False)
class Turn:
    """All that the team does in answer to one message."""

    prompt: Prompt
    now: datetime  # the value of {now}: when the user last spoke
    started: int  # a seq
    follows_outage: bool  # the previous turn ended because the holder's model failed
    counted_from: int  # the seq from which the turn's events count against their limit
    running_before: float = 0  # the session's running seconds when the turn before it ended
    running_at_end: float = 0
    contributors: set[str] = field(default_factory=set)  # the users who started it or have steered it since
    root: NotSaved[Frame | None] = None
    scope: NotSaved[Scope] = field(default_factory=Scope)
    item_model_calls: int = 0  # in all for_each items, since `counted_from`
    closing: Closing | None = None
    status: Status = "running"
    error: str | None = None
    failed_in_model: bool = False  # it ended because a chat agent's model failed

    @property
    def is_open(self) -> bool:
        return self.status in ("running", "waiting")


@dataclass(eq=False, repr=False)
class State:
    """A session after its first `seq` events. `engine/checkpoints.py` says how each field is saved."""

    seq: int = 0
    time: datetime | None = None  # of the latest event
    session_id: str = ""
    end_user: str = ""
    is_restricted: bool = False  # a chat user or a run-only token started it
    holder: str = ""  # the agent that gets a message which starts a turn
    values: dict[str, Any] = field(default_factory=dict)  # what a team file calls `state`
    written: dict[str, int] = field(default_factory=dict)  # by key of `values`, the seq that last set it

    conversation: Thread = field(default_factory=Thread)
    transcript: MutableSequence[TranscriptMessage] = field(default_factory=list)
    transcript_hash: str = ""  # of the messages that are not internal; see `transcript.extend_hash`
    queue: deque[Prompt] = field(default_factory=deque)  # messages that the team has not taken up yet
    # By the seq of each message that was received, whether it is or was in `queue`.
    was_queued: dict[int, bool] | PartialDict[int, bool] = field(default_factory=dict)
    # By the seq of the message.
    replies: dict[int, ReplySpan] | PartialDict[int, ReplySpan] = field(default_factory=dict)
    open_replies: list[ReplySpan] = field(default_factory=list)  # those that have no final rest
    turns: MutableSequence[Turn] = field(default_factory=list)
    frames: dict[int, Frame] | PartialDict[int, Frame] = field(default_factory=dict)
    open_frames: dict[int, Frame] = field(default_factory=dict)
    problems: MutableSequence[Problem] = field(default_factory=list)
    runs: dict[str, Runs] = field(default_factory=dict)  # by agent
    running_seconds: float = 0  # without waits for the user; a fork counts the work that it kept
    # The running time of the turns that ended with an answer.
    answer_seconds: deque[float] = field(default_factory=lambda: deque(maxlen=MAX_TIMES))
    last_halt: int = 0  # the seq at which a turn last ended or paused
    first_delegation: int = 0  # the seq at which one agent first started another
    # For each passage, the seq of every search's result that had it, with its rank there from 1.
    passages: dict[FoundPassage, list[tuple[int, int]]] = field(default_factory=dict)

    files: dict[str, list[FileVersion]] = field(default_factory=dict)  # by name, the latest version last
    delivered: dict[str, str] = field(default_factory=dict)  # by name, the hash of the file that the user has
    # By model and hash, the event since which that model is not sent that picture.
    withheld_pictures: dict[str, dict[str, events.PicturesWithheld]] = field(default_factory=dict)

    in_flight: dict[int, InFlight] = field(default_factory=dict)  # by the seq that started the work
    pending: dict[str, Pending] = field(default_factory=dict)
    settled: MutableMapping[str, events.Event] = field(default_factory=dict)  # by id, what ended each wait
    # The user's decisions that belong to no call or step, such as on a message that a guard holds.
    gates: dict[str, Decision] = field(default_factory=dict)

    texts: MutableMapping[str, str] = field(default_factory=dict)  # system prompts and tools, by hash
    # The hashes that were sent most recently, apart for each agent, purpose and kind of text. An instruction
    # with {now} gives each turn a prompt of its own, so a checkpoint keeps only these texts.
    recent_texts: dict[str, list[str]] = field(default_factory=dict)
    summaries: MutableMapping[int, Summary] = field(default_factory=dict)  # by seq
    refused_summaries: dict[str, int] = field(default_factory=dict)  # by model, the size that was too long
    provider_ids: set[str] = field(default_factory=set)  # the call ids that providers have used
    call_count: int = 0
    redacted: set[tuple[str, int]] = field(default_factory=set)  # an agent, and an event redacted for it

    # The next three count from the latest fork, because the origin paid for what came before.
    usage: UsageTotals = field(default_factory=UsageTotals)
    usage_by_agent: dict[str, AgentUsage] = field(default_factory=lambda: defaultdict(AgentUsage))
    approved_cost: float = 0  # what had been spent when the user last allowed more
    forks: dict[int, events.Forked] = field(default_factory=dict)  # by seq

    # What each delegate remembers, by the memory's scope and the delegate's name.
    memories: dict[tuple[Memory, str], tuple[events.Exchange, ...]] = field(default_factory=dict)
    remote_jobs: dict[int, RemoteJob] = field(default_factory=dict)  # by frame
    remote_memories: dict[str, Handle] = field(default_factory=dict)  # by agent, the conversation to continue
    abandoned: dict[int, AbandonedJob] = field(default_factory=dict)  # by the seq that ended the frame

    def values_for(self, frame: Frame) -> dict[str, Any]:
        """The state as a frame sees it, which inside a for_each item includes that item's own keys."""
        return frame.scope.over(self.values)

    def is_held_back(self, message: int) -> bool:
        """Whether the message with this seq is queued behind an open turn or another message."""
        return any(prompt.seq == message for prompt in list(self.queue)[0 if self.in_turn else 1 :])

    def latest_frames(self) -> Iterator[Frame]:
        """Every frame, the latest first."""
        return (self.frames[frame] for frame in reversed(self.frames))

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
    def origin_side_effects(self) -> tuple[events.SideEffect, ...]:
        """In a fork, the side effects that its origin caused after the point of the fork."""
        return self.forks[max(self.forks)].caused if self.forks else ()

    @property
    def stood_in(self) -> tuple[str, ...]:
        """In a fork of an eval's session, the tools and remote members that only now run for real."""
        return self.forks[max(self.forks)].stood_in if self.forks else ()

    @property
    def origin_remote_agents(self) -> tuple[str, ...]:
        """In a fork, the remote agents to which its origin gave work that the fork does not reuse."""
        return self.forks[max(self.forks)].remote_agents if self.forks else ()

    @property
    def settled_by_message(self) -> tuple[str, ...]:
        """The id of the question that a message would now answer, or of each approval it would reject."""
        return (questions[0].id,) if (questions := self.questions) else tuple(self.pending)

    @property
    def next_recipient(self) -> str:
        """The agent that gets the user's next message."""
        return questions[0].frame.agent if (questions := self.questions) else self.holder

    @property
    def active_frames(self) -> list[Frame]:
        """The frames that are working or wait for the user, and not those that wait for another agent."""
        busy = {work.frame.id for work in self.in_flight.values()}
        busy |= {pending.frame.id for pending in self.pending.values()}
        return [frame for frame in self.open_frames.values() if frame.id in busy]
