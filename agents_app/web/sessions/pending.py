"""How a pending question or approval is shown to the user, on the session page and in the inbox."""

from dataclasses import dataclass, field
from typing import Any, Self

from agents_app.engine.log import summary
from agents_app.engine.log.state import Pending
from agents_app.engine.text import as_text

MAX_ARGUMENT_LENGTH = 2_000


@dataclass(frozen=True)
class ApprovalLabels:
    """The words on the card for one kind of approval."""

    heading: str  # follows the agent's name, and precedes the tool's
    explanation: str = ""
    approve: str = "Approve"
    reject: str = "Reject"
    takes_reason: bool = True


LABELS = {
    "approval": ApprovalLabels("wants to run"),
    "unknown_outcome": ApprovalLabels(
        "does not know the outcome of",
        "The worker was lost while it ran, so it may already have taken effect.",
        "Run it again",
        "Do not repeat",
    ),
    "repeat": ApprovalLabels(
        "wants to repeat",
        "The session that this one was forked from has already run it with these arguments.",
        "Run it again",
        "Do not repeat",
    ),
    "budget": ApprovalLabels(
        "has reached the cost limit", approve="Continue", reject="Stop here", takes_reason=False
    ),
}
# Approvals that are not about a tool call.
GUARD_LABELS = ApprovalLabels("is held by a guard", approve="Let it through")
STEP_LABELS = ApprovalLabels("waits for your approval to start")
REMOTE_LABELS = ApprovalLabels(
    "may not have received its request",
    "The worker was lost before this remote agent confirmed it, so its work may already be under way.",
    "Send it again",
    "Do not repeat",
)


@dataclass(frozen=True)
class PendingItem:
    """A question or an approval that waits for the user.

    The inbox builds these from a session's stored summary, without reading the log. The last two fields are
    not in the summary, so only the session page has them.
    """

    id: str
    kind: str
    agent: str
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    has_parameters: bool = False
    held_seq: int = 0  # the message or reply that a guard holds, of which `text` has only the start

    @classmethod
    def from_pending(cls, pending: Pending) -> Self:
        held = pending.gate.partition(" ")[0]
        return cls(
            **summary.describe_pending(pending),
            has_parameters=bool(pending.parameters and pending.parameters.get("properties")),
            held_seq=int(held) if held.isdecimal() else 0,
        )

    @property
    def seq(self) -> int:
        """The event that asked the question or requested the approval."""
        return int(self.id[1:])

    @property
    def labels(self) -> ApprovalLabels | None:
        """None if the item is a question."""
        if self.kind == "approval" and not self.tool:
            return GUARD_LABELS if self.text else STEP_LABELS
        if self.kind == "unknown_outcome" and not self.tool:
            return REMOTE_LABELS
        return LABELS.get(self.kind)

    @property
    def argument_rows(self) -> list[tuple[str, str, int]]:
        """Each argument's name, the start of its value, and the number of characters that were cut off.

        An argument that is an object gets a row for each of its fields.
        """
        rows = []
        for name, value in self.arguments.items():
            fields = {f"{name} › {k}": each for k, each in value.items()} if isinstance(value, dict) else {}
            for label, each in (fields or {name: value}).items():
                text = as_text(each)
                rows.append((label, text[:MAX_ARGUMENT_LENGTH], max(0, len(text) - MAX_ARGUMENT_LENGTH)))
        return rows
