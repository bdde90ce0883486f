"""What the person does."""

from typing import Any

from agents_app.engine.events.base import Act, FrameEvent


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
