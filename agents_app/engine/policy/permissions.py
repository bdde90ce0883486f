"""Tools that only certain users may use.

Every contributor to a turn must be permitted, however deep the turn delegates. Otherwise a colleague could
steer a permitted user's turn with an answer, a reason or edited arguments.
"""

from collections.abc import Iterable

from agents_app.engine.log import events, fold
from agents_app.engine.log.events import Entry
from agents_app.engine.log.state import State
from agents_app.engine.team.resolved import Team
from agents_app.engine.toolset import AvailableTool


def check_call(team: Team, state: State, tool: AvailableTool) -> str | None:
    permitted = team.allowed_users.get(tool.name) if tool.action == "tool" else None
    if permitted is None or state.turn.contributors <= permitted:
        return None
    outsiders = ", ".join(
        sorted(name or "someone with no account" for name in state.turn.contributors - permitted)
    )
    return f"Not run: {tool.name} is limited to certain people, and {outsiders} may not use it."


def from_log(log: Iterable[Entry]) -> dict[str, frozenset[str]]:
    """Who was permitted to use each restricted tool in a recording, as far as its events show."""
    state, limited, users = State(), set[str](), dict[str, frozenset[str]]()
    for entry in log:
        event = entry.event
        if isinstance(event, events.CallFinished) and event.refused_by == "limit":
            limited.add(state.frames[event.frame].find_call(event.call).name)
        elif isinstance(event, events.ToolStarted | events.ApprovalRequested) and event.call:
            tool = state.frames[event.frame].find_call(event.call).name
            users[tool] = users.get(tool, frozenset()) | state.turn.contributors
        fold.apply(state, entry)
    return {tool: users.get(tool, frozenset()) for tool in limited}
