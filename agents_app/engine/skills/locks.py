"""Tools and delegates that must wait for a phase."""

from collections.abc import Callable, Iterable

from agents_app.engine.skills import briefing
from agents_app.engine.skills.package import Skill


def closed(skills: Iterable[Skill], done: Callable[[Skill], int]) -> dict[str, str]:
    """Each with what a model is told if it tries. `done` counts a skill's completed phases."""
    locked, unlocked = dict[str, str](), set[str]()
    for skill in skills:
        reached = done(skill)
        for place, phase in enumerate(skill.rules.phases):
            for name in phase.tools:
                if place <= reached:
                    unlocked.add(name)
                elif name not in locked:
                    until = f"{name} is locked until the phase “{phase.name}” of the skill {skill.name}"
                    locked[name] = f"Not run: {until}. {briefing.progress(skill, reached)}"
    # Where two skills lead to one tool, a job follows only one of them.
    return {name: why for name, why in locked.items() if name not in unlocked}
