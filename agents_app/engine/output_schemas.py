"""The schemas that a frame's result must fit, which depend on where in the team it runs."""

from typing import Any

from agents_app.engine import coercion
from agents_app.engine.log.state import Frame
from agents_app.engine.team import schemas
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import AgentSpec, Schema
from agents_app.engine.text import canonical


def for_result(team: Team, frame: Frame) -> list[Schema]:
    """Its own, then those of whatever takes the result: a miss must go back to the model that made it."""
    wanted = filter(None, [team.agent(frame.agent).output_schema, *_wanted_next(team, frame)])
    return list({canonical(schema): schema for schema in wanted}.values())


def for_input(team: Team, step: AgentSpec) -> list[Schema]:
    """What a step's input must fit, down to the steps that are sure to get it too."""
    takers = {"sequential": step.members[:1], "loop": step.members[:1], "parallel": step.members}
    inner = (schema for name in takers.get(step.kind, []) for schema in for_input(team, team.agent(name)))
    return list(filter(None, [step.input_schema, *inner]))


def validate(wanted: list[Schema], value: Any) -> tuple[Any, str | None]:
    """`value`, parsed if it is text and a schema wants more, and how it misses, if it does."""
    if not wanted:
        return value, None
    wanted = list(map(schemas.typed, wanted))
    return coercion.read_answer(wanted, value) if isinstance(value, str) else coercion.fit(wanted, value)


def _wanted_next(team: Team, frame: Frame) -> list[Schema]:
    parent = frame.parent
    if parent is None or frame.via == "call" or parent.kind == "parallel":
        return []
    if frame.via == "transfer":
        return _wanted_next(team, parent)
    workflow = team.agent(parent.agent)
    following = parent.children.index(frame) + 1
    if workflow.kind == "switch" or following == len(workflow.members) * (workflow.max_iterations or 1):
        return for_result(team, parent)
    return for_input(team, team.agent(workflow.members[following % len(workflow.members)]))
