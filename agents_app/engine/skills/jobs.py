"""How far an agent is with each of its skills, and what follows from that for its tools and its answer."""

from typing import Any

from agents_app.engine.skills import answers, briefing, locks
from agents_app.engine.skills.package import Skill
from agents_app.engine.state import Frame, State
from agents_app.engine.team import Team
from agents_app.engine.threads import Round


def done(frame: Frame, skill: Skill) -> int:
    """How many of its phases are completed."""
    step = frame.thread.jobs.get((frame.agent, skill.name))
    return step.done if step else 0


def locked(team: Team, frame: Frame) -> dict[str, str]:
    return locks.closed(team.skills_of(frame.agent), lambda skill: done(frame, skill))


def objection(team: Team, state: State, frame: Frame, answer: Any) -> str | None:
    """Why an answer, or what a task hands over, goes back to the model."""
    is_final = frame.mode == "task" or not state.speaks(frame)  # Anything else may be a question.
    for skill in team.skills_of(frame.agent):
        if (frame.agent, skill.name) not in frame.thread.jobs:
            continue
        left = skill.rules.phases[done(frame, skill) :]
        if left and (not is_final or _was_turned_down(frame)):
            continue
        # Concluding completes the last phase, unless that has a rule of its own to meet.
        if left and (len(left) > 1 or left[0].collect or left[0].confirm):
            way_out = " If the person no longer wants this, ask them to cancel the task." * (
                frame.mode == "task"
            )
            where = briefing.progress(skill, done(frame, skill))
            return f"Not accepted: the skill {skill.name} is not finished. {where}{way_out}"
        if miss := answers.miss(skill, answer):
            return f"Not accepted by the skill {skill.name}: {miss}. Give the whole answer again."
    return None


def _was_turned_down(frame: Frame) -> bool:
    """Whether the person's latest decision was a rejection, after which the agent may give the job up."""
    rounds = (item for item in reversed(frame.thread.items) if isinstance(item, Round))
    decisions = (call.decision for item in rounds if item.frame == frame.id for call in reversed(item.calls))
    latest = next(filter(None, decisions), None)
    return latest is not None and not latest.approved
