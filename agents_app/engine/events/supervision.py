"""What guards, hooks and a delegate's memory do."""

from dataclasses import dataclass
from typing import Any

from agents_app.engine.events.base import Act, Event, FrameEvent, Refuser
from agents_app.engine.spec import HookPoint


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


class MemoryCleared(Act):
    delegate: str
