"""The summary that is stored beside a log, so that lists need not fold it."""

from collections.abc import Iterable
from itertools import islice, takewhile
from typing import Any

from agents_app.engine.agents import kinds
from agents_app.engine.log.state import Frame, Pending, State, TranscriptMessage
from agents_app.engine.policy import guards, patterns
from agents_app.engine.team.spec import Guard, TeamSpec
from agents_app.engine.text import shorten

TITLE_LENGTH = 80
PREVIEW_LENGTH = 200
MAX_AT_WORK = 4
MAX_FILES = 10
MESSAGE_LENGTH = 300


def title(spec: TeamSpec, messages: Iterable[TranscriptMessage]) -> TranscriptMessage | None:
    """The first message that no guard blocks, with every other guard's matches redacted.

    A title is shown in lists, tabs and file names. It is chosen before any agent has the message, so every
    agent's guards count.
    """
    active = _input_guards(spec)
    for message in messages:
        if message.author == "user" and not guards.first_match(active, "block", message.text, message.files):
            text = message.text.strip() or ", ".join(file.name for file in message.files)
            text = patterns.redact(hidden_patterns(spec), text)
            return message._replace(text=shorten(text, TITLE_LENGTH))
    return None


def hidden_patterns(spec: TeamSpec) -> list[str]:
    """The patterns whose matches a list of sessions does not show."""
    return list(dict.fromkeys(guard.matches for guard in _input_guards(spec)))


def _input_guards(spec: TeamSpec) -> list[Guard]:
    return [guard for agent in spec.agents for guard in spec.guards_of(agent.name, "input")]


def preview(state: State) -> str:
    """The start of the team's latest answer. It keeps its line breaks, which Markdown needs."""
    answers = (message.text for message in reversed(state.transcript) if message.author != "user")
    start = next(answers, "")[: 8 * PREVIEW_LENGTH].strip()
    return start if len(start) <= PREVIEW_LENGTH else start[: PREVIEW_LENGTH - 1].rstrip() + "…"


def summarise(state: State) -> dict[str, Any]:
    """A session as lists and the API show it. It is stored with each append, so they need no fold."""
    usage, active = state.usage, state.active_frames
    return {
        "holder": state.next_recipient,
        "active_agents": list(dict.fromkeys(frame.agent for frame in active)),
        "at_work": list(
            map(_describe_work, list({each.agent: each for each in active}.values())[:MAX_AT_WORK])
        ),
        "since": state.turn.now.isoformat() if state.in_turn else None,
        "pending": [describe_pending(pending) for pending in state.pending.values()],
        "turn_messages": _turn_messages(state) if state.pending else [],
        "usage": {
            "model_calls": usage.model_calls,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cached_tokens": usage.cached_tokens,
            "cost": usage.cost,
        },
        "error": state.error,
        "delivered": list(islice(reversed(state.delivered), MAX_FILES)),  # the newest names first
    }


def _describe_work(frame: Frame) -> dict[str, Any]:
    """The agents that led to an active frame, and how far the nearest for_each above it is."""
    lineage = list(frame.lineage())
    path = [each.agent for each in reversed(lineage[1:]) if not kinds.get(each.kind).is_workflow]
    work: dict[str, Any] = {"path": [*path, frame.agent]}
    if for_each := next((each for each in lineage if each.items), None):
        work["items"] = [sum(bool(item.ending) for item in for_each.children), len(for_each.items or ())]
    return work


def describe_pending(pending: Pending) -> dict[str, Any]:
    is_start = pending.kind == "approval" and not (pending.call or pending.gate)
    fields = {
        "id": pending.id,
        "kind": pending.kind,
        "agent": pending.frame.agent,
        "tool": pending.call.target if pending.call else None,
        "arguments": pending.arguments,
        "bound": list(pending.bound) or None,
        "text": pending.text,
        # Without this, a start that has a text to explain it would look like a text that a guard holds.
        "is_start": True if is_start and pending.text else None,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _turn_messages(state: State) -> list[str]:
    """The message that began the turn and the user's latest answer in it, for the inbox's cards."""
    turn = state.turn
    since = takewhile(lambda message: message.seq > turn.started, reversed(state.transcript))
    answer = next((m.text for m in since if m.author == "user" and not state.was_queued.get(m.seq)), "")
    return [shorten(text, MESSAGE_LENGTH) for text in (turn.prompt.text, answer) if text]
