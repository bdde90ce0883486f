"""How a question or an approval is put to the person, on a session's page and in the inbox alike."""

from dataclasses import dataclass, field
from typing import Any, Self

from agents_app.engine.log import summary
from agents_app.engine.log.state import Pending
from agents_app.engine.text import as_text

LONGEST_ARGUMENT = 2_000


@dataclass(frozen=True)
class Request:
    """How one kind of decision is put to the person."""

    asks: str
    why: str = ""
    yes: str = "Approve"
    no: str = "Reject"
    takes_reason: bool = True


REQUESTS = {
    "approval": Request("wants to run"),
    "unknown_outcome": Request(
        "does not know the outcome of",
        "The worker was lost while it ran, so it may already have taken effect.",
        "Run it again",
        "Do not repeat",
    ),
    "repeat": Request(
        "wants to repeat",
        "The session that this one was forked from has already run it with these arguments.",
        "Run it again",
        "Do not repeat",
    ),
    "budget": Request("has reached the cost limit", yes="Go on", no="Stop here", takes_reason=False),
}
HELD = Request("is held by a guard", yes="Let it through")
UNCONFIRMED = Request(
    "may or may not have its request",
    "The worker was lost before this remote agent confirmed it, so its work may already be under way.",
    "Send it again",
    "Do not repeat",
)
STEP = Request("waits for your approval to start")


@dataclass(frozen=True)
class Ask:
    """The inbox reads no log, so all but the last two fields are those of a session's stored summary."""

    id: str
    kind: str
    agent: str
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    has_parameters: bool = False
    held: int = 0  # the seq of the message or reply that a guard holds, of which `text` has only the start

    @classmethod
    def of(cls, pending: Pending) -> Self:
        held = pending.gate.partition(" ")[0]
        return cls(
            **summary.describe_pending(pending),
            has_parameters=bool(pending.parameters and pending.parameters.get("properties")),
            held=int(held) if held.isdecimal() else 0,
        )

    @property
    def seq(self) -> int:
        """The event that asked."""
        return int(self.id[1:])

    @property
    def request(self) -> Request | None:
        """None for a question."""
        if self.kind == "approval" and not self.tool:
            return HELD if self.text else STEP
        if self.kind == "unknown_outcome" and not self.tool:
            return UNCONFIRMED
        return REQUESTS.get(self.kind)

    @property
    def laid_out(self) -> list[tuple[str, str, int]]:
        """Each name, the start of its value and how many characters follow. An object goes by its fields."""
        texts = []
        for name, value in self.arguments.items():
            fields = {f"{name} › {k}": each for k, each in value.items()} if isinstance(value, dict) else {}
            texts += [(label, as_text(each)) for label, each in (fields or {name: value}).items()]
        return [(name, text[:LONGEST_ARGUMENT], max(0, len(text) - LONGEST_ARGUMENT)) for name, text in texts]
