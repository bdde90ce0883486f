"""The panes below the timeline: what is pending for the user, and the box in which they write."""

from dataclasses import dataclass
from typing import Any

from agents_app.adapters import scripted
from agents_app.engine.log.state import State
from agents_app.engine.team.spec import possible_holders
from agents_app.web.sessions.pending import PendingItem
from agents_app.web.sessions.rendering import PageContext


@dataclass(frozen=True)
class SkillProgress:
    """How far an agent has got through the phases of a skill."""

    agent: str
    hue: str
    skill: str
    phases: tuple[str, ...]
    done: int


def pending_context(page: PageContext) -> dict[str, Any]:
    state = page.state
    # A single question needs no card, because the composer answers it.
    shown = [each for each in state.pending.values() if each.kind != "question" or len(state.questions) > 1]
    return {
        "jobs": _skill_progress(page),
        "items": [(PendingItem.from_pending(each), page.hue(each.frame.agent)) for each in shown],
    }


def composer_context(page: PageContext) -> dict[str, Any]:
    state, spec = page.state, page.spec
    may_reject = not page.session.plays_end_user
    waiting = state.questions or (
        [] if state.awaits_budget or not may_reject else list(state.pending.values())
    )
    recipient = waiting[0].frame.agent if waiting else state.holder
    can_suggest = state.status != "running" and (state.questions or not state.pending)
    return {
        "recipient": recipient,
        "hue": page.hue(recipient),
        "placeholder": _placeholder(state, recipient, may_reject),
        "expects": " ".join(state.settled_by_message),
        "questions": " ".join(question.id for question in state.questions),
        "late_action": _late_action(state, recipient, may_reject),
        "suggestions": scripted.suggestions_for(spec, recipient) if can_suggest else [],
        "tasks": [
            frame for frame in state.open_frames.values() if frame.mode == "task" and not frame.closing
        ],
        "holders": [name for name in possible_holders(spec) if name != recipient],
    }


def _skill_progress(page: PageContext) -> list[SkillProgress]:
    state = page.state
    threads = dict.fromkeys([state.conversation, *(frame.thread for frame in state.open_frames.values())])
    return [
        SkillProgress(agent, page.hue(agent), skill, step.phases, step.done)
        for thread in threads
        for (agent, skill), step in thread.jobs.items()
        if step.phases
    ]


def _placeholder(state: State, recipient: str, may_reject: bool) -> str:
    if state.questions:
        return f"Answer {recipient}"
    if state.pending and not may_reject:
        return f"Message {recipient}; it waits for the decision"
    if state.awaits_budget:
        return f"Message {state.holder} instead; this stops the turn and starts another"
    if state.pending:
        return f"Message {recipient} instead; this rejects what waits above"
    return f"Message {recipient}; it is queued for the next turn" if state.in_turn else f"Message {recipient}"


def _late_action(state: State, recipient: str, may_reject: bool) -> str:
    """The label of the button that sends a late message after all, which says what the message will do."""
    if state.questions:
        return f"Answer {recipient} with it"
    if state.awaits_budget and may_reject:
        return "Stop the turn and send it"
    return "Send it as a rejection" if state.pending and may_reject else "Send it as a new message"
