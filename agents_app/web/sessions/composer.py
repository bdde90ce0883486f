"""Below the timeline: what waits for the person, and where they write."""

from dataclasses import dataclass
from typing import Any

from django.utils.safestring import SafeString

from agents_app.adapters import scripted
from agents_app.engine import intents
from agents_app.engine.state import Pending
from agents_app.engine.team import possible_holders
from agents_app.engine.text import as_text
from agents_app.web.sessions import phases
from agents_app.web.sessions.drawing import draw
from agents_app.web.sessions.scene import Scene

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
    pending: Pending
    hue: str
    request: Request | None  # None for a question

    @property
    def subject(self) -> str:
        return intents.name_of(self.pending.call) if self.pending.call else ""

    @property
    def held(self) -> str:
        """The seq of the message or reply that a guard holds. The card has only its start."""
        return self.pending.gate.partition(" ")[0]

    @property
    def arguments(self) -> list[tuple[str, str, int]]:
        return laid_out(self.pending.arguments or {})


def laid_out(arguments: dict[str, Any]) -> list[tuple[str, str, int]]:
    """Each name, the start of its value and how many characters follow. An object is shown by its fields."""
    texts = []
    for name, value in arguments.items():
        fields = {f"{name} › {key}": each for key, each in value.items()} if isinstance(value, dict) else {}
        texts += [(label, as_text(each)) for label, each in (fields or {name: value}).items()]
    return [(name, text[:LONGEST_ARGUMENT], max(0, len(text) - LONGEST_ARGUMENT)) for name, text in texts]


def request_for(pending: Pending) -> Request | None:
    if pending.kind == "approval" and pending.call is None:
        return HELD if pending.gate else STEP
    if pending.kind == "unknown_outcome" and pending.call is None:
        return UNCONFIRMED
    return REQUESTS.get(pending.kind)


def asks(scene: Scene) -> SafeString:
    # One question needs no card: the composer answers it.
    shown = [
        p for p in scene.state.pending.values() if p.kind != "question" or len(scene.state.questions) > 1
    ]
    return draw(
        "panes/asks",
        scene=scene,
        jobs=phases.jobs(scene),
        asks=[
            (Ask(p, scene.hue(p.frame.agent), request_for(p)), scene.moment.waits[p.id].start) for p in shown
        ],
    )


def pane(scene: Scene) -> SafeString:
    state, spec = scene.state, scene.spec
    waiting = state.questions or ([] if state.awaits_budget else list(state.pending.values()))
    addressee = waiting[0].frame.agent if waiting else state.holder
    can_suggest = state.status != "running" and (state.questions or not state.pending)
    agent = spec.agents_by_name.get(addressee)  # A fork onto another version may be about to replace it.
    return draw(
        "panes/composer",
        scene=scene,
        addressee=addressee,
        hue=scene.hue(addressee),
        placeholder=_placeholder(scene, addressee),
        suggestions=scripted.suggestions(spec.model_of(agent), addressee) if agent and can_suggest else [],
        tasks=[frame for frame in state.open_frames.values() if frame.mode == "task" and not frame.closing],
        holders=[name for name in possible_holders(spec) if name != addressee],
    )


def _placeholder(scene: Scene, addressee: str) -> str:
    state = scene.state
    if state.questions:
        return f"Answer {addressee}"
    if state.awaits_budget:
        return f"Message {state.holder} instead; this stops the turn and starts another"
    if state.pending:
        return f"Message {addressee} instead; this rejects what waits above"
    return f"Message {addressee}; it is queued for the next turn" if state.in_turn else f"Message {addressee}"
