"""Problems that point at one field of one agent or tool."""

from typing import Literal

from agents_app.engine.issues import Problem
from agents_app.engine.team.spec import AgentSpec, BaseTool, TeamSpec


def blame(
    spec: TeamSpec,
    culprit: AgentSpec | BaseTool,
    field: str,
    complaint: str,
    severity: Literal["error", "warning"] = "error",
) -> Problem:
    noun, group = ("agent", spec.agents) if isinstance(culprit, AgentSpec) else ("tool", spec.tools)
    # By identity: where a name is used twice, the two may be equal.
    index = next(index for index, item in enumerate(group) if item is culprit)
    message = f"{noun.capitalize()} “{culprit.name}”, {field}: {complaint}"
    return Problem((f"{noun}s", index, field), message, severity)
