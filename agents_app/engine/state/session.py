"""A whole session, and its turns."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from agents_app.engine.effects import Handle
from agents_app.engine.events import (
    Exchange,
    Forked,
    SideEffect,
    Status,
)
from agents_app.engine.spec import Memory
from agents_app.engine.state.frames import Abandoned, Closing, Errand, Frame, Pending, Work
from agents_app.engine.state.usage import Effort, Totals
from agents_app.engine.threads import Decision, Prompt, Thread


class Told(NamedTuple):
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
    voices: set[str] = field(default_factory=set)  # the people who set it going, or have steered it since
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
    told: list[Told] = field(default_factory=list)
    queue: deque[Prompt] = field(default_factory=deque)
    openers: set[int] = field(default_factory=set)  # the messages that are or were queued
    turns: list[Turn] = field(default_factory=list)
    frames: dict[int, Frame] = field(default_factory=dict)
    open_frames: dict[int, Frame] = field(default_factory=dict)
    in_flight: dict[int, Work] = field(default_factory=dict)  # by the seq that started it
    pending: dict[str, Pending] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)  # the ids of what is no longer pending
    texts: dict[str, str] = field(default_factory=dict)  # prompts and tool definitions by hash
    provider_ids: set[str] = field(default_factory=set)
    call_count: int = 0
    usage: Totals = field(default_factory=Totals)  # since the latest fork; frames keep what was inherited
    efforts: dict[str, Effort] = field(default_factory=lambda: defaultdict(Effort))  # likewise, by agent
    failed_turns: int = 0  # likewise; a retry does not undo one
    approved_cost: float = 0  # what had been spent when the person last allowed more
    forks: dict[int, Forked] = field(default_factory=dict)  # by seq
    gates: dict[str, Decision] = field(default_factory=dict)
    redacted: set[tuple[str, int]] = field(default_factory=set)  # an agent, and an event partly hidden
    memories: dict[tuple[Memory, str], tuple[Exchange, ...]] = field(default_factory=dict)  # by scope, agent
    errands: dict[int, Errand] = field(default_factory=dict)  # by frame
    remote_memories: dict[str, Handle] = field(default_factory=dict)  # by agent, what it would continue
    abandoned: dict[int, Abandoned] = field(default_factory=dict)  # by the seq that ended the frame

    def speaks(self, frame: Frame) -> bool:
        return frame.mode == "task" or frame.is_in_conversation

    def tells_of_block(self, frame: Frame) -> bool:
        """A silent step does too, or the turn that it ends would have no answer at all."""
        return self.speaks(frame) or not frame.has_caller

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
