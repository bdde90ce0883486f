"""The JSON Schemas that an agent's input and result must fit, which depend on where in the team it runs."""

from typing import Any

from agents_app.engine import coercion
from agents_app.engine.agents import kinds
from agents_app.engine.log.state import Frame
from agents_app.engine.team import schemas
from agents_app.engine.team.resolved import Team
from agents_app.engine.team.spec import AgentSpec, Schema
from agents_app.engine.text import canonical


def for_result(team: Team, frame: Frame) -> list[Schema]:
    """The agent's own output schema, then the schemas of whatever gets its result.

    They are all checked when the agent answers, so that an error goes back to the model that can correct it.
    """
    wanted = filter(None, [team.agent(frame.agent).output_schema, *_wanted_next(team, frame)])
    return list({canonical(schema): schema for schema in wanted}.values())


def for_input(team: Team, step: AgentSpec) -> list[Schema]:
    """The step's input schema, then those of its own steps that are sure to get the same input."""
    inner_steps = map(team.agent, kinds.get(step.kind).input_steps(step))
    inner = (schema for each in inner_steps for schema in for_input(team, each))
    return list(filter(None, [step.input_schema, *inner]))


def validate(wanted: list[Schema], value: Any) -> tuple[Any, str | None]:
    """`value`, parsed and coerced as the schemas want it, and its validation error if it has one."""
    if not wanted:
        return value, None
    wanted = list(map(schemas.typed, wanted))
    return coercion.read_answer(wanted, value) if isinstance(value, str) else coercion.fit(wanted, value)


def _wanted_next(team: Team, frame: Frame) -> list[Schema]:
    if frame.parent is None or frame.via == "call":
        return []
    if frame.via == "transfer":
        return _wanted_next(team, frame.parent)
    return kinds.get(frame.parent.kind).schemas_for_step(team, frame.parent, frame)
