"""The session and its turns."""

from dataclasses import dataclass
from typing import Any, Literal

from agents_app.engine.events.base import Act, Event, FrameEvent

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


class Forked(Act):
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
