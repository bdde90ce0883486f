"""What is stored beside a log, so that lists and charts need not fold it."""

from typing import Any, NamedTuple

from agents_app.engine import toolset
from agents_app.engine.log.state import Pending, State, TranscriptMessage
from agents_app.engine.policy import guards, patterns
from agents_app.engine.team.spec import TeamSpec
from agents_app.engine.text import shorten

TITLE_LENGTH = 80


class StoredUsage(NamedTuple):
    """An agent's part in a session. Stored as a bare list, because charts read thousands of them."""

    model_seconds: float
    tool_seconds: float
    model_calls: int
    tokens: int
    known_cost: float
    unpriced: int  # 1 if some call's price is unknown, so that shares can be added up


def usage_by_agent(state: State) -> dict[str, StoredUsage]:
    return {
        agent: StoredUsage(
            round(effort.model_seconds, 3),
            round(effort.tool_seconds, 3),
            effort.model_calls,
            effort.tokens,
            round(effort.known_cost, 8),
            int(effort.has_unknown_price),
        )
        for agent, effort in state.usage_by_agent.items()
    }


def title(spec: TeamSpec, state: State) -> TranscriptMessage | None:
    """The first message that no guard blocks, without what the other guards look for.

    A title travels into lists, tabs and file names. It is chosen before any agent has the message, so every
    agent's guards count.
    """
    watching = [guard for agent in spec.agents for guard in spec.guards_of(agent.name, "input")]
    for told in state.transcript:
        if told.author == "user" and not guards.first_match(watching, "block", told.text):
            text = patterns.redact(dict.fromkeys(guard.matches for guard in watching), told.text)
            return told._replace(text=shorten(text, TITLE_LENGTH))
    return None


def summarise(state: State) -> dict[str, Any]:
    """A session as lists and the API show it. It is stored with each append, so they need no fold."""
    usage = state.usage
    return {
        "holder": state.addressee,
        "active_agents": list(dict.fromkeys(frame.agent for frame in state.active_frames)),
        "pending": [describe_pending(pending) for pending in state.pending.values()],
        "usage": {
            "model_calls": usage.model_calls,
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cached_tokens": usage.cached_tokens,
            "cost": usage.cost,
        },
        "error": state.error,
    }


def describe_pending(pending: Pending) -> dict[str, Any]:
    fields = {
        "id": pending.id,
        "kind": pending.kind,
        "agent": pending.frame.agent,
        "tool": toolset.called_name(pending.call) if pending.call else None,
        "arguments": pending.arguments,
        "text": pending.text,
    }
    return {name: value for name, value in fields.items() if value is not None}
