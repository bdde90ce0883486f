"""The schemas that a frame's result must fit, which depend on where in the team it runs."""

from typing import Any

from agents_app.engine import schemas
from agents_app.engine.spec import AgentSpec, Schema
from agents_app.engine.state import Frame
from agents_app.engine.team import Offer, Team


def result_schemas(team: Team, frame: Frame) -> list[Schema]:
    """Its own, then those of whatever takes the result: a miss must go back to the model that made it."""
    own = team.agent(frame.agent).output_schema
    return [*([own] if own else []), *_wanted_next(team, frame)]


def offers(team: Team, frame: Frame) -> dict[str, Offer]:
    wanted = result_schemas(team, frame) if frame.mode == "task" else []
    return team.offers(team.agent(frame.agent), frame.mode, wanted[0] if wanted else None)


def entry_schema(team: Team, step: AgentSpec) -> Schema | None:
    if step.input_schema is None and step.kind in ("sequential", "loop"):
        return entry_schema(team, team.agent(step.members[0]))
    return step.input_schema


def conform(wanted: list[Schema], value: Any) -> tuple[Any, str | None]:
    """`value`, parsed if it is text and a schema wants more, and how it misses, if it does."""
    if not wanted:
        return value, None
    if isinstance(value, str):
        try:
            value = schemas.parse_answer(value)
        except ValueError as error:
            if any(schemas.miss(schema, value) for schema in wanted):
                return value, f"it is not valid JSON: {error}"
    value = schemas.decode_strings(wanted[0], value)
    return value, next(filter(None, (schemas.miss(schema, value) for schema in wanted)), None)


def _wanted_next(team: Team, frame: Frame) -> list[Schema]:
    parent = frame.parent
    if parent is None or frame.via == "call" or parent.kind == "parallel":
        return []
    if frame.via == "transfer":
        return _wanted_next(team, parent)
    workflow = team.agent(parent.agent)
    following = parent.children.index(frame) + 1
    if workflow.kind == "switch" or following == len(workflow.members) * (workflow.max_iterations or 1):
        return result_schemas(team, parent)
    schema = entry_schema(team, team.agent(workflow.members[following % len(workflow.members)]))
    return [schema] if schema else []
