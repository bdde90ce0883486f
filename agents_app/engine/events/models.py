"""Requests to models, and what came of them."""

from dataclasses import dataclass, field
from typing import Any, Literal

from agents_app.engine.effects import FailureKind, Usage
from agents_app.engine.events.base import FrameEvent, Refuser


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
    miss: str | None = None  # why the answer goes back to the model
    missed_by: Refuser | None = None  # None for its schema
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
