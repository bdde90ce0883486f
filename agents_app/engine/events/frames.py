"""An agent's activation: how it starts, what it asks of the person, and how it ends."""

from dataclasses import dataclass
from typing import Any, Literal

from agents_app.engine.events.base import FrameEvent
from agents_app.engine.spec import Kind, Memory, Mode, Schema

# What started a frame: the person's message, a transfer, a delegating call or its workflow.
Via = Literal["message", "transfer", "call", "step"]
# `declined` is the person's doing: a rejected step or a cancelled task.
Ending = Literal["done", "failed", "declined", "interrupted"]
ApprovalKind = Literal["approval", "unknown_outcome", "repeat", "budget"]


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
    briefed: bool = False  # a step that gets a delegation's request, and with it what the terms add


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
