"""What the person does."""

from typing import Any

from agents_app.engine.events.base import Act, FrameEvent


class MessageReceived(Act):
    """With neither `answers` nor `rejects`, it is queued until the team has answered or asks a question."""

    text: str
    answers: str | None = None
    rejects: tuple[str, ...] = ()


class MessageDelivered(MessageReceived):
    """A queued message becomes an answer, since the team has asked a question and can do no more.

    The engine decides this. It is a kind of MessageReceived, so that it is shown like any other answer.
    """

    message: int  # the seq at which it was queued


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
