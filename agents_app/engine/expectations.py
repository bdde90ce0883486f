"""The schemas that a frame's result must fit, which depend on where in the team it runs."""

from typing import Any

from agents_app.engine import coercion, schemas
from agents_app.engine.spec import AgentSpec, Schema
from agents_app.engine.state import Frame
from agents_app.engine.team import Offer, Team
from agents_app.engine.text import canonical


def result_schemas(team: Team, frame: Frame) -> list[Schema]:
    """Its own, then those of whatever takes the result: a miss must go back to the model that made it."""
    wanted = filter(None, [team.agent(frame.agent).output_schema, *_wanted_next(team, frame)])
    return list({canonical(schema): schema for schema in wanted}.values())


def offers(team: Team, frame: Frame) -> dict[str, Offer]:
    wanted = result_schemas(team, frame) if frame.mode == "task" else []
    offered = team.offers(team.agent(frame.agent), frame.mode, wanted[0] if wanted else None)
    # A step of a workflow that works apart has the mode `chat`, but no person to ask.
    return {name: o for name, o in offered.items() if o.action != "ask" or frame.is_in_conversation}


def entry_schemas(team: Team, step: AgentSpec) -> list[Schema]:
    """What a step's input must fit, down to the steps that are sure to get it too."""
    takers = {"sequential": step.members[:1], "loop": step.members[:1], "parallel": step.members}
    inner = (schema for name in takers.get(step.kind, []) for schema in entry_schemas(team, team.agent(name)))
    return list(filter(None, [step.input_schema, *inner]))


def conform(wanted: list[Schema], value: Any) -> tuple[Any, str | None]:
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
        return result_schemas(team, parent)
    return entry_schemas(team, team.agent(workflow.members[following % len(workflow.members)]))
