"""What an approved checkpoint allows: one call of each tool that it unlocks, with the approved values."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from agents_app.engine import coercion
from agents_app.engine.log.content import Call
from agents_app.engine.log.state import Frame
from agents_app.engine.skills import jobs
from agents_app.engine.skills.package import Skill
from agents_app.engine.skills.rules import Phase
from agents_app.engine.team.resolved import AvailableTool, Team
from agents_app.engine.text import as_text, shorten

MAX_QUOTED = 300  # characters of an approved value


def unlocked_by(phases: Sequence[Phase], checkpoint: int) -> list[str]:
    """The tools that need no further checkpoint once the phase at this place is approved."""
    names: list[str] = []
    for phase in phases[checkpoint + 1 :]:
        names += phase.tools
        if phase.confirm:
            break
    return names


def objection(
    team: Team, frame: Frame, call: Call, offer: AvailableTool, arguments: dict[str, Any]
) -> str | None:
    """Why a call is not covered by the checkpoints that unlocked its tool, in words for the person."""
    declared = offer.definition.parameters.get("properties", {})
    for skill in jobs.open_skills(team, frame):
        passed = _checkpoints_before(frame, skill, {call.name, offer.name})
        # Where two checkpoints have a field, the person approved the later value last.
        fields = {name: value for each in passed for name, value in _approved_fields(each).items()}
        bound = {name: value for name, value in fields.items() if name in arguments or name in declared}
        if not bound:
            continue
        # This leaves out a field that was approved as empty, which the call must then leave out too.
        as_arguments = coercion.coerce(offer.definition.parameters, bound)
        if changed := [name for name in bound if arguments.get(name) != as_arguments.get(name)]:
            values = ((name, shorten(as_text(bound[name]), MAX_QUOTED)) for name in changed)
            approved = " ".join(f"Its “{name}” was approved as “{value}”." for name, value in values)
            return f"This call differs from the checkpoint of {skill.name}. {approved}"
        earlier = jobs.calls_run(frame, skill, [offer.name])
        if any(each is not call and each.ran_at > passed[-1].ran_at for each in earlier):
            return f"{offer.name} has already run with what was approved at the checkpoint of {skill.name}."
    return None


def _checkpoints_before(frame: Frame, skill: Skill, names: set[str]) -> list[Call]:
    """The approved calls of complete_phase that led to the latest phase with one of these tools, in order."""
    phases = skill.rules.phases[: jobs.done(frame, skill) + 1]
    reached = max((place for place, phase in enumerate(phases) if names & {*phase.tools}), default=0)
    completions = jobs.completions(frame, skill) if reached else {}
    return [completions[place] for place in range(reached) if phases[place].confirm and place in completions]


def _approved_fields(completion: Call) -> dict[str, Any]:
    result = (completion.approved_with or {}).get("result")
    if isinstance(result, str):  # A phase without `collect` asks for text, and a model may put JSON in it.
        with suppress(ValueError):
            result = coercion.parse_json(result)
    return result if isinstance(result, dict) else {}
