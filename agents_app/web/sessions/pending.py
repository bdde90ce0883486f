"""How a pending question or approval is shown to the user, on the session page and in the inbox."""

from dataclasses import dataclass, field
from typing import Any, Self

from django.utils.safestring import SafeString

from agents_app.engine.log import summary
from agents_app.engine.log.state import Pending
from agents_app.engine.team.spec import COMPLETE_PHASE, TRANSFER
from agents_app.web.parameters import parse_int
from agents_app.web.widgets.values import as_fields, json_excerpt

# A card may have to scroll, or leave something out, once its request has more characters or lines than this.
SHORT_LENGTH, SHORT_LINES = 200, 6


@dataclass(frozen=True)
class ApprovalLabels:
    """The words on the card for one kind of approval."""

    heading: str  # follows the agent's name, and precedes the subject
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
# Calls to the engine's own tools, whose names mean nothing to the user.
DRAFT_LABELS = ApprovalLabels("asks you to approve a draft for")
PHASE_LABELS = ApprovalLabels("asks to go on with")
TRANSFER_LABELS = ApprovalLabels("wants to hand the conversation to")
# Approvals that are not about a tool call.
GUARD_LABELS = ApprovalLabels("is held by a guard", approve="Let it through")
STEP_LABELS = ApprovalLabels("waits for your approval to start")
REMOTE_LABELS = ApprovalLabels(
    "may not have received its request",
    "The worker was lost before this remote agent confirmed it, so its work may already be under way.",
    "Send it again",
    "Do not repeat",
)
REMOTE_REPEAT_LABELS = ApprovalLabels(
    "is about to be called again",
    "The session that this one was forked from has already called this remote agent.",
    "Call it again",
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
    bound: list[str] = field(default_factory=list)
    text: str = ""
    is_start: bool = False
    has_parameters: bool = False
    held_seq: int = 0  # the message or reply that a guard holds, of which `text` has only the start

    @classmethod
    def from_pending(cls, pending: Pending) -> Self:
        return cls(
            **summary.describe_pending(pending),
            has_parameters=bool(pending.parameters and pending.parameters.get("properties")),
            held_seq=parse_int(pending.gate.partition(" ")[0]),
        )

    @property
    def seq(self) -> int:
        """The event that asked the question or requested the approval."""
        return int(self.id[1:])

    @property
    def is_checkpoint(self) -> bool:
        return self.tool == COMPLETE_PHASE

    @property
    def labels(self) -> ApprovalLabels | None:
        """None if the item is a question."""
        if not self.tool:
            without_tool = {
                "approval": GUARD_LABELS if self.text and not self.is_start else STEP_LABELS,
                "unknown_outcome": REMOTE_LABELS,
                "repeat": REMOTE_REPEAT_LABELS,
            }
            return (LABELS | without_tool).get(self.kind)
        if self.is_checkpoint:
            return DRAFT_LABELS if self.fields else PHASE_LABELS
        return TRANSFER_LABELS if self.tool == TRANSFER else LABELS.get(self.kind)

    @property
    def subject(self) -> str:
        """The tool, the checkpoint's skill, or the agent that would take over."""
        named_by = {COMPLETE_PHASE: "skill_name", TRANSFER: "agent_name"}.get(self.tool)
        return str(self.arguments.get(named_by, "")) if named_by else self.tool

    @property
    def fields(self) -> Any:
        """What the user approves: a checkpoint's draft, or a call's arguments."""
        if self.is_checkpoint:
            return self.arguments.get("result")
        return None if self.tool == TRANSFER else self.arguments

    @property
    def fields_html(self) -> SafeString:
        """Long fields come last, so that a mail's body cannot push its address out of sight."""
        fields = self.fields
        if isinstance(fields, dict):
            fields = dict(sorted(fields.items(), key=lambda pair: max(SHORT_LENGTH, _length(pair[1]))))
        return as_fields(fields, with_json=False)

    @property
    def is_editable(self) -> bool:
        if self.is_checkpoint:
            return bool(self.fields)
        return bool(self.tool and self.arguments.keys() - self.bound) or self.has_parameters

    @property
    def is_long(self) -> bool:
        source, _ = json_excerpt(self.fields)
        return len(source) + len(self.text) > SHORT_LENGTH or source.count("\n") > SHORT_LINES


def _length(value: Any) -> int:
    return len(json_excerpt(value)[0])
