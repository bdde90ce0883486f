"""Delegation rules: how often an agent may delegate, with which options, and when it may give its answer."""

from agents_app.engine import history
from agents_app.engine.log.content import Item, Round
from agents_app.engine.log.events import DelegationOptions
from agents_app.engine.log.state import Frame
from agents_app.engine.team.spec import DISPATCH, AgentSpec
from agents_app.engine.toolset import AvailableTool, Toolset

REFUSAL = "Conclude from what you have."


def missing_delegates(agent: AgentSpec, frame: Frame) -> list[str]:
    """The required delegates that have not yet run to their end in this turn, or in this for_each item."""
    rules = agent.delegation.rules
    return [name for name, rule in rules.items() if rule.required and name not in frame.scope.completed]


def check_answer(agent: AgentSpec, frame: Frame) -> str | None:
    """Why the agent may not give its answer yet, or None if it may."""
    if not (names := missing_delegates(agent, frame)):
        return None
    tool = DISPATCH if agent.delegation.style == "dispatcher" else names[0]
    return (
        f"Held back: you must first delegate to {' and '.join(names)}, who must run before you conclude. "
        f"Call the tool {tool} now."
    )


def is_over_cap(agent: AgentSpec, frame: Frame, delegate: str) -> bool:
    """A required delegate is exempt from the cap until it has run. Otherwise the turn could never end."""
    cap = agent.delegation.max_per_turn
    is_spent = cap is not None and frame.scope.delegations[agent.name] >= cap
    return is_spent and delegate not in missing_delegates(agent, frame)


def check_call(agent: AgentSpec, frame: Frame, tool: AvailableTool) -> str | None:
    """Why a call that is otherwise valid is refused."""
    if frame.steps_left == 0 and tool.action != "finish":
        return "Not run: you have no steps left."
    if tool.is_delegation and is_over_cap(agent, frame, tool.name):
        cap = agent.delegation.max_per_turn
        return f"Refused: this turn's delegations are used up ({cap}). {agent.delegation.refusal or REFUSAL}"
    return check_answer(agent, frame) if tool.action in ("finish", "transfer", "exit") else None


def withdrawn_tools(agent: AgentSpec, frame: Frame, tools: Toolset) -> list[str]:
    """The tools to leave out of a request, because a call to them would only be refused."""
    if frame.steps_left == 1:
        return [name for name, tool in tools.items() if tool.action != "finish"]
    if agent.name not in frame.scope.refused:
        return []
    candidates = tools[DISPATCH].delegates if DISPATCH in tools else tools
    return [
        name for name, tool in candidates.items() if tool.is_delegation and is_over_cap(agent, frame, name)
    ]


def context_items(agent: AgentSpec, frame: Frame, delegate: str) -> list[tuple[int, Item]]:
    """The caller's last items that a delegate is shown. A call is shown with its results, or not at all."""
    room = agent.delegation.rule(delegate).context
    chosen: list[tuple[int, Item]] = []
    for position, item in reversed(history.visible(agent, frame, len(frame.thread.items)) if room else []):
        if item is not frame.round:
            room -= 1 + (len(item.calls) if isinstance(item, Round) else 0)
            if room < 0:
                break
            chosen.append((position, item))
    return chosen[::-1]


def options(agent: AgentSpec, frame: Frame, delegate: str, max_steps: int | None) -> DelegationOptions | None:
    rule = agent.delegation.rule(delegate)
    chosen = DelegationOptions(
        append=rule.append.strip(),
        max_steps=max_steps or rule.max_steps,
        context=tuple(position for position, _ in context_items(agent, frame, delegate)),
        memory=rule.memory,
        reviewed=bool(agent.hooks.delegation_complete),
    )
    return None if chosen == DelegationOptions() else chosen
